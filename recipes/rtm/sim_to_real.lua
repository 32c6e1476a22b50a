local weft = require "weft"
local nn, rtm = weft.nn, weft.rtm

local p, run = weft.recipe({
  name = "rtm/sim_to_real",
  about = "Permeability maps from flow fronts, by sim-to-real learning",
  outputs = { "model.safetensors", "pretrained.safetensors", "rig.json" },
  parameters = rtm.parameters { -- adds those for the rig, the laboratory's runs and the model
    simulations = { "count", 2400, help = "injections to train on" },
    epochs = { "count", 14, help = "over the simulations" },
    tune_epochs = { "whole", 20, help = "over the laboratory runs" },
  },
}, ...)

-- The laboratory's data comes first, so that a mistake in it shows at once.
local rig, lab, test = rtm.laboratory(p)
local model, guess = rtm.new_model(p, rig), { guess = rtm.typical_patch(lab) }
local campaign = rtm.campaign { rig = rig, count = p.simulations, seed = p.seed, store = run:store "simulations" }
local simulated, simulated_validation = campaign:split { 0.97, 0.03 }

local function fit(stage)
  local history = weft.train {
    model = model,
    loss = model.loss,
    optimizer = stage.optimizer,
    data = stage.data,
    replay = stage.replay,
    validation = stage.validation,
    augment = not stage.data.info.mirrored and rtm.flips(rig) or nil, -- the paper's split has its own mirror images
    epochs = stage.epochs,
    batch_size = model.batch_size,
    progress = stage.name,
    checkpoint = run:checkpoint(stage.name),
  }
  nn.save(run:path(stage.file), model)
  return rtm.evaluate(model, test, guess), weft.plot.history(history, { title = stage.name })
end

local simulation_only, pretraining = fit {
  name = "training on simulations",
  file = "pretrained.safetensors",
  data = simulated,
  validation = simulated_validation,
  epochs = p.epochs,
  optimizer = rtm.optimizer(model),
}
-- Laboratory runs are too few to spare any for validation. A gentle rate and replayed simulations keep this safe.
local fine_tuned, tuning = fit {
  name = "fine-tuning",
  file = "model.safetensors",
  data = lab,
  replay = simulated,
  epochs = p.tune_epochs,
  optimizer = rtm.optimizer(model, { tuning_runs = lab:size() }),
}

rtm.figures.add_scores(run.report, { { "Simulation alone", simulation_only }, { "Fine-tuned", fine_tuned } })
run.report:heading("Training"):figure(weft.plot.panels { pretraining, tuning })
rtm.figures.add_examples(run.report, model, test, fine_tuned)
rtm.add_contact_sheets(run.report, lab)
rtm.add_contact_sheets(run.report, test)
rig:save(run:path "rig.json")
run:finish { simulation_only = simulation_only, fine_tuned = fine_tuned, model = model.notes }
