local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, rtm = support.fails, support.near, weft.rtm
local rig = rtm.rig(support.small_rig())

local function campaign(options)
  return rtm.campaign(util.merge({ rig = rig, count = 4, seed = 1, progress = false }, options))
end

describe("the paper's data sets", function()
  it("differ in their channels alone, when anisotropic", function()
    local plain, raced = campaign { preset = "SimAniso" }, campaign { preset = "SimAnisoChannel" }
    for run = 1, 4 do
      local patch, channel = plain.layup[run].patches[1], raced.layup[run].patches[1].channels[1]
      assert.same({ 1, 0, 90 }, { #plain.layup[run].patches, #patch.channels, patch.turn })
      near({ 2e-3, 15 }, { channel.width, channel.permeability / raced.layup[run].kx })
    end
    near(plain.arrival, rtm.simulate({ rig = rig, layups = plain.layup }).arrival, 0) -- no random effects
    assert.equal(2, #campaign({ preset = "SimAniso", patches = 2 }).layup[1].patches)
    fails("did you mean 'SimAniso'?", campaign, { preset = "SimAnis" })
  end)

  it("have equal permeabilities and dense patches, when isotropic", function()
    local runs = campaign { preset = "SimIsoCustom" }
    local maps = rtm.labels(runs)
    near(weft.ones(4, 30, 40), maps:select(4, 2) / maps:select(4, 3), 1e-6)
    assert.is_true(maps:select(4, 1):masked(runs.region:gt(0)):gt(0.64):all())
  end)

  it("have frames at irregular times in SimIso, which depend on the run's number alone", function()
    local steady, irregular = campaign({ preset = "SimIsoCustom" }).arrival, campaign({ preset = "SimIso" }).arrival
    local wet = steady:is_finite()
    assert.is_true(irregular:is_finite():eq(wet):all() and irregular:ge(steady):masked(wet):all())
    local times = irregular[1]:masked(wet[1]):sort()
    local steps = times:slice { 2 } - times:slice { 1, -2 }
    steps = steps:masked(steps:gt(0))
    assert.is_true(#steps < 100 and steps:std():item() > steps:mean():item() / 2)
    near(irregular:slice { 1, 2 }, campaign({ preset = "SimIso", count = 2 }).arrival, 0)
  end)
end)

it("Vf follows from the number of layers", function()
  local stack = { layers = 11, areal_weight = 0.29, cavity = 3e-3, density = 2550 }
  assert.near(0.417, rtm.fibre_fraction(stack), 1e-3)
  fails("are the values in kg/m²", rtm.fibre_fraction, util.merge(stack, { areal_weight = 290 }))
end)

describe("mirror images", function()
  local runs = campaign { patches = 2, effects = { ideal_camera = true } }

  it("are the runs of the mirrored lay-ups", function()
    for _, directions in ipairs { { x = true }, { y = true }, { x = true, y = true } } do
      local mirrored = rtm.mirror(runs, directions)
      local simulated = rtm.simulate { rig = rig, layups = mirrored.layup, effects = { ideal_camera = true } }
      near(simulated.region, mirrored.region, 0)
      assert.is_true((simulated.arrival - mirrored.arrival):abs():mean():item() < 0.005 * runs.arrival:mean():item())
    end
  end)

  it("make the paper's split, which says that nothing is held out", function()
    local train, test = rtm.split(runs, { by = "paper" })
    assert.same({ 12, "run001_y", "run001_xy" }, { train:size(), train.name[9], test.name[1] })
    near(runs.arrival:flip(2):flip(3), test.arrival, 0)
    assert.is_false(rtm.evaluate(rtm.unet { rig = rig, width = 2 }, test).held_out)
    train, test = rtm.split(runs)
    assert.same({ 3, 1 }, { train:size(), test:size() })
    rtm.check_held_out(test, train)
  end)

  it("need a symmetric rig", function()
    local fields = support.small_rig()
    fields.inlet.x = 0.02
    fails("not symmetric in x", rtm.split, campaign { rig = fields }, { by = "paper" })
  end)

  it("get mirrored maps from rtm.unet", function()
    local model = rtm.unet { rig = rig, width = 2 }
    model.where_head.bias:detach():set(0)
    local ratio = rtm.predict(model, rtm.mirror(runs, { x = true })):flip(3) / rtm.predict(model, runs)
    assert.is_true((ratio - 1):abs():lt(1e-4):mean():item() > 0.999)
  end)
end)

describe("results", function()
  it("give the mean and the standard deviation over seeds", function()
    local results = rtm.results()
    for _, iou in ipairs { 0.5, 0.6, 0.7 } do
      results:add("tuned", { iou = { mean = iou } }, 10):add("tuned", { iou = { mean = 0.9 } }, 20)
    end
    local models = results:summary().models
    near({ 2, 0.6, 0.1, 0.9 }, { #models, models[1].iou.mean, models[1].iou.deviation, models[2].iou.mean })
  end)
end)
