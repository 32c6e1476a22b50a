-- Temperatures inside a sheet, from a fit to its frames.
local check = require "weft.check"
local core = require "weft.native"
local quantity = require "weft.thermal.quantity"
local scene = require "weft.thermal.scene"

local ops = core.ops
local forecast = {}

---@class weft.Forecast
---@field temperature weft.Tensor {time, height, ny, nx}, in °C
---@field times number[]
---@field heights number[]

---The fitted sheet's temperatures, within the frames that were fitted or beyond them.
---@param fit weft.FrameFit
---@param options { times: number[]|weft.Tensor, heights?: number[] } in s from contact, and { 0, 0.5, 1 } by default
---@return weft.Forecast
function forecast.run(fit, options)
  local where = "thermal.forecast"
  options = check.options(where, options, { times = { "any", unit = "s" }, heights = { "any", { 0, 0.5, 1 } } })
  local fitted = check.value(where, "the fit's scene", check.value(where, "the fit", fit, "table").scene, "table")
  local times = quantity.list(where, "times", options.times, { "number", unit = "s" })
  local heights = quantity.list(where, "heights", options.heights, { "share", unit = "fractions of the thickness" })
  for i, time in ipairs(times) do
    if time < (times[i - 1] or fitted.start) then
      check.fail("%s: times must ascend from the first fitted frame, at %.2f s; got %g", where, fitted.start, time)
    end
  end
  return { temperature = scene.simulate(fitted, times, heights).temperature, times = times, heights = heights }
end

---The seconds from a forecast's first time until each point first falls below `limit`. It is 0 where the point is
---already colder, and infinite where it stays hot to the last time.
---@param given weft.Forecast|weft.HeatResult
---@param limit number in °C
---@return weft.Tensor {height, ny, nx}
function forecast.time_left(given, limit)
  local where = "thermal.time_left"
  check.value(
    where,
    "the forecast's temperature",
    check.value(where, "the forecast", given, "table").temperature,
    "tensor"
  )
  local excess, times = given.temperature - quantity.number(where, "limit", limit, { "temperature" }), given.times
  local left = 0 * excess[1] + math.huge
  for i = #times, 2, -1 do
    local crossing = times[i - 1] + (times[i] - times[i - 1]) * excess[i - 1] / (excess[i - 1] - excess[i])
    left = ops.where(excess[i]:lt(0), crossing - times[1], left)
  end
  return ops.where(excess[1]:lt(0), 0, left)
end

return forecast
