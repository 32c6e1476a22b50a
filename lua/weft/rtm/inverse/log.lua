-- The part of a pressure log in which the inlet is open.
local check = require "weft.check"
local plot = require "weft.plot"
local util = require "weft.util"

---@class weft.PressureLog
---@field times weft.Tensor in s from the start of the injection
---@field inlet weft.Tensor in Pa
---@field pressures weft.Tensor {times, sensors}, in Pa; NaN where a reading is missing
---@field positions weft.Tensor {sensors, 2}, in m
---@field assumption? string says which unit was taken, if none was stated
local Log = {}
Log.__index = Log

---The log of some of the sensors.
---@param chosen weft.Tensor a mask over the sensors
---@return weft.PressureLog
function Log:only(chosen)
  local numbers = check.value("only", "the mask", chosen, "tensor"):nonzero()
  local some = { pressures = self.pressures:take(2, numbers), positions = self.positions:take(1, numbers) }
  return setmetatable(util.merge(self, some), Log)
end

---Simulated less logged pressures up to a time, in one row and without the missing readings.
---@param simulated weft.Tensor {times, sensors}, in Pa
---@param until_time number in s
---@return weft.Tensor
function Log:errors(simulated, until_time)
  return (simulated - self.pressures):masked(self.pressures:is_finite():both(self.times:le(until_time):unsqueeze(2)))
end

---Each sensor's readings beside simulated ones, up to a time.
---@param simulated weft.Tensor {times, sensors}, in Pa
---@param until_time number in s
---@param labels string[] of the readings and of the simulation
---@return weft.Figure
function Log:figure(simulated, until_time, labels)
  local filling = self.times:le(until_time)
  local times, logged, fitted = self.times:masked(filling), self.pressures:masked(filling), simulated:masked(filling)
  local panels = util.map(self.positions:totable(), function(place, sensor)
    return plot.lines {
      { x = times, y = logged:select(2, sensor) / 1e3, label = labels[1] },
      { x = times, y = fitted:select(2, sensor) / 1e3, label = labels[2], dashed = true },
      title = ("x = %g mm, y = %g mm"):format(1e3 * place[1], 1e3 * place[2]),
      x_label = "time (s)",
      y_label = "pressure (kPa)",
      width = 240,
      height = 170,
    }
  end)
  return plot.panels(util.merge(panels, { columns = math.min(#panels, 4) }))
end

---@param fields table
---@return weft.PressureLog
return function(fields)
  return setmetatable(fields, Log)
end
