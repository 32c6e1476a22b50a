-- The log of inlet pressure that a run may give in place of a constant.
local check = require "weft.check"
local core = require "weft.native"
local read_table = require "weft.read.table"

local inlet_pressure = {}

inlet_pressure.PASCALS = { Pa = 1, kPa = 1e3, MPa = 1e6, mbar = 1e2, bar = 1e5, atm = 101325, psi = 6894.757 }
local AT_REST = 0.02 -- as a share of the highest pressure

---@class weft.PressureCurve
---@field path string
---@field times weft.Tensor in s from the start of the injection, beginning with 0
---@field pressures weft.Tensor in Pa over the vent's
local Curve = {}
Curve.__index = Curve

---The time integral of the pressure up to each of `times`, in Pa s. The last pressure holds beyond the log's end.
---@param times weft.Tensor
---@return weft.Tensor
function Curve:integral(times)
  local knots, pressures = self.times, self.pressures
  local steps, rises = knots:slice { 2 } - knots:slice { 1, -2 }, pressures:slice { 2 } - pressures:slice { 1, -2 }
  local areas = (steps * (pressures:slice { 1, -2 } + rises / 2)):cumsum():pad(1, 1, 0)
  local slopes = (rises / steps:maximum(1e-9)):pad(1, 0, 1)
  local flat = core.ops.where(times:is_finite(), times, 0):to("f64"):flatten()
  local row = (flat:bucket(knots) - 1):maximum(1)
  local since = flat - knots:take(1, row)
  local integral = areas:take(1, row) + since * (pressures:take(1, row) + since * slopes:take(1, row) / 2)
  return core.ops.where(times:is_finite(), integral:reshape(times:shape()), times)
end

local function pressure_column(log)
  for _, suffix in ipairs { "Pa", "kPa", "MPa", "mbar", "bar", "atm", "psi", "" } do
    local column = log:find("pressure " .. suffix)
    local unit = column and (suffix ~= "" and suffix or log.units and log.units[column])
    if inlet_pressure.PASCALS[unit] then
      return log:column(column --[[@as integer]], { complete = true }) * inlet_pressure.PASCALS[unit]
    end
  end
  check.fail_in_file(
    "%s needs a column of pressure with its unit, such as pressure_pa or pressure (bar), but has %s",
    log.path,
    table.concat(log.names, ", ")
  )
end

---Reads a table of time and inlet pressure. If it begins at rest, the injection starts where the pressure rises.
---@param path string
---@return weft.PressureCurve
function inlet_pressure.read(path)
  local log = read_table(path)
  local pressures = pressure_column(log)
  local times = log:seconds(log.clock and log.clock.column or log:find "time_s" or "time")
  local rising = pressures:gt(AT_REST * pressures:max():abs()):nonzero()
  if #rising < 2 then
    check.fail_in_file("%s needs at least two rows with a positive pressure", path)
  end
  local backwards = times:slice({ 2 }):lt(times:slice { 1, -2 }):nonzero()
  if #backwards > 0 then
    check.fail_in_file("%s: the time goes backwards", log:place(backwards[1] + 1))
  elseif rising[1] > 1 then
    times, pressures = times:slice { rising[1] - 1 } - times[rising[1] - 1], pressures:slice { rising[1] - 1 }
  elseif times[1] < 0 or times[1] > times[-1] - times[1] then
    check.fail_in_file("%s begins under pressure, so its times must count from the start of the injection", path)
  end
  times, pressures = times:pad(1, 1, 0), pressures:relu():pad(1, 1, 0, math.max(pressures[1], 0))
  return setmetatable({ path = path, times = times, pressures = pressures }, Curve)
end

---When the front would have arrived at a constant pressure, which is `pressure` or else the mean while it flows.
---@param arrival weft.Tensor
---@param pressure? number
---@return weft.Tensor arrival
---@return number pressure
function Curve:steady(arrival, pressure)
  local latest = core.ops.where(arrival:is_finite(), arrival, 0):max()
  if latest:item() > 1.1 * self.times[-1] then
    check.fail_in_file("%s ends after %g s, but the resin flows for %.4g s", self.path, self.times[-1], latest:item())
  end
  pressure = pressure or (self:integral(latest) / latest):item()
  return self:integral(arrival) / pressure, pressure
end

return inlet_pressure
