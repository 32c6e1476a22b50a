local support = require "spec.support"
local weft = require "weft"

local rtm = weft.rtm

local function succeeds(arguments)
  local output, status = support.weft(arguments)
  assert.equal(0, status, output)
  return output
end

local function refuses(message, arguments)
  local output, status = support.weft(arguments)
  assert.is_not.equal(0, status)
  assert.matches(message, output, 1, true)
  assert.is_nil(output:find "traceback")
end

describe("the main job", function()
  local folder = support.folder()
  local rig = rtm.rig(support.small_rig())
  local small = ("run rtm/sim_to_real rig=%s/rig.json simulations=24 epochs=1 tune_epochs=1 "):format(folder)
  rig:save(folder .. "/rig.json")

  it("runs on a stand-in that it labels synthetic, and writes a self-contained report", function()
    local output = succeeds(small .. "stand_in=12 model=cnn out=" .. folder .. "/stand_in")
    local metrics, report =
      weft.read_json(folder .. "/stand_in/metrics.json"), support.read(folder .. "/stand_in/report.html")
    assert.same({ "synthetic", 3 }, { metrics.fine_tuned.origin, metrics.fine_tuned.runs })
    assert.matches("(synthetic)", output, 1, true)
    assert.matches("(synthetic)", report, 1, true)
    assert.equal(select(2, report:gsub("src=", "")), select(2, report:gsub('src="data:image/png;base64,iVBOR', "")))
  end)

  it("runs on a folder, and rtm/infer reproduces its score from the model file alone", function()
    local lab = rtm.stand_in { rig = rig, count = 8, seed = 1, progress = false }
    lab.name[1] = "<script>&"
    rtm.write_runs(folder .. "/lab", lab)
    refuses("is not held out", small .. ("train=%s/lab test=%s/lab out=%s/job"):format(folder, folder, folder))
    rtm.write_runs(folder .. "/train", rtm.stand_in { rig = rig, count = 8, seed = 2, progress = false })
    succeeds(small .. ("train=%s/train test=%s/lab out=%s/job"):format(folder, folder, folder))
    succeeds(("run rtm/infer model=%s/job/model.safetensors runs=%s/lab out=%s/maps"):format(folder, folder, folder))
    local maps, scale = weft.load(folder .. "/maps/maps.safetensors").maps, rig.scoring.scale
    assert.same({ 8, 30, 40, 3 }, maps:shape())
    local accuracy = weft.metrics.accuracy(maps / scale, rtm.labels(lab) / scale).channels[2]
    assert.near(weft.read_json(folder .. "/job/metrics.json").fine_tuned.accuracy.kx, accuracy, 1e-4)
    assert.equal("<script>&", weft.read.table(folder .. "/maps/findings.csv"):text("run")[1])
    local report = support.read(folder .. "/maps/report.html")
    assert.is_nil(report:find "<script")
    assert.matches("&lt;script&gt;&amp;", report, 1, true)
  end)

  it("never overwrites a result unasked", function()
    local out = support.folder()
    support.write(out .. "/model.safetensors", "precious")
    refuses("pass overwrite=true", small .. "out=" .. out)
    assert.equal("precious", support.read(out .. "/model.safetensors"))
  end)
end)
