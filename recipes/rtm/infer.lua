local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/infer",
  about = "Maps of Vf, kx and ky from flow fronts",
  outputs = { "maps.safetensors" },
  parameters = {
    model = { "text", help = "a model file from rtm/sim_to_real" },
    runs = { "text", help = "a folder with runs.csv and an arrival image for each run" },
    rig = { "text?", help = "a rig file, if the frame rate has changed; the model's own rig by default" },
    pictures = { "whole", 12, help = "how many runs the report shows" },
  },
}, ...)

local model = weft.nn.load(p.model)
assert(model.rig, p.model .. " is not a model of property maps")
local runs = rtm.read_runs(p.runs, { rig = p.rig or model.rig, labels = false })
local maps = rtm.predict(model, runs)
weft.save(run:path "maps.safetensors", { maps = maps }, {
  runs = table.concat(runs.name, "\n"),
  channels = "Vf, kx (m²), ky (m²)",
  note = rtm.figures.VF_NOTE,
})

-- Most of a preform is base fabric, so the median gives its values.
local base, trained = maps:reshape(runs:size(), -1, 3):median(2):totable(), model.rig.fabric.vf
local rows, results = { { "Run", "Base Vf", "Base kx (m²)", "Base ky (m²)", "Warning" } }, {}
for i, name in ipairs(runs.name) do
  results[i] = { run = name, base_vf = base[i][1], base_kx_m2 = base[i][2], base_ky_m2 = base[i][3] }
  if base[i][1] < trained[1] - 0.015 or base[i][1] > trained[2] + 0.015 then
    results[i].warning = "its base fabric is unlike any that the model was trained on, so its map is unreliable"
    io.stderr:write("warning: run ", name, ": ", results[i].warning, "\n")
  end
  local vf, kx, ky = ("%.3f"):format(base[i][1]), ("%.3g"):format(base[i][2]), ("%.3g"):format(base[i][3])
  rows[i + 1] = { name, vf, kx, ky, results[i].warning or "" }
end

run.report:text(rtm.figures.describe_training(model)):text(rtm.figures.VF_NOTE)
for i = 1, math.min(p.pictures, runs:size()) do
  run.report:heading(runs.name[i]):figure(rtm.figures.maps(runs, i, maps[i]))
end
run.report:heading("All runs"):table(rows)
run:finish { runs = results, model = model.notes, note = rtm.figures.VF_NOTE }
