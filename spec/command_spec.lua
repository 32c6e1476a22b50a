local support = require "spec.support"
local weft = require "weft"

local root = support.shell("pwd"):gsub("\n", "")
local JOB = root .. "/spec/fixtures/long_job.lua"

-- Each workplace is a folder in which the command runs.
local function workplace()
  local folder = support.folder()
  local function command(arguments)
    return support.shell(("cd %s && %s %s/bin/weft %s"):format(folder, support.interpreter, root, arguments))
  end
  local place = { folder = folder }
  function place.succeeds(arguments)
    local output, status = command(arguments)
    assert.equal(0, status, output)
    return output
  end
  function place.refuses(message, arguments)
    local output, status = command(arguments)
    assert.is_not.equal(0, status)
    assert.matches(message, output, 1, true)
    assert.is_nil(output:find "traceback")
  end
  function place.read(name)
    return support.read(folder .. "/" .. name)
  end
  return place
end

describe("the weft command", function()
  local here = workplace()

  it("names mistakes without a traceback", function()
    here.refuses("did you mean 'epochs'?", "run rtm/sim_to_real epoch=3")
    here.refuses('epochs must be a whole number, 1 or more, got "many"', "run rtm/sim_to_real epochs=many")
    here.refuses("model is missing", "run rtm/infer runs=x")
    here.refuses("did you mean 'rtm/infer'?", "run rtm/infr")
    here.refuses("unknown command", "dance")
  end)

  it("lists recipes, and copies one to edit without replacing a file", function()
    assert.matches("rtm/sim_to_real +Permeability maps", here.succeeds "recipes")
    here.succeeds "new rtm/infer mine"
    assert.matches('name = "mine",', here.read "mine.lua", 1, true)
    assert.matches("seed=1", here.succeeds "run mine.lua --help", 1, true)
    here.refuses("mine.lua already exists", "new basics/plate mine.lua")
  end)

  it("sets up plain Lua to run recipes", function()
    local lua = support.interpreter
    assert.matches(
      "seed=1",
      (support.shell(('eval "$(%s bin/weft path)"; %s recipes/rtm/infer.lua --help'):format(lua, lua)))
    )
  end)
end)

describe("a run folder", function()
  local here = workplace()
  support.write(here.folder .. "/offsets.csv", "offset\n1\n2\n")
  local first_output = here.succeeds("run " .. JOB .. " offsets=offsets.csv seed=4 threads=1")

  it("records the recipe, the parameters, the version and the inputs' hashes", function()
    local record = weft.read_json(here.folder .. "/weft-runs/long_job-1/run.json")
    assert.same(
      { 4, 24, weft.version, true },
      { record.parameters.seed, record.parameters.count, record.weft, record.finished }
    )
    assert.equal(support.shell("sha256sum " .. here.folder .. "/offsets.csv"):match "%x+", record.inputs.offsets.sha256)
    assert.equal(support.read(JOB), here.read "weft-runs/long_job-1/recipe.lua")
    assert.matches("data:image/png", here.read "weft-runs/long_job-1/report.html", 1, true, first_output)
    assert.same(
      { "metrics.json", "model.safetensors", "recipe.lua", "report.html", "run.json" },
      require("weft.files").list(here.folder .. "/weft-runs/long_job-1")
    )
  end)

  it("is repeated exactly by weft rerun, which notices a changed input", function()
    assert.matches("The metrics are identical", here.succeeds "rerun weft-runs/long_job-1")
    assert.equal(
      here.read "weft-runs/long_job-1/model.safetensors",
      here.read "weft-runs/long_job-1-rerun/model.safetensors"
    )
    support.write(here.folder .. "/offsets.csv", "offset\n1\n3\n")
    here.refuses("offsets.csv has changed since the run", "rerun weft-runs/long_job-1")
    assert.matches("The metrics differ.*loss is", here.succeeds "rerun weft-runs/long_job-1 offsets=offsets.csv")
  end)

  it("is never overwritten unasked, finished or not", function()
    here.refuses("pass overwrite=true", "run " .. JOB .. " out=weft-runs/long_job-1")
    here.refuses("this rank fails", "run " .. JOB .. " out=cut fail_on_rank=1")
    here.refuses("cut off (fail_on_rank is 1 there, and nil here)", "run " .. JOB .. " out=cut")
    here.succeeds("run " .. JOB .. " out=cut overwrite=true")
    os.execute(("mkdir %s/own && echo precious > %s/own/recipe.lua"):format(here.folder, here.folder))
    here.refuses("recipe.lua already exists", "run " .. JOB .. " out=own")
  end)

  it("takes its campaign from the jobs of an array, and keeps it", function()
    for share = 1, 2 do
      assert.matches("Share %d/2", here.succeeds(("run %s out=array shard=%d/2"):format(JOB, share)))
    end
    assert.is_nil(here.succeeds("run " .. JOB .. " out=array"):find "generating")
    assert.equal(here.read "cut/model.safetensors", here.read "array/model.safetensors")
    assert.equal(24, weft.data.open(here.folder .. "/array/campaigns/samples"):size())
  end)
end)

describe("a recipe of one's own", function()
  local here = workplace()
  os.execute("mkdir " .. here.folder .. "/mine")
  support.write(here.folder .. "/mine/gain.lua", "return 2")
  support.write(
    here.folder .. "/mine/job.lua",
    [[local weft, gain = require "weft", require "gain"
    local p, run = weft.recipe({ name = "job", parameters = { stop = { "flag", false } } }, ...)
    weft.checkpoint(run:checkpoint "loop", { step = 1 }):update(true)
    assert(not p.stop, "stopped")
    run:finish { total = weft.ones(3):sum() * gain, inner = { each = weft.ones(2) } }]]
  )

  it("finds modules beside it, and may give tensors as metrics", function()
    here.succeeds "run mine/job.lua out=done"
    assert.same({ total = 6, inner = { each = { 1, 1 } } }, weft.read_json(here.folder .. "/done/metrics.json"))
    here.refuses("weft run mine/job.lua", "mine/job.lua")
    here.refuses("open its report.html", "inspect done")
    here.refuses("inspect reads no JSON", "inspect done/run.json")
  end)

  it("does not resume after one of those modules has changed", function()
    here.refuses("stopped", "run mine/job.lua stop=true out=cut")
    assert.matches("None of these runs has finished", here.succeeds "compare cut")
    support.write(here.folder .. "/mine/gain.lua", "return 3")
    here.refuses("modules.gain is", "run mine/job.lua stop=true out=cut")
  end)
end)

describe("a sweep", function()
  local here = workplace()
  local sweep = "sweep " .. JOB .. " epochs=1 'label=<script>,=1+1' widths=2,9 out=grid"

  it("checks every point first, runs each once, and keeps users' text as text", function()
    here.refuses("count must be a whole number", "sweep " .. JOB .. " count=10,x out=bad")
    assert.is_nil(require("weft.files").kind(here.folder .. "/bad"))
    assert.matches("2 of 2", here.succeeds(sweep))
    assert.equal(2, select(2, here.succeeds(sweep):gsub("already done", "")))

    os.execute(("cd %s && mv grid/*script* '<script>' && mv grid/* ./=1+1"):format(here.folder))
    here.succeeds "compare '<script>' =1+1 metrics=loss save=table.csv"
    assert.matches("^run,label,loss,seconds\n<script>,<script>,[^\n]*\n'=1%+1,'=1%+1,", here.read "table.csv")
    here.succeeds "compare . save=table.html"
    assert.is_nil(here.read("table.html"):find "<script>")
    assert.matches("&lt;script&gt;", here.read "table.html", 1, true)
    here.refuses("table.csv already exists", "compare . save=table.csv")
  end)
end)
