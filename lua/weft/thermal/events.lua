-- Where the mould lies under the sheet, and when it touched: from the frames, and from the mould's thermocouples.
local check = require "weft.check"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local create = require "weft.create"
local images = require "weft.thermal.images"
local process = require "weft.thermal.process"
local simulate = require "weft.thermal.simulate"

local ops = core.ops
local events = {}

local MOST_OUTSIDE = 0.02
local RESTING_ROWS, LEAST_RISE = 5, 0.3
local LEAST_COOLING, EARLY_SHARE, TIME_STEP, CONDUCTANCES = 0.03, 0.8, 0.02, 20

---The mould's corners on the square, for `place` { x, y, angle } of its centre.
---@param mould number[][]
---@param place number[]
---@return number[][]
function events.place_mould(mould, place)
  local first, last = process.bounds(mould)
  local cosine, sine = math.cos(math.rad(place[3] or 0)), math.sin(math.rad(place[3] or 0))
  local centred = core.tensor(mould, "f64") - { (first[1] + last[1]) / 2, (first[2] + last[2]) / 2 }
  return centred:matmul({ { cosine, sine }, { -sine, cosine } }, { place[1], place[2] }):totable()
end

---The share of its excess over the mould that each pixel has lost by the last frame.
local function cooling_of(frames, mould_temperature)
  local hottest = ops.where(frames:is_nan(), -math.huge, frames):max(1)
  return (hottest - frames[-1]) / (hottest - mould_temperature)
end

---Finds the mould by the step in cooling at its edge. It may be turned by up to about 20°.
---@param name string
---@param frames weft.Tensor of the square
---@param setup { mould: number[][], square: number, mould_temperature: number }
---@return number[] place x, y and angle
function events.find_mould(name, frames, setup)
  local cooling, size, grid =
    images.fill_gaps(cooling_of(frames, setup.mould_temperature)), setup.square, frames[1]:shape()
  local excess = (cooling - cooling:quantile(0.2)):maximum(0)
  if not excess:quantile(0.98):gt(LEAST_COOLING):item() then
    check.fail("%s: the frames show no cooling by a mould", name)
  end
  -- Clipping lets a poor contact count as much as a good one. That finds the place roughly, and the edges refine it.
  local touched = excess:minimum(0.3 * excess:quantile(0.98))
  local edges = excess - images.smooth(excess, math.ceil(grid[1] / 40))
  local x, y = images.grid({ 0, 0 }, { size, size }, grid)
  local place = { ((touched * x):sum() / touched:sum()):item(), ((touched * y):sum() / touched:sum()):item(), 0 }
  for stage, pattern in ipairs { touched - touched:max() / 2, edges } do
    local function merit(trial)
      return (coverage_of(events.place_mould(setup.mould, trial), { size, size }, grid) * pattern):sum():item()
    end
    local best, step = merit(place), stage == 1 and 8 or 1
    while step > 0.1 do -- a compass search, in pixels and half degrees
      local start = place
      for move = 0, 5 do
        local trial, axis = { start[1], start[2], start[3] }, move % 3 + 1
        trial[axis] = trial[axis] + (move < 3 and step or -step) * (axis == 3 and 0.5 or size / grid[1])
        local value = core.scope(merit, trial)
        if value > best then
          best, place = value, trial
        end
      end
      step = place == start and step / 2 or step
    end
  end
  local covered = images.grow(
    coverage_of(events.place_mould(setup.mould, place), { size, size }, grid):gt(0),
    math.ceil(grid[1] / 80)
  )
  local cooled = touched:ge(touched:max())
  local outside = 1 - cooled:both(covered):sum():item() / cooled:sum():item()
  if outside > MOST_OUTSIDE then
    check.fail(
      "%s: %.0f%% of the cooled area is outside the mould; is its outline mirrored, or for another mould?",
      name,
      100 * outside
    )
  end
  return place
end

---The top surface's excess over the mould, as a share of a free sheet's, at steps of 5 TIME_STEP from contact.
local function response_of(sheet, temperature, conductance, duration)
  local times = create.range(process.TRANSFER, process.TRANSFER + duration, { step = 5 * TIME_STEP, dtype = "f64" })
  local function top(bottom)
    local air = process.AIR
    local stages = {
      { duration = process.TRANSFER, top = air, bottom = air },
      { duration = duration + 1, top = air, bottom = bottom or air },
    }
    local run = simulate {
      size = { 1, 1, sheet.thickness },
      material = process.material(sheet.material, "radiating"),
      initial = core.tensor { { temperature } },
      stages = stages,
      times = times,
      heights = { 1 },
    }
    return run.temperature:reshape(1, -1) - sheet.mould_temperature
  end
  return top { h = conductance, temperature = sheet.mould_temperature, contact = true } / top()
end

---The moment of contact, on the frames' clock. The top surface feels the mould only after a delay, so this fits the
---cooling of the best-touching pixels with that of a 1-D sheet.
---@param name string
---@param frames weft.Tensor of the square
---@param times weft.Tensor
---@param sheet { material: any, thickness: number, mould_temperature: number }
---@return number
function events.find_contact(name, frames, times, sheet)
  local cooling = cooling_of(frames, sheet.mould_temperature)
  local clean = frames:sum(1):is_finite()
  local known = cooling:masked(clean)
  local function excess_where(mask)
    return frames:flatten(2):take(2, mask:both(clean):nonzero()):mean(2) - sheet.mould_temperature
  end
  local touching, free = excess_where(cooling:ge(known:quantile(0.98))), excess_where(cooling:le(known:median()))
  local ratio, settled = touching / free, free:argmax():item() -- before that, the sheet is still moving into view
  local early = core.count_up(#times):ge(settled - 1):both(ratio:gt(EARLY_SHARE * ratio[settled]))
  local measured, moments = ratio:masked(early):to "f64", times:masked(early)
  local duration = moments[-1] - moments[1]
  if #moments < 5 then
    check.fail("%s: too few frames around the contact to date it; give contact_time", name)
  end
  local starts, best, least = create.range(moments[1], moments[-1], { step = TIME_STEP, dtype = "f64" }), 1, math.huge
  for level = 0, CONDUCTANCES do
    local response =
      response_of(sheet, touching[settled] + sheet.mould_temperature, 50 * 400 ^ (level / CONDUCTANCES), duration)
    local since = (moments - starts:unsqueeze(2)) / (5 * TIME_STEP)
    local modelled = images.sample(response:expand(2, response:size(2)), since, 0 * since)
    local scale = (modelled * measured):sum(2, { keep = true }) / modelled:square():sum(2, { keep = true })
    local misfit = (scale * modelled - measured):square():sum(2)
    if misfit:min():item() < least then
      best, least = misfit:argmin():item(), misfit:min():item()
    end
  end
  return starts[best]
end

---When one thermocouple starts to rise, its mean before that, and how far it rises; nil if it does not.
local function rise_of(times, values)
  times, values = times:masked(values:is_finite()), values:masked(values:is_finite())
  if #values <= RESTING_ROWS + 2 then
    return nil
  end
  -- The median of three neighbours removes a spike, and leaves a rise as it is.
  values = core.methods.stack({ values:slice { 1, -3 }, values:slice { 2, -2 }, values:slice { 3 } }):median(1)
  local resting = values:narrow(1, 1, RESTING_ROWS):median():item()
  local rise = values:max():item() - resting
  local onset = rise > LEAST_RISE and values:gt(resting + 0.3 * rise):nonzero()[1] or 0
  if onset < 3 then
    return nil
  end
  -- The deviation of normal noise, from the smallest quarter of its steps, which the rise does not affect.
  local noise = 2.2 * (values:slice { 2 } - values:slice { 1, -2 }):abs():quantile(0.25):item()
  while onset > 2 and values[onset] > resting + math.min(math.max(3 * noise, 0.02 * rise), 0.1 * rise) do
    onset = onset - 1
  end
  return { time = times[onset + 1], resting = values:narrow(1, 1, onset):mean():item(), rise = rise }
end

---When the mould's thermocouples start to rise, on the logger's clock, and their temperature before that. Channels
---that hardly rise are not on the mould, and are left out.
---@param name string
---@param log { times: weft.Tensor, temperatures: weft.Tensor }
---@return number onset
---@return number temperature
function events.find_rise(name, log)
  local rises, resting = {}, {}
  for channel = 1, log.temperatures:size(2) do
    rises[#rises + 1] = rise_of(log.times, log.temperatures:select(2, channel))
  end
  table.sort(rises, function(a, b)
    return a.rise > b.rise
  end)
  if #rises == 0 then
    check.fail("%s: a thermocouple must rest for a few rows, and then rise at the contact", name)
  end
  for _, found in ipairs(rises) do
    resting[#resting + 1] = found.rise > 0.1 * rises[1].rise and found.resting or nil
  end
  return rises[1].time, core.tensor(resting, "f64"):median():item()
end

return events
