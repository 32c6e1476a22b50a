local weft = require "weft"
local thermal = weft.thermal

local p, run = weft.recipe({
  name = "thermal/contact",
  about = "The contact conductance under a sheet, from infrared frames of its top",
  outputs = { "contact.safetensors" },
  parameters = {
    experiments = { "text?", help = "a folder of experiments; a synthetic stand-in by default" },
    seconds = { "positive", 10, unit = "s", help = "of contact to fit" },
    mould = { "size", 12e-3, unit = "m", help = "the thickness of the steel mould; 0 keeps its surface cold" },
    accuracy = { "positive", 2, unit = "°C", help = "of the camera and the model together, which sets the bounds" },
    smoothing = { "size", 0.05, help = "the weight of the map's total variation" },
    grid = { "count", 161, help = "nodes a side, in the stand-in" },
  },
}, ...)

local experiments = p.experiments and thermal.read_experiments(p.experiments)
  or thermal.stand_in { counts = { 1, 1 }, grid = p.grid, truth = true }

local maps, results = {}, {}
for _, experiment in ipairs(experiments) do
  local name = experiment.name
  local fit = thermal.fit_frames(experiment, {
    seconds = p.seconds,
    mould = p.mould > 0 and { thickness = p.mould },
    accuracy = p.accuracy,
    smoothing = p.smoothing,
    progress = "fitting " .. name,
  })
  for _, map in ipairs { "conductance", "lower", "upper", "saturated" } do
    maps[name .. "." .. map] = fit[map]
  end

  local found, known = thermal.score_fit(fit, experiment), fit.conductance:masked(fit.conductance:is_finite())
  found.median_conductance, found.saturated_share = known:median():item(), fit.saturated:sum():item() / #known
  found.misfit_c, found.warnings = fit.misfit_c, fit.warnings
  found.conductivity, found.contact_time = fit.scene.material.conductivity, fit.scene.contact_time
  results[name] = found

  local lines = {
    ("The median conductance is %.0f W/(m² K), "):format(found.median_conductance)
      .. ("and %.1f%% of the mould has only a lower bound."):format(100 * found.saturated_share),
    ("The fit leaves %.2f °C RMS, with a conductivity of %.3f W/(m K)."):format(fit.misfit_c, found.conductivity),
  }
  if found.eq3_mid_plane_c then
    lines[3] = ("Against the truth, the conductance is %.1f%% off, "):format(found.conductance_percent)
      .. ("and the mid-plane %.2f °C; Eq. 3's map gives %.2f °C."):format(found.mid_plane_c, found.eq3_mid_plane_c)
  end
  for _, warning in ipairs(fit.warnings) do
    lines[#lines + 1] = ("Warning: %s."):format(warning)
  end
  local title = ("%s (%s)"):format(name, experiment.origin)
  print(title .. "\n  " .. table.concat(lines, "\n  "))
  run.report:heading(title):text(table.concat(lines, " ")):figure(thermal.figures.contact(fit, experiment))
end

weft.save(run:path "contact.safetensors", maps)
run:finish { experiments = results, origin = weft.data.origin_of(experiments) }
