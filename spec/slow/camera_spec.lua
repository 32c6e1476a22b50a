local photographs = require "spec.support.photographs"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local rtm, within_share = weft.rtm, support.within_share
local with_ffmpeg = select(2, support.shell "command -v ffmpeg") == 0 and it or pending
local with_data = support.field_data and it or pending

local function run(recipe, arguments)
  local out = support.folder()
  local output, status = support.weft(("run rtm/%s out=%s %s"):format(recipe, out, arguments))
  assert.equal(0, status, output)
  return out, weft.read_json(out .. "/metrics.json")
end

-- Of the pixels that are visible and wet in `truth`.
local function share_within(seconds, arrival, truth)
  return (arrival - truth):masked(truth:is_finite()):abs():le(seconds):to("f32"):mean():item()
end

describe("footage of a tilted fabric", function()
  local given, folder = support.small_rig(), support.folder()
  given.camera.pixel, given.camera.stop_at_fill = 0.0025, 0.7
  rtm.rig(given):save(folder .. "/rig.json")
  given.fabric = util.merge(given.fabric, { k1 = 110e-12, k2 = 35e-12, k1_decay = 9, angle = -35 })
  local rig, layups = rtm.rig(given), { { vf = 0.42 }, { vf = 0.45 }, { vf = 0.48 } }
  local truth = rtm.simulate { rig = rig, layups = layups, effects = { ideal_camera = true } }.arrival
  local seen = rtm.simulate { rig = rig, layups = layups }.arrival
  for number = 1, 3 do
    local camera = photographs.camera(rig, truth[number], { turn = 4 * number, seed = number })
    local numbers = weft.range(0, math.ceil(truth[number]:quantile(0.75):item() / 4)):totable()
    photographs.save(("%s/run%d"):format(folder, number), camera, { numbers = numbers, interval = 4 })
  end
  local rows = "run,vf,pressure_pa,viscosity_pa_s\nrun1,0.42,1e5,0.1\nrun2,0.45,1e5,0.1\nrun3,0.48,1e5,0.1\n"
  support.write(folder .. "/runs.csv", rows)
  local arguments = ("=%s rig=%s/rig.json fps=0.25"):format(folder, folder)

  it("becomes a folder of runs with rtm/photographs", function()
    local out = run("photographs", "footage" .. arguments)
    local runs = rtm.read_runs(out .. "/runs", { rig = rig })
    assert.is_true(share_within(2, runs.arrival, seen) > 0.97)
    assert.near(0.48, runs.layup[3].vf, 1e-6)
    support.near(runs.arrival[2]:is_nan(), weft.load(out .. "/run2.safetensors").completed)
    assert.equal(3, weft.load(out .. "/run1_sheet.png"):rank())
  end)

  it("gives the fabric law with rtm/permeability", function()
    local out, metrics = run("permeability", "runs" .. arguments)
    local fabric = rtm.rig(out .. "/rig.json").fabric
    for _, name in ipairs { "k1", "k2", "k1_decay", "k2_decay" } do
      within_share(rig.fabric[name], fabric[name], 0.03)
    end
    assert.near(-35, metrics.runs[2].angle, 1)
  end)

  with_ffmpeg("is read from a video with dropped frames, whatever its name", function()
    local videos, name = support.folder(), "it's $(run) 1: 100%d"
    local encode =
      "ffmpeg -v error -framerate 1/4 -i %s/run1/frame%%d.png -vf \"select='not(eq(n,3))'\" -crf 14 %s/a.mkv"
    assert.equal("", (support.shell(encode:format(folder, videos))))
    assert(os.rename(videos .. "/a.mkv", ("%s/%s.mkv"):format(videos, name)))
    support.write(videos .. "/runs.csv", ("run,pressure_pa,viscosity_pa_s\n%s,1e5,0.1\n"):format(name))
    local runs = rtm.read_runs(videos, { rig = rig, labels = false })
    assert.is_true(share_within(2, runs.arrival[1], seen[1]) > 0.95)
    support.near({ 0, 4, 8, 16, 20 }, runs.info.footage[name].times:slice { 1, 5 }, 1e-6)
    support.fails("cannot be read as a video", rtm.read_footage, support.write(videos .. "/b.mp4", "no video"))
  end)
end)

describe("field data", function()
  with_data("the permeameter's photographs (synthetic) give its arrival maps", function()
    local test = support.field_data .. "/permeameter/test"
    local supplied = rtm.read_runs(test)
    for number = 1, 2 do
      local path = ("%s/camera/%s"):format(test, supplied.name[number])
      local clip = rtm.read_footage(path, { rig = rtm.rig(), fps = 0.25 })
      assert.is_true(share_within(4, clip.arrival, supplied.arrival[number]) >= 0.95)
    end
  end)

  with_data("the permeameter's runs (synthetic) give the anisotropy that its solver was given", function()
    local law = rtm.fit_fabric(
      rtm.permeability(rtm.read_runs(support.field_data .. "/permeameter/train"):sample(60, { seed = 1 }))
    )
    local k1, k2 = rtm.rig():permeability(law.rig.fabric.reference_vf)
    within_share(k1 / k2, law.rig.fabric.k1 / law.rig.fabric.k2, 0.03)
    assert.near(0, law.rig.fabric.angle, 1)
  end)

  local with_video = with_data == it and with_ffmpeg or pending
  with_video("the front of a measured infusion, with no rig, lies where the picture turns dark", function()
    local out, metrics = run("photographs", "footage=" .. support.field_data .. "/infusion_video")
    assert.is_false(metrics.runs[1].matches_rig)
    local arrival = weft.load(out .. "/input_2.safetensors").arrival
    local rows = { 60, 160 }
    for _, frame in ipairs { 2, 6, 12, 20 } do
      local still = ("%s/%d.png"):format(out, frame)
      local extract =
        "ffmpeg -v error -i %s/infusion_video/input_2.mp4 -vf \"select='eq(n,%d)',scale=384:218\" -frames:v 1 %s"
      support.shell(extract:format(support.field_data, frame, still))
      local blue = weft.load(still):slice(rows, { 30, 330 }, 3):to "f32"
      local visible = (blue:slice({}, { 5 }) - blue:slice({}, { 1, -5 })):argmin(2) + 31
      local tracked = arrival:slice(rows, { 30, 330 }):gt((frame + 0.01) * 0.3003):sum(2) + 29.5
      assert.is_true((visible - tracked):abs():median():item() < 2) -- pixels, of 384
    end
  end)
end)
