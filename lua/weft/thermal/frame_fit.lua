-- Fits the simulator to an experiment's frames. The adjoint finds the contact map. The few numbers that nobody knows
-- well, and each pixel's initial temperature, act almost linearly, so they are projected out of the misfit and moved
-- between rounds.
local check = require "weft.check"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local create = require "weft.create"
local events = require "weft.thermal.events"
local images = require "weft.thermal.images"
local lbfgs = require("weft.optim.quasi_newton").lbfgs
local new_progress = require "weft.progress"
local priors = require "weft.nn.priors"
local process = require "weft.thermal.process"
local scene = require "weft.thermal.scene"
local util = require "weft.util"

local ops = core.ops
local WHERE = "thermal.fit_frames"
-- In s. Faster frames are averaged over this interval.
local FRAME_INTERVAL = 0.4
-- The top surface responds almost linearly to closeness, h / (h + 2 k / thickness), which the fit keeps in this range.
local LOOSEST, CLOSEST, SOFTNESS, NUDGE = 0.01, 0.995, 0.01, 0.009
-- In m, of the grid for a conducting mould.
local MOULD_SPACING = 2.6e-3
-- The grid, the lens and the outline all blur the mould's edge, so pixels within EDGE_WIDTH m of it weigh less.
local EDGE_WIDTH, EDGE_WEIGHT = 3.5e-3, 0.2
local TOP = { 1 }
-- Per mm. Slopes of the closeness beyond this count as edges, which the prior keeps sharp.
local STEEP = 0.02

-- Each number's nudge for its slope, and how far it may stray from the setup's value.
local NUMBERS = {
  { name = "conductivity", nudge = 0.01, reach = 0.4 }, -- the logarithm of a factor
  { name = "film", nudge = 1, reach = 9.9 },
  { name = "core_excess", nudge = 1, reach = 30 },
  { name = "contact_time", nudge = 0.02, reach = 1 },
  { name = "mould_x", nudge = 1e-4, reach = 4e-3 },
  { name = "mould_y", nudge = 1e-4, reach = 4e-3 },
  { name = "mould_angle", nudge = 0.2, reach = 4 },
  { name = "blur", nudge = 0.05, reach = 2.5 }, -- of the camera: the weight of a mean over 3 x 3 nodes
}

---@class weft.FrameFit
---@field name string
---@field origin string
---@field scene weft.StampingScene what was fitted, on the experiment's clock
---@field seen_until number the time of the last frame that was used
---@field conductance weft.Tensor {ny, nx} in W/(m² K); NaN off the mould, and `lower` where `saturated`
---@field lower weft.Tensor the least conductance that the frames allow
---@field upper weft.Tensor the most; infinite where `saturated`
---@field saturated weft.Tensor where the frames cannot tell the contact from a perfect one
---@field misfit weft.Tensor {ny, nx}: the RMS of simulated minus measured over the frames, in °C; NaN off the mould
---@field misfit_c number the same over the mould
---@field warnings string[]

---@class weft.FrameFitOptions
---@field seconds? number of contact to use; 10 by default
---@field mould? false|{ material?: string|table, thickness?: number } 12 mm of steel by default; false stays cold
---@field smoothing? number the weight of the map's total variation
---@field accuracy? number in °C: how far the camera and the model may be off, which sets the bounds; 2 by default
---@field rounds? integer
---@field steps? integer of L-BFGS in each round
---@field progress? string|false

local RULES = {
  seconds = { "positive", process.DURATION, unit = "s" },
  mould = { "any", {} },
  smoothing = { "size", 0.05 },
  accuracy = { "positive", 2, unit = "°C" },
  rounds = { "count", 3 },
  steps = { "count", 6 },
  progress = { "any", false },
}

---The frames from the transfer up to `seconds` of contact, and their times.
local function frames_to_fit(experiment, seconds)
  local frames, times, all, first = {}, {}, experiment.times:totable(), nil
  for i, time in ipairs(all) do
    first = first or time >= -process.TRANSFER - FRAME_INTERVAL and i or nil
    local ends = i == #all or all[i + 1] > seconds or first and all[i + 1] - all[first] >= FRAME_INTERVAL
    if first and time <= seconds and ends then
      frames[#frames + 1] = experiment.frames:slice({ first, i }):mean(1)
      times[#times + 1], first = experiment.times:slice({ first, i }):mean():item(), nil
    end
  end
  if #times < 6 or times[1] > -1 or times[#times] < 1 then
    local text = "%s: %s needs 6 or more frames, from 1 s or more before the contact to 1 s or more after it; got %d"
    check.fail(text, WHERE, experiment.name, #times)
  end
  return core.methods.stack(frames), times
end

local function soft_clamp(values)
  return LOOSEST + SOFTNESS * (((values - LOOSEST) / SOFTNESS):softplus() - ((values - CLOSEST) / SOFTNESS):softplus())
end

local function closeness_of(fit)
  return soft_clamp(fit.closeness:detach())
end

local function conductance_of(given, closeness)
  return (2 * given.material.conductivity / given.thickness) * closeness / (1 - closeness)
end

---The scene with `offsets` added to its NUMBERS, and with the contact of `closeness`.
local function adjusted(given, offsets, closeness)
  local by, first, last = {}, process.bounds(given.polygon)
  for i, number in ipairs(NUMBERS) do
    by[number.name] = offsets[i]
  end
  local place = { (first[1] + last[1]) / 2 + by.mould_x, (first[2] + last[2]) / 2 + by.mould_y, by.mould_angle }
  local material = util.merge({ in_plane_conductivity = given.material.conductivity }, given.material)
  material.conductivity = material.conductivity * math.exp(by.conductivity)
  return util.merge(given, {
    material = material,
    film = given.film + by.film,
    core_excess = given.core_excess + by.core_excess,
    contact_time = math.max(given.contact_time + by.contact_time, given.start + 1e-3),
    polygon = events.place_mould(given.polygon, place),
    conductance = conductance_of(given, closeness),
  })
end

local function top_surface(fit, given)
  return scene.run(given, fit.times, TOP).temperature:squeeze(2)
end

---The frames {time, ny, nx} of the fit as it stands, or with some `changes`, on a mould that stays cold.
local function top_of(fit, changes)
  local part = util.merge(fit.part, { initial = changes.initial, mould = false })
  local offsets = changes.offsets or fit.offsets
  return images.blur(
    top_surface(fit, adjusted(part, offsets, changes.closeness or closeness_of(fit))),
    offsets[#NUMBERS]
  )
end

---The frames as they would be if the mould stayed cold. A conducting mould takes ten times as long to simulate, and
---its effect is small and smooth, so a coarse grid serves.
local function target_of(fit)
  if not fit.part.mould then
    return fit.frames
  end
  local part, fine = adjusted(fit.part, fit.offsets, closeness_of(fit)), fit.part.initial:shape()
  local coarse = util.map(fine, function(count, axis)
    return math.min(count, math.ceil(part.size[3 - axis] / MOULD_SPACING) + 1)
  end)
  part.initial, part.conductance = images.regrid(part.initial, coarse), images.regrid(part.conductance, coarse)
  return fit.frames
    - images.regrid(top_surface(fit, part) - top_surface(fit, util.merge(part, { mould = false })), fine)
end

---Changes of the whole map's level, contrast and curvature.
local function trends_of(closeness)
  local centred = 2 * closeness - 1
  return { -NUDGE * closeness, -NUDGE * closeness * centred, -NUDGE * closeness * centred:square() }
end

---A function from errors to the multiples of `slopes` {count, values} that cancel them best.
---@return fun(errors: weft.Tensor): weft.Tensor
local function least_squares(slopes)
  local wide = slopes:to "f64"
  -- The ridge holds a number that the frames say nothing about.
  local solver = (wide:matmul(wide:transpose()) + 1e-3 * create.eye(#slopes)):solve(wide):to "f32"
  return function(errors)
    return solver:matmul(-errors)
  end
end

---One round. It takes the slopes of the frames, lets L-BFGS improve the map, and then moves the linear unknowns.
local function improve(fit, options)
  local base, target, seen = top_of(fit, {}), target_of(fit), fit.seen * fit.weights
  local warmer = (top_of(fit, { initial = fit.part.initial + 1 }) - base) * seen
  local per_kelvin = warmer / (warmer:square():sum(1) + 1e-3)
  local function without_initial(values)
    return (values - warmer * (values * per_kelvin):sum(1)):flatten()
  end
  local trends = trends_of(closeness_of(fit))
  local changes = util.map(NUMBERS, function(number, i)
    return { offsets = util.merge(fit.offsets, { [i] = fit.offsets[i] + number.nudge }) }
  end)
  for _, trend in ipairs(trends) do
    changes[#changes + 1] = { closeness = closeness_of(fit) + trend }
  end
  local slopes = util.map(changes, function(change)
    return (top_of(fit, change) - base) * seen
  end)
  local own = core.methods.stack(util.map(slopes, without_initial))
  local of_numbers = own:narrow(1, 1, #NUMBERS)

  local best_numbers, count = least_squares(of_numbers), fit.seen:sum():item()
  local per_mm = 1e-3 / fit.part.size[1] * (fit.closeness:size(2) - 1)
  fit.optimizer:minimize(function()
    local errors = without_initial((top_of(fit, { closeness = soft_clamp(fit.closeness) }) - target) * seen)
    local misfit = (errors + best_numbers(errors):matmul(of_numbers)):square():sum() / count
    return misfit + options.smoothing * priors.total_variation(fit.closeness * per_mm, { delta = STEEP })
  end, { steps = options.steps })

  -- A better conductor that touches later and less closely looks much the same. L-BFGS would creep along that valley,
  -- so the map's trends move with the numbers.
  local errors = (top_of(fit, {}) - target) * seen
  local nudges, closeness = least_squares(own)(without_initial(errors)), fit.closeness:detach()
  for i, slope in ipairs(slopes) do
    local number = NUMBERS[i]
    errors = errors + nudges[i] * slope
    if number then
      fit.offsets[i] = math.max(-number.reach, math.min(number.reach, fit.offsets[i] + nudges[i] * number.nudge))
    else
      closeness:set((closeness + nudges[i] * trends[i - #NUMBERS]):clamp(0, 1))
    end
  end
  fit.part.initial:set(fit.part.initial - (errors * per_kelvin):sum(1))
end

local function start_fit(experiment, options)
  local frames, times = frames_to_fit(experiment, options.seconds)
  local material = process.material(experiment.material, "radiating")
  process.constants_of(material)
  local whole = {
    size = { experiment.size, experiment.size },
    material = material,
    thickness = experiment.thickness,
    start = times[1],
    initial = images.fill_gaps(frames[1]):clone(),
    core_excess = 0,
    film = process.AIR.h,
    contact_time = 0,
    polygon = experiment.polygon,
    mould_temperature = experiment.mould_temperature,
    mould = options.mould == true and {} or options.mould,
  }
  local window = scene.window_of(whole)
  local part, measured = scene.part(whole, window), scene.cut(window, frames)
  local seen = measured:is_finite():both(scene.inner(part))
  local covered = coverage_of(part.polygon, part.size, part.initial:shape()):ge(0.5)
  local reach = math.max(1, math.floor(EDGE_WIDTH / part.size[1] * (covered:size(2) - 1)))
  local edge = images.grow(covered, reach):both(images.grow(covered:eq(0), reach))
  local closeness = (core.zeros(part.initial:shape(), "f32") + 0.5):requires_grad(true)
  return {
    whole = whole,
    window = window,
    part = part, -- its initial temperatures are a view of the whole's
    times = times,
    frames = ops.where(seen, measured, 0),
    seen = seen:to "f32",
    weights = 1 - (1 - EDGE_WEIGHT) * edge:to "f32",
    closeness = closeness,
    optimizer = lbfgs { closeness },
    offsets = util.map(NUMBERS, function()
      return 0
    end),
  }
end

---Starts the map with Newton steps in which each pixel stands alone.
local function guess_contact(fit)
  for _ = 1, 2 do
    local closeness, top = closeness_of(fit), top_of(fit, {})
    local slope = (top - top_of(fit, { closeness = closeness - NUDGE })) * fit.seen * fit.weights / NUDGE
    local pull = images.smooth(((target_of(fit) - top) * fit.weights * slope):sum(1), 1)
    local change = pull / (images.smooth(slope:square():sum(1), 1) + 1)
    fit.closeness:detach():set((closeness + change):clamp(0.05, 0.95))
  end
end

local function warnings_of(fit)
  local warnings = {}
  for i, number in ipairs(NUMBERS) do
    if math.abs(fit.offsets[i]) == number.reach then
      warnings[#warnings + 1] = ("%s ran to the limit of its fit; check the setup"):format(number.name)
    end
  end
  return warnings
end

local function conclude(fit, options)
  local function on_sheet(values, elsewhere)
    local map = core.zeros(fit.whole.initial:shape(), "f32") + elsewhere
    scene.cut(fit.window, map):set(values)
    return map
  end
  local closeness = closeness_of(fit)
  local fitted = adjusted(fit.whole, fit.offsets, on_sheet(closeness, 0.5))
  local covered = coverage_of(fitted.polygon, fitted.size, fitted.initial:shape()):ge(0.5)
  local function on_mould(values)
    return ops.where(covered, on_sheet(values, 0 / 0), 0 / 0)
  end
  local response = (top_of(fit, { closeness = closeness - NUDGE }) - top_of(fit, {})):abs() * fit.seen
  local doubt = options.accuracy * NUDGE / response:max(1)
  local lower = on_mould(conductance_of(fit.whole, (closeness - doubt):maximum(0)))
  local upper = on_mould(conductance_of(fit.whole, (closeness + doubt):minimum(1)))
  local saturated = upper:eq(math.huge):both(lower:gt(0))
  local squares = ((top_of(fit, {}) - target_of(fit)) * fit.seen):square()
  local misfit = on_mould((squares:sum(1) / fit.seen:sum(1)):sqrt())
  return {
    scene = fitted,
    seen_until = fit.times[#fit.times],
    conductance = ops.where(saturated, lower, on_mould(conductance_of(fit.whole, closeness))),
    lower = lower,
    upper = upper,
    saturated = saturated,
    misfit = misfit,
    misfit_c = math.sqrt(images.known_mean(misfit:square())),
    warnings = warnings_of(fit),
  }
end

---Finds the contact conductance under an experiment's sheet from its frames. With it, it fits what the setup gives
---only roughly: the conductivity, the loss to the air, the moment of contact and the mould's place.
---@param experiment weft.Experiment
---@param options? weft.FrameFitOptions
---@return weft.FrameFit
return function(experiment, options)
  options = check.options(WHERE, options, RULES)
  check.value(
    WHERE,
    "the experiment's frames",
    check.value(WHERE, "the experiment", experiment, "table").frames,
    "tensor"
  )
  return core.scope(function()
    local fit, progress = start_fit(experiment, options), new_progress(options.progress, options.rounds)
    core.scope(guess_contact, fit)
    for round = 1, options.rounds do
      core.scope(improve, fit, options)
      progress:update(round)
    end
    progress:finish()
    return util.merge(conclude(fit, options), { name = experiment.name, origin = experiment.origin })
  end)
end
