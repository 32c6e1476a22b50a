-- The heat simulator at its default settings, against exact solutions.
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local thermal, F64 = weft.thermal, support.F64
local K, CAPACITY, THICKNESS, SIGMA = 0.36, 1745 * 1033, 2.3e-3, 5.670374419e-8
local ALPHA, SHEET = K / CAPACITY, { conductivity = K, density = 1745, heat_capacity = 1033 }
local HEIGHTS = weft.linspace(0, 1, 21, F64):totable()

local function simulate(options)
  local defaults = { size = { 1, 1, THICKNESS }, material = SHEET, initial = 130, heights = HEIGHTS, dtype = "f64" }
  return thermal.simulate(util.merge(defaults, options))
end

-- The largest gap to `exact(time, height, row, column)`.
local function expect(exact, run, allowed, label)
  local worst = 0
  for i, heights in ipairs(run.temperature:totable()) do
    for j, rows in ipairs(heights) do
      for row, values in ipairs(rows) do
        for column, value in ipairs(values) do
          local gap = math.abs(value - exact(run.times[i], run.heights[j], row, column))
          assert(gap <= allowed, ("%s: off by %g at %g s, height %g"):format(label, gap, run.times[i], run.heights[j]))
          worst = math.max(worst, gap)
        end
      end
    end
  end
  return worst
end

local function root(residual, low, high)
  for _ = 1, 60 do
    local middle = (low + high) / 2
    if residual(middle) > 0 then
      high = middle
    else
      low = middle
    end
  end
  return low
end

local function integral(f, from, to)
  local sum, count = f(from) + f(to), 400
  for i = 1, count - 1 do
    sum = sum + (i % 2 == 1 and 4 or 2) * f(from + (to - from) * i / count)
  end
  return sum * (to - from) / count / 3
end

local function erf(x)
  return 2 / math.sqrt(math.pi) * integral(function(s)
    return math.exp(-s * s)
  end, 0, math.min(x, 6))
end

-- The share of a step that is left in a slab with a film on its bottom and an insulated top.
local function slab(h, conductivity, diffusivity, thickness)
  local roots = {}
  return function(time, height)
    if time <= 0 then
      return 1
    end
    local fourier, sum = diffusivity * time / thickness ^ 2, 0
    for n = 0, math.ceil(1.5 / math.sqrt(fourier)) + 1 do
      roots[n] = roots[n]
        or root(function(x)
          return x * math.tan(x) - h * thickness / conductivity
        end, n * math.pi, (n + 0.5) * math.pi)
      local x = roots[n]
      sum = sum + 4 * math.sin(x) / (2 * x + math.sin(2 * x)) * math.exp(-x * x * fourier) * math.cos(x * (1 - height))
    end
    return sum
  end
end

local function quench(h, material, thickness, times, label, allowed)
  local diffusivity = material.conductivity / material.density / material.heat_capacity
  local left = slab(h, material.conductivity, diffusivity, thickness)
  local stages = { { duration = times[#times], bottom = { h = h, temperature = 30 } } }
  local run = simulate { size = { 1, 1, thickness }, material = material, stages = stages, times = times }
  return expect(function(time, height)
    return 30 + 100 * left(time, height)
  end, run, allowed or 0.1, label)
end

describe("heat through the thickness", function()
  it("is within 0.1 K of the series for a 100 K step, from 1 s on", function()
    for _, name in ipairs { "PA66GF", "PPGF" } do
      local material = thermal.material(name, { preset = "paper" })
      for _, h in ipairs { 10, 30, 100, 300, 1000, 3000, 10000 } do
        quench(h, material, material.thickness, { 1, 2, 3, 5, 10 }, name .. " at h = " .. h)
      end
    end
  end)

  it("is as close for any material, thickness, film and time", function()
    weft.seed(3)
    for case, u in ipairs(weft.rand(60, 6):totable()) do
      local material = { conductivity = 0.03 * 1e4 ^ u[1], density = 200 * 40 ^ u[2], heat_capacity = 900 }
      local thickness = 1e-4 * 1e3 ^ u[3]
      local first = thickness ^ 2 * material.density * 900 / material.conductivity * 1e-4 * 1e6 ^ u[4]
      quench(10 * 1e4 ^ u[5], material, thickness, { first, first * 1.1 * 300 ^ u[6] }, "case " .. case)
    end
  end)

  it("converges with refinement and tolerance", function()
    local left = slab(1000, K, ALPHA, THICKNESS)
    local stages = { { duration = 3, top = { h = 1000, temperature = 30 } } }
    expect(function(time, height)
      return 30 + 100 * left(time, 1 - height)
    end, simulate { stages = stages, times = { 1, 3 }, refinement = 8, tolerance = 1e-6 }, 1e-5, "refined")
  end)

  it("meets NAFEMS T3 within 0.02 K", function()
    local function wave(time)
      return 100 * math.sin(math.pi * time / 40)
    end
    local run = thermal.simulate {
      size = { 1, 1, 0.1 },
      material = { conductivity = 35, density = 7200, heat_capacity = 440.5 },
      initial = 0,
      stages = { { duration = 32, bottom = { fixed = 0 }, top = { fixed = wave } } },
      heights = { 0.8 },
    }
    assert.near(36.603, run.temperature:item(), 0.02)
  end)

  it("follows a short pulse inside a long stage, as a function or as stages", function()
    local left = slab(2000, K, ALPHA, THICKNESS)
    local function exact(time, height)
      return 130 - 100 * (left(time - 40.5, height) - left(time - 40, height))
    end
    local function pulse(time)
      return time >= 40 and time < 40.5 and 30 or 130
    end
    local function stage(duration, temperature)
      return { duration = duration, bottom = { h = 2000, temperature = temperature } }
    end
    local points = { by_time = { { 40, 130 }, { 40, 30 }, { 40.5, 30 }, { 40.5, 130 } } }
    for _, times in ipairs { { 40.2, 41, 45, 100 }, { 45 } } do
      for label, stages in pairs {
        ["function"] = { stage(100, pulse) },
        points = { stage(100, points) },
        stages = { stage(40, 130), stage(0.5, 30), stage(59.5, 130) },
      } do
        expect(exact, simulate { stages = stages, times = times }, 0.1, label)
      end
    end
  end)

  it("heats under a flux as a half-space does", function()
    local stages = { { duration = 2, top = { flux = 5e4 } } }
    expect(function(time, height)
      local depth, reach = (1 - height) * 0.01, 2 * math.sqrt(ALPHA * time)
      local shape = reach / math.sqrt(math.pi) * math.exp(-(depth / reach) ^ 2) - depth * (1 - erf(depth / reach))
      return 130 + 5e4 / K * shape
    end, simulate { size = { 1, 1, 0.01 }, stages = stages, times = { 0.1, 2 } }, 0.1, "flux")
  end)

  it("passes a jump of h with temperature as closely as a much finer run", function()
    local h = { by_temperature = { { 100, 200 }, { 100, 2000 } } }
    local options = { stages = { { duration = 10, bottom = { h = h, temperature = 30 } } }, times = weft.range(1, 10) }
    local fine = simulate(util.merge(options, { refinement = 4, tolerance = 1e-4 }))
    assert.is_true((simulate(options).temperature - fine.temperature):abs():max():item() < 0.1)
  end)

  it("lets an initial profile decay", function()
    local function profile(height)
      return 20 * math.cos(3 * math.pi * height)
    end
    expect(function(time, height)
      return 130 + profile(height) * math.exp(-ALPHA * (3 * math.pi / THICKNESS) ^ 2 * time)
    end, simulate { profile = profile, stages = { { duration = 1 } }, times = { 0, 0.2, 1 } }, 0.05, "profile")
    local kinked = simulate { profile = { { 0, 0 }, { 0.3, 30 }, { 1, 0 } }, stages = { { duration = 100 } } }
    support.near(145, kinked.temperature:mean(), 1e-4)
  end)

  it("puts layers in series", function()
    local run = thermal.simulate {
      size = { 1, 1 },
      layers = { { material = SHEET, thickness = 1e-3 }, { material = "steel", thickness = 3e-3 } },
      initial = 20,
      stages = { { duration = 1e4, bottom = { fixed = 120 }, top = { h = 400, temperature = 20 } } },
      heights = { 0.25, 1 },
    }
    local flux = 100 / (1e-3 / K + 3e-3 / 45 + 1 / 400)
    support.near({ 120 - flux * 1e-3 / K, 20 + flux / 400 }, run.temperature, 1e-5)
  end)
end)

describe("a thin sheet", function()
  local FOIL = { conductivity = 1e4, density = 2000, heat_capacity = 1000, emissivity = 0.8 }
  local AREAL = 2000 * 1000 * THICKNESS

  local function lumped(face, exact, label)
    local stages = { { duration = 1 }, { duration = 60, bottom = face } }
    expect(function(time)
      return exact(time - 1)
    end, simulate { material = FOIL, stages = stages, times = { 2, 20, 61 } }, 0.05, label)
  end

  it("radiates", function()
    lumped({ surroundings = -273.15 }, function(time)
      return (403.15 ^ -3 + 3 * 0.8 * SIGMA * time / AREAL) ^ (-1 / 3) - 273.15
    end, "radiation")
  end)

  it("settles at the air's temperature in a stage of any length", function()
    for _, duration in ipairs { 1e4, 1e6, 1e8, 1e12 } do
      local stages = { { duration = duration, top = { h = 10, temperature = 25 } } }
      expect(function()
        return 25
      end, simulate { material = FOIL, stages = stages }, 0.05, "settled")
    end
  end)

  it("is held where its contact jumps with temperature", function()
    local h = { by_temperature = { { 100, 10 }, { 100, 5000 } } }
    local stages =
      { { duration = 100, bottom = { h = h, temperature = 30, contact = true }, top = { flux = 2e4, emissivity = 0 } } }
    expect(function()
      return 100
    end, simulate { material = FOIL, stages = stages }, 0.05, "held")
  end)

  it("follows contact that changes with the stage's time", function()
    local function closing(time)
      return time / 10
    end
    lumped({ h = { { { 50 } }, by_time = closing }, temperature = 30, contact = true }, function(time)
      return 30 + 100 * math.exp(-2.5 * time ^ 2 / AREAL)
    end, "h(t)")
  end)

  it("follows contact that changes with temperature", function()
    lumped({ h = { 4, by_temperature = { { 30, 0 }, { 130, 100 } } }, temperature = 30, contact = true }, function(time)
      return 30 + 1 / (1 / 100 + 4 * time / AREAL)
    end, "h(T)")
  end)

  it("radiates only where it is open to the air", function()
    local quarter = { { 0, 0 }, { 0.5, 0 }, { 0.5, 0.5 }, { 0, 0.5 } }
    lumped({ h = 0, temperature = 30, polygon = quarter, elsewhere = { surroundings = -273.15 } }, function(time)
      return (403.15 ^ -3 + 3 * 0.75 * 0.8 * SIGMA * time / AREAL) ^ (-1 / 3) - 273.15
    end, "blend")
  end)
end)

describe("properties that depend on temperature", function()
  it("match the series where Kirchhoff's transform makes the problem linear", function()
    local function rising(value)
      return function(temperature)
        return value * (1 + temperature / 100)
      end
    end
    local material = { conductivity = rising(K), density = 1745, heat_capacity = rising(1033) }
    material.temperature_range = { -10, 140 }
    local left = slab(1e12, K, ALPHA, THICKNESS)
    local run = simulate {
      material = material,
      initial = 100,
      stages = { { duration = 10, bottom = { fixed = 0 } } },
      times = { 1, 10 },
    }
    expect(function(time, height)
      return 100 * (math.sqrt(1 + 3 * left(time, height)) - 1)
    end, run, 0.1, "Kirchhoff")
  end)

  it("match Neumann's solution for a freezing front", function()
    local latent, melting = 6e4, 110
    local lambda = root(function(x)
      local out = (melting - 30) / erf(x) - (130 - melting) / (1 - erf(x))
      return x * math.sqrt(math.pi) * latent / 1033 - math.exp(-x * x) * out
    end, 0.01, 2)
    local run = simulate {
      size = { 1, 1, 0.01 },
      material = util.merge(SHEET, { latent_heat = { heat = latent, from = melting - 1, to = melting + 1 } }),
      stages = { { duration = 10, bottom = { fixed = 30 } } },
      times = { 4, 10 },
      heights = { 0.02, 0.05, 0.08, 0.25, 0.35 },
    }
    expect(function(time, height)
      local x = height * 0.01 / (2 * math.sqrt(ALPHA * time))
      return x < lambda and 30 + (melting - 30) * erf(x) / erf(lambda)
        or 130 - (130 - melting) * (1 - erf(x)) / (1 - erf(lambda))
    end, run, 0.1, "Neumann")
  end)
end)

describe("heat in the plane", function()
  local function wave(count)
    return weft.linspace(0, math.pi, count, F64):cos()
  end

  it("spreads by the in-plane conductivity, along both axes", function()
    local left, across, along = slab(300, K, ALPHA, THICKNESS), wave(37), wave(26)
    local function exact(time, height, row, column)
      local x_decay, y_decay = (math.pi / 0.03) ^ 2 * 10 * ALPHA * time, (math.pi / 0.02) ^ 2 * 10 * ALPHA * time
      local pattern = 100 + 20 * across[column] * math.exp(-x_decay) + 10 * along[row] * math.exp(-y_decay)
      return 30 + pattern * left(time, height)
    end
    for _, conductivity in ipairs { 10 * K, { { 0, 10 * K }, { 200, 10 * K } } } do
      local run = simulate {
        size = { 0.03, 0.02, THICKNESS },
        material = util.merge(SHEET, { in_plane_conductivity = conductivity }),
        initial = 130 + 20 * across + 10 * along:unsqueeze(2),
        stages = { { duration = 10, bottom = { h = 300, temperature = 30 } } },
        times = { 1, 10 },
        heights = { 0, 1 },
      }
      expect(exact, run, 0.05, "modes")
    end
  end)

  it("damps the finest pattern of a metal on a fine grid", function()
    local signs = (weft.range(1, 12) * math.pi):cos()
    local run = simulate {
      size = { 0.011, 0.011, 1e-3 },
      material = { conductivity = 400, density = 8933, heat_capacity = 385 },
      initial = 100 + 50 * signs * signs:unsqueeze(2),
      stages = { { duration = 1 } },
    }
    assert.is_true((run.temperature - 100):abs():max():item() < 1e-4)
  end)

  it("is stepped closely at a mould's edge, whenever contact starts", function()
    local square = { { 0.005, 0.005 }, { 0.02, 0.005 }, { 0.02, 0.02 }, { 0.005, 0.02 } }
    for _, h in ipairs { 500, { by_time = { { 2, 0 }, { 2, 500 } } } } do
      local stages = { { duration = 4, bottom = { h = h, temperature = 30, polygon = square, elsewhere = {} } } }
      local options = { size = { 0.009, 0.009, THICKNESS }, nodes = 8, stages = stages, heights = { 0, 1 } }
      local often = simulate(util.merge(options, { times = weft.linspace(0.01, 4, 400, F64) })).temperature
      local gap = simulate(util.merge(options, { times = { 3, 4 } })).temperature - often:take(1, { 300, 400 })
      assert.is_true(gap:abs():max():item() < 0.15)
    end
  end)

  it("gives each node its own boundary values", function()
    weft.seed(4)
    local h, outside = 10 * 1000 ^ weft.rand(3, 11), 20 + 20 * weft.rand(3, 11)
    local stages = { { duration = 4, bottom = { h = h, temperature = outside } } }
    expect(function(time, height, row, column)
      local cold = outside:get(row, column)
      return cold + (130 - cold) * slab(h:get(row, column), K, ALPHA, THICKNESS)(time, height)
    end, simulate { nodes = { 3, 11 }, size = { 99, 99, THICKNESS }, stages = stages, heights = { 0, 1 } }, 0.1, "maps")
  end)
end)

describe("a conducting mould", function()
  it("reaches the contact temperature of two half-spaces, on either face", function()
    local sheet, steel = math.sqrt(K * CAPACITY), math.sqrt(45 * 7850 * 475)
    local contact = (130 * sheet + 30 * steel) / (sheet + steel)
    local probes = { { 0.5, 0.5, 0 }, { 0.2, 0.9, 3e-3 } }
    local face = { h = 1e9, temperature = 30, mould = { thickness = 0.05, probes = probes } }
    local run = simulate {
      size = { 1, 1, 0.01 },
      stages = { { duration = 1 }, { duration = 2, bottom = face, top = face } },
      times = { 1, 3 },
      heights = { 0, 1 },
    }
    local deep = contact - (contact - 30) * erf(3e-3 / (2 * math.sqrt(45 / 7850 / 475 * 2)))
    support.near({ 130, 130, contact, contact }, run.temperature, 1e-3)
    support.near({ 30, 30, 30, 30, contact, deep, contact, deep }, run.probes, 1e-3)
  end)

  it("carries heat sideways with the sheet, as one plate", function()
    local wave, mould = weft.linspace(0, math.pi, 21, F64):cos(), { thickness = 2e-4 }
    local run = simulate {
      size = { 0.1, 0.1, 1e-4 },
      initial = 30 + 100 * wave:unsqueeze(1),
      stages = { { duration = 60, top = { h = 1e6, temperature = 30, mould = mould } } },
    }
    local capacity = CAPACITY * 1e-4 + 7850 * 475 * 2e-4
    local rate = (K * 1e-4 + 45 * 2e-4) / capacity * (math.pi / 0.1) ^ 2
    expect(function(time, _, _, column)
      return 30 + 100 * CAPACITY * 1e-4 / capacity * wave[column] * math.exp(-rate * time)
    end, run, 0.05, "plate")
  end)

  it("shares the sheet's heat by its area, and keeps it between contacts", function()
    local triangle = { { 0.002, 0.003 }, { 0.018, 0.003 }, { 0.007, 0.017 } }
    local mould = { probes = { { 0.01, 0.003, 6e-3 }, { 0.008, 0.008, 12e-3 } } }
    local face = { h = 2000, temperature = 30, polygon = triangle, elsewhere = {}, mould = mould }
    local run = simulate {
      size = { 0.02, 0.02, THICKNESS },
      material = util.merge(SHEET, { in_plane_conductivity = 40 }),
      nodes = { 5, 6 },
      stages = { { duration = 5, bottom = face }, { duration = 5 }, { duration = 300, bottom = face } },
    }
    local sheet, steel = CAPACITY * THICKNESS * 0.02 ^ 2, 7850 * 475 * 12e-3 * 0.016 * 0.014 / 2
    local shared = (130 * sheet + 30 * steel) / (sheet + steel)
    support.near({ shared, shared }, run.probes, 1e-4)
    support.near({ shared, shared }, { run.temperature:min():item(), run.temperature:max():item() }, 1e-4)
    support.within_share(sheet * (shared - 130), run.heat.bottom:item(), 1e-4)
  end)
end)

describe("energy", function()
  local function mean(values, axis)
    local count = values:size(axis)
    return (values:sum(axis) - (values:select(axis, 1) + values:select(axis, count)) / 2) / (count - 1)
  end

  it("in the sheet changes by what crosses its faces, whatever they do", function()
    weft.seed(5)
    local corners = { { 0.002, 0.001 }, { 0.017, 0.004 }, { 0.009, 0.009 } }
    for _, mould in ipairs { false, true } do
      local air = { h = 10, temperature = 25, emissivity = 0.9 }
      local contact =
        { h = 3000 * weft.rand(6, 9), temperature = 30, polygon = corners, elsewhere = air, mould = mould }
      local lamp = { flux = { 2e4 * weft.rand(6, 9), by_time = math.sin }, surroundings = 400, emissivity = 0.5 }
      local run = simulate {
        size = { 0.02, 0.01, THICKNESS },
        initial = 120 + 20 * weft.rand(6, 9),
        stages = {
          { duration = 2, top = lamp, bottom = air },
          { duration = 3, top = { fixed = 80 }, bottom = contact },
        },
        times = { 0, 2, 5 },
        heights = weft.linspace(0, 1, 4001, F64),
      }
      local stored = mean(mean(mean(run.temperature, 4), 3), 2) * (CAPACITY * 0.02 * 0.01 * THICKNESS)
      support.near(stored - stored[1], run.heat.top + run.heat.bottom, 1e-6)
    end
  end)

  it("is conserved to rounding through a narrow peak of latent heat", function()
    local run = simulate {
      material = util.merge(SHEET, { latent_heat = { heat = 8e4, from = 150, to = 150.5 } }),
      stages = { { duration = 10, top = { flux = 6e4 } }, { duration = 2000 } },
    }
    support.near(6e5, run.heat.top, 1e-12)
    support.near(130 + (6e5 / (1745 * THICKNESS) - 8e4) / 1033, run.temperature:mean(), 1e-9)
  end)
end)

describe("field data:", function()
  local check = support.field_data and it or pending

  check("the measured NIST copper disc is matched within 6 K RMS", function()
    local measured = weft.read.table(support.field_data .. "/logs/Black-Copper_q50_Temp.csv")
    local copper = { conductivity = 400, density = 8933, heat_capacity = { { 26.85 - 100, 375 }, { 526.85, 435 } } }
    local insulation = { conductivity = 0.0576, density = 256, heat_capacity = 1070 }
    local room = 294 - 273.15
    local run = thermal.simulate {
      size = { 1, 1 },
      layers = { { material = insulation, thickness = 0.026 }, { material = copper, thickness = 3.175e-3 } },
      initial = room,
      stages = { { duration = 100, top = { flux = 0.92 * 5e4, h = 12, temperature = room, emissivity = 0.92 } } },
      times = measured:column "Time",
      heights = { 0.026 / 0.029175 },
    }
    local rms = (run.temperature:flatten() + 273.15 - measured:column "Temperature"):square():mean():sqrt():item()
    assert.is_true(rms < 6, rms)
  end)
end)
