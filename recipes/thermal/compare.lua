local weft = require "weft"
local thermal = weft.thermal

local p, run = weft.recipe({
  name = "thermal/compare",
  about = "Both models of temperature, with and without the physics loss",
  parameters = {
    experiments = { "text?", help = "a folder of experiments; a synthetic stand-in by default" },
    runs = { "count", 100, help = "simulations of each material" },
    steps = { "count?", help = "of training; each model's own number by default" },
    vae_steps = { "count", 400, help = "of training each VAE" },
    adaptive = { "flag", false, help = "sample the collocation points by their residual" },
    flux = { "flag?", help = "train on the flux conditions too; by default only local_net does" },
    grid = { "count", 161, help = "nodes a side, in the stand-in" },
  },
}, ...)

-- Only simulations are scored here, so every experiment may shape them.
local preset = p.experiments and "radiating" or "paper"
local experiments = p.experiments and thermal.read_experiments(p.experiments) or thermal.stand_in { grid = p.grid }
local images = thermal.patterns(experiments)
local simulations = thermal.campaign {
  sheets = thermal.fit_sheets(experiments, { preset = preset }),
  temperature = thermal.train_vae(
    images.temperature,
    { steps = p.vae_steps, checkpoint = run:checkpoint "temperature" }
  ),
  quality = thermal.train_vae(images.quality, { steps = p.vae_steps, checkpoint = run:checkpoint "quality" }),
  like = experiments[1],
  count = p.runs,
  preset = preset,
  store = run:store "simulations",
}
local train, validation, test = simulations:split { 0.7, 0.15, 0.15 }

local rows, results, curves = {}, {}, { columns = 2 }
for _, name in ipairs { "local_net", "pinn_se" } do
  for _, physics in ipairs { true, false } do
    local label = name .. (physics and ", with physics" or ", without physics")
    weft.seed(p.seed)
    local model = name == "pinn_se" and thermal.pinn_se { cases = train } or thermal.local_net()
    local history = weft.train(thermal.training {
      model = model,
      data = train,
      validation = validation,
      steps = p.steps,
      physics = physics,
      adaptive = p.adaptive,
      flux = physics and p.flux,
      checkpoint = run:checkpoint(name .. (physics and "-physics" or "")),
      progress = label,
    })
    local scores = thermal.evaluate(model, test)
    rows[#rows + 1] = { ("%s, %.0f s of training"):format(label, history.seconds), scores }
    results[label] = { scores = scores, training_seconds = history.seconds, notes = model.notes }
    curves[#curves + 1] = weft.plot.history(history, { title = label })
  end
end

thermal.figures.add_scores(run.report, simulations, rows)
run.report:heading("Training"):figure(weft.plot.panels(curves), "The validation loss is a mean absolute error in °C.")
run:finish { models = results, simulator_seconds_per_case = simulations.info.seconds_per_case }
