local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, rtm, within_share = support.fails, support.near, weft.rtm, support.within_share
local IDEAL = { ideal_camera = true }

local function rig_with(section, changes)
  local fields = support.small_rig()
  fields[section] = util.merge(section ~= "inlet" and fields[section] or { pressure = 1e5 }, changes)
  return rtm.rig(fields)
end

local function arrival(rig, layup, effects)
  return rtm.simulate({ rig = rig, layups = { layup or {} }, effects = effects or IDEAL, seed = 1 }).arrival[1]
end

-- When a front from a circular inlet reaches `radius`.
local function radial_time(radius, inlet, mobility)
  return (radius:square() * (2 * (radius / inlet):log() - 1) + inlet ^ 2) / (4 * mobility)
end

describe("the plate simulator", function()
  for _, inlet in ipairs {
    { radius = 0.0065 },
    { radius = 0.005, x = 0.0013, y = -0.0007 },
    { radius = 0.002 },
    { radius = 0.0005 },
  } do
    it(("is within 1%% of the exact radius, from an inlet of %g m"):format(inlet.radius), function()
      local fields = util.merge(
        support.small_rig(),
        { inlet = util.merge(inlet, { pressure = 1e5 }), camera = { pixel = 0.002, frame_rate = 1 } }
      )
      local rig = rtm.rig(fields)
      local x, y = rig:coordinates()
      local radius = ((x - rig.inlet.x) ^ 2 + (y - rig.inlet.y) ^ 2):sqrt()
      local time, mobility, band =
        arrival(rig, { kx = 1e-10, ky = 1e-10 }), 1e-10 * 1e5 / (0.55 * 0.1), radius:gt(0.03):both(radius:lt(0.07))
      local between = time
        :gt(radial_time(0.99 * radius, inlet.radius, mobility))
        :both(time:lt(radial_time(1.01 * radius, inlet.radius, mobility)))
      assert.is_true(between:masked(band):all())
    end)
  end

  it("agrees with the mesh simulator in a tilted fabric, and mirrors with it", function()
    local function tilted(angle)
      local fields = support.small_rig()
      fields.fabric.angle, fields.inlet.radius = angle, 0.016
      return rtm.rig(fields)
    end
    local rig = tilted(30)
    local time, rows, columns = arrival(rig), rig:grid()
    near(time:flip(2), arrival(tilted(-30)), 1e-5)
    local mesh = weft.mesh.grid { size = { 0.2, 0.15 }, cells = { 4 * columns, 4 * rows } }
    local inlets = { { nodes = (mesh.nodes - { 0.1, 0.075 }):square():sum(2):lt(0.0163 ^ 2), pressure = 1e5 } }
    local fine = rtm.fill {
      mesh = mesh,
      kx = 80e-12,
      ky = 40e-12,
      angle = 30,
      vf = 0.45,
      thickness = 1,
      viscosity = 0.1,
      inlets = inlets,
    }
    local at_pixels = fine.half_full:reshape(4 * rows + 1, -1):slice({ 3, -1, 4 }, { 3, -1, 4 })
    assert.is_true((time / at_pixels - 1):masked(time:gt(10)):abs():mean():item() < 0.02)
  end)

  it("fills from an edge in the exact time, through a patch in series", function()
    local rig = rig_with("inlet", { edge = "right" })
    local depth = 0.1 - rig:coordinates()
    near(
      (depth:square() * 0.55 * 0.1 / (2 * 80e-12 * 1e5)):expand(30, 40):slice({}, { 1, 20 }) / 100,
      arrival(rig):slice({}, { 1, 20 }) / 100,
      0.002
    )
    local strip = { x = 0.0713, y = 0, width = 0.0031, height = 1, kx = 2e-12, ky = 2e-12 } -- narrower than a pixel
    local delay = (arrival(rig, { patches = { strip } }) - arrival(rig)):get(1, 1)
    within_share(0.55 * 0.1 / 1e5 * 0.0031 * (1 / 2e-12 - 1 / 80e-12) * (0.1975 - 0.0287), delay, 0.02)
  end)

  it("lets resin race along a gap", function()
    local rig, patch = rig_with("inlet", { edge = "left" }), { x = 0, y = 0, width = 0.1, height = 0.05 }
    local raced =
      arrival(rig, { patches = { util.merge(patch, { channels = { { width = 1e-3, permeability = 2e-9 } } }) } })
    assert.is_true(raced:get(10, 29) < 0.8 * arrival(rig, { patches = { patch } }):get(10, 29))
  end)

  it("records what the camera would", function()
    local rig = rig_with("camera", { stop_at_fill = 0.6 })
    local seen, exact = arrival(rig, {}, { ramp = 2 }), arrival(rig)
    assert.same(rig:hidden():totable(), seen:is_nan():totable())
    -- The stop counts full pixels, and the camera also sees those on the front that are half full.
    assert.near(0.38, seen:eq(math.huge):masked(seen:eq(seen)):mean():item(), 0.02)
    assert.is_true((seen - exact - 1):masked(seen:is_finite():both(exact:gt(1))):abs():max():item() <= 0.0251)
  end)
end)

describe("campaigns", function()
  local rig = rtm.rig(support.small_rig())
  local function campaign(options)
    return rtm.campaign(util.merge({ rig = rig, count = 40, seed = 1, progress = false }, options))
  end

  it("depend on the seed alone", function()
    local threads = weft.threads()
    weft.threads(1)
    local alone = campaign {}
    weft.threads(3)
    weft.seed(99)
    local shared = campaign { count = 60 }
    weft.threads(threads)
    near(alone.arrival, shared.arrival:slice { 1, 40 }, 0)
    assert.is_true(campaign({ seed = 2 }).arrival:gt(alone.arrival):any())
  end)

  it("are the same when stored in shards", function()
    local tiny = util.merge(support.small_rig(), { camera = { pixel = 0.009, frame_rate = 20 } })
    local options = { rig = rtm.rig(tiny), count = 258, irregular_frames = 9, patches = 1 }
    local stored = util.merge(options, { store = support.folder() })
    local last = { 1, 256, 257, 258 }
    local expected, found = campaign(options):batch(last), campaign(stored):batch(last)
    assert.same({ expected.name, expected.layup }, { found.name, found.layup })
    for _, name in ipairs { "arrival", "region", "properties", "pressure" } do
      near(expected[name], found[name], 0)
    end
    fails("holds a campaign with other parameters", campaign, util.merge(stored, { seed = 2 }))
  end)

  it("label each kind of ply through the fabric law", function()
    for plies, vf_range in pairs { added = { 0.56, 0.65 }, missing = { 0.31, 0.39 }, turned = { 0.44, 0.46 } } do
      local runs = campaign { count = 6, plies = plies, patches = 1, crossed = 1, shapes = "circle" }
      local maps = rtm.labels(runs)
      local inside = maps:masked(runs.region:gt(0))
      local vf = inside:select(2, 1)
      assert.is_true(vf:ge(vf_range[1]):both(vf:le(vf_range[2])):all())
      near(80 * (-12 * (vf - 0.45)):exp(), inside:select(2, 3) * 1e12, 1e-5)
      within_share(math.pi * (runs.layup[1].patches[1].width / 0.01) ^ 2, runs.region[1]:sum():item(), 0.1)
    end
  end)

  it("lay none, one or several patches, clear of each other and of the inlet", function()
    local runs, counts = campaign { count = 80, patches = { 1, 1, 1 } }, {}
    for run, layup in ipairs(runs.layup) do
      counts[#layup.patches] = true
      assert.equal(#layup.patches, runs.region[run]:max():item())
    end
    assert.same({ [0] = true, true, true }, counts)
    assert.is_false(runs.region:slice({}, { 15, 16 }, { 20, 21 }):any())
    fails("no room for patch", campaign, { patches = 15 })
    fails("did you mean 'turned'?", campaign, { plies = { turn = 1 } })
  end)
end)

describe("rig files", function()
  it("read back as they were saved, with a byte-order mark and CRLF too", function()
    local path = support.folder() .. "/rig.json"
    rtm.rig():save(path)
    assert.same(rtm.rig(), rtm.rig(support.write(path, "\239\187\191" .. support.read(path):gsub("\n", "\r\n"))))
  end)

  it("name what is wrong", function()
    fails("plate: unknown option 'widht'; did you mean 'width'?", rig_with, "plate", { widht = 1 })
    fails("are all lengths in metres?", rig_with, "plate", { width = 200, height = 150 })
    fails("the inlet is not inside the plate", rig_with, "inlet", { radius = 0.005, x = 0.1 })
    fails("k1 must be a permeability", rig_with, "fabric", { k1 = "80e-12" })
  end)

  it("allow only the flips that the rig has", function()
    assert.same({ x = false, y = true }, rig_with("inlet", { edge = "left" }):symmetry())
    assert.same({ x = false, y = false }, rig_with("fabric", { angle = 20 }):symmetry())
  end)
end)
