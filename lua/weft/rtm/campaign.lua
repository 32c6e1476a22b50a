-- Campaigns of random preforms.
local check = require "weft.check"
local core = require "weft.native"
local generate = require("weft.data.store").generate
local layup = require "weft.rtm.layup"
local paper_sets = require "weft.rtm.paper_sets"
local random = require "weft.random"
local read_rig = require("weft.rtm.rig").read
local simulate = require "weft.rtm.simulate"
local util = require "weft.util"

local campaign = {}

local PLACEMENT_TRIES = 200

---Mixtures are relative weights; a single choice stands for itself.
---@class weft.CampaignOptions
---@field count integer
---@field preset? "SimIso"|"SimIsoCustom"|"SimAniso"|"SimAnisoChannel" a data set of the paper; other options change it
---@field rig? weft.Rig|string
---@field seed? integer
---@field patches? integer|number[] their number, or the weights of none, one, two and so on
---@field shapes? string|{ rectangle?: number, circle?: number }
---@field plies? string|{ added?: number, missing?: number, turned?: number }
---@field crossed? number the chance that added or missing plies are also turned by 90°
---@field race_tracking? number the chance that a patch has gaps along its edges
---@field gap? number|number[] their width in m, drawn for each edge
---@field gap_permeability? number|number[] over the base fabric's major permeability, drawn on a log scale
---@field effects? weft.Effects
---@field irregular_frames? integer so many frames at random times, in place of the camera's steady rate
---@field store? string|weft.Store a folder that keeps the runs, which are then read from it batch by batch
---@field progress? string|false

local RULES = {
  count = "count",
  rig = "any?",
  seed = "integer?",
  patches = { "any", { 0.06, 0.64, 0.25, 0.05 } },
  shapes = { "any", { rectangle = 0.9, circle = 0.1 } },
  plies = { "any", { added = 0.84, missing = 0.08, turned = 0.08 } },
  crossed = { "share", 0.9 },
  race_tracking = { "share", 0.9 },
  gap = { "positive_range", { 1e-3, 2e-3 }, unit = "m" },
  gap_permeability = { "positive_range", { 3, 25 } },
  effects = {
    "table",
    {
      scatter = { 0.04, 0.18 },
      scatter_length = { 0.01, 0.04 },
      ramp = { 0, 5 },
      noise = { 0, 0.012 },
      noise_length = { 0.002, 0.012 },
    },
  },
  irregular_frames = "count?",
  preset = "text?",
  store = "any?",
  progress = { "any", "simulating" },
}

local function choose(generator, name, mixture, choices)
  if type(mixture) ~= "table" then
    return check.value("rtm.campaign", name, mixture, { choices })
  end
  for choice in pairs(mixture) do
    check.value("rtm.campaign", name, choice, { choices })
  end
  return choices[check.within(
    "rtm.campaign: " .. name,
    generator.choose,
    generator,
    util.map(choices, function(choice)
      return mixture[choice] or 0
    end)
  )]
end

local function is_clear(patch, plan, rig, clearance)
  local function apart(x, y, width, height)
    return math.abs(patch.x - x) > (patch.width + width) / 2 + clearance
      or math.abs(patch.y - y) > (patch.height + height) / 2 + clearance
  end
  for _, other in ipairs(plan.patches) do
    if not apart(other.x, other.y, other.width, other.height) then
      return false
    end
  end
  return not rig.inlet.radius or apart(rig.inlet.x, rig.inlet.y, 2 * rig.inlet.radius, 2 * rig.inlet.radius)
end

local function draw_patch(rig, options, plan, generator)
  local function drawn(range)
    return generator:uniform(range[1], range[2])
  end
  local ranges, plies = rig.patches, choose(generator, "plies", options.plies, { "added", "missing", "turned" })
  local patch = {
    shape = choose(generator, "shapes", options.shapes, { "rectangle", "circle" }),
    vf = plies == "turned" and plan.vf or drawn(ranges[plies .. "_vf"]),
    turn = (generator:uniform() < options.crossed or plies == "turned") and 90 or 0,
    channels = {},
  }
  local major, factor = math.max(rig:permeability(plan.vf, -rig.fabric.angle)), options.gap_permeability
  for side = 1, generator:uniform() >= options.race_tracking and 0 or patch.shape == "circle" and 1 or 4 do
    patch.channels[side] =
      { width = drawn(options.gap), permeability = major * factor[1] * (factor[2] / factor[1]) ^ generator:uniform() }
  end
  for _ = 1, PLACEMENT_TRIES do
    patch.x, patch.y, patch.width, patch.height =
      drawn(ranges.x), drawn(ranges.y), drawn(ranges.width), drawn(ranges.height)
    if patch.shape == "circle" then
      patch.width = (patch.width + patch.height) / 2
      patch.height = patch.width
    end
    if is_clear(patch, plan, rig, 2 * options.gap[2]) then
      return patch
    end
  end
  check.fail("rtm.campaign: there is no room for patch %d; make the rig's patches smaller or fewer", #plan.patches + 1)
end

local function draw_layup(rig, options, generator)
  local plan = { patches = {} }
  for _, choice in ipairs {
    { "vf", rig.fabric.vf },
    { "pressure", rig.inlet.pressure },
    { "viscosity", rig.fluid.viscosity },
  } do
    plan[choice[1]] = generator:uniform(choice[2][1], choice[2][2])
  end
  local count = type(options.patches) == "table"
      and check.within("rtm.campaign: patches", generator.choose, generator, options.patches) - 1
    or check.value("rtm.campaign", "patches", options.patches, "whole")
  for number = 1, math.min(count, layup.MOST_PATCHES + 1) do
    plan.patches[number] = draw_patch(rig, options, plan, generator)
  end
  return plan
end

---Each pixel's time becomes that of the first of `count` frames that shows it wet. The last ends the run.
local function film_irregularly(arrival, count, generator)
  local wet = arrival:is_finite()
  local times = (generator:rand(count - 1):sort():pad(1, 0, 1, 1) * core.ops.where(wet, arrival, 0):max())
  local frames = arrival:bucket(times):minimum(count):flatten()
  arrival:set(core.ops.where(wet, times:take(1, frames):reshape(arrival:shape()), arrival))
end

---Simulates random preforms on all cores. Run k depends on the options, the seed and k alone.
---@param options weft.CampaignOptions
---@return weft.DataSet
function campaign.run(options)
  if type(options) == "table" and options.preset then
    options = paper_sets.apply(options)
  end
  options = check.options("rtm.campaign", options, RULES)
  local rig, generator = read_rig(options.rig), random.for_seed(options.seed)
  local key = generator:next_key()
  local function make(first, count, progress)
    local layups = {}
    for run = 1, count do
      layups[run] = draw_layup(rig, options, generator:fork(first + run - 1))
    end
    local runs = simulate.layups {
      rig = rig,
      layups = layups,
      effects = options.effects,
      seed = key,
      first = first,
      progress = progress,
    }
    for run = 1, options.irregular_frames and count or 0 do
      local frames = generator:fork(first + run - 1):fork "frames"
      core.scope(film_irregularly, runs.arrival[run], options.irregular_frames, frames)
    end
    return runs
  end

  if options.store then
    local settings = util.merge(options, { rig = rig, seed = key })
    settings.store, settings.progress = nil, nil
    return generate {
      store = options.store,
      count = options.count,
      make = make,
      settings = settings,
      info = { rig = rig, origin = "synthetic" },
      progress = options.progress,
    }
  end
  local rows, columns = rig:grid()
  if 5 * options.count * rows * columns > core.memory().limit then
    check.fail(
      "rtm.campaign: %.15g runs of %d x %d pixels do not fit this machine's memory; name a folder as `store`",
      options.count,
      columns,
      rows
    )
  end
  return make(1, options.count, options.progress)
end

local LABORATORY = {
  patches = { 0.1, 0.8, 0.1 },
  shapes = "rectangle",
  plies = "added",
  crossed = 1,
  race_tracking = 1,
  gap = { 0.5e-3, 3e-3 },
  gap_permeability = { 2, 40 },
  effects = {
    scatter = { 0.1, 0.2 },
    scatter_length = { 0.01, 0.05 },
    ramp = { 3, 6 },
    noise = 0.01,
    misplacement = 1e-3,
  },
  progress = "simulating a stand-in laboratory",
}

---A synthetic stand-in for laboratory runs: rougher than the default campaign, with patches laid off their plan.
---@param options weft.CampaignOptions
---@return weft.DataSet
function campaign.stand_in(options)
  local given = check.value("rtm.stand_in", "the options", options, "table")
  local seed = random.for_seed(given.seed):fork("laboratory"):next_key()
  return campaign.run(util.merge(LABORATORY, given, { seed = seed }))
end

return campaign
