local weft = require "weft"
local thermal = weft.thermal

local p, run = weft.recipe({
  name = "thermal/experiments",
  about = "Registered experiments, their contact quality, and the fitted contact resistance",
  outputs = { "quality.safetensors" },
  parameters = {
    experiments = { "text?", help = "a folder of experiments; by default it writes a small synthetic one as example/" },
  },
}, ...)

local folder = p.experiments or run:path "example"
if not p.experiments then
  thermal.write_example(folder)
end
local experiments = thermal.read_experiments(folder)
local sheets, origin = thermal.fit_sheets(experiments), weft.data.origin_of(experiments)

local rows = { { "Material", "A (m² K/W)", "B (m² K/W)", "Error under the mould at 15 s (°C)" } }
for i, sheet in ipairs(sheets) do
  local name, a, b = thermal.material(sheet.material).name, sheet.resistance[1], sheet.resistance[2]
  rows[i + 1] = { name, ("%.3g"):format(a), ("%.3g"):format(b), ("%.2f"):format(sheet.fit_error) }
  print(
    ("%s (%s): A = %s and B = %s m² K/W, which leave %s °C"):format(
      name,
      origin,
      rows[i + 1][2],
      rows[i + 1][3],
      rows[i + 1][4]
    )
  )
end
run.report:heading(("Fit on %d experiments (%s)"):format(#experiments, origin)):table(rows)

local qualities, found = {}, {}
for _, experiment in ipairs(experiments) do
  local quality, uniform = thermal.contact_quality(experiment)
  qualities[experiment.name], found[experiment.name] = quality, experiment.found
  local note = uniform and " Its contact is uniform, so its quality is 1 everywhere." or ""
  run.report:heading(experiment.name)
  run.report:text(
    ("The mould touched %.2f s after the first frame, at %.1f °C."):format(
      experiment.found.contact_time,
      experiment.mould_temperature
    ) .. note
  )
  run.report:figure(
    thermal.figures.registration(experiment, quality),
    "Masked pixels are white, as is the mould's outline."
  )
end
weft.save(run:path "quality.safetensors", qualities)
run:finish { sheets = sheets, found = found, origin = origin }
