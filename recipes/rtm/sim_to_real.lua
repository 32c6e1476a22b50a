local weft = require "weft"
local data, nn, optim, rtm = weft.data, weft.nn, weft.optim, weft.rtm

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
    simulations = { "count", 2500, help = "injections to train on" },
    epochs = { "count", 14, help = "over the simulations" },
    tune_epochs = { "whole", 30, help = "over the laboratory runs" },
    stand_in = { "count", 160, help = "runs in the stand-in" },
  },
}, ...)

-- Data. The laboratory's comes first, so that a mistake in it shows at once.
local rig = rtm.rig(p.rig)
local reading = { rig = rig, origin = p.origin }
local test = p.test and rtm.read_runs(p.test, reading)
local lab = p.train and rtm.read_runs(p.train, reading) or rtm.stand_in { rig = rig, count = p.stand_in }
if not test then
  lab, test = lab:split { 0.75, 0.25 }
end
local lab_train, lab_validation = lab:split { 0.85, 0.15 }
local simulated, simulated_validation = rtm.campaign({ rig = rig, count = p.simulations }):split { 0.97, 0.03 }

-- Training, on simulations and then on the laboratory's runs.
local model = rtm[p.model] { rig = rig }
local function fit(label, samples, validation, epochs, rate)
  local optimizer =
    optim.adamw(model:parameters(), { rate = rate, weight_decay = 0.05, schedule = optim.cosine { warmup = 0.05 } })
  local history = weft.train {
    model = model,
    loss = model.loss,
    optimizer = optimizer,
    epochs = epochs,
    batch_size = 8,
    data = samples,
    validation = validation,
    augment = rtm.flips(rig),
    progress = label,
  }
  run.report:figure(weft.plot.history(history, { title = label }))
  return history
end
local guess = { guess = rtm.typical_patch(lab) }

run.report:heading "Training"
local pretraining = fit("training on simulations", simulated, simulated_validation, p.epochs, 5e-3)
model.notes = { training = ("%d simulated injections (synthetic)"):format(simulated:size()) }
nn.save(run:path "pretrained.safetensors", model)
local simulation_only = rtm.evaluate(model, test, guess)

-- Each epoch replays some simulations, so that the model remembers the defects that the laboratory never laid.
local function tuning_samples()
  return data.concat { lab_train, simulated:sample(math.max(math.ceil(lab_train:size() / 3), 32)) }
end
local tuning = fit("fine-tuning", tuning_samples, lab_validation, p.tune_epochs, 1e-3)
if tuning.best_epoch > 0 then
  model.notes.training = ("%s, then on %d laboratory runs (%s)"):format(
    model.notes.training,
    lab_train:size(),
    lab.info.origin
  )
end
nn.save(run:path "model.safetensors", model)
rig:save(run:path "rig.json")
local fine_tuned = rtm.evaluate(model, test, guess)

-- Results.
rtm.figures.add_scores(run.report, { { "Simulation alone", simulation_only }, { "Fine-tuned", fine_tuned } })
run.report:text("The fine-tuned model was trained on " .. model.notes.training .. ".")
rtm.figures.add_examples(run.report, model, test, fine_tuned)
run:finish {
  simulation_only = simulation_only,
  fine_tuned = fine_tuned,
  training = model.notes.training,
  history = { pretraining = pretraining, tuning = tuning },
}
