-- Contact quality from the mould's thermocouples, as Elaarabi et al. propose: runs to learn it from, and how much of
-- the map such a network resolves.
local check = require "weft.check"
local contact = require "weft.thermal.contact"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local images = require "weft.thermal.images"
local laboratory = require "weft.thermal.laboratory"
local new_progress = require "weft.progress"
local process = require "weft.thermal.process"
local quantity = require "weft.thermal.quantity"
local random = require "weft.random"
local scene = require "weft.thermal.scene"
local set = require "weft.data.set"
local util = require "weft.util"

local ops = core.ops
local thermocouples = {}

-- In s from contact. The first tell of the contact beside a thermocouple, and the later ones of its surroundings.
local TIMES = { 1, 2, 3, 4, 6, 8, 10, 12, 14 }
-- In m: of the maps and the simulations; the sheet beyond the mould; between the thermocouples of the lattice.
local SPACING, MARGIN, LATTICE = 4e-3, 6e-3, 24e-3
-- Readings count in this share of the sheet's excess over the mould, which makes them about 1.
local UNIT = 0.02
local BAND = 10e-3

---@class weft.MouldLayout a mould on a grid of its own
---@field size number[]
---@field nodes integer[]
---@field outline number[][]
---@field probes number[][] the setup's, and then a lattice over the mould
---@field own integer how many are the setup's
---@field covered weft.Tensor mask

---The mould of an experiment, with its thermocouples.
---@param experiment weft.Experiment
---@return weft.MouldLayout
function thermocouples.layout(experiment)
  if not (experiment.probes and experiment.log and #experiment.probes == experiment.log.temperatures:size(2)) then
    local text = "%s: this needs a log of the thermocouples, and in setup.json one of probes for each of its columns"
    check.fail(text, experiment.name)
  end
  local first, last = process.bounds(experiment.outline)
  local size, shift =
    { last[1] - first[1] + 2 * MARGIN, last[2] - first[2] + 2 * MARGIN }, { MARGIN - first[1], MARGIN - first[2] }
  local nodes = { math.ceil(size[2] / SPACING) + 1, math.ceil(size[1] / SPACING) + 1 }
  local outline, probes = scene.moved(experiment.outline, shift), scene.moved(experiment.probes, shift)
  local coverage, stride = coverage_of(outline, size, nodes), math.floor(LATTICE / SPACING + 0.5)
  for row = 5, nodes[1], stride do
    for column = 5, nodes[2], stride do
      local place = { (column - 1) / (nodes[2] - 1) * size[1], (row - 1) / (nodes[1] - 1) * size[2], probes[1][3] }
      probes[#probes + 1] = coverage:get(row, column) == 1 and place or nil
    end
  end
  return {
    size = size,
    nodes = nodes,
    outline = outline,
    probes = probes,
    own = #experiment.probes,
    covered = coverage:ge(0.5),
  }
end

local function simulate_one(layout, sheet, options, generator)
  local material = process.material(sheet.material, "radiating", generator:uniform(0.95, 1.05))
  local quality = laboratory.blotches(generator, { generator:integer(2, 7), generator:integer(2, 5) }, layout.nodes)
  local mean, spread = generator:uniform(sheet.temperature[1], sheet.temperature[2]), generator:uniform(0, 0.15)
  local cold = generator:uniform(25, 35)
  local initial = mean + spread * (mean - cold) * (laboratory.blotches(generator, { 3, 3 }, layout.nodes) - 0.5)
  local run = scene.run({
    size = layout.size,
    material = material,
    thickness = generator:uniform(sheet.thickness[1], sheet.thickness[2]),
    start = -process.TRANSFER,
    initial = initial,
    core_excess = 0,
    film = process.AIR.h,
    contact_time = generator:uniform(-0.2, 0.2), -- as well as a log dates it
    polygon = layout.outline,
    conductance = 1 / (sheet.resistance[1] * (1 - quality) + sheet.resistance[2]),
    mould_temperature = cold,
    mould = { probes = layout.probes },
  }, TIMES, { 1 })
  local rises = run.probes:transpose() - cold + options.noise * generator:randn(#layout.probes, #TIMES)
  return rises / (UNIT * (initial:masked(layout.covered):mean() - cold)), quality
end

---@class weft.ThermocoupleOptions
---@field layout weft.MouldLayout
---@field sheet weft.Sheets
---@field count? integer
---@field noise? number of a thermocouple, in °C
---@field seed? integer
---@field progress? string|false

---Simulates random contacts on a steel mould. A sample has `readings` {probe, time} and `quality` {rows, columns}.
---@param options weft.ThermocoupleOptions
---@return weft.DataSet
function thermocouples.simulate(options)
  options = check.options("thermal.thermocouples.simulate", options, {
    layout = "table",
    sheet = "table",
    count = { "count", 600 },
    noise = { "size", 0.05, unit = "°C" },
    seed = "integer?",
    progress = { "any", "simulating thermocouples" },
  })
  local generator, progress = random.for_seed(options.seed), new_progress(options.progress, options.count)
  local readings, quality = {}, {}
  for run = 1, options.count do
    readings[run], quality[run] = core.scope(simulate_one, options.layout, options.sheet, options, generator:fork(run))
    progress:update(run)
  end
  progress:finish()
  return set.new(
    { readings = core.methods.stack(readings), quality = core.methods.stack(quality) },
    { origin = "synthetic" }
  )
end

local function readings_of(experiment)
  local log, size = experiment.log, experiment.size
  local rises = util.map(experiment.probes, function(_, channel)
    local values = log.temperatures:select(2, channel)
    local known = values:is_finite()
    local curve = { at = log.times:masked(known):totable(), values = values:masked(known):totable() }
    if not (#curve.at > 0 and curve.at[1] < -0.5 and curve.at[#curve.at] >= TIMES[#TIMES]) then
      check.fail(
        "%s: thermocouple %d must be logged from before the contact to %g s after it",
        experiment.name,
        channel,
        TIMES[#TIMES]
      )
    end
    local resting = values:masked(known:both(log.times:lt(-0.5))):median():item()
    return util.map(TIMES, function(time)
      return quantity.at(curve, time) - resting
    end)
  end)
  local heated = contact.frame_at(experiment, -process.TRANSFER)
  local under = heated:masked(coverage_of(experiment.polygon, { size, size }, heated:shape()):ge(0.5))
  return core.tensor(rises, "f32") / (UNIT * (images.known_mean(under) - experiment.mould_temperature))
end

---Eq. 3's map, turned back into the layout's frame.
local function quality_of(layout, experiment)
  local quality, first, last = contact.quality(experiment), process.bounds(experiment.polygon)
  local x, y = images.grid({ 0, 0 }, layout.size, layout.nodes)
  local place = experiment.found.mould_place
  local turn = math.rad(place[3] or 0)
  x, y = x - layout.size[1] / 2, y - layout.size[2] / 2
  local across = (place[1] + x * math.cos(turn) - y * math.sin(turn) - first[1]) / (last[1] - first[1])
  local down = (place[2] + x * math.sin(turn) + y * math.cos(turn) - first[2]) / (last[2] - first[2])
  return images.sample(quality, across * (quality:size(2) - 1), down * (quality:size(1) - 1))
end

---Experiments as such samples, with the setup's thermocouples and the camera's map by Eq. 3.
---@param layout weft.MouldLayout
---@param experiments weft.Experiment[]
---@return weft.DataSet
function thermocouples.samples(layout, experiments)
  local quality = util.map(experiments, function(experiment)
    local own = thermocouples.layout(experiment)
    if core.json_encode { own.outline, own.probes } ~= core.json_encode { layout.outline, layout.probes } then
      check.fail(
        "%s: one network serves one mould, but this experiment has another outline or other probes",
        experiment.name
      )
    end
    return quality_of(layout, experiment)
  end)
  local fields =
    { readings = core.methods.stack(util.map(experiments, readings_of)), quality = core.methods.stack(quality) }
  return set.new(fields, { origin = set.origin_of(experiments) })
end

---@class weft.Resolution shares of the variance that is explained: 1 is exact, and 0 no better than the usual map
---@field map weft.Tensor at each node; NaN off the mould
---@field overall number
---@field mean number of the mould's mean quality
---@field by_distance { mm: number, explained: number }[] in bands up to `mm` from the setup's thermocouples

---What predictions {n, rows, columns} resolve, beyond the `usual` map.
---@param layout weft.MouldLayout
---@param predicted weft.Tensor
---@param truth weft.Tensor
---@param usual weft.Tensor the mean of the training maps
---@return weft.Resolution
function thermocouples.resolution(layout, predicted, truth, usual)
  local left, all = (predicted - truth):square():mean(1), (usual - truth):square():mean(1)
  local function explained(mask)
    return 1 - (left:masked(mask):sum() / all:masked(mask):sum()):item()
  end
  local function of_means(maps)
    return ((maps - truth) * layout.covered):sum({ 2, 3 }):square():mean():item()
  end
  local x, y = images.grid({ 0, 0 }, layout.size, layout.nodes)
  local distance, bands = x + y + math.huge, {}
  for i = 1, layout.own do
    distance = distance:minimum(((x - layout.probes[i][1]):square() + (y - layout.probes[i][2]):square()):sqrt())
  end
  for band = 1, math.ceil(distance:masked(layout.covered):max():item() / BAND) do
    local mask = layout.covered:both((distance / BAND):ceil():maximum(1):eq(band))
    bands[#bands + 1] = mask:any() and { mm = 1e3 * BAND * band, explained = explained(mask) } or nil
  end
  return {
    map = ops.where(layout.covered, 1 - left / all, 0 / 0),
    overall = explained(layout.covered),
    mean = 1 - of_means(predicted) / of_means(usual),
    by_distance = bands,
  }
end

return thermocouples
