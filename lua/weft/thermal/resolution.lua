-- How fine the elements must be at each face, from how hard the face is driven and how soon the result is read.
local quantity = require "weft.thermal.quantity"

local resolution = {}

-- For a change of REFERENCE_CHANGE kelvin at a face, read a time t later, the first element is FIRST_SIZE √(α t) thick.
-- The error goes as the change times the fifth power of the size. Set against series solutions, in spec/heat_spec.lua.
local REFERENCE_CHANGE, FIRST_SIZE, GROWTH = 100, 1.2, 0.6
local FINEST, COARSEST = 0.4, 2.5
-- Of a stage's duration. An output sooner than this after a change counts as at the change.
local SOONEST = 1e-9
local STEFAN_BOLTZMANN = 5.670374419e-8
local PARTS, FIELDS = { "covered", "elsewhere" }, { "h", "temperature", "flux", "surroundings" }

---The lowest and highest temperature that the run starts from or is drawn to, and the lowest and highest flux.
---@param plan weft.HeatPlan
---@return number, number, number, number
function resolution.drives(plan)
  local below, above = quantity.extremes(plan.profile and plan.profile.values or { 0 })
  local temperatures, fluxes = { plan.lowest + below, plan.highest + above }, {}
  local function note(list, field, acts)
    if acts then
      list[#list + 1], list[#list + 2] = field.lowest, field.highest
    end
  end
  for _, stage in ipairs(plan.stages) do
    for _, part in ipairs { stage.bottom.covered, stage.bottom.elsewhere, stage.top.covered, stage.top.elsewhere } do
      note(temperatures, part.temperature, part.h.highest > 0)
      note(temperatures, part.surroundings, part.emissivity.highest > 0)
      note(fluxes, part.flux, true)
    end
  end
  local coldest, hottest = quantity.extremes(temperatures)
  return coldest, hottest, quantity.extremes(fluxes)
end

---The shortest time over which a curve changes fully, unless no output follows that soon.
local function time_scale(curve, stage, wait)
  local lowest, highest = quantity.extremes(curve.values)
  local shortest = math.huge
  for i = 2, #curve.at do
    local change, from, to = math.abs(curve.values[i] - curve.values[i - 1]), curve.at[i - 1], curve.at[i]
    if change > 0 and from < stage.duration and to > 0 then
      shortest = math.min(shortest, math.max((to - from) * (highest - lowest) / change, wait(from) - (to - from)))
    end
  end
  return shortest
end

---The time from `time` in a stage to the next output.
local function waiting(plan, stage)
  return function(time)
    local now = stage.start + time + SOONEST * stage.duration
    local position = quantity.locate(plan.times, now)
    local output = plan.times[plan.times[position] > now and position or position + 1]
    return output and output - stage.start - time or math.huge
  end
end

---The gradings at both faces.
---@param plan weft.HeatPlan
---@return { bottom: weft.Grading, top: weft.Grading }
function resolution.choose(plan)
  local profile_low, profile_high = quantity.extremes(plan.profile and plan.profile.values or { 0 })
  local coldest, hottest = resolution.drives(plan)
  local spread = hottest - coldest
  local radiant_film = 4 * STEFAN_BOLTZMANN * (hottest - quantity.ABSOLUTE_ZERO) ^ 3
  local gradings = {}
  for side, layer in pairs { bottom = plan.layers[1], top = plan.layers[#plan.layers] } do
    local grading = { first = 1e15, growth = GROWTH * COARSEST }
    -- Ending a load disturbs the face as much as starting it, so the drive never falls.
    local film, flux = 0, 0
    for _, stage in ipairs(plan.stages) do
      local wait = waiting(plan, stage)
      local time = wait(0)

      for _, name in ipairs(PARTS) do
        local part = stage[side][name]
        film = math.max(film, part.h.highest + part.emissivity.highest * radiant_film)
        flux = math.max(flux, part.flux.highest, -part.flux.lowest)
        for _, field in ipairs(FIELDS) do
          time = math.min(time, part[field].by_time and time_scale(part[field].by_time, stage, wait) or time)
        end
      end
      if time < math.huge then
        local root = math.sqrt(math.max(time, SOONEST * stage.duration))
        local change = math.min(spread, spread * film * root / layer.effusivity) + flux * root / layer.effusivity
        local scale = (REFERENCE_CHANGE / (change + profile_high - profile_low)) ^ 0.2
        scale = math.max(FINEST, math.min(COARSEST, scale))
        grading.first = math.min(grading.first, FIRST_SIZE * scale * root)
        grading.growth = math.min(grading.growth, GROWTH * scale)
      end
    end
    gradings[side] = { first = quantity.snap(grading.first), growth = quantity.snap(grading.growth) }
  end
  return gradings
end

return resolution
