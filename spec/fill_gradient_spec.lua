local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, F64 = support.fails, support.F64
local NAMES = { "kx", "ky", "angle", "vf", "thickness" }

local function random_part(seed, jitter, cells)
  local generator, grid = weft.generator(seed), weft.mesh.grid { size = { 0.3, 0.2 }, cells = cells or { 12, 9 } }
  local count = #grid.triangles
  return {
    mesh = weft.mesh.new { nodes = grid.nodes + generator:rand(#grid.nodes, 2) * jitter, triangles = grid.triangles },
    kx = (generator:randn(count, F64) / 2):exp() * 1e-10,
    ky = (generator:randn(count, F64) / 2):exp() * 6e-11,
    angle = generator:rand(count, F64) * 180,
    vf = 0.3 + 0.3 * generator:rand(count, F64),
    thickness = 2e-3 + 2e-3 * generator:rand(count, F64),
    viscosity = 0.1,
    inlets = {
      { nodes = { 1, 2 }, pressure = { 0, 2e5, 1e5 }, times = { 0, 20, 90 } },
      { nodes = { 70 }, pressure = 1.5e5 },
    },
    sensors = 0.03 + generator:rand(5, 2, F64) * 0.15,
    times = weft.linspace(1, 300, 40, F64),
    quiet = true,
  }
end

-- Compares the gradient of a random sum of each result with central differences, along a random direction.
local function check_gradients(part, names)
  local generator, leaves = weft.generator(7), {}
  for _, name in ipairs(names) do
    leaves[name] = weft.tensor(part[name], { dtype = "f64", grad = true })
  end
  local fill = weft.rtm.fill(util.merge(part, leaves))
  for _, result in ipairs { "arrival", "half_full", "pressures" } do
    local weights = generator:rand(fill[result]:shape(), F64)
    local function total(of)
      return (of[result] * weights):masked(fill[result]:is_finite()):sum()
    end
    assert.equal(total(weft.rtm.fill(part)):item(), total(fill):item())
    for _, name in ipairs(names) do
      local values = leaves[name]:detach()
      local step = generator:randn(values:shape(), F64) * 1e-7 * (name == "angle" and 60 or values)
      local above, below = util.merge(part, { [name] = values + step }), util.merge(part, { [name] = values - step })
      local expected = (total(weft.rtm.fill(above)) - total(weft.rtm.fill(below))):item() / 2
      local actual = (weft.grad(total(fill), leaves[name], { keep = true }) * step):sum():item()
      assert.near(expected, actual, 1e-5 * math.abs(expected), result .. " with respect to " .. name)
    end
  end
end

describe("the gradient of rtm.fill", function()
  for seed = 1, 2 do
    it("agrees with finite differences on random part " .. seed, function()
      check_gradients(random_part(seed, 0.008), NAMES)
    end)
  end

  it("follows the angle through links that do not yet conduct", function()
    local part = random_part(3, 0)
    part.angle = part.angle * 0
    check_gradients(part, { "kx", "angle" })
  end)

  it("tells kx from ky where they are equal, along the given direction", function()
    local part = random_part(4, 0.008)
    check_gradients(util.merge(part, { ky = part.kx, direction = { 1, 2, 0 } }), { "kx", "ky" })
  end)

  it("covers a viscosity that rises until the resin gels", function()
    local part = util.merge(random_part(5, 0.008), { gel_time = 80 })
    part.viscosity = { times = { 0, 80 }, values = { 0.1, 0.3 } }
    assert.is_false(weft.rtm.fill(part).complete)
    check_gradients(part, { "kx", "vf" })
  end)

  it("covers a curved shell with long fronts, and one number for a whole zone", function()
    local part = random_part(6, 0.001, { 30, 40 })
    local x, y = part.mesh.nodes:select(2, 1), part.mesh.nodes:select(2, 2)
    part.mesh = weft.mesh.new { nodes = weft.stack({ x, y, x * y }, 2), triangles = part.mesh.triangles }
    part.sensors, part.vf = part.mesh:centres():take(1, weft.tensor { 300, 900 }), 0.5
    part.zones = { { triangles = part.mesh:centres():select(2, 1):gt(0.2), kx = 3e-11 } }
    check_gradients(part, { "ky", "vf" })
  end)

  it("recovers a uniform permeability from sensors alone, from 30% off either way", function()
    local mesh = weft.mesh.grid { size = { 0.3, 0.1 }, cells = { 20, 4 } }
    local function pressures(permeability)
      return weft.rtm.fill({
        mesh = mesh,
        kx = permeability,
        vf = 0.5,
        thickness = 3e-3,
        viscosity = 0.1,
        inlets = { { nodes = mesh.nodes:select(2, 1):eq(0), pressure = 1e5 } },
        sensors = { { 0.05, 0.05 }, { 0.16, 0.03 } },
        times = weft.linspace(5, 150, 30),
      }).pressures / 1e5
    end
    local logged = pressures(1e-10)
    for _, start in ipairs { 0.7, 1.3 } do
      local factor = weft.tensor(math.log(start), { dtype = "f64", grad = true })
      weft.optim.lbfgs({ factor }):minimize(function()
        return weft.nn.mse(pressures(1e-10 * factor:exp()), logged)
      end, { steps = 12 })
      assert.near(0, factor:item(), 1e-6)
    end
  end)

  it("is an error wherever the adjoint does not hold", function()
    local part = random_part(1, 0)
    local function fill(changes)
      return weft.rtm.fill(util.merge(part, changes))
    end
    part.kx:requires_grad(true)
    fails("no gradient with a flow rate", fill, { inlets = { { nodes = { 1 }, flow_rate = 1e-6 } } })
    fails("opens late or closes", fill, { inlets = { { nodes = { 1 }, pressure = 1e5, closes = 9 } } })
    fails("no gradient once air is trapped", fill, { vents = { 4 } })
    local ramp = { nodes = { 1 }, times = { 0, 1 }, pressure = weft.ones(2, { grad = true }) }
    fails("no gradient with respect to pressure", fill, { inlets = { ramp } })
    fails("no gradient with respect to direction", fill, { direction = weft.ones(3, { grad = true }) })
    fails("filled has no gradient", weft.grad, fill().filled:sum(), part.kx)
    fails("no second gradient", weft.grad, fill().arrival:sum(), part.kx, { graph = true })
    assert.is_true(weft.no_grad(fill, { inlets = { { nodes = { 1 }, flow_rate = 1e-6 } } }).complete)
  end)

  it("frees its history with the graph", function()
    local part = random_part(1, 0, { 30, 30 })
    part.kx:requires_grad(true)
    local function step()
      weft.grad(weft.rtm.fill(part).arrival:sum(), part.kx)
    end
    weft.scope(step)
    local before = weft.memory().live
    weft.scope(step)
    assert.is_true(weft.memory().live - before < 1e5) -- the history takes over 1e6
  end)
end)
