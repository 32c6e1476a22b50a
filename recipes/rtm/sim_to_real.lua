local weft = require "weft"
local nn, optim, rtm = weft.nn, weft.optim, weft.rtm

local p, run = weft.recipe({
  name = "rtm/sim_to_real",
  about = "Permeability maps from flow fronts, by sim-to-real learning",
  outputs = { "model.safetensors", "pretrained.safetensors", "rig.json" },
  parameters = {
    train = { "text?", help = "a folder of labelled runs to fine-tune on; a synthetic stand-in by default" },
    test = { "text?", help = "a folder of labelled runs to score; a quarter of train by default" },
    origin = { "text?", help = "measured or synthetic, for folders whose runs.csv does not say" },
    rig = { "text?", help = "a rig file; the bundled radial permeameter by default" },
    model = { { "unet", "cnn" }, "unet", help = "Weft's model or the paper's" },
    simulations = { "count", 2400, help = "injections to train on" },
    epochs = { "count", 14, help = "over the simulations" },
    tune_epochs = { "whole", 20, help = "over the laboratory runs" },
    stand_in = { "count", 160, help = "runs in the stand-in" },
  },
}, ...)

-- The laboratory's data comes first, so that a mistake in it shows at once.
local rig = rtm.rig(p.rig)
local test = p.test and rtm.read_runs(p.test, { rig = rig, origin = p.origin })
local lab = p.train and rtm.read_runs(p.train, { rig = rig, origin = p.origin })
lab = lab or rtm.stand_in { rig = rig, count = p.stand_in }
if not test then
  lab, test = lab:split { 0.75, 0.25 }
end
rtm.check_held_out(test, lab)
local lab_train, lab_validation = lab:split { 0.85, 0.15 }
local simulated, simulated_validation = rtm.campaign({ rig = rig, count = p.simulations }):split { 0.97, 0.03 }

local model, guess = rtm[p.model] { rig = rig }, { guess = rtm.typical_patch(lab) }
local function fit(stage)
  local schedule = optim.cosine { warmup = 0.05 }
  local history = weft.train {
    model = model,
    loss = model.loss,
    optimizer = optim.adamw(model:parameters(), { rate = stage.rate, weight_decay = 0.05, schedule = schedule }),
    data = stage.data,
    replay = stage.replay,
    validation = stage.validation,
    augment = rtm.flips(rig),
    epochs = stage.epochs,
    batch_size = 8,
    progress = stage.name,
  }
  nn.save(run:path(stage.file), model)
  return rtm.evaluate(model, test, guess), weft.plot.history(history, { title = stage.name })
end

-- stylua: ignore start
local simulation_only, pretraining = fit { name = "training on simulations", file = "pretrained.safetensors",
  data = simulated, validation = simulated_validation, epochs = p.epochs, rate = 5e-3 }
local fine_tuned, tuning = fit { name = "fine-tuning", file = "model.safetensors",
  data = lab_train, replay = simulated, validation = lab_validation, epochs = p.tune_epochs, rate = 1e-3 }
-- stylua: ignore end

rtm.figures.add_scores(run.report, { { "Simulation alone", simulation_only }, { "Fine-tuned", fine_tuned } })
run.report:heading("Training"):figure(weft.plot.panels { pretraining, tuning })
rtm.figures.add_examples(run.report, model, test, fine_tuned)
rig:save(run:path "rig.json")
run:finish { simulation_only = simulation_only, fine_tuned = fine_tuned, model = model.notes }
