local weft = require "weft"
local thermal = weft.thermal

local p, run = weft.recipe({
  name = "thermal/pipeline",
  about = "Temperatures inside a sheet on a mould, from a few experiments",
  outputs = { "model.safetensors", "pretrained.safetensors" },
  parameters = {
    experiments = { "text?", help = "a folder of experiments; a synthetic stand-in by default" },
    fold = { "count", 1, help = "which quarter of the experiments stays out of every fit" },
    model = { { "local_net", "pinn_se" }, "local_net", help = "Weft's model or the paper's" },
    physics = { "flag", true, help = "train on the heat equation too" },
    runs = { "count", 100, help = "simulations of each material" },
    steps = { "count?", help = "of training; the model's own number by default" },
    tune_steps = { "count", 400, help = "of fine-tuning on the experiments" },
    vae_steps = { "count", 400, help = "of training each VAE" },
    grid = { "count", 161, help = "nodes a side, in the stand-in" },
  },
}, ...)

-- Against the stand-in, the simulations are the paper's, without radiation. For real sheets they radiate.
local physics = { preset = p.experiments and "radiating" or "paper" }
local experiments = p.experiments and thermal.read_experiments(p.experiments) or thermal.stand_in { grid = p.grid }
local fitted, held_out = thermal.hold_out(experiments, { fold = p.fold, seed = p.seed })

local sheets, images = thermal.fit_sheets(fitted, physics), thermal.patterns(fitted)
local campaign = { sheets = sheets, count = p.runs, preset = physics.preset, like = fitted[1] }
for _, name in ipairs { "temperature", "quality" } do
  local options = { steps = p.vae_steps, checkpoint = run:checkpoint(name), progress = "VAE of the " .. name }
  campaign[name] = thermal.train_vae(images[name], options)
end
campaign.store = run:store "simulations"
local simulations = thermal.campaign(campaign)
local train, validation, test = simulations:split { 0.7, 0.15, 0.15 }
local seen, unseen = thermal.cases(fitted, sheets, physics), thermal.cases(held_out, sheets, physics)

local model = p.model == "pinn_se" and thermal.pinn_se { cases = train } or thermal.local_net()
local function fit(stage, options)
  options.model, options.physics, options.checkpoint = model, p.physics, run:checkpoint(stage)
  return weft.train(thermal.training(options))
end
local history = fit("pretraining", { data = train, validation = validation, steps = p.steps })
weft.nn.save(run:path "pretrained.safetensors", model)
local scores = thermal.evaluate(model, test)
local before, paper = thermal.evaluate(model, unseen, { frames = 4 }), thermal.evaluate(model, seen, { frames = 4 })

fit("tuning", { data = seen, steps = p.tune_steps, tuning = true })
weft.nn.save(run:path "model.safetensors", model)
local after = thermal.evaluate(model, unseen, { frames = 4 })

thermal.figures.add_scores(run.report, simulations, {
  { "Held-out simulations, five heights", scores },
  { "Held-out experiments, top surface", before },
  { "The same, after fine-tuning", after },
  { "Experiments in the fits, as the paper scores", paper },
})
run.report:heading("Training"):figure(weft.plot.history(history))
thermal.figures.add_simulations(run.report, weft.nn.load(run:path "pretrained.safetensors"), test, scores)
thermal.figures.add_experiments(run.report, model, unseen, after)
thermal.figures.add_patterns(run.report, campaign, images)
run:finish {
  mae_c = scores.mae_c,
  simulations = scores,
  sheets = sheets,
  experiments = { held_out = before, fine_tuned = after, in_the_fits = paper },
}
