-- Reading logs of in-mould pressure sensors.
local check = require "weft.check"
local core = require "weft.native"
local new_log = require "weft.rtm.inverse.log"
local read_table = require "weft.read.table"
local util = require "weft.util"

local PASCALS = require("weft.rtm.inlet_pressure").PASCALS

---@class weft.PressureLogOptions
---@field log string a table with a column of seconds, one of inlet pressure and one for each sensor
---@field sensors string a table with the columns `column` (a position or a name in the log), `x_m` and `y_m`
---@field unit? string of the logged pressures: Pa, kPa, MPa, mbar, bar, atm or psi; by default as the log states
---@field time_column? integer|string by default the clock, the column named time, or the first
---@field inlet_column? integer|string by default the column named inlet, or the one after the time
---@field zero_rows? integer the mean of this many first rows is each sensor's zero; 20 by default
---@field start? number the injection runs while the inlet is above this pressure; 50 kPa by default

local RULES = {
  log = "text",
  sensors = "text",
  unit = "text?",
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

---The unit that the inlet's column states, or else the only kind in which its rise is a usual injection pressure.
---@return string unit
---@return string? assumption
local function unit_of(log, inlet_column)
  local stated, inlet = log.units and log.units[log:find(inlet_column)], log:column(inlet_column, { complete = true })
  if PASCALS[stated] then
    return stated
  end
  local rise = (inlet:max() - inlet:min()):item()
  local unit = rise >= 5e4 and "Pa"
    or rise >= 0.5 and rise <= 7 and "atm"
    or check.fail_in_file("%s: the log states no unit, and its inlet rises by %g; give unit", log.path, rise)
  local text = "The log states no unit. Its inlet rises by %.3g, which was taken as %s%s; unit= says otherwise."
  return unit, text:format(rise, unit, unit == "atm" and " (bar would be 1.3% less)" or "")
end

---Reads the part of a log in which the inlet is open.
---@param options weft.PressureLogOptions
---@return weft.PressureLog
return function(options)
  options = check.options("rtm.read_pressure_log", options, RULES)
  local log, sensors, complete = read_table(options.log), read_table(options.sensors), { complete = true }
  local time_column = options.time_column
    or log.clock and log.clock.column
    or named(log, { "time", "time_s", "t" })
    or 1
  local times = log:seconds(time_column)
  local inlet_column = options.inlet_column
    or named(log, { "inlet", "inlet_pressure", "p_inlet" })
    or log:find(time_column) + 1
  local assumption
  if not options.unit then
    options.unit, assumption = unit_of(log, inlet_column)
  end
  check.value("rtm.read_pressure_log", "unit", options.unit, { util.names(PASCALS) })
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
  if assumption then
    io.stderr:write("warning: ", assumption, "\n")
  end
  return new_log {
    assumption = assumption,
    times = times:slice(rows) - times[open[1]],
    inlet = inlet:slice(rows):maximum(0),
    pressures = core.methods.stack(
      util.map(columns, function(column)
        return pascals(not log:find(column) and tonumber(column) or column):slice(rows)
      end),
      2
    ),
    positions = core.methods.stack({ sensors:column("x_m", complete), sensors:column("y_m", complete) }, 2),
  }
end
