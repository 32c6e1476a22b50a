local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, within_share, F64 = support.fails, support.near, support.within_share, support.F64

local function channel(options, cells)
  local mesh = weft.mesh.grid { size = { 1, 0.1 }, cells = cells or { 50, 3 } }
  local inlet = util.merge({ nodes = mesh.nodes:select(2, 1):eq(0), pressure = 1e5 }, options.inlet)
  local given = util.merge(
    { mesh = mesh, kx = 1e-10, vf = 0.5, thickness = 3e-3, viscosity = 0.1, inlets = { inlet } },
    { quiet = true },
    options
  )
  given.inlet = nil
  return weft.rtm.fill(given), mesh
end

-- Radii 1 to 2, and then mapped by `transform`.
local function annulus(rings, spokes, transform)
  local nodes, triangles, inlet = {}, {}, {}
  for ring = 0, rings do
    for spoke = 1, spokes do
      local radius, angle = 1 + ring / rings, 2 * math.pi * spoke / spokes
      nodes[#nodes + 1], inlet[spoke] = { transform(radius * math.cos(angle), radius * math.sin(angle)) }, spoke
      if ring > 0 then
        local here, beside = #nodes, ring * spokes + spoke % spokes + 1
        triangles[#triangles + 1] = { here, beside, here - spokes }
        triangles[#triangles + 1] = { beside, beside - spokes, here - spokes }
      end
    end
  end
  return weft.mesh.new { nodes = nodes, triangles = triangles }, { { nodes = inlet, pressure = 1e5 } }
end

local ANNULUS_TIME = 3817.77

local function random_part(seed)
  local generator, grid = weft.generator(seed), weft.mesh.grid { size = { 0.3, 0.2 }, cells = { 30, 20 } }
  local count = #grid.triangles
  return {
    mesh = weft.mesh.new { nodes = grid.nodes + generator:rand(#grid.nodes, 2) * 0.004, triangles = grid.triangles },
    kx = generator:randn(count):exp() * 1e-10,
    ky = generator:randn(count):exp() * 1e-10,
    angle = generator:rand(count) * 180,
    vf = 0.3 + 0.3 * generator:rand(count),
    thickness = 2e-3 + 2e-3 * generator:rand(count),
    viscosity = 0.1,
    inlets = {
      { nodes = { 1, 2 }, pressure = { 0, 2e5, 1e5 }, times = { 0, 20, 90 } },
      { nodes = { 400 }, pressure = 1.5e5 },
    },
  }
end

describe("rtm.fill", function()
  it("fills a channel in the exact time, with the exact front", function()
    local run, mesh = channel {}
    within_share(2500, run.fill_time, 1e-9)
    local x = mesh.nodes:select(2, 1)
    near(x:masked(x:lt(1)):square(), run.half_full:masked(x:lt(1)) / 2500, 1e-9)
  end)

  it("fills an annulus within 0.2%", function()
    local mesh, inlets = annulus(30, 180, function(x, y)
      return x, y
    end)
    local run = weft.rtm.fill { mesh = mesh, kx = 1e-10, vf = 0.4, thickness = 1e-3, viscosity = 0.1, inlets = inlets }
    within_share(ANNULUS_TIME, run.fill_time, 0.002)
  end)

  for _, angle in ipairs { 30, -30 } do
    it(("fills an elliptical annulus in a fabric tilted by %d° within 0.5%%"):format(angle), function()
      local stretch, cosine, sine = 2.5 ^ 0.25, math.cos(math.rad(angle)), math.sin(math.rad(angle))
      local mesh, inlets = annulus(30, 180, function(x, y)
        return x * stretch * cosine - y / stretch * sine, x * stretch * sine + y / stretch * cosine
      end)
      local run = weft.rtm.fill {
        mesh = mesh,
        kx = 1e-10 * stretch ^ 2,
        ky = 1e-10 / stretch ^ 2,
        angle = angle,
        vf = 0.4,
        thickness = 1e-3,
        viscosity = 0.1,
        inlets = inlets,
      }
      within_share(ANNULUS_TIME, run.fill_time, 0.005)
    end)
  end

  it("gives mirror-image tilts on one grid the same fill time", function()
    local mesh, times = weft.mesh.grid { size = { 0.4, 0.3 }, cells = { 40, 30 } }, {}
    local inlets = { { nodes = (mesh.nodes - { 0.2, 0.15 }):square():sum(2):lt(0.015 ^ 2), pressure = 1e5 } }
    for _, angle in ipairs { 30, -30 } do
      times[angle] = weft.rtm.fill({
        mesh = mesh,
        kx = 2.5e-10,
        ky = 1e-10,
        angle = angle,
        vf = 0.5,
        thickness = 1e-3,
        viscosity = 0.1,
        inlets = inlets,
      }).fill_time
    end
    within_share(times[30], times[-30], 1e-9)
  end)

  it("adds resistances in series", function()
    local beyond = weft.mesh.grid({ size = { 1, 0.1 }, cells = { 50, 3 } }):centres():select(2, 1):gt(0.5)
    within_share(
      625 + 1250 + 2500,
      channel({ kx = weft.where(beyond, weft.tensor(0.25e-10, F64), 1e-10) }).fill_time,
      1e-6
    )
  end)

  it("follows a pressure that rises, jumps or is a function", function()
    within_share(
      math.sqrt(2 * 2500 * 5000),
      channel({ inlet = { pressure = { 0, 2e5 }, times = { 0, 10000 } } }).fill_time,
      1e-9
    )
    within_share(
      1000 + 750,
      channel({ inlet = { pressure = { 1e5, 1e5, 2e5 }, times = { 0, 1000, 1000 } } }).fill_time,
      1e-9
    )
    local function parabola(time)
      return 3e5 * (time / 2500) ^ 2
    end
    within_share(2500, channel({ inlet = { pressure = parabola, duration = 3000 } }).fill_time, 1e-6)
  end)

  it("resolves a jump in a viscosity function, however late the gel time", function()
    local function viscosity(time)
      return time < 1234 and 0.1 or 0.2
    end
    within_share(1234 + 2 * 1266, channel({ viscosity = viscosity, gel_time = 1e6 }).fill_time, 1e-5)
  end)

  it("leaves the rest dry when the pressure ends", function()
    local run, mesh = channel { inlet = { pressure = { 1e5, 1e5, 0 }, times = { 0, 600, 600 } } }
    assert.equal(math.huge, run.fill_time)
    assert.same(mesh.nodes:select(2, 1):lt(0.49):totable(), run.half_full:is_finite():totable())
  end)

  it("reads the exact pressure at sensors between nodes", function()
    local times = { -1, 100, 900, 1600, 2400, 3000 }
    local run = channel({ sensors = { { 0, 0.05 }, { 0.253, 0.021 }, { 0.7, 0.1 } }, times = times }, { 200, 2 })
    for row, time in ipairs(times) do
      for column, x in ipairs { 0, 0.253, 0.7 } do
        local exact = time < 0 and 0 or time > 2500 and 1e5 or 1e5 * math.max(0, 1 - x / math.sqrt(time / 2500))
        assert.near(exact, run.pressures:get(row, column), 50)
      end
    end
  end)

  it("shows no leap in pressure before a straight front reaches the end", function()
    local run = channel({ sensors = { { 0.9, 0.05 } }, times = { 2499 } }, { 20, 4 })
    assert.near(1e5 * (1 - 0.9 / math.sqrt(2499 / 2500)), run.pressures:item(), 50)
  end)

  it("lets two inlets meet where their pressures say", function()
    local x = weft.mesh.grid({ size = { 1, 0.1 }, cells = { 300, 1 } }).nodes:select(2, 1)
    local run = channel(
      { inlets = { { nodes = x:eq(0), pressure = 4e5 }, { nodes = x:eq(1), pressure = 1e5 } } },
      { 300, 1 }
    )
    assert.near(2 / 3, x[run.arrival:argmax():item()], 0.005)
    within_share(2500 / 9, run.fill_time, 0.005)
  end)

  it("conserves resin to 1e-9 in random parts", function()
    for seed = 1, 5 do
      local run = weft.rtm.fill(random_part(seed))
      within_share(run.pore_volume, run.injected_volume, 1e-9)
    end
    within_share(0.99 * 0.1 * 3e-3 * 0.5, channel({}).injected_volume, 1e-9)
  end)

  it("agrees with solving for the pressure at every event", function()
    local mesh = weft.mesh.grid { size = { 1, 1 }, cells = { 9, 9 } }
    local k, count = weft.generator(4):randn(#mesh.triangles, F64):exp(), #mesh.nodes
    local run = weft.rtm.fill {
      mesh = mesh,
      kx = k,
      vf = 0,
      thickness = 1,
      viscosity = 1,
      inlets = { { nodes = { 45 }, pressure = 1 } },
    }
    local matrix = weft.zeros(count, count, F64)
    for triangle, corners in ipairs(mesh.triangles:totable()) do
      local slopes = weft.solve(mesh.nodes:take(1, corners):pad(2, 0, 1, 1), weft.eye(3, F64)):narrow(1, 1, 2)
      matrix = matrix
        + (slopes:transpose():matmul(slopes) * (k[triangle] / 162))
          :scatter_add(1, corners, count)
          :scatter_add(2, corners, count)
    end
    local room = weft.where(mesh.nodes:eq(0):either(mesh.nodes:eq(1)), 0.5, 1):to("f64"):log():sum(2):exp() / 81
    local full, clock, inlet = weft.range(1, count):eq(45), 0, weft.range(1, count, F64):eq(45):to "f64"
    for _ = 2, count do
      local solved = full:both(inlet:eq(0)):unsqueeze(2)
      local inflow = -matrix:matmul(weft.solve(weft.where(solved, matrix, weft.eye(count, F64)), inlet))
      local waits = weft.where(full:either(inflow:le(1e-12)), math.huge, room / inflow)
      local node = waits:argmin():item()
      clock, room, full[node] = clock + waits[node], room - waits[node] * inflow, true
      within_share(clock, run.arrival[node], 1e-6)
    end
  end)

  it("fills a folded or renumbered sheet like the flat one", function()
    local flat, mesh = channel({ ky = 3e-11 })
    local x, y = mesh.nodes:select(2, 1), mesh.nodes:select(2, 2)
    local order = weft.generator(1):permutation(#x)
    local nodes = weft.stack({ x, y:minimum(0.1 / 3), (y - 0.1 / 3):relu() }, 2):take(1, order)
    local folded =
      weft.mesh.new { nodes = nodes, triangles = order:argsort():take(1, mesh.triangles:flatten()):reshape(-1, 3) }
    local run = channel { mesh = folded, ky = 3e-11, inlet = { nodes = nodes:select(2, 1):eq(0) } }
    near(flat.arrival:take(1, order), run.arrival, 1e-9)
  end)

  it("names what is wrong", function()
    fails("rtm.fill: viscosity must be positive, got -0.06 (Pa s)", channel, { viscosity = -0.06 })
    fails("did you mean 'viscosity'?", channel, { viscocity = 1 })
    fails("one value for each of 300 triangles", channel, { kx = { 1, 2 } })
    fails("vf must be at least 0 and below 1, got 41.7", channel, { vf = 41.7 })
    fails("kx of triangle 7 must be positive, got nan", channel, { kx = weft.ones(300):set(7, 0 / 0) })
    fails("names node 999", channel, { inlet = { nodes = { 999 } } })
    fails("times must ascend", channel, { inlet = { pressure = { 1, 2 }, times = { 2, 1 } } })
    fails("off the mesh", channel, { sensors = { { 250, 50 } }, times = { 1 } })
    local nodes = { { 0, 0 }, { 1, 0 }, { 0, 1 }, { 2, 0 }, { 3, 0 }, { 2, 1 } }
    fails(
      "3 nodes, such as node 4, are not connected",
      channel,
      { mesh = weft.mesh.new { nodes = nodes, triangles = { { 1, 2, 3 }, { 4, 5, 6 } } }, inlet = { nodes = { 1 } } }
    )
    fails(
      "triangle 1 (nodes 1, 2 and 4) has no area",
      channel,
      { mesh = weft.mesh.new { nodes = nodes, triangles = { { 1, 2, 4 } } }, inlet = { nodes = { 1 } } }
    )
    fails("triangle 1 names node 0", weft.mesh.new, { nodes = nodes, triangles = { { 0, 1, 2 } } })
  end)
end)
