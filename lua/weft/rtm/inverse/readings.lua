-- A pressure log condensed to a dozen measurements for each sensor, and what may be wrong with those.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local util = require "weft.util"

local ops, F64 = core.ops, { dtype = "f64" }
local SPANS, READINGS_PER_SPAN = 12, 6
local WET = 0.015 -- of the inlet pressure
local DRIFT_MEMORY = 0.25 -- of the way to the vent

---Means over the rows that share a number, without the missing values.
local function means_by(numbers, count, values)
  local known = values:is_finite()
  local counts = known:to("f64"):scatter_add(1, numbers, count)
  return ops.where(known, values, 0):scatter_add(1, numbers, count) / counts, counts
end

---The variance of each sensor's noise, from the median of its second differences.
local function noise_variances(pressures)
  local bends = (pressures:slice { 3 } - 2 * pressures:slice { 2, -2 } + pressures:slice { 1, -3 }):abs()
  return core.tensor(
    util.map(create.range(1, pressures:size(2)):totable(), function(sensor)
      local known = bends:select(2, sensor):masked(bends:select(2, sensor):is_finite())
      return #known > 0 and (known:median():item() / 0.6745) ^ 2 / 6 or 0
    end),
    "f64"
  )
end

---@class weft.Readings
---@field log table the times, inlet pressures and positions to simulate
---@field residuals fun(pressures: weft.Tensor): weft.Tensor
---@field errors weft.ErrorSource[]

---@param log weft.PressureLog
---@param length number of the plate
---@param until_time number
---@return weft.Readings
return function(log, length, until_time)
  local used = log.times:le(until_time)
  local times, pressures = log.times:masked(used), log.pressures:masked(used)
  if #times < SPANS then
    check.fail("the log has only %d rows before the plate is full, but a map needs %d", #times, SPANS)
  end
  -- The front slows down, so the spans lengthen.
  local count = SPANS * READINGS_PER_SPAN
  local numbers = ((times / times[-1]) ^ (2 / 3) * count):ceil():clamp(1, count):to "i64"
  local mean_times, rows = means_by(numbers, count, times)
  local filled = rows:gt(0)
  local inlet = means_by(numbers, count, log.inlet:masked(used)):masked(filled)
  local logged, counts = means_by(numbers, count, pressures)
  mean_times, logged, counts = mean_times:masked(filled), logged:masked(filled), counts:masked(filled)

  local spans, known = (filled:nonzero() / READINGS_PER_SPAN):ceil():to "i64", counts:gt(0)
  local totals = counts:scatter_add(1, spans, SPANS):flatten()
  local kept = totals:gt(0):nonzero()
  local function condensed(values)
    local sums = ops.where(known, values * counts, 0):scatter_add(1, spans, SPANS)
    return sums:flatten():take(1, kept) / totals:take(1, kept)
  end
  logged = ops.where(known, logged, 0)

  local sensor = condensed(create.range(1, #log.positions, F64))
  local same_sensor = (sensor:unsqueeze(2) - sensor):abs():lt(0.5)
  local function pattern_of(values)
    return same_sensor * condensed(values):unsqueeze(2) * condensed(values)
  end
  local column, typical = inlet:unsqueeze(2), inlet:mean():item()
  local wet, progress = logged:gt(column * WET), condensed((mean_times / times[-1]):sqrt():unsqueeze(2))
  local slope = wet * (column - logged) / log.positions:select(2, 1):maximum(length / 100)
  local memory = ops.exp((progress:unsqueeze(2) - progress):abs() / -DRIFT_MEMORY)
  local noise = condensed(noise_variances(pressures)) / totals:take(1, kept) + (0.003 * typical) ^ 2
  return {
    log = { times = mean_times, inlet = inlet, positions = log.positions },
    residuals = function(simulated)
      return condensed(simulated - logged)
    end,
    errors = {
      { name = "noise", pattern = create.eye(#kept, F64) * noise, deviation = 1 },
      { name = "sensor_gain", pattern = pattern_of(logged), deviation = 0.005, range = { 0.001, 0.05 } },
      -- Fabric that varies within a cell moves the pressure as if the sensor lay a little further along.
      { name = "sensor_shift", pattern = pattern_of(slope), deviation = length / 150, range = { 1e-4, length / 30 } },
      -- What Darcy's law leaves out. A map could mimic it, so the evidence may raise it but never lower it.
      { name = "drift", pattern = pattern_of(wet * typical) * memory, deviation = 0.005, range = { 0.005, 0.1 } },
    },
  }
end
