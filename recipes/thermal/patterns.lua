local weft = require "weft"
local thermal = weft.thermal

local p, run = weft.recipe({
  name = "thermal/patterns",
  about = "New temperature and contact patterns from a few experiments, by two VAEs",
  outputs = { "temperature.safetensors", "quality.safetensors", "temperature_001.csv", "quality_001.csv" },
  parameters = {
    experiments = { "text?", help = "a folder of experiments; a synthetic stand-in by default" },
    samples = { "whole", 10, help = "of each kind, to write as CSV matrices from 0 to 1" },
    steps = { "count", 400, help = "of training each VAE" },
    grid = { "count", 161, help = "nodes a side, in the stand-in" },
  },
}, ...)

local experiments = p.experiments and thermal.read_experiments(p.experiments) or thermal.stand_in { grid = p.grid }
local images, models, metrics = thermal.patterns(experiments), {}, { origin = weft.data.origin_of(experiments) }
for _, name in ipairs { "temperature", "quality" } do
  local options = { steps = p.steps, checkpoint = run:checkpoint(name), progress = "VAE of the " .. name }
  local model = thermal.train_vae(images[name], options)
  weft.nn.save(run:path(name .. ".safetensors"), model)
  for number = 1, p.samples do
    weft.save(run:path(("%s_%03d.csv"):format(name, number)), model:sample(1)[1])
  end
  models[name], metrics[name] = model, thermal.diversity(model, images[name])
end

run.report:text(("Trained on %d experiments (%s)."):format(#experiments, metrics.origin))
thermal.figures.add_patterns(run.report, models, images)
run:finish(metrics)
