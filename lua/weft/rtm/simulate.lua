-- Injections on the camera's pixel grid, and what the camera records of them.
local check = require "weft.check"
local core = require "weft.native"
local layup = require "weft.rtm.layup"
local new_progress = require "weft.progress"
local random = require "weft.random"
local read_rig = require("weft.rtm.rig").read
local set = require "weft.data.set"
local util = require "weft.util"

local ops = core.ops
local simulate = {}

local RUNS_PER_THREAD = 16

---What a laboratory adds to an ideal injection. Each is a number, or a range from which every run draws its own.
---@class weft.Effects
---@field scatter? number|number[] the standard deviation of log permeability within a preform
---@field scatter_length? number|number[] the size of its features, in m
---@field ramp? number|number[] the time in which the pressure rises, in s
---@field noise? number|number[] the relative standard deviation of each pixel's arrival time
---@field noise_length? number|number[] the size of its features, in m; single pixels by default
---@field misplacement? number|number[] the standard deviation of a patch's position about its plan, in m
---@field ideal_camera? boolean exact times for the whole plate, with nothing hidden

local EFFECTS = {
  scatter = { "range", 0 },
  scatter_length = { "positive_range", 0.02, unit = "m" },
  ramp = { "range", 0, unit = "s" },
  noise = { "range", 0 },
  noise_length = { "range", 0, unit = "m" },
  misplacement = { "range", 0, unit = "m" },
  ideal_camera = { "flag", false },
}

local function drawn(generator, range)
  return generator:uniform(range[1], range[2])
end

---The preform as it was really laid.
local function misplaced(plan, deviation, generator)
  return util.merge(plan, {
    patches = util.map(plan.patches, function(patch)
      return util.merge(
        patch,
        { x = patch.x + deviation * generator:normal(), y = patch.y + deviation * generator:normal() }
      )
    end),
  })
end

---A smooth log-normal factor {rows, columns}, whose features are about `length` across.
local function random_factor(rig, deviation, length, generator)
  local rows, columns = rig:grid()
  local spacing = math.max(length / rig.camera.pixel, 1)
  local coarse = generator:randn(1, math.ceil(rows / spacing), math.ceil(columns / spacing), 1)
  -- Interpolation leaves two thirds of the coarse values' deviation.
  local field = coarse:resize { rows, columns } * (spacing > 1 and 1.5 * deviation or deviation)
  return field:exp():reshape(rows, columns)
end

---From the time at full pressure to the time that a camera reports: the middle of the frame interval.
local function observe(rig, time, effects, generator, hidden)
  local ramp, noise = drawn(generator, effects.ramp), drawn(generator, effects.noise)
  if ramp > 0 then
    time = ops.where(time:lt(ramp / 2), (time * (2 * ramp)):sqrt(), time + ramp / 2)
  end
  if noise > 0 then
    time = time * random_factor(rig, noise, drawn(generator, effects.noise_length), generator)
  end
  if effects.ideal_camera then
    return time
  end
  local frame_rate = rig.camera.frame_rate
  return ops.where(hidden, 0 / 0, ((time * frame_rate):ceil():maximum(1) - 0.5) / frame_rate)
end

local function simulate_into(arrival, rig, plans, generators, effects)
  local laid = util.map(plans, function(plan, run)
    return misplaced(plan, drawn(generators[run], effects.misplacement), generators[run])
  end)
  local inlet = rig.inlet
  local exposure = check.within(
    "rtm.simulate",
    core.fill_plates,
    util.merge(layup.plates(rig, laid, true), {
      inlet = inlet.edge or "circle",
      circle = { inlet.x or 0, inlet.y or 0, inlet.radius or 0 },
      stop = effects.ideal_camera and 1 or rig.camera.stop_at_fill,
      scatter = effects.scatter[2] > 0 and core.methods.stack(util.map(generators, function(generator)
        return random_factor(
          rig,
          drawn(generator, effects.scatter),
          drawn(generator, effects.scatter_length),
          generator
        )
      end)) or nil,
    })
  )
  local hidden = rig:hidden()
  for run, plan in ipairs(plans) do
    arrival[run] = observe(rig, exposure[run] * (plan.viscosity / plan.pressure), effects, generators[run], hidden)
  end
end

---The data set that simulated and laboratory runs share; docs/rtm.md lists its fields.
---@param plans { pressure: number, viscosity: number }[]
---@param fields table
---@param info { rig: weft.Rig, origin: string }
---@return weft.DataSet
function simulate.run_set(plans, fields, info)
  for _, name in ipairs { "pressure", "viscosity" } do
    fields[name] = core.tensor(util.map(plans, function(plan)
      return plan[name]
    end))
  end
  return set.new(fields, info)
end

---@class weft.SimulateOptions
---@field layups weft.Layup[]
---@field rig? weft.Rig|string
---@field effects? weft.Effects none by default
---@field seed? integer
---@field first? integer the number of the first run; 1 by default
---@field progress? string|false

---Simulates the listed lay-ups on all cores. Each run depends on its plan, its number and the seed alone.
---@param options weft.SimulateOptions
---@return weft.DataSet
function simulate.layups(options)
  options = check.options("rtm.simulate", options, {
    layups = "list",
    rig = "any?",
    effects = "table?",
    seed = "integer?",
    first = { "count", 1 },
    progress = { "any", false },
  })
  local rig, effects = read_rig(options.rig), check.options("rtm.simulate: effects", options.effects, EFFECTS)
  for _, name in ipairs { "scatter", "ramp", "noise", "misplacement" } do
    check.value("rtm.simulate: effects", name, effects[name][1], "size")
  end
  local count, generator =
    check.value("rtm.simulate", "the number of layups", #options.layups, "count"), random.for_seed(options.seed)
  local plans = util.map(options.layups, function(plan, run)
    return layup.complete("rtm.simulate: layup " .. run, rig, plan)
  end)

  local rows, columns = rig:grid()
  local arrival, progress = core.zeros({ count, rows, columns }, "f32"), new_progress(options.progress, count)
  local chunk = RUNS_PER_THREAD * core.threads()
  for first = 1, count, chunk do
    local some = { util.unpack(plans, first, math.min(first + chunk - 1, count)) }
    local generators = util.map(some, function(_, place)
      return generator:fork(options.first + first + place - 2)
    end)
    core.scope(simulate_into, arrival:narrow(1, first, #some), rig, some, generators, effects)
    progress:update(first + #some - 1)
  end
  progress:finish(count .. " injections")

  local region, properties = layup.labels(rig, plans)
  local names = util.map(plans, function(_, run)
    return ("run%03d"):format(options.first + run - 1)
  end)
  return simulate.run_set(
    plans,
    { name = names, layup = plans, arrival = arrival, region = region, properties = properties },
    { rig = rig, origin = "synthetic" }
  )
end

return simulate
