local weft = require "weft"
local thermal = weft.thermal

local p, run = weft.recipe({
  name = "thermal/forecast",
  about = "Temperatures inside a sheet for the rest of the cycle, and the time left to form it",
  outputs = { "forecast.safetensors" },
  parameters = {
    experiments = { "text?", help = "a folder of experiments; a synthetic stand-in by default" },
    forming = { "number?", unit = "°C", help = "the lowest temperature to form at; 80 for the stand-in" },
    seconds = { "positive", 4, unit = "s", help = "of contact that the forecast may see" },
    cycle = { "positive", 20, unit = "s", help = "from the contact to the end of the forecast" },
    mould = { "size", 12e-3, unit = "m", help = "the thickness of the steel mould; 0 keeps its surface cold" },
    grid = { "count", 161, help = "nodes a side, in the stand-in" },
  },
}, ...)

local forming = p.forming or not p.experiments and 80 or error("give your material's forming= temperature, in °C", 0)
if p.cycle <= p.seconds then
  error("cycle must be later than seconds", 0)
end

-- Later frames take no part in the registration or the fit. If there are any, they score the forecast.
local experiments = p.experiments and thermal.read_experiments(p.experiments, { seconds = p.seconds })
  or thermal.stand_in { counts = { 1, 1 }, grid = p.grid, truth = true, seconds = p.seconds }

local saved, results = {}, {}
for _, experiment in ipairs(experiments) do
  local name, mould = experiment.name, p.mould > 0 and { thickness = p.mould }
  local fit = thermal.fit_frames(experiment, { seconds = p.seconds, mould = mould, progress = "fitting " .. name })
  local times = weft.linspace(fit.seen_until, p.cycle, 33, { dtype = "f64" })
  local ahead = thermal.forecast(fit, { times = times, heights = { 0, 0.5, 1 } })
  local left = thermal.time_left(ahead, forming)
  saved[name .. ".times"], saved[name .. ".temperature"], saved[name .. ".time_left"] = times, ahead.temperature, left

  local found, soonest = thermal.score_fit(fit, experiment), left[2]:min():item()
  found.misfit_c, found.warnings = fit.misfit_c, fit.warnings
  found.mid_plane_time_left_s = soonest < math.huge and soonest or nil
  results[name] = found

  local lines = {
    ("The frames up to %.1f s are fitted within %.2f °C RMS."):format(fit.seen_until, fit.misfit_c),
    soonest == math.huge and ("The mid-plane stays above %g °C to the end."):format(forming)
      or soonest == 0 and ("Part of the mid-plane is already below %g °C."):format(forming)
      or ("The mid-plane first falls below %g °C in %.1f s."):format(forming, soonest),
  }
  lines[3] = found.top_c and ("At 10 s, the top over the mould is %.2f °C from the unseen frame."):format(found.top_c)
  for _, warning in ipairs(fit.warnings) do
    lines[#lines + 1] = ("Warning: %s."):format(warning)
  end
  local title = ("%s (%s)"):format(name, experiment.origin)
  print(title .. "\n  " .. table.concat(lines, "\n  "))
  thermal.figures.add_forecast(run.report:heading(title):text(table.concat(lines, " ")), fit, ahead, left)
end

weft.save(run:path "forecast.safetensors", saved)
run:finish { experiments = results, forming_c = forming, origin = weft.data.origin_of(experiments) }
