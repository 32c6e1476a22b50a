-- A synthetic stand-in for a laboratory. It has what campaigns lack: a steel mould that warms up, radiation, clamps, a
-- tilted and noisy camera, and a logger on its own clock.
local camera = require "weft.thermal.camera"
local check = require "weft.check"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local create = require "weft.create"
local events = require "weft.thermal.events"
local images = require "weft.thermal.images"
local new_progress = require "weft.progress"
local process = require "weft.thermal.process"
local random = require "weft.random"
local register = require "weft.thermal.register"
local scene = require "weft.thermal.scene"
local util = require "weft.util"

local ops = core.ops
local laboratory = {}

local SHEET, SQUARE, ROOM, NOISE = 0.25, 0.207, 24, 0.1
local FRAME_RATE, LOG_RATE, DURATION = 2, 4, 16
-- How many times finer than the working grid the simulation is when its truth is wanted.
local FINENESS = 1.5
local FILMED = { 1, -1, LOG_RATE / FRAME_RATE }
local KINDS = {
  { material = "PA66GF", hottest = 215, span = 55, resistance = { 1 / 145, 1.05e-4 } },
  { material = "PPGF", hottest = 140, span = 32, resistance = { 1 / 140, 1e-4 } },
}

---A smooth random image from 0 to 1, with about `cells` features along each side.
---@param generator weft.Generator
---@param cells integer[]
---@param size integer[]
---@return weft.Tensor
function laboratory.blotches(generator, cells, size)
  local coarse = generator:randn(1, cells[1], cells[2], 1):resize { 4 * cells[1], 4 * cells[2] }
  local image = coarse:avg_pool2d(3, { stride = 1, padding = 1 }):resize(size):reshape(size)
  return (image - image:min()) / (image:max() - image:min())
end

---The oven heats its middle most, and leaves stripes under its lamps. Each sheet lies at another place in it.
local function heated(kind, generator, nodes)
  local x, y = images.grid({ 0, 0 }, { 1, 1 }, { nodes, nodes })
  x = x + generator:uniform(-0.3, 0.3)
  local envelope = (-((x - 0.5) / 0.7):square() - ((y - generator:uniform(0.4, 0.6)) / 0.8):square()):exp()
  local pattern = envelope * (0.93 + 0.07 * (x * 22):cos())
    + 0.15 * laboratory.blotches(generator, { 3, 3 }, { nodes, nodes })
  return (kind.hottest - generator:uniform(0, 0.2 * kind.span) - kind.span * (pattern:max() - pattern)):to "f32"
end

local function photograph(top, generator, size)
  local turn, reach = math.rad(generator:uniform(-3, 3)), 0.43 * size[1]
  local centre = { size[2] * generator:uniform(0.45, 0.55), size[1] / 2 }
  local corners = util.map({ -135, -45, 45, 135 }, function(angle)
    local radius = math.sqrt(2) * reach * generator:uniform(0.99, 1.01)
    return {
      centre[1] + radius * math.cos(math.rad(angle) + turn),
      centre[2] + radius * math.sin(math.rad(angle) + turn),
    }
  end)
  local x, y =
    camera.perspective(corners, camera.outline { 1, 1 })(images.grid({ 0, 0 }, { size[2] - 1, size[1] - 1 }, size))
  local clamps = (x - 0.5):abs():gt(0.4):both((y - 0.5):abs():lt(0.04))
  local on_sheet = (x - 0.5):abs():le(0.5):both((y - 0.5):abs():le(0.5)):both(clamps:eq(0))
  local seen = ops.where(on_sheet, images.sample(top, x * (top:size(3) - 1), y * (top:size(2) - 1)), ROOM)
  return seen + NOISE * generator:randn(seen:shape()), corners
end

---Three thermocouples, near corners of the mould.
local function probes_in(polygon, centre)
  return util.map({ 2, 4, 7 }, function(corner)
    local at = polygon[corner]
    return { 0.85 * at[1] + 0.15 * centre[1], 0.85 * at[2] + 0.15 * centre[2], 1e-3 }
  end)
end

---Simulates on a finer grid than any fit uses. Also returns what no camera sees, on the working square.
local function simulate_finely(stamping, heat, grid, options)
  local nodes = math.ceil(FINENESS * (grid - 1) * SHEET / SQUARE) + 1
  local _, conductance = process.contact_on_sheet(stamping, { nodes, nodes })
  local whole = util.merge(stamping, {
    size = { SHEET, SHEET },
    start = 0,
    initial = heat(nodes),
    core_excess = 0,
    film = process.AIR.h,
    contact_time = options.transfer,
    conductance = conductance,
    mould = options.mould.mould,
  })
  local run, margin = scene.simulate(whole, options.times, { 0.5, 1 }), (SHEET - SQUARE) / 2
  local x, y = images.grid({ margin, margin }, { margin + SQUARE, margin + SQUARE }, { grid, grid })
  local function on_square(stack)
    return images.sample(stack, x * ((nodes - 1) / SHEET), y * ((nodes - 1) / SHEET))
  end
  local covered = coverage_of(scene.moved(stamping.polygon, { -margin, -margin }), { SQUARE, SQUARE }, { grid, grid })
  return { temperature = run.temperature:narrow(2, 2, 1), probes = run.probes }, {
    conductance = ops.where(covered:ge(0.5), on_square(conductance), 0 / 0):to "f32",
    mid_plane = on_square(run.temperature:slice(FILMED, 1)),
  }
end

local function record(kind, name, grid, generator, with_truth)
  local margin, transfer = (SHEET - SQUARE) / 2, generator:uniform(2, 3)
  local place = { generator:uniform(0.055, 0.15), generator:uniform(0.07, 0.135), generator:uniform(-2, 2) }
  local material = process.material(kind.material, "radiating", generator:uniform(0.95, 1.05))
  local stamping = {
    size = SHEET,
    material = material,
    thickness = material.thickness * generator:uniform(0.99, 1.01),
    polygon = events.place_mould(process.MOULD, { place[1] + margin, place[2] + margin, place[3] }),
    mould_temperature = generator:uniform(25, 35),
    quality = laboratory.blotches(generator, { 4, 3 }, process.QUALITY_SIZE),
    resistance = kind.resistance,
  }
  local probes = probes_in(stamping.polygon, { place[1] + margin, place[2] + margin })
  local times = create.range(0, math.ceil(transfer + DURATION), { step = 1 / LOG_RATE, dtype = "f64" })
  local function heat(nodes)
    return heated(kind, generator, nodes)
  end
  local options = {
    times = times:totable(),
    heights = { 1 },
    transfer = transfer,
    tolerance = NOISE,
    mould = { mould = { probes = probes } },
  }
  local run, hidden
  if with_truth then
    run, hidden = simulate_finely(stamping, heat, grid, options)
  else
    run = process.simulate(stamping, heat(math.ceil(0.8 * grid)), options)
  end
  local frames, corners =
    photograph(run.temperature:slice(FILMED, 1), generator, { math.floor(grid * 1.59 + 0.5), 2 * grid - 2 })
  local clock = generator:uniform(0, 1000)
  return {
    name = name,
    frames = frames,
    times = times:slice(FILMED),
    log = { times = times + clock, temperatures = run.probes + 0.02 * generator:randn(run.probes:shape()) },
    setup = {
      material = kind.material,
      thickness = stamping.thickness,
      mould = process.MOULD,
      probes = probes_in(process.MOULD, core.tensor({ process.bounds(process.MOULD) }, "f64"):mean(1)),
      grid = grid,
      origin = "synthetic",
    },
  }, {
    corners = corners,
    mould_place = place,
    contact_time = transfer,
    logger_contact_time = clock + transfer,
    stamping = stamping,
    hidden = hidden,
  }
end

---@class weft.LaboratoryOptions
---@field counts? integer[] of PA66GF and PPGF sheets; the paper's 6 and 4 by default
---@field grid? integer nodes a side of the working square; 161 by default
---@field truth? boolean simulates on a finer grid, and gives each experiment its `truth`
---@field seconds? number as for thermal.register
---@field seed? integer
---@field progress? string|false

---Calls `use(recording, truth)` for each stand-in experiment, and lists the results.
---@param options? weft.LaboratoryOptions
---@param use fun(recording: weft.Recording, truth: table): any
---@return any[]
function laboratory.each(options, use)
  options = check.options("thermal.stand_in", options, {
    counts = { "list", { 6, 4 } },
    grid = { "count", 161 },
    truth = { "flag", false },
    seconds = "positive?",
    seed = "integer?",
    progress = { "any", "simulating a stand-in laboratory" },
  })
  local counts = util.map(KINDS, function(_, position)
    return check.value("thermal.stand_in", "a count", options.counts[position] or 0, "whole")
  end)
  local generator, results = random.for_seed(options.seed), {}
  local progress = new_progress(options.progress, counts[1] + counts[2])
  for position, kind in ipairs(KINDS) do
    for number = 1, counts[position] do
      local name = ("%s-%d"):format(kind.material, number)
      results[#results + 1] = core.scope(function()
        return use(record(kind, name, options.grid, generator:fork(name), options.truth))
      end)
      progress:update(#results)
    end
  end
  progress:finish()
  return results
end

---Synthetic experiments, registered as real ones would be.
---@param options? weft.LaboratoryOptions
---@return weft.Experiment[]
function laboratory.experiments(options)
  return laboratory.each(options, function(recording, truth)
    return util.merge(register(recording, { seconds = options and options.seconds }), { truth = truth.hidden })
  end)
end

return laboratory
