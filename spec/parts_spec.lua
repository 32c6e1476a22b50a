-- Filling real parts: shells, zones, gates, cure, vents and dry spots.
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, within_share, F64 = support.fails, support.near, support.within_share, support.F64

-- 1 x 0.1 m; at 1e5 Pa it fills in 2500 s.
local CHANNEL = weft.mesh.grid { size = { 1, 0.1 }, cells = { 100, 2 } }
local X, PORES, RESISTANCE = CHANNEL.nodes:select(2, 1), 1.5e-4, 0.1 / (1e-10 * 3e-4) -- Pa s/m³ for each metre

local function fill(options)
  local base = { mesh = CHANNEL, kx = 1e-10, vf = 0.5, thickness = 3e-3, viscosity = 0.1, quiet = true }
  return weft.rtm.fill(util.merge(base, { inlets = { { nodes = X:eq(0), pressure = 1e5 } } }, options))
end

describe("shells and lay-ups:", function()
  it("a rolled-up sheet fills like the flat one, with tilted fibres", function()
    local flat = weft.mesh.grid { size = { 0.3, 0.2 }, cells = { 30, 20 } }
    local turn, x = flat.nodes:select(2, 2) / 0.2 * 5, flat.nodes:select(2, 1)
    local radius = 0.01 / (2 * math.sin(5 / 40)) -- keeps each facet's width
    local nodes = weft.stack({ radius * turn:cos(), radius * turn:sin(), x }, 2)
    local case = { ky = 7e-11, angle = 0, inlets = { { nodes = { 200 }, pressure = 1e5 } } }
    local function arrivals(mesh, direction, angle)
      return fill(util.merge(case, { mesh = mesh, direction = direction, angle = angle })).arrival
    end
    local rolled = weft.mesh.new { nodes = nodes, triangles = flat.triangles }
    near(arrivals(flat, nil, 0), arrivals(rolled, { 0, 0, 1 }, 0), 1e-8)
    near(arrivals(flat, nil, 30), arrivals(rolled, { 0, 0, 1 }, 30), 1e-8)
  end)

  it("a T-junction splits the flow between its arms", function()
    local points, quads = {}, {}
    for arm, way in ipairs { { -1, 0 }, { 1, 0 }, { 0, 1 } } do
      for step = arm == 1 and 0 or 1, 20 do
        local before = step == 1 and 1 or #points - 1
        for side = 0, 1 do
          points[#points + 1] = { way[1] * step / 40, 0.1 * side, way[2] * step / 40 }
        end
        quads[#quads + 1] = step > 0 and { before, before + 1, #points, #points - 1 } or nil
      end
    end
    local mesh = weft.mesh.new { nodes = points, quads = quads }
    -- The stem takes 625 s; then twice the volume passes its resistance, while the arms add their own.
    local run = fill { mesh = mesh, inlets = { { nodes = mesh.nodes:select(2, 1):eq(-0.5), pressure = 1e5 } } }
    within_share(625 + 2500 + 625, run.fill_time, 1e-3)
  end)

  it("zones lie over the base, and plies act side by side", function()
    local beyond = CHANNEL:centres():select(2, 1):gt(0.5)
    within_share(4375, fill({ zones = { { triangles = beyond, kx = 0.25e-10 } } }).fill_time, 1e-6)
    local plies = {
      { kx = 3e-10, ky = 1e-11, vf = 0.4, thickness = 1e-3 },
      { kx = 3e-10, ky = 3e-11, angle = 90, vf = 0.55, thickness = 2e-3 },
    }
    local everywhere = weft.range(1, #CHANNEL.triangles)
    within_share(2500 / 1.2, fill({ zones = { { triangles = everywhere, plies = plies } } }).fill_time, 1e-9)
    within_share(2500 / 2, fill({ ky = 2e-10, direction = { 0, 1, 5 } }).fill_time, 1e-9)
    fails("perpendicular to triangle 1", fill, { ky = 2e-10, direction = { 0, 0, 1 } })
    fails("kx (m²) is missing for 200 triangles", fill, { kx = false, zones = { { triangles = beyond, kx = 1 } } })
  end)
end)

describe("gates:", function()
  it("a flow rate fills the pore volume in volume over rate, at Darcy's pressure", function()
    local run = fill { inlets = { { nodes = X:eq(0), flow_rate = 1e-7 } }, sensors = { { 0, 0 } }, times = { 600 } }
    within_share(PORES / 1e-7, run.fill_time, 1e-9)
    within_share(PORES, run.injected_volume, 1e-9)
    within_share(1e-7 * RESISTANCE * 0.4, run.pressures:get(1, 1), 1e-3)
    within_share(1e-7 * RESISTANCE, run.peak_pressures[1], 1e-6)
    local ramp = { nodes = X:eq(0), flow_rate = { 0, 3e-7 }, times = { 0, 4000 } }
    within_share(2000, fill({ inlets = { ramp } }).fill_time, 1e-9)
  end)

  it("a pause delays the fill, and a closed gate passes nothing", function()
    local inlet = { nodes = X:eq(0), pressure = 1e5, opens = { 10, 700 }, closes = 400 }
    local run = fill { inlets = { inlet }, sensors = { { 0.1, 0 } }, times = { 5, 500 } }
    within_share(2500 + 10 + 300, run.fill_time, 1e-9)
    near({ 0, 0 }, run.pressures)
  end)

  it("the front passes a closed gate, which then takes over", function()
    local second = { nodes = X:eq(0.5), pressure = 1e5, opens = 900 }
    local run = fill { inlets = { { nodes = X:eq(0), pressure = 1e5, closes = 900 }, second } }
    within_share(400, run.half_full[41], 1e-9)
    within_share(900 + 2500 * (0.5 ^ 2 - 0.1 ^ 2), run.fill_time, 1e-3)
  end)

  it("random flow rates and schedules inject what they should", function()
    local mesh = weft.mesh.grid { size = { 0.3, 0.2 }, cells = { 15, 10 } }
    for seed = 1, 10 do
      local generator, inlets, total, late = weft.generator(seed), {}, 0, 0
      for number, node in ipairs(generator:permutation(#mesh.nodes):narrow(1, 1, 4):totable()) do
        local rate, opens = generator:uniform(1e-8, 5e-8), generator:uniform(0, 200)
        inlets[number], total, late =
          { nodes = { node }, flow_rate = rate, opens = opens }, total + rate, late + rate * opens
      end
      local run = fill { mesh = mesh, kx = generator:randn(#mesh.triangles, F64):exp() * 1e-10, inlets = inlets }
      within_share((0.06 * 1.5e-3 + late) / total, run.fill_time, 1e-9)
    end
  end)

  it("names what is wrong", function()
    fails("either pressure (Pa) or flow_rate", fill, { inlets = { { nodes = { 1 } } } })
    fails("open and close in turn", fill, { inlets = { { nodes = { 1 }, pressure = 1, opens = 5, closes = 2 } } })
    fails("unknown set 'gate'", fill, { inlets = { { nodes = "gate", pressure = 1 } } })
    fails("vent 1 has no nodes", fill, { vents = { X:gt(2) } })
  end)
end)

describe("cure:", function()
  local function viscosity(time)
    return 0.1 * math.exp(time / 5000)
  end

  it("a rising viscosity gives the exact time, as a function or a table", function()
    local exact = -5000 * math.log(1 - 2500 / 5000)
    within_share(exact, fill({ viscosity = viscosity, gel_time = 5000 }).fill_time, 1e-6)
    within_share(
      exact,
      fill({ viscosity = { times = { 0, 1000, 5000 }, values = { 0.1, viscosity(1000), viscosity(5000) } } }).fill_time,
      1e-6
    )
    assert.matches("only up to 100 s", fill({ viscosity = { times = { 0, 100 }, values = { 0.1, 0.2 } } }).warnings[1])
  end)

  it("warns when the resin gels first", function()
    local run = fill { viscosity = viscosity, gel_time = 1000 }
    assert.same({ math.huge, false }, { run.fill_time, run.complete })
    within_share(math.sqrt(2 * (1 - math.exp(-0.2))), run.filled_share, 1e-3)
    assert.matches("the resin gels at 1000 s, with 60.2%", run.warnings[1], 1, true)
  end)
end)

describe("vents:", function()
  it("a vent at the far end leaves no dry spot and changes nothing", function()
    local run = fill { vents = { X:eq(1) } }
    assert.is_true(run.complete)
    near(fill({}).arrival, run.arrival)
  end)

  it("what lies beyond the last vent stays dry", function()
    local run = fill { vents = { X:eq(0.5) } }
    assert.equal(1, #run.dry_spots)
    near(
      { 2500 * 0.505 ^ 2, 0.0495, 0.7525, 0.05, 0 },
      { run.dry_spots[1].time, run.dry_spots[1].area, run.dry_spots[1].centre },
      1e-3
    )
    assert.same(X:lt(0.505):totable(), run.arrival:is_finite():totable())
  end)

  it("resin races round a tight patch, traps its air and goes on", function()
    local mesh = weft.mesh.grid { size = { 0.4, 0.2 }, cells = { 40, 20 } }
    local x, patch = mesh.nodes:select(2, 1), (mesh:centres() - { 0.2, 0.1 }):abs():max(2):lt(0.05)
    local inlets, zones = { { nodes = x:eq(0), pressure = 1e5 } }, { { triangles = patch, kx = 1e-16 } }
    local run = fill { mesh = mesh, zones = zones, inlets = inlets, vents = { x:eq(0.4) } }
    assert.equal(1, #run.dry_spots)
    near(0.09 ^ 2, run.dry_spots[1].area, 0.01 ^ 2) -- the nodes inside the patch, to within one cell
    near({ 0.2, 0.1, 0 }, run.dry_spots[1].centre, 1e-3)
    within_share(run.pore_volume - run.dry_spots[1].area * 1.5e-3, run.injected_volume, 1e-9)
    assert.is_true(run.dry_spots[1].time < run.fill_time and run.fill_time < 1000)
  end)

  it("distorted meshes in random fabrics keep their resin around dry spots", function()
    local grid, spots = weft.mesh.grid { size = { 0.3, 0.2 }, cells = { 15, 10 } }, 0
    for seed = 1, 40 do
      local generator, count = weft.generator(seed), #grid.triangles
      local mesh =
        weft.mesh.new { nodes = grid.nodes + generator:rand(#grid.nodes, 2) * 0.008, triangles = grid.triangles }
      local places = generator:permutation(#grid.nodes)
      local run = fill {
        mesh = mesh,
        kx = generator:randn(count):exp() * 1e-10,
        ky = generator:randn(count):exp() * 1e-10,
        angle = generator:rand(count) * 180,
        inlets = { { nodes = places[1], flow_rate = 1e-7 } },
        vents = { places[2], places[3] },
      }
      within_share(1e-7 * run.fill_time, run.injected_volume, 1e-9)
      within_share(run.filled_share * run.pore_volume, run.injected_volume, 1e-9)
      spots = spots + #run.dry_spots
    end
    assert.is_true(spots > 40)
  end)

  it("in random parts, a node fills only while air can leave it or its neighbourhood is wet", function()
    local mesh, spots = weft.mesh.grid { size = { 1, 1 }, cells = 14 }, 0
    local function neighbours(node)
      return {
        node % 15 ~= 1 and node - 1,
        node % 15 ~= 0 and node + 1,
        node > 15 and node - 15,
        node <= 210 and node + 15,
      }
    end
    for seed = 1, 8 do
      local kx = (weft.generator(seed):randn(#mesh.triangles, F64) * 3):exp() * 1e-10
      local inlets = { { nodes = { 1 }, pressure = 1e5 }, { nodes = { 113 }, pressure = 1e5, opens = 500 } }
      local run = fill { mesh = mesh, kx = kx, inlets = inlets, vents = { 15, 211, 225 } }
      local arrival = run.arrival:totable()
      within_share(run.filled_share * 1.5e-3 - 1.5e-3 / 784, run.injected_volume, 1e-9)
      -- The region of air around `start` just after `time`: whether it has a vent, and a node far from any resin.
      local function air_around(start, time)
        local queue, seen, vented, untouched = { start }, { [start] = true }, false, false
        for _, node in ipairs(queue) do
          local is_touched = false
          for _, other in ipairs(neighbours(node)) do
            is_touched = is_touched or (other and arrival[other] <= time)
            if other and arrival[other] > time and not seen[other] then
              queue[#queue + 1], seen[other] = other, true
            end
          end
          vented, untouched = vented or node == 15 or node == 211 or node == 225, untouched or not is_touched
        end
        return vented, untouched, #queue
      end
      for node, time in ipairs(arrival) do
        local vented, untouched = air_around(node, time * (1 - 1e-12))
        assert.is_true(time == math.huge or time == 0 or vented or not untouched)
      end
      for _, spot in ipairs(run.dry_spots) do
        assert.same({ false, true, #spot.nodes }, { air_around(spot.nodes[1], spot.time) })
        spots = spots + 1
      end
    end
    assert.is_true(spots > 8)
  end)
end)

describe("rtm/fill_part", function()
  it("fills a mesh file with a table of plies, and writes its results", function()
    local folder, lines = support.folder(), { "*Node" }
    for number, point in ipairs(CHANNEL.nodes:totable()) do
      lines[#lines + 1] = ("%d, %g, %g"):format(number, 1e3 * point[1], 1e3 * point[2])
    end
    lines[#lines + 1] = "*Element, type=S3, elset=skin"
    for number, corners in ipairs(CHANNEL.triangles:totable()) do
      lines[#lines + 1] = ("%d, %d, %d, %d"):format(number, support.unpack(corners))
    end
    support.write(folder .. "/part.inp", table.concat(lines, "\n") .. "\n*Nset, nset=gate\n1, 102, 203\n")
    support.write(folder .. "/plies.csv", "set;kx_m2;vf;thickness_mm\nskin;1e-10;0,5;1\nskin;2,5e-10;0,5;2\n")
    local output, status = support.weft(
      ("run rtm/fill_part mesh=@/part.inp unit=mm zones=@/plies.csv inlets=gate "):gsub("@", folder)
        .. "vents=1:0,1:0.05,1:0.1 pressure=1e5 viscosity=0.1 out="
        .. folder
        .. "/out"
    )
    assert.equal(0, status, output)
    assert.matches("1 x 0.1 x 0 m", output, 1, true)
    within_share(1250, weft.read_json(folder .. "/out/metrics.json").fill_time_s, 1e-9)
    within_share(1250, weft.read.table(folder .. "/out/fill.csv"):column("arrival_s"):max():item(), 1e-9)
  end)
end)
