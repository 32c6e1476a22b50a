local weft = require "weft"
local nn, thermal, thermocouples = weft.nn, weft.thermal, weft.thermal.thermocouples

local p, run = weft.recipe({
  name = "thermal/thermocouples",
  about = "Contact quality from the mould's thermocouples, and how much of it they resolve",
  outputs = { "model.safetensors" },
  parameters = {
    experiments = { "text?", help = "a folder of experiments on one material; a synthetic stand-in by default" },
    runs = { "count", 800, help = "simulations" },
    noise = { "size", 0.05, unit = "°C", help = "of a thermocouple" },
    epochs = { "count", 200 },
  },
}, ...)

local experiments = p.experiments and thermal.read_experiments(p.experiments)
  or thermal.stand_in { counts = { 0, 8 }, grid = 81 }
local sheets, layout = thermal.fit_sheets(experiments), thermocouples.layout(experiments[1])
if #sheets > 1 then
  error("one network serves one material, so give a folder of experiments on one", 0)
end
local logged = thermocouples.samples(layout, experiments)
local simulated = thermocouples.simulate { layout = layout, sheet = sheets[1], count = p.runs, noise = p.noise }
local train, validation, test = simulated:split { 0.7, 0.1, 0.2 }
local usual, rows, columns = train.quality:mean(1), layout.nodes[1], layout.nodes[2]

local function trained(probes)
  local sizes = { probes * train.readings:size(3), 64, 64, rows * columns, activation = "swish" }
  local model = nn.sequential { nn.flatten(), nn.mlp(sizes), nn.sigmoid(), nn.reshape(rows, columns) }
  weft.train {
    model = model,
    data = train,
    validation = validation,
    loss = function(net, batch)
      return ((net(batch.readings:narrow(2, 1, probes)) - batch.quality) * layout.covered):square():mean()
    end,
    optimizer = weft.optim.adamw(model:parameters(), { rate = 3e-3, schedule = weft.optim.cosine() }),
    epochs = p.epochs,
    progress = ("%d thermocouples"):format(probes),
  }
  return model, thermocouples.resolution(layout, model:predict(test.readings:narrow(2, 1, probes)), test.quality, usual)
end

-- The setup's thermocouples, and for comparison those with a lattice of further ones.
local model, own = trained(layout.own)
local _, lattice = trained(#layout.probes)
local predicted = model:predict(logged.readings)
local on_experiments = thermocouples.resolution(layout, predicted, logged.quality, usual)
nn.save(run:path "model.safetensors", model)

local scores = { { "Share of the variance explained", "" } }
local function add(label, share)
  scores[#scores + 1] = { label, ("%.2f"):format(share) }
  print(("%-72s %5.2f"):format(label, share))
end
add(("Held-out simulations (synthetic), %d thermocouples: the whole map"):format(layout.own), own.overall)
add("  its mean", own.mean)
for _, band in ipairs(own.by_distance) do
  add(("  %.0f to %.0f mm from the nearest"):format(band.mm - 10, band.mm), band.explained)
end
add(("With %d thermocouples: the whole map"):format(#layout.probes), lattice.overall)
add(("%d experiments (%s), against the camera's map"):format(#experiments, logged.info.origin), on_experiments.overall)
run.report:heading("What the thermocouples resolve"):table(scores)
run.report:figure(thermal.figures.on_mould(layout, "variance explained", {
  { "The setup's", own.map, layout.own },
  { "With a lattice", lattice.map, #layout.probes },
}))
run.report:heading(("%s (%s)"):format(experiments[1].name, logged.info.origin))
run.report:figure(thermal.figures.on_mould(layout, "quality", {
  { "From the camera", logged.quality[1], layout.own },
  { "From thermocouples", predicted[1], layout.own },
}))
own.map, lattice.map, on_experiments.map = nil, nil, nil
run:finish { simulations = own, lattice = lattice, experiments = on_experiments, origin = logged.info.origin }
