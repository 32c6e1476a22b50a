-- The heat simulator's adjoint, against finite differences.
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local thermal, fails, F64 = weft.thermal, support.fails, support.F64
local ROWS, COLUMNS = 7, 11
local TRIANGLE = { { 0.001, 0.002 }, { 0.014, 0.001 }, { 0.006, 0.009 } }

local function random_inputs(seed)
  local generator = weft.generator(seed)
  local function map(low, high)
    return low + (high - low) * generator:rand(ROWS, COLUMNS, F64)
  end
  local function number(value)
    return weft.tensor(value * generator:uniform(0.9, 1), F64)
  end
  return {
    initial = map(120, 160),
    h = map(100, 3000),
    mould = map(20, 40),
    flux = map(0, 2e4),
    film = number(12),
    air = number(25),
    cold = number(30),
    lamp = number(400),
    emissivity = number(0.9),
    conductivity = number(0.4),
    in_plane_conductivity = number(3),
    density = number(1700),
    heat_capacity = number(1000),
    steel = number(20),
  }
end

local function sheet_of(x)
  local names = { "conductivity", "in_plane_conductivity", "density", "heat_capacity", "emissivity" }
  local material = {}
  for _, name in ipairs(names) do
    material[name] = x[name]
  end
  return material
end

local function simulate(x, options)
  local defaults = { size = { 0.015, 0.01, 2e-3 }, material = sheet_of(x), initial = x.initial, dtype = "f64" }
  return thermal.simulate(util.merge(defaults, options))
end

local CASES = {
  ["a polygon mould after a transfer, with radiation"] = function(x)
    local air = { h = x.film, temperature = x.air }
    local bottom = { h = x.h, temperature = x.mould, polygon = TRIANGLE, elsewhere = air }
    return simulate(x, {
      stages = { { duration = 1, top = air, bottom = air }, { duration = 3, top = air, bottom = bottom } },
      times = { 0, 0.5, 1, 1, 2.2, 3.5 },
      heights = { 0, 0.3, 1 },
    }).temperature
  end,
  ["values that change with time, a fixed face and a profile"] = function(x)
    local ramp = { { 0, 0.2 }, { 1, 1 }, { 1.5, 0.6 } }
    local lamp = { flux = { x.flux, by_time = ramp }, surroundings = { x.lamp, by_time = ramp } }
    local bottom = { h = { x.h, by_time = ramp }, temperature = { x.mould, by_time = ramp }, contact = true }
    return simulate(x, {
      profile = { { 0, -5 }, { 1, 5 } },
      stages = { { duration = 2, top = lamp, bottom = bottom }, { duration = 1, top = { fixed = x.cold } } },
      times = { 1, 3 },
    }).temperature
  end,
  ["layers between conducting moulds, with probes"] = function(x)
    local steel = { conductivity = x.steel, density = 7850, heat_capacity = 475 }
    local mould = { material = steel, probes = { { 0.006, 0.004, 1e-3 }, { 0.007, 0.0015, 0 } } }
    local air = { h = x.film, temperature = x.air }
    local bottom = { h = x.h, temperature = x.cold, polygon = TRIANGLE, elsewhere = air, mould = mould }
    local top = { h = { 100 * x.film, by_time = { { 0, 0.5 }, { 1, 1 } } }, temperature = x.air, mould = true }
    local run = thermal.simulate {
      size = { 0.015, 0.01 },
      layers = { { material = sheet_of(x), thickness = 1e-3 }, { material = "PPGF", thickness = 5e-4 } },
      initial = x.initial,
      stages = { { duration = 0.5, bottom = bottom }, { duration = 0.5, bottom = bottom, top = top } },
      times = { 0.3, 1 },
    }
    return weft.concat { run.temperature:flatten(), 30 * run.probes:flatten() }
  end,
  ["one column, with numbers for everything"] = function(x)
    local material = thermal.material("PPGF", { conductivity = x.conductivity })
    local stages = { { duration = 5, bottom = { h = x.h:mean(), temperature = x.cold } } }
    return simulate(x, { material = material, initial = x.initial:mean(), stages = stages }).temperature
  end,
}

local function with_gradients(inputs)
  local traced = {}
  for name, value in pairs(inputs) do
    traced[name] = weft.tensor(value, { dtype = value:dtype(), grad = true })
  end
  return traced
end

describe("the gradient of thermal.simulate", function()
  for seed, label in ipairs(util.names(CASES)) do
    it("agrees with finite differences to 1e-5, for " .. label, function()
      local run, inputs, generator = CASES[label], random_inputs(seed), weft.generator(100 + seed)
      local traced, plain = with_gradients(inputs), run(inputs)
      local weights, result = generator:randn(plain:shape(), F64), run(traced)
      assert.is_true(result:eq(plain):all())
      result:backward { seed = weights }
      for _, name in ipairs(util.names(inputs)) do
        local step = 1e-5 * inputs[name] * (inputs[name]:rank() > 0 and generator:randn(ROWS, COLUMNS, F64) or 1)
        local above, below = util.merge(inputs, { [name] = inputs[name] + step }), { [name] = inputs[name] - step }
        local change = ((run(above) - run(util.merge(inputs, below))) * weights):sum():item() / 2
        local predicted = traced[name].grad and (traced[name].grad * step):sum():item() or 0
        assert.near(change, predicted, 1e-5 * math.abs(change), name)
      end
    end)
  end

  local run = CASES["a polygon mould after a transfer, with radiation"]

  it("has the same bits on any number of threads, and after its scope has ended", function()
    local threads, x = weft.threads(), with_gradients(random_inputs(1))
    x.initial = weft.tensor(120 + weft.generator(1):rand(40, 41), { grad = true })
    x.h, x.mould, x.in_plane_conductivity = x.initial:detach() * 5, x.cold, 0.1
    local gradients = util.map({ 1, 3 }, function(count)
      weft.threads(count)
      return weft.grad(weft.scope(run, x):square():mean(), { x.initial, x.density })
    end)
    weft.threads(threads)
    assert.same({ "f32", "f64" }, { gradients[1][1]:dtype(), gradients[1][2]:dtype() })
    assert.is_true(gradients[1][1]:eq(gradients[2][1]):all() and gradients[1][2]:eq(gradients[2][2]):all())
  end)

  it("recovers a contact map and the conductivity from the top surface", function()
    local truth, air = random_inputs(2), { h = 10, temperature = 25 }
    local function top(h, conductivity)
      return simulate(util.merge(truth, { conductivity = conductivity, in_plane_conductivity = 0.4 }), {
        stages = { { duration = 9, top = air, bottom = { h = h, temperature = 30, contact = true } } },
        times = { 3, 6, 9 },
        heights = { 1 },
        dtype = "f32",
      }).temperature
    end
    local h = 100 + truth.mould * 5
    local frames, logs = top(h, 0.4), with_gradients { h = weft.zeros(ROWS, COLUMNS), k = weft.tensor(0) }
    weft.optim.lbfgs({ logs.h, logs.k }):minimize(function()
      return weft.nn.mse(top(200 * logs.h:exp(), 0.36 * logs.k:exp()), frames)
    end, { steps = 100 })
    support.near(h, 200 * logs.h:exp(), 0.01)
    support.within_share(0.4, 0.36 * logs.k:exp():item(), 0.005)
  end)

  it("is refused wherever it would be wrong", function()
    local x, stages = with_gradients(random_inputs(1)), { { duration = 1 } }
    local function refused(text, options)
      fails(text, simulate, x, util.merge({ stages = stages }, options))
    end
    local function top(face)
      return { stages = { { duration = 1, top = face } } }
    end
    local curve, points = { { 20, 900 }, { 200, 1200 } }, weft.tensor(TRIANGLE, { grad = true })
    local varying = "no gradient where properties or h depend on temperature"
    refused(varying, { material = util.merge(sheet_of(x), { heat_capacity = curve }) })
    refused(varying, { material = util.merge(sheet_of(x), { latent_heat = { heat = 1e4, from = 100, to = 120 } }) })
    refused(varying, top { h = { by_temperature = curve }, temperature = 30 })
    refused("with respect to size", { size = weft.tensor({ 1, 1, 1e-3 }, { grad = true }) })
    refused("with respect to times", { times = weft.ones(1, { grad = true }) })
    refused("with respect to heights", { heights = weft.ones(1, { grad = true }) })
    refused("with respect to polygon", top { fixed = 0, polygon = points, elsewhere = {} })
    refused("a curve or map of fixed", top { fixed = { by_time = points } })
    refused("a curve or map of profile", { profile = points })
    refused("a curve or map of density", { material = util.merge(sheet_of(x), { density = x.h }) })
    refused(
      "thickness must be positive, got a tensor",
      { size = { 1, 1 }, material = util.merge(sheet_of(x), { thickness = x.film }) }
    )
    fails(
      "fibre: the heat simulator has no gradient",
      thermal.material,
      "PPGF",
      { fibre = { conductivity = x.steel, density = 1, heat_capacity = 1 } }
    )
    fails(
      "no gradient of the heat through a face",
      weft.grad,
      simulate(x, { stages = stages }).heat.top:sum(),
      x.initial
    )
    fails("no second derivatives", weft.grad, run(x):sum(), x.h, { graph = true })
    local options = { stages = stages, material = util.merge(sheet_of(x), { heat_capacity = curve }) }
    assert.is_false(weft.no_grad(simulate, x, options).temperature:requires_grad())
  end)
end)
