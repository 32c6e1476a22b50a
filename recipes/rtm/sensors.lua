local weft = require "weft"

local p, run = weft.recipe({
  name = "rtm/sensors",
  about = "A map of the preform, with its uncertainty, from a log of in-mould pressures",
  outputs = { "map.safetensors", "map.png" },
  parameters = {
    log = { "text", help = "a table of time in s, inlet pressure, and the sensors' pressures" },
    sensors = { "text", help = "a table with the columns column, x_m and y_m; the line inlet is at x = 0" },
    unit = { "text?", help = "Pa, kPa, MPa, mbar, bar, atm or psi; by default as the log states or suggests" },
    length = { "positive?", unit = "m", help = "from the inlet to the vent; by default centred on the sensors" },
    width = { "positive?", unit = "m", help = "of the plate; by default centred on the sensors" },
    zero_rows = { "whole", 20, help = "the first rows, whose mean is each sensor's zero" },
    start = { "positive", 50e3, unit = "Pa", help = "the inlet pressure at which the injection starts" },
    folds = { "whole", 4, help = "further fits, each without some of the sensors, which it must then predict" },
    origin = { { "measured", "synthetic" }, "measured", help = "of the log" },
  },
}, ...)

local source = { log = p.log, sensors = p.sensors, unit = p.unit, zero_rows = p.zero_rows, start = p.start }
local log = weft.rtm.read_pressure_log(source)
local plate, count = weft.rtm.line_plate { size = { p.length, p.width }, around = log.positions }, #log.positions
assert(p.folds ~= 1 and p.folds <= count, ("folds must be 0, or from 2 to the number of sensors, %d"):format(count))
local function say(text, ...)
  print(text:format(...))
  run.report:text(text:format(...))
end
say("The plate is taken as %.4g m long and %.4g m wide. %s", plate.size[1], plate.size[2], log.assumption or "")

local started = weft.clock()
local fit = plate:fit(log)
local intervals = fit:intervals()
local metrics = { origin = p.origin, size_m = plate.size, fit_seconds = weft.clock() - started }
metrics.mobility_m2_per_pa_s, metrics.deviations = fit.uniform_mobility, fit.posterior.deviations
metrics.fitted_rms_pa = log:errors(plate:pressures(fit.preform, log), fit.fill_time):square():mean():sqrt():item()
say("The map is the mobility K / (porosity x viscosity); a uniform plate has %.3g m²/(Pa s).", fit.uniform_mobility)
local figure = fit:figure(intervals)
figure:save(run:path "map.png")
run.report:figure(figure, "Dots mark the sensors. Bands are 90% intervals.")
local map = { mobility = fit.preform.mobility, low = intervals.mobility.low, high = intervals.mobility.high }
map.gaps, map.gaps_low, map.gaps_high = fit.preform.gaps, intervals.gaps.low, intervals.gaps.high
weft.save(run:path "map.safetensors", map, { units = "mobility, low and high in m²/(Pa s); gaps in m³/(Pa s)" })

-- Each fold is fitted afresh, as is the uniform plate that it has to beat, and scored until that plate is full.
local mapped, uniform, predicted = {}, {}, log.pressures * 0
for fold = 1, p.folds do
  local is_left_out = weft.range(1, count):map(function(sensor)
    return (sensor - fold) % p.folds == 0 and 1 or 0
  end)
  local partial, held_out = plate:fit(log:only(is_left_out:eq(0))), log:only(is_left_out:eq(1))
  local pressures = plate:pressures(partial.preform, held_out)
  mapped[fold] = held_out:errors(pressures, partial.fill_time)
  uniform[fold] = held_out:errors(plate:uniform(partial.uniform_mobility, held_out).pressures, partial.fill_time)
  predicted:set({}, { fold, -1, p.folds }, pressures)
end
if p.folds > 0 then
  local with_map, without = weft.concat(mapped):square():mean():sqrt(), weft.concat(uniform):square():mean():sqrt()
  metrics.held_out_rms_pa, metrics.uniform_rms_pa = with_map:item(), without:item()
  metrics.ratio = metrics.held_out_rms_pa / metrics.uniform_rms_pa
  local text =
    "At sensors left out of the fit (%s), the map errs by %.0f Pa RMS and a uniform plate by %.0f: %.2f times."
  say(text, p.origin, metrics.held_out_rms_pa, metrics.uniform_rms_pa, metrics.ratio)
  run.report:figure(log:figure(predicted, fit.fill_time, { p.origin, "predicted" }))
end
run:finish(metrics)
