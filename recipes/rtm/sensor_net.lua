local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/sensor_net",
  about = "A network from pressure sensors to a map of the preform, for an answer during the injection",
  outputs = { "model.safetensors" },
  parameters = {
    sensors = { "text", help = "a table with the columns x_m and y_m; the line inlet is at x = 0" },
    mobility = { "positive", unit = "m²/(Pa s)", help = "the nominal K / (porosity x viscosity)" },
    length = { "positive?", unit = "m", help = "from the inlet to the vent; by default centred on the sensors" },
    width = { "positive?", unit = "m", help = "of the plate; by default centred on the sensors" },
    simulations = { "count", 12000, help = "to train on" },
    epochs = { "count", 30 },
  },
}, ...)

local sheet = weft.read.table(p.sensors)
local positions = weft.stack({ sheet:column("x_m", { complete = true }), sheet:column("y_m", { complete = true }) }, 2)
local plate = rtm.line_plate { size = { p.length, p.width }, around = positions }
local model =
  rtm.sensor_net { positions = positions:totable(), size = plate.size, cells = plate.cells, mobility = p.mobility }

local function simulate(source, count, label)
  local shares, maps, progress = {}, {}, weft.progress(label, count)
  for i = 1, count do
    shares[i], maps[i] = weft.scope(function(generator)
      local preform = source:draw(generator, p.mobility)
      local injection =
        { positions = positions, mobility = p.mobility, pressure = 1e5, rows = 145, generator = generator }
      return model:shares(source:log(preform, injection)), source:coarsen(preform.mobility, plate):to "f32"
    end, weft.generator(p.seed):fork(label):fork(i))
    progress:update(i)
  end
  progress:finish()
  return weft.data.set { shares = weft.stack(shares), mobility = weft.stack(maps) }
end

---Hides what comes after the nominal front has gone this share of the way.
local function so_far(shares, progress)
  return weft.where((weft.range(1, shares:size(2)) / shares:size(2)):unsqueeze(2):le(progress), shares, 0 / 0)
end

weft.train {
  model = model,
  data = simulate(plate, p.simulations, "simulating"),
  augment = function(batch, generator)
    return { shares = so_far(batch.shares, 1.3 * generator:rand(#batch.shares, 1, 1)), mobility = batch.mobility }
  end,
  loss = model.loss,
  optimizer = weft.optim.adamw(
    model:parameters(),
    { rate = 3e-3, weight_decay = 0.1, schedule = weft.optim.cosine { warmup = 0.05 } }
  ),
  epochs = p.epochs,
  batch_size = 128,
  checkpoint = run:checkpoint "training",
}
weft.nn.save(run:path "model.safetensors", model)

local fine = rtm.line_plate { size = plate.size, cells = { 3 * plate.cells[1], 3 * plate.cells[2] } }
local test, stages = simulate(fine, math.ceil(p.simulations / 60), "testing on a finer grid"), {}
local look = { log = true, unit = "m²/(Pa s)", range = { p.mobility / 3, p.mobility * 3 } }
local function picture(map, title)
  return weft.plot.map { map, title = title, log = look.log, unit = look.unit, range = look.range }
end
local panels = { picture(test.mobility[1], "A synthetic plate"), columns = 3 }
for i, progress in ipairs { 0, 0.25, 0.5, 0.75, 1 } do
  local answer = model:predict(so_far(test.shares, progress))
  local errors = (answer:select(4, 1) / test.mobility):log()
  stages[i] = { progress = progress, log_rms = errors:square():mean():sqrt():item() }
  stages[i].coverage = errors:abs():le(1.645 * answer:select(4, 2)):to("f32"):mean():item()
  local text = "At %.0f%% of the way, log mobility errs by %.3f RMS, and 90%% intervals hold %.0f%% (synthetic)."
  text = text:format(100 * progress, stages[i].log_rms, 100 * stages[i].coverage)
  print(text)
  run.report:text(text)
  panels[i + 1] = picture(answer[1]:select(3, 1), ("The answer at %.0f%% of the way"):format(100 * progress))
end
run.report:figure(weft.plot.panels(panels))
run:finish { stages = stages, origin = "synthetic" }
