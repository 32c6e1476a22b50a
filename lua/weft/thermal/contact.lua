-- Contact quality from thermal frames (Eq. 3), and the fit of its two resistances (Eq. 4).
local check = require "weft.check"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local images = require "weft.thermal.images"
local process = require "weft.thermal.process"
local util = require "weft.util"

local ops = core.ops
local contact = {}

contact.DELAY = 15
-- Heat that flows in sideways hides the contact this near the mould's edge.
local EDGE_WIDTH = 4e-3
-- Below this spread of the cooling, as a share of its mean, Eq. 3 would only stretch noise.
local LEAST_SPREAD = 0.04
-- Cooling is nearly linear over this many seconds, so frames are extrapolated that far.
local SLACK = 0.75
local START, LEAST, MOST = { 1 / 140, 1e-4 }, { 1e-7, 1e-5 }, { 1, 1 }

---The top surface at `time` from contact, between the frames around it.
---@param experiment weft.Experiment
---@param time number
---@return weft.Tensor
function contact.frame_at(experiment, time)
  local times = experiment.times
  if time < times[1] - SLACK or time > times[#times] + SLACK then
    check.fail(
      "%s: a frame is needed at %g s from contact, but they span %.1f to %.1f s",
      experiment.name,
      time,
      times[1],
      times[#times]
    )
  end
  local after = math.min(math.max(core.tensor(time, "f64"):bucket(times):item(), 2), #times)
  local share = (time - times[after - 1]) / (times[after] - times[after - 1])
  return experiment.frames[after - 1] * (1 - share) + experiment.frames[after] * share
end

---Eq. 3: the cooling over the first 15 s of contact, scaled to 0..1, on the mould's bounding box. If that cooling is
---the same all over the mould, the quality is 1 everywhere, and the second result is true.
---@param experiment weft.Experiment
---@return weft.Tensor quality
---@return boolean uniform
function contact.quality(experiment)
  local start, size = contact.frame_at(experiment, 0), experiment.size
  local grid, drop = start:shape(), start - contact.frame_at(experiment, contact.DELAY)
  local pixel = size / (grid[2] - 1)
  local outside =
    images.grow(coverage_of(experiment.polygon, { size, size }, grid):lt(0.999), math.ceil(EDGE_WIDTH / pixel))
  drop = ops.where(outside, 0 / 0, drop)
  local known = drop:masked(drop:eq(drop))
  if #known < 4 then
    check.fail("%s: too little of the mould is visible to judge its contact", experiment.name)
  end
  -- Hotter places cool more at the same contact, which must not pass for a difference in contact.
  local relative = images.smooth(drop / (start - experiment.mould_temperature), 2):masked(drop:eq(drop))
  if (relative:max() - relative:min()):item() < LEAST_SPREAD * math.abs(relative:mean():item()) then
    return core.zeros(process.QUALITY_SIZE, "f32") + 1, true
  end
  local first, last = process.bounds(experiment.polygon)
  local x, y = images.grid(first, last, process.QUALITY_SIZE)
  return images
    .sample(images.fill_gaps((drop - known:min()) / (known:max() - known:min())), x / pixel, y / pixel)
    :clamp(0, 1),
    false
end

---@param experiment weft.Experiment
---@param resistance number[]
---@param preset string
---@param quality weft.Tensor
---@return weft.Stamping
function contact.stamping_of(experiment, resistance, preset, quality)
  return util.merge(
    experiment,
    { material = process.material(experiment.material, preset), resistance = resistance, quality = quality }
  )
end

---Simulated minus measured top temperature under the mould, 15 s after contact.
local function misfit_of(experiment, preset)
  local quality, size = contact.quality(experiment), experiment.size
  local initial, measured =
    images.fill_gaps(contact.frame_at(experiment, -process.TRANSFER)), contact.frame_at(experiment, contact.DELAY)
  local counted = coverage_of(experiment.polygon, { size, size }, initial:shape()):gt(0.5):both(measured:eq(measured))
  return function(resistance)
    local stamping = contact.stamping_of(experiment, resistance, preset, quality)
    local top =
      process.simulate(stamping, initial, { times = { process.TRANSFER + contact.DELAY }, heights = { 1 } }).temperature
    return (top[1][1] - measured):masked(counted):to "f64"
  end
end

---Finds A and B for experiments of one material, by least absolute error. It takes damped Gauss-Newton steps on their
---logarithms, with weights that turn squares into magnitudes.
---@param experiments weft.Experiment[]
---@param options? { preset?: "paper"|"radiating" } whether the fit's simulations radiate; they do by default
---@return number[] resistance A and B, in m² K / W
---@return number error the mean absolute error under the mould, in °C
function contact.fit(experiments, options)
  options = check.options("thermal.fit_contact", options, { preset = { process.PRESETS, "radiating" } })
  check.value(
    "thermal.fit_contact",
    "the number of experiments",
    #check.value("thermal.fit_contact", "experiments", experiments, "list"),
    "count"
  )
  local misfits = util.map(experiments, function(experiment)
    return misfit_of(experiment, options.preset)
  end)
  local function errors_at(logs)
    return core.scope(function()
      return ops.concat(util.map(misfits, function(misfit)
        return misfit(logs:exp():totable())
      end))
    end)
  end
  local logs, damping, nudge = core.tensor(START, "f64"):log(), 1e-3, 0.05
  local errors = errors_at(logs)
  for _ = 1, 30 do
    local nudged = core.methods.stack { errors_at(logs + { nudge, 0 }), errors_at(logs + { 0, nudge }) }
    local slopes = (nudged - errors) / nudge
    local weighted = slopes / errors:abs():maximum(0.1)
    local normal = weighted:matmul(slopes:transpose())
    local step = (normal + (damping * normal:max() + 1e-12) * core.tensor({ { 1, 0 }, { 0, 1 } }, "f64")):solve(
      -weighted:matmul(errors)
    )
    local trial = (logs + step / math.max(step:abs():max():item(), 1)):clamp(
      core.tensor(LEAST, "f64"):log(),
      core.tensor(MOST, "f64"):log()
    )
    local trial_errors = errors_at(trial)
    local gain = (errors:abs():mean() - trial_errors:abs():mean()):item()
    if gain > 0 then
      logs, errors = trial, trial_errors
    end
    damping = damping * (gain > 0 and 0.3 or 30)
    if math.abs(gain) < 2e-3 then
      break
    end
  end
  return logs:exp():totable(), errors:abs():mean():item()
end

return contact
