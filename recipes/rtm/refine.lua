local weft = require "weft"
local nn, rtm = weft.nn, weft.rtm

local p, run = weft.recipe({
  name = "rtm/refine",
  about = "The network's maps, refined until their simulation matches the observed front",
  outputs = { "maps.safetensors" },
  parameters = {
    model = { "text", help = "a model file from rtm/sim_to_real" },
    runs = { "text", help = "a folder of runs, as for rtm/infer" },
    fps = { "positive?", unit = "1/s", help = "of runs that are folders of photographs" },
    labels = { "flag", false, help = "also score the maps against the labels in runs.csv" },
    origin = { "text?", help = "measured or synthetic, if runs.csv does not say" },
    steps = { "count", 18, help = "of L-BFGS in each of three rounds" },
    limit = { "positive", 0.05, help = "a map whose misfit stays above this gets a warning" },
    pictures = { "whole", 6, help = "how many runs the report shows, the worst first" },
  },
}, ...)

local model = nn.load(p.model)
assert(model.rig, p.model .. " is not a model of property maps")
local runs = rtm.read_runs(p.runs, { rig = model.rig, labels = p.labels, fps = p.fps, origin = p.origin })
local first = rtm.predict(model, runs)
local refined, results, progress = first:clone(), {}, weft.progress("refining", runs:size())

local windows = {}
local function refine(i)
  local started, fit = weft.clock(), rtm.front_fit(runs, i, first[i])
  local optimizer, fields, misfit = weft.optim.lbfgs(fit.parameters), fit.unknowns, nil
  for _ = 1, 3 do
    optimizer:minimize(function()
      local edges = nn.smoothness(fields.lining) + nn.total_variation(fields.gaps, { delta = 0.05 })
      local sizes = nn.mse(fields.scatter, 0) + nn.mse(fields.patch, 0) + nn.mse(fields.gaps, 0)
      return fit:loss() + 20 * (edges + sizes) + nn.mse(fields.base, 0) + nn.mse(fields.gap_mean, 0) / 4
    end, { steps = p.steps })
    misfit = fit:check()
  end
  refined[i] = misfit < fit.first_misfit and fit:maps() or first[i]
  results[i] =
    { run = runs.name[i], misfit_before = fit.first_misfit, misfit_after = math.min(misfit, fit.first_misfit) }
  results[i].doubtful, results[i].seconds = results[i].misfit_after > p.limit, weft.clock() - started
  windows.windows = fit.windows
  return fit:figure()
end

local figures, rows, before, after = {}, { { "Run", "Misfit before", "After", "Warning" } }, {}, {}
for i = 1, runs:size() do
  figures[i] = weft.scope(refine, i)
  before[i], after[i] = results[i].misfit_before, results[i].misfit_after
  rows[i + 1] = { runs.name[i], ("%.1f%%"):format(100 * before[i]), ("%.1f%%"):format(100 * after[i]) }
  rows[i + 1][4] = results[i].doubtful and "a patch may be missing or misplaced" or ""
  progress:update(i)
end
progress:finish()
weft.save(run:path "maps.safetensors", { maps = refined }, { runs = table.concat(runs.name, "\n") })

local metrics = { runs = results, origin = runs.info.origin }
metrics.misfit_before, metrics.misfit_after = weft.tensor(before):mean():item(), weft.tensor(after):mean():item()
local summary = "On %d runs (%s), the mean misfit of the arrival times falls from %.1f%% to %.1f%%."
summary = summary:format(runs:size(), metrics.origin, 100 * metrics.misfit_before, 100 * metrics.misfit_after)
if p.labels then
  local scale = model.rig.scoring.scale
  local label = rtm.labels(runs) / scale
  for stage, maps in pairs { before = first / scale, after = refined / scale } do
    metrics["iou_" .. stage] = weft.metrics.iou(maps, label, windows).mean
    metrics["accuracy_" .. stage] = weft.metrics.accuracy(maps, label).mean
    metrics["patch_error_" .. stage] = weft.metrics.patch_error(maps, label, windows).channels
  end
  summary = summary .. (" IoU goes from %.3f to %.3f."):format(metrics.iou_before, metrics.iou_after)
end
print(summary)
run.report:text(summary):text(rtm.figures.VF_NOTE):table(rows)
for rank = 1, math.min(p.pictures, runs:size()) do
  local i = weft.tensor(after):argsort()[-rank]
  run.report:heading(runs.name[i]):figure(figures[i])
end
run:finish(metrics)
