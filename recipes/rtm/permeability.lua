local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/permeability",
  about = "K1, K2 and their direction from radial injections, and the fabric law",
  outputs = { "rig.json" },
  parameters = {
    runs = { "text", help = "a folder of runs whose runs.csv gives vf" },
    rig = { "text?", help = "a rig file; the bundled radial permeameter by default" },
    fps = { "positive?", help = "frames taken each second, for photographs without time stamps and time-lapse video" },
    origin = { "text?", help = "measured or synthetic, if runs.csv does not say" },
    pictures = { "whole", 12, help = "how many runs the report shows" },
  },
}, ...)

local runs = rtm.read_runs(p.runs, { rig = p.rig, fps = p.fps, origin = p.origin })
local results = rtm.permeability(runs)

local function shown(value, interval, format)
  return (format:format(value))
    .. (interval and (" (" .. format .. " to " .. format .. ")"):format(interval[1], interval[2]) or "")
end
local rows, trusted = { { "Run", "Vf", "K1 (m²)", "K2 (m²)", "Angle (°)", "Misfit", "R²", "Warning" } }, 0
for i, r in ipairs(results) do
  rows[i + 1] = { r.name, r.vf, "", "", "", "", "", r.warning or "" }
  for column, name in ipairs(r.k1 and { "k1", "k2", "angle" } or {}) do
    rows[i + 1][column + 2] = shown(r[name], r.intervals[name], name == "angle" and "%.1f" or "%.3g")
    rows[i + 1][6], rows[i + 1][7] = ("%.1f%%"):format(100 * r.misfit), ("%.4f"):format(r.r_squared)
  end
  trusted = trusted + (r.warning and 0 or 1)
  print(
    ("%s: %s"):format(
      r.name,
      r.warning or ("K1 %s m², K2 %s m², at %s°"):format(rows[i + 1][3], rows[i + 1][4], rows[i + 1][5])
    )
  )
end
run.report:text(
  ("The runs are %s. Intervals are 95%% ones, and leave out errors in Vf, pressure and viscosity."):format(
    runs.info.origin
  )
)
run.report:table(rows)

local law = trusted > 0 and rtm.fit_fabric(results, runs.info.rig) or nil
if law then
  local fabric = law.rig.fabric
  run.report:heading(("The fabric law, from %d runs"):format(trusted))
  rows = { { "Field of the rig", "Value" }, { "reference_vf", fabric.reference_vf } }
  for _, name in ipairs { "k1", "k1_decay", "k2", "k2_decay", "angle" } do
    rows[#rows + 1] = { name, shown(fabric[name], law.intervals[name], "%.3g") }
  end
  run.report:table(rows):figure(law:figure())
  law.rig:save(run:path "rig.json")
end
for _, warning in ipairs(law and law.warnings or { "every run has a warning, so no fabric law was fitted" }) do
  io.stderr:write("warning: ", warning, "\n")
  run.report:text("Warning: " .. warning .. ".")
end

for i = 1, math.min(p.pictures, runs:size()) do
  run.report:heading(runs.name[i]):figure(rtm.ellipse_figure(runs, i))
end
rtm.add_contact_sheets(run.report, runs)
local fitted = law
  and { values = law.rig.fabric, intervals = law.intervals, scatter = law.scatter, warnings = law.warnings }
run:finish { runs = results, fabric = fitted, origin = runs.info.origin }
