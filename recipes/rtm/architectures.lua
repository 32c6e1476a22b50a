-- The first question of Stieber et al. (2023): how do the architectures compare, given the same data and time?
local weft = require "weft"
local rtm = weft.rtm

local parameters = rtm.parameters { -- adds those for the rig and the laboratory's runs
  models = { "list", { "cnn", "convlstm", "transformer", "unet" }, help = "to compare" },
  seconds = { "positive", 60, unit = "s", help = "of processor time per thread, to train each model on simulations" },
  tune_seconds = { "positive", 5, unit = "s", help = "the same, to fine-tune it" },
  seeds = { "count", 3, help = "trainings of each model" },
  simulations = { "count", 2400, help = "injections, of which a twentieth are held out" },
}
local known = table.concat(parameters.model[1], ", ")
parameters.model = nil
local p, run = weft.recipe({
  name = "rtm/architectures",
  about = "Architectures compared, with the same data and the same training time",
  parameters = parameters,
}, ...)
for _, name in ipairs(p.models) do
  assert((" " .. known .. ","):find(" " .. name .. ",", 1, true), ("no model %s; choose among %s"):format(name, known))
end
local rig, lab, test = rtm.laboratory(p)
local simulated, held_out = rtm.campaign({ rig = rig, count = p.simulations, seed = p.seed }):split { 0.95, 0.05 }

local function train(model, runs, seconds, label, tuning)
  return rtm.fit_for(model, runs, { seconds = seconds, optimizer = rtm.optimizer(model, tuning), progress = label })
end
local results, shown, examples, pretraining = rtm.results(), test:sample(3), {}, {}
for _, name in ipairs(p.models) do
  local found = { epoch_seconds = {}, simulated_iou = {}, untuned_iou = {} }
  for seed = 1, p.seeds do
    weft.seed(weft.generator(p.seed):fork(seed):next_key())
    local model = rtm.new_model({ model = name, preset = name ~= "unet" and p.preset or nil }, rig)
    found.epoch_seconds[seed] = p.seconds / train(model, simulated, p.seconds, ("%s, seed %d"):format(name, seed))
    found.simulated_iou[seed] = rtm.evaluate(model, held_out).iou.mean
    found.untuned_iou[seed] = rtm.evaluate(model, test).iou.mean
    local replayed = simulated:sample(math.max(math.ceil(lab:size() / 3), 32)) -- so that fine-tuning does not forget
    train(model, weft.data.concat { lab, replayed }, p.tune_seconds, "  fine-tuning", { tuning_runs = lab:size() })
    results:add(name, rtm.evaluate(model, test))
    examples[#examples + 1] = seed == 1 and { name, rtm.predict(model, shown) } or nil
    pretraining[name], found.parameters = found, model:parameter_count()
  end
end

local function spread(format, values, factor)
  values = weft.tensor(values) * (factor or 1)
  return format:format(values:mean():item()) .. (#values > 1 and " ± " .. format:format(values:std():item()) or "")
end
local summary = results:summary()
local rows = { { "", "Weights", "s/epoch", "IoU, simulations", "IoU, untuned", "IoU", "Accuracy %", "ky error %" } }
for _, model in ipairs(summary.models) do
  local found = pretraining[model.name]
  -- stylua: ignore
  rows[#rows + 1] = { model.name, found.parameters, spread("%.1f", found.epoch_seconds),
    spread("%.3f", found.simulated_iou), spread("%.3f", found.untuned_iou), spread("%.3f", model.iou.values),
    spread("%.1f", model.accuracy.values, 100), spread("%.1f", model.patch_error.values, 100) }
  model.pretraining = found
end
local iou, accuracy = ("%.3f"):format(summary.no_patch.iou.mean), ("%.1f"):format(100 * summary.no_patch.accuracy.mean)
rows[#rows + 1] = { "Predicting no patch", "-", "-", "-", iou, iou, accuracy, "-" }
local kind = summary.held_out and "held-out runs" or "mirror images of the training runs"
rtm.show_table(run.report, ("Scores on %d %s (%s)"):format(summary.test_runs, kind, summary.origin), rows)

local note = "Each model trains for %g s on %d simulations, and is scored on %d others and, untuned, on the test runs. "
  .. "The last three columns follow %g s of fine-tuning on %d runs. Times are the processor's, divided by the number "
  .. "of threads (%d). After ± stands the standard deviation over the seeds."
run.report:text(note:format(p.seconds, simulated:size(), held_out:size(), p.tune_seconds, lab:size(), weft.threads()))
run.report:heading "Test runs at random, as seen by the first seed's models"
run.report:figure(rtm.figures.side_by_side(shown, examples))
run:finish(summary)
