-- Logs of in-mould pressure sensors.
local check = require "weft.check"
local core = require "weft.native"
local plot = require "weft.plot"
local read_table = require "weft.read.table"
local util = require "weft.util"

local PASCALS = { Pa = 1, kPa = 1e3, MPa = 1e6, mbar = 1e2, bar = 1e5, atm = 101325, psi = 6894.757 }

---@class weft.PressureLogOptions
---@field log string a table with a column of seconds, one of inlet pressure and one for each sensor
---@field sensors string a table with the columns `column` (a position or a name in the log), `x_m` and `y_m`
---@field unit string of the logged pressures: Pa, kPa, MPa, mbar, bar, atm or psi
---@field time_column? integer|string by default the clock, the column named time, or the first
---@field inlet_column? integer|string by default the column named inlet, or the one after the time
---@field zero_rows? integer the mean of this many first rows is each sensor's zero; 20 by default
---@field start? number the injection runs while the inlet is above this pressure; 50 kPa by default

---@class weft.PressureLog
---@field times weft.Tensor in s from the start of the injection
---@field inlet weft.Tensor in Pa
---@field pressures weft.Tensor {times, sensors}, in Pa; NaN where a reading is missing
---@field positions weft.Tensor {sensors, 2}, in m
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

---Each sensor's readings beside those of a fill, up to the end of that fill.
---@param fill weft.FillResult with the log's positions and times
---@param label string for the readings
---@return weft.Figure
function Log:figure(fill, label)
  local filling = self.times:le(fill.fill_time)
  local times, logged, fitted =
    self.times:masked(filling), self.pressures:masked(filling), fill.pressures:masked(filling)
  local panels = util.map(self.positions:totable(), function(place, sensor)
    return plot.lines {
      { x = times, y = logged:select(2, sensor) / 1e3, label = label },
      { x = times, y = fitted:select(2, sensor) / 1e3, label = "fitted", dashed = true },
      title = ("x = %g mm, y = %g mm"):format(1e3 * place[1], 1e3 * place[2]),
      x_label = "time (s)",
      y_label = "pressure (kPa)",
      width = 240,
      height = 170,
    }
  end)
  return plot.panels(util.merge(panels, { columns = math.min(#panels, 4) }))
end

local RULES = {
  log = "text",
  sensors = "text",
  unit = { util.names(PASCALS) },
  time_column = "any?",
  inlet_column = "any?",
  zero_rows = { "whole", 20 },
  start = { "positive", 50e3, unit = "Pa" },
}

local function named(log, names)
  for _, name in ipairs(names) do
    if log:find(name) then
      return log:find(name)
    end
  end
end

---Reads the part of a log in which the inlet is open.
---@param options weft.PressureLogOptions
---@return weft.PressureLog
return function(options)
  options = check.options("rtm.read_pressure_log", options, RULES)
  local log, sensors, complete = read_table(options.log), read_table(options.sensors), { complete = true }
  local function pascals(column, how)
    local values = log:column(column, how) * PASCALS[options.unit]
    local stated = log.units and log.units[log:find(column)]
    if PASCALS[stated] and stated ~= options.unit then
      check.fail_in_file(
        "%s: column '%s' is in %s, but unit is %s",
        log.path,
        log.names[log:find(column)],
        stated,
        options.unit
      )
    end
    local first = values:narrow(1, 1, math.min(options.zero_rows, #values))
    return options.zero_rows > 0 and values - first:masked(first:is_finite()):mean() or values
  end
  local time_column = options.time_column
    or log.clock and log.clock.column
    or named(log, { "time", "time_s", "t" })
    or 1
  local times = log:seconds(time_column)
  local inlet_column = options.inlet_column
    or named(log, { "inlet", "inlet_pressure", "p_inlet" })
    or log:find(time_column) + 1
  local inlet = pascals(inlet_column, complete)
  local backwards = times:slice({ 2 }):lt(times:slice { 1, -2 }):nonzero()
  if #backwards > 0 then
    check.fail_in_file("%s: the time goes backwards", log:place(backwards[1] + 1))
  end
  local open = inlet:gt(options.start):nonzero()
  if #open < 2 then
    check.fail_in_file(
      "%s: the inlet never stays above %g Pa over its zero (its peak is %g Pa); check unit, start and zero_rows",
      options.log,
      options.start,
      inlet:max():item()
    )
  elseif open[1] <= options.zero_rows then
    check.fail_in_file(
      "%s: the injection starts within the %d rows that set the zero; lower zero_rows",
      log:place(open[1]),
      options.zero_rows
    )
  end
  local rows, columns = { open[1], open[-1] }, sensors:text "column"
  return setmetatable({
    times = times:slice(rows) - times[open[1]],
    inlet = inlet:slice(rows):maximum(0),
    pressures = core.methods.stack(
      util.map(columns, function(column)
        return pascals(not log:find(column) and tonumber(column) or column):slice(rows)
      end),
      2
    ),
    positions = core.methods.stack({ sensors:column("x_m", complete), sensors:column("y_m", complete) }, 2),
  }, Log)
end
