local weft = require "weft"

local p, run = weft.recipe({
  name = "rtm/pressure_log",
  about = "A uniform plate with a line inlet at x = 0, fitted to a pressure log",
  parameters = {
    log = { "text", help = "a table of time in s, inlet pressure, and the sensors' pressures" },
    sensors = { "text", help = "a table with the columns column, x_m and y_m" },
    unit = { { "Pa", "kPa", "MPa", "mbar", "bar", "atm", "psi" }, help = "of the logged pressures" },
    length = { "positive", 0.3, unit = "m", help = "of the plate, from the inlet to the vent" },
    width = { "positive", 0.3, unit = "m", help = "of the plate" },
    zero_rows = { "whole", 20, help = "the first rows, whose mean is each sensor's zero" },
    start = { "positive", 50e3, unit = "Pa", help = "the inlet pressure at which the injection starts" },
    origin = { { "measured", "synthetic" }, "measured", help = "of the log" },
  },
}, ...)

local log = weft.rtm.read_pressure_log {
  log = p.log,
  sensors = p.sensors,
  unit = p.unit,
  zero_rows = p.zero_rows,
  start = p.start,
}

-- Pressures fix only the mobility K / (porosity x viscosity).
local plate = weft.rtm.line_plate { size = { p.length, p.width } }
local mobility, rms = plate:fit_uniform(log)
local fill = plate:uniform(mobility, log)

local summary = ("K / (porosity x viscosity) = %.3g m²/(Pa s). "):format(mobility)
  .. ("It leaves %.2f kPa RMS over %d sensors (%s) "):format(rms / 1e3, #log.positions, p.origin)
  .. ("until the front reaches the vent at %.1f s."):format(fill.fill_time)
print(summary)
run.report:text(summary):figure(log:figure(fill.pressures, fill.fill_time, { p.origin, "fitted" }))
run:finish { mobility_m2_per_pa_s = mobility, rms_pa = rms, fill_time_s = fill.fill_time, origin = p.origin }
