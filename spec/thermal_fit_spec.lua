-- Fits to frames, and forecasts, on a small sheet whose frames come from a finer grid.
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, thermal = support.fails, support.near, weft.thermal
local SIDE, AIR = 0.06, { h = 10, temperature = 26.85 }
local SQUARE = { { 0.014, 0.014 }, { 0.046, 0.014 }, { 0.046, 0.046 }, { 0.014, 0.046 } }

-- The contact is poor on the left and perfect on the right. It starts 0.1 s later than the experiment says.
local function conductance(nodes)
  local resistance = 1e-6 + 0.2 * (0.034 - weft.linspace(0, SIDE, nodes)):relu()
  return (1 / resistance):expand(nodes, nodes)
end
local times = weft.range(0, 12, { step = 0.5, dtype = "f64" })
local mould = { h = conductance(101), temperature = 30, polygon = SQUARE, elsewhere = AIR }
local truth = thermal
  .simulate({
    size = { SIDE, SIDE },
    material = thermal.material("PPGF", { conductivity = 0.38 }),
    initial = weft.linspace(125, 135, 101):unsqueeze(2):expand(101, 101),
    stages = { { duration = 2.1, top = AIR, bottom = AIR }, { duration = 9.9, top = AIR, bottom = mould } },
    times = times,
    heights = { 0.5, 1 },
  }).temperature
  :slice({}, {}, { 1, -1, 5 }, { 1, -1, 5 })
local experiment = {
  name = "small",
  origin = "synthetic",
  material = "PPGF",
  thickness = 2.3e-3,
  size = SIDE,
  frames = (truth:select(2, 2) + 0.1 * weft.generator(1):randn(25, 21, 21)):set({}, 9, 8, 0 / 0),
  times = times - 2,
  polygon = SQUARE,
  mould_temperature = 30,
}
local INSIDE = { 8, 14 }

describe("thermal.fit_frames", function()
  it("finds the contact, also under a masked pixel, and only a lower bound where it is perfect", function()
    local fit, h = thermal.fit_frames(experiment, { mould = false }), conductance(21)
    near(weft.ones(7, 3), (fit.conductance / h):slice(INSIDE, { 8, 10 }), 0.1)
    assert.is_true(h:ge(fit.lower):both(h:le(fit.upper)):slice(INSIDE, INSIDE):all())
    assert.is_true(fit.saturated:slice(INSIDE, 14):all() and not fit.saturated:slice({}, { 1, 11 }):any())
    near(fit.lower:slice(INSIDE, 14), fit.conductance:slice(INSIDE, 14), 0)
    assert.is_true(fit.conductance:get(11, 14) > 2000 and fit.conductance:slice({ 1, 5 }):is_nan():all())
    support.within_share(0.38, fit.scene.material.conductivity, 0.03)
    assert.near(0.1, fit.scene.contact_time, 0.06)
    assert.same({}, fit.warnings)
  end)

  it("forecasts the inside from the first 4 s, whatever the later frames hold", function()
    local spoiled = util.merge(experiment, { frames = experiment.frames:clone():set({ 14, -1 }, 500) })
    local fit = thermal.fit_frames(spoiled, { seconds = 4, mould = false })
    local ahead = thermal.forecast(fit, { times = { 6, 10 }, heights = { 0.5, 1 } })
    local errors = (ahead.temperature - truth:take(1, { 17, 25 })):abs()
    assert.equal(4, fit.seen_until)
    assert.is_true(errors:slice({}, {}, INSIDE, INSIDE):mean():item() < 0.6)
    assert.is_true(errors:slice({}, {}, { 1, 3 }):mean():item() < 0.2)
    fails("times must ascend from the first fitted frame, at -2.00 s", thermal.forecast, fit, { times = { -3 } })
  end)

  it("names what it cannot fit", function()
    local melting = thermal.material("PPGF", { latent_heat = { heat = 1e4, from = 100, to = 120 } })
    fails("properties that do not vary", thermal.fit_frames, util.merge(experiment, { material = melting }))
    fails("from 1 s or more before the contact", thermal.fit_frames, util.merge(experiment, { times = times }))
    fails("to 1 s or more after it", thermal.fit_frames, experiment, { seconds = 0.6 })
    fails("did you mean 'seconds'", thermal.fit_frames, experiment, { second = 4 })
    fails("the experiment's frames", thermal.fit_frames, { experiment })
  end)
end)

describe("thermal.time_left", function()
  it("is the first crossing, counted from the first time", function()
    local curves = weft.tensor { { 120, 90, 120, 120, 100 }, { 110, 120, 90, 110, 100 }, { 70, 70, 130, 105, 90 } }
    local left = thermal.time_left({ temperature = curves:reshape(3, 1, 1, 5), times = { 4, 7, 11 } }, 100)
    near({ 4, 0, 2, math.huge, 3 }, left, 1e-6)
  end)
end)
