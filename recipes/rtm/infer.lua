local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/infer",
  about = "Maps of Vf, kx and ky from flow fronts, and a verdict on each preform",
  outputs = { "maps.safetensors", "findings.csv" },
  parameters = {
    model = { "text", help = "a model file from rtm/sim_to_real" },
    runs = { "text", help = "a folder with runs.csv and, for each run, an arrival image or photographs" },
    fps = { "positive?", unit = "1/s", help = "of runs that are folders of photographs" },
    rig = { "text?", help = "a rig file, if the frame rate has changed; the model's own rig by default" },
    vf_tolerance = { "fraction", 0.03, help = "the largest acceptable change of Vf" },
    k_tolerance = { "positive", 1.5, help = "the largest acceptable factor on kx or ky, up or down" },
    area_tolerance = { "size", 0, unit = "m²", help = "a smaller patch is acceptable whatever its values" },
    pictures = { "whole", 12, help = "how many runs' maps the report shows, the most urgent first" },
  },
}, ...)

local model = weft.nn.load(p.model)
assert(model.rig, p.model .. " is not a model of property maps")
local runs = rtm.read_runs(p.runs, { rig = p.rig or model.rig, labels = false, fps = p.fps })
local verdict = rtm.verdict(model, runs, { vf = p.vf_tolerance, permeability = p.k_tolerance, area = p.area_tolerance })

weft.save(run:path "maps.safetensors", { maps = verdict.maps, unknown = verdict.unknown }, {
  runs = table.concat(runs.name, "\n"),
  channels = "Vf, kx (m²), ky (m²)",
  note = rtm.figures.VF_NOTE .. " Where `unknown` is true, the resin never arrived and `maps` is a guess.",
})
rtm.save_findings(run:path "findings.csv", verdict)
rtm.add_verdict(run.report, model, runs, verdict, p.pictures)
rtm.add_contact_sheets(run.report, runs)
run:finish { runs = verdict.runs, tolerance = verdict.tolerance, model = model.notes, note = rtm.figures.VF_NOTE }
