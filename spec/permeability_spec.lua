local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, rtm, within_share = support.fails, weft.rtm, support.within_share

local function rig_of(fabric)
  local given = support.small_rig()
  given.camera.pixel, given.fabric = 0.0025, util.merge(given.fabric, fabric)
  return rtm.rig(given)
end

local function holds(interval, value)
  assert.is_true(
    interval[1] < value and value < interval[2],
    ("%g outside %g to %g"):format(value, interval[1], interval[2])
  )
end

describe("rtm.permeability", function()
  it("gives K1 and K2 within 3%, and the angle within 1°, on tilted uniform preforms", function()
    local generator = weft.generator(1)
    for _ = 1, 8 do
      local k1 = generator:uniform(30e-12, 200e-12)
      local fabric = { k1 = k1, k2 = k1 * generator:uniform(0.2, 0.8), angle = generator:uniform(-85, 85) }
      local runs =
        rtm.simulate { rig = rig_of(fabric), layups = { {} }, effects = { ramp = 2, noise = 0.005 }, seed = 1 }
      local result = rtm.permeability(runs)[1]
      within_share(fabric.k1, result.k1, 0.03)
      within_share(fabric.k2, result.k2, 0.03)
      assert.near(fabric.angle, result.angle, 1)
      assert.is_true(result.misfit < 0.01 and result.r_squared > 0.9999 and not result.warning)
    end
  end)

  it("matches the exact radial flow of an isotropic preform", function()
    local rig = rig_of {}
    local x, y = rig:coordinates()
    local radius, inlet = (x ^ 2 + y ^ 2):sqrt():maximum(0.006), 0.006
    local time = 0.55 * 0.1 / (4 * 70e-12 * 1e5) * (radius ^ 2 * (2 * (radius / inlet):log() - 1) + inlet ^ 2)
    local result =
      rtm.permeability(rtm.simulate({ rig = rig, layups = { {} } }):with { arrival = time:unsqueeze(1) })[1]
    support.near({ 70, 70 }, { result.k1 * 1e12, result.k2 * 1e12 }, 2e-3)
    holds(result.intervals.k1, 70e-12)
  end)

  it("stops at a labelled patch, and warns of one that is not labelled", function()
    local patch = { x = 0.06, y = 0, width = 0.03, height = 0.05, vf = 0.6 }
    local runs = rtm.simulate {
      rig = rig_of {},
      layups = { { patches = { patch } }, { patches = { util.merge(patch, { x = 0.025 }) } } },
    }
    local results = rtm.permeability(runs)
    within_share(80e-12, results[1].k1, 0.03)
    assert.matches("too few", results[2].warning)
    assert.matches("not uniform", rtm.permeability(runs:with { region = runs.region * 0 })[2].warning)
    fails("no run without a warning", rtm.fit_fabric, { results[2] })
  end)
end)

describe("rtm.fit_fabric", function()
  local truth = { k1 = 120e-12, k2 = 30e-12, k1_decay = 9, k2_decay = 18, angle = 25 }
  local function law_from(fractions)
    local layups = util.map(fractions, function(vf)
      return { vf = vf }
    end)
    local runs = rtm.simulate { rig = rig_of(truth), layups = layups, effects = { scatter = 0.02 }, seed = 2 }
    return rtm.fit_fabric(rtm.permeability(runs), rig_of {})
  end

  it("recovers the law, as a rig that can be saved", function()
    local law, path = law_from { 0.4, 0.42, 0.44, 0.46, 0.48, 0.5 }, support.folder() .. "/rig.json"
    law.rig:save(path)
    for name, value in pairs(truth) do
      within_share(value, rtm.rig(path).fabric[name], 0.04)
      holds(law.intervals[name], value)
    end
    assert.same({}, law.warnings)
  end)

  it("keeps the rig's decay, and says so, if all runs have one Vf", function()
    local law = law_from { 0.45, 0.45 }
    assert.equal(12, law.rig.fabric.k1_decay)
    assert.matches("do not determine k1_decay", law.warnings[1])
    within_share(truth.k2, law.rig.fabric.k2, 0.04)
  end)
end)
