-- Materials, polygons, and the options and messages of the heat simulator.
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local thermal, fails, near, F64 = weft.thermal, support.fails, support.near, support.F64
local AIR = { h = 10, temperature = 26.85 }
local SQUARE = { { 0.02, 0.02 }, { 0.06, 0.02 }, { 0.06, 0.06 }, { 0.02, 0.06 } }

local function simulate(options)
  local defaults = { size = { 0.1, 0.1 }, material = "PPGF", initial = 130, stages = { { duration = 2, top = AIR } } }
  return thermal.simulate(util.merge(defaults, options))
end

describe("thermal.material", function()
  it("mixes the bundled materials from their constituents", function()
    local pp, pa = thermal.material "PPGF", thermal.material("PA66GF", { vf = 0.4, preset = "paper" })
    near(
      { 0.360656, 1745, 1033.381, 2.3e-3, 0.9 },
      { pp.conductivity, pp.density, pp.heat_capacity, pp.thickness, pp.emissivity },
      1e-6
    )
    near(
      { 0.294118, 1716, 1081.119, 1.5e-3, 0 },
      { pa.conductivity, pa.density, pa.heat_capacity, pa.thickness, pa.emissivity },
      1e-6
    )
    assert.same(pa, thermal.material(pa))
  end)

  it("weights the matrix's latent heat by its mass", function()
    local own = thermal.material {
      fibre = { conductivity = 1, density = 3000, heat_capacity = 800 },
      matrix = {
        conductivity = 0.2,
        density = 1000,
        heat_capacity = 2000,
        latent_heat = { heat = 1e5, from = 140, to = 160 },
      },
      vf = 0.5,
      thickness = 1e-3,
    }
    near({ { 140, 1100 }, { 150, 1100 + 2500 }, { 160, 1100 } }, own.heat_capacity)
    local run = simulate { material = own, stages = { { duration = 10, top = { flux = 1.6e4 } }, { duration = 500 } } }
    near({ 180, 180, 180 }, run.temperature, 1e-6)
  end)

  it("radiates by default, and not under the paper's preset", function()
    local function seconds_to_250(preset)
      local run = simulate {
        material = thermal.material("PA66GF", { preset = preset }),
        initial = 280,
        stages = { { duration = 20, top = AIR, bottom = AIR } },
        times = weft.range(0.1, 20, { step = 0.1 }),
        heights = { 0.2 },
        on_warning = "ignore",
      }
      return run.temperature:gt(250):sum():item() / 10
    end
    assert.near(18, seconds_to_250 "paper", 1)
    assert.near(7, seconds_to_250(nil), 1)
  end)

  it("refuses what it cannot use", function()
    local plain = { conductivity = 1, density = 1, heat_capacity = 1 }
    fails("did you mean 'PPGF'", thermal.material, "PPFG")
    fails("vf must be from 0 to 1, got 50", thermal.material, "PPGF", { vf = 50 })
    fails("heat_capacity (J/(kg K)) is missing", thermal.material, { conductivity = 1, density = 1 })
    fails("vf needs a fibre and a matrix", thermal.material, plain, { vf = 0.5 })
    fails("needs a temperature_range", thermal.material, plain, { conductivity = math.abs })
    fails("density at 9 must be positive", thermal.material, plain, { density = { { 0, 1 }, { 9, 0 } } })
    fails("at least 0.01 K above", thermal.material, plain, { latent_heat = { heat = 1, from = 5, to = 5 } })
  end)
end)

describe("thermal.coverage", function()
  it("is exact at edge cells, with x along columns", function()
    local corners = { { -1, -1 }, { 1.25, -1 }, { 1.25, 0.75 }, { -1, 0.75 } }
    near({ { 1, 0.75, 0, 0 }, { 0.25, 0.1875, 0, 0 }, { 0, 0, 0, 0 } }, thermal.coverage(corners, { 3, 2 }, { 3, 4 }))
    near({ { 1, 0.5 }, { 0.5, 0 } }, thermal.coverage({ { 0, 0 }, { 0, 1 }, { 1, 0 } }, { 1, 1 }, { 2, 2 }))
  end)

  it("agrees with counting points, for polygons that are not convex and leave the sheet", function()
    weft.seed(6)
    local samples = 40
    local x = weft.range(0.5, 4 * samples, F64) / samples
    for _, radii in ipairs((0.3 + 2.5 * weft.rand(5, 8)):totable()) do
      local corners = util.map(radii, function(radius, i)
        return { 2 + radius * math.cos(i * math.pi / 4 + 0.1), 2 + radius * math.sin(i * math.pi / 4 + 0.1) }
      end)
      local inside, y = weft.zeros(#x, #x), x:unsqueeze(2)
      for i, a in ipairs(corners) do
        local b = corners[i % 8 + 1]
        inside = inside:ne(y:lt(a[2]):ne(y:lt(b[2])):both(x:lt(a[1] + (y - a[2]) * (b[1] - a[1]) / (b[2] - a[2]))))
      end
      local inner = inside:to("f64"):narrow(1, 21, 120):narrow(2, 21, 120):reshape(3, samples, 3, samples)
      near(inner:mean { 2, 4 }, thermal.coverage(corners, { 4, 4 }, { 5, 5 }):narrow(1, 2, 3):narrow(2, 2, 3), 0.01)
    end
  end)

  it("refuses polygons without an inside", function()
    fails("edges 1 and 3", thermal.coverage, { { 0, 0 }, { 1, 1 }, { 1, 0 }, { 0, 1 } }, { 1, 1 }, { 3, 3 })
    fails("no area", thermal.coverage, { { 0, 0 }, { 1, 1 }, { 2, 2 } }, { 1, 1 }, { 3, 3 })
    fails("from 3 to", thermal.coverage, { { 0, 0 }, { 1, 1 } }, { 1, 1 }, { 3, 3 })
  end)
end)

describe("thermal.simulate", function()
  it("returns {time, height, ny, nx} in the image's precision", function()
    local image = 120 + weft.rand(3, 5)
    local stages = { { duration = 0.1, top = AIR }, { duration = 0.7, top = { fixed = 20 } } }
    local run = simulate { initial = image, stages = stages, times = { 0, 0.1, 0.1, 0.8 }, heights = { 0.3, 1 } }
    assert.same({ 4, 2, 3, 5 }, run.temperature:shape())
    assert.equal("f32", run.temperature:dtype())
    near(image, run.temperature[1][1], 0)
    near(image, run.temperature[3][2], 0.01)
    near(20, run.temperature[4][2]:max(), 1e-5)
    assert.equal("f64", simulate({ initial = image:to "f64" }).temperature:dtype())
    assert.same({ 1, 3, 1, 1 }, simulate({}).temperature:shape())
  end)

  it("gives the same bits on any number of threads", function()
    local threads, image = weft.threads(), 120 + 10 * weft.rand(70, 41, F64)
    local bottom = { h = 900, temperature = 30, polygon = SQUARE, elsewhere = AIR }
    local runs = util.map({ 1, 3 }, function(count)
      weft.threads(count)
      return simulate { initial = image, stages = { { duration = 1, top = AIR, bottom = bottom } } }
    end)
    weft.threads(threads)
    assert.is_true(runs[1].temperature:eq(runs[2].temperature):all())
    assert.equal(runs[1].heat.bottom:item(), runs[2].heat.bottom:item())
  end)

  it("says when a material leaves its range, also between outputs", function()
    assert.same({}, simulate({ initial = 165, stages = { { duration = 5, top = { fixed = 0 } } } }).warnings)
    local stages = { { duration = 1, top = { flux = 1e5, emissivity = 0 } }, { duration = 60, top = { fixed = 20 } } }
    assert.matches("PPGF reaches 27%d", simulate({ stages = stages, on_warning = "ignore" }).warnings[1])
    fails(
      "PPGF reaches 170.0 °C, but its properties hold only from 0 to 165 °C",
      simulate,
      { initial = 170, on_warning = "error" }
    )
    local script = [[require("weft").thermal.simulate {
      size = { 1, 1 }, material = "PPGF", initial = 170, stages = { { duration = 1 } } }]]
    local output = support.weft("run " .. support.write(support.folder() .. "/hot.lua", script))
    assert.matches("hot.lua:1: thermal.simulate: warning: PPGF reaches", output, 1, true)
  end)

  it("names the cause of bad input", function()
    local function face(top)
      return { stages = { { duration = 1, top = top } } }
    end
    local function moulded(temperature, probes)
      return { h = 9, temperature = temperature, polygon = SQUARE, elsewhere = AIR, mould = { probes = probes } }
    end
    for _, case in ipairs {
      { "initial must be a finite number, got nan", { initial = { { 1, 0 / 0, 2 } } } },
      { "above absolute zero", { initial = -300 } },
      { "nodes is {2, 2}, but initial has shape {1, 2}", { initial = { { 1, 2 } }, nodes = { 2, 2 } } },
      { "either material or layers", { layers = { { material = "PPGF" } } } },
      { "times must ascend", { times = { 2, 1 } } },
      { "after the last stage", { times = { 2.001 } } },
      { "heights must be from 0 to 1", { heights = { 0, 2 } } },
      { "at least one stage", { stages = {} } },
      { "stage 1: top: h must be zero or more", face { h = -1, temperature = 0 } },
      { "map of shape {1, 1}", face { h = weft.ones(2, 3), temperature = 0 } },
      { "h needs the temperature", face { h = 1 } },
      { "use fixed", face { temperature = 1 } },
      { "takes no h", face { fixed = 1, h = 1 } },
      { "needs surroundings", face { flux = 1 } },
      { "did you mean 'temperature'", face { h = 1, temprature = 1 } },
      { "fixed at 0 must be a finite number", face { fixed = math.log } },
      { "polygon and elsewhere go together", face { fixed = 1, polygon = SQUARE } },
      { "outside the sheet", face { fixed = 1, polygon = weft.tensor(SQUARE) * 1000, elsewhere = {} } },
      { "probe 1 at {0.1, 0.1, 0} (m) is outside", util.merge(face(moulded(30, { { 0.1, 0.1, 0 } })), { nodes = 9 }) },
      {
        "one conducting mould",
        { stages = { { duration = 1, top = moulded(30) }, { duration = 1, top = moulded(40) } } },
      },
      { "check the flux", face { flux = -1e6, emissivity = 0 } },
      { "use fewer nodes", { nodes = 200, stages = { { duration = 1e9 } } } },
      {
        "widen their peaks",
        {
          nodes = 1000,
          refinement = 100,
          material = thermal.material("PPGF", { conductivity = { { 0, 1 }, { 200, 2 } } }),
          stages = { { duration = 9, top = { fixed = 20 } } },
        },
      },
      { "over 1024 elements", { refinement = 1e9 } },
    } do
      fails(case[1], simulate, case[2])
    end
  end)
end)
