local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/sensor_study",
  about = "What a layout of pressure sensors can resolve, and whether the intervals of rtm/sensors hold",
  parameters = {
    sensors = { "text", help = "a table with the columns x_m and y_m; the line inlet is at x = 0" },
    length = { "positive?", unit = "m", help = "from the inlet to the vent; by default centred on the sensors" },
    width = { "positive?", unit = "m", help = "of the plate; by default centred on the sensors" },
    plates = { "count", 20, help = "how many to simulate and fit" },
    patch = { "positive", 1, help = "a factor on the mobility within a disc, which the prior does not expect" },
  },
}, ...)

local sheet = weft.read.table(p.sensors)
local positions = weft.stack({ sheet:column("x_m", { complete = true }), sheet:column("y_m", { complete = true }) }, 2)
local plate = rtm.line_plate { size = { p.length, p.width }, around = positions }
-- The truth has cells a third of the size, and features that the fit cannot represent.
local fine = rtm.line_plate { size = plate.size, cells = { 3 * plate.cells[1], 3 * plate.cells[2] } }
local x, y = weft.linspace(0, 1, fine.cells[1]), weft.linspace(0, 1, fine.cells[2]):unsqueeze(2)
local MOBILITY = 6e-9 -- it only sets the time scale

local function trial(generator)
  local preform = fine:draw(generator, MOBILITY)
  local disc = ((x - generator:uniform(0.2, 0.8)) ^ 2 + (y - generator:uniform(0.2, 0.8)) ^ 2):lt(0.12 ^ 2)
  preform.mobility = preform.mobility * weft.where(disc, p.patch, 1)
  local injection = { positions = positions, mobility = MOBILITY, pressure = 1e5, rows = 700, generator = generator }
  local fit, truth = plate:fit(fine:log(preform, injection)), fine:coarsen(preform.mobility, plate)
  local after, before = fit:intervals().mobility, fit:intervals({ prior = true }).mobility
  return {
    coverage = truth:ge(after.low):both(truth:le(after.high)):to "f64",
    width_over_prior = after.deviation / before.deviation,
    log_error = (fit.preform.mobility / truth):log():abs(),
    uniform_log_error = (fit.uniform_mobility / truth):log():abs(),
  }, { truth, fit.preform.mobility }
end

local means, example, progress = {}, nil, weft.progress("fitting", p.plates)
for number = 1, p.plates do
  local scores, maps = weft.scope(trial, weft.generator(p.seed):fork(number))
  for name, map in pairs(scores) do
    means[name] = (means[name] or 0) + map / p.plates
  end
  example = example or maps
  progress:update(number)
end
progress:finish()

local metrics = { origin = "synthetic" }
for name, map in pairs(means) do
  metrics[name] = map:mean():item()
end
local summary = "On %d synthetic plates, 90%% intervals hold %.1f%% of the true values, at %.0f%% of the prior's width."
summary = summary:format(p.plates, 100 * metrics.coverage, 100 * metrics.width_over_prior)
print(summary)
local range = { example[1]:min():item(), example[1]:max():item() }
run.report:text(summary):figure(weft.plot.panels {
  weft.plot.map { example[1], title = "The first plate", unit = "m²/(Pa s)", log = true, range = range },
  weft.plot.map { example[2], title = "Its fit", unit = "m²/(Pa s)", log = true, range = range },
  weft.plot.map { means.width_over_prior, title = "Width over the prior's", range = { 0, 1 } },
  weft.plot.map { means.coverage, title = "Coverage", range = { 0.5, 1 } },
  columns = 2,
})
run:finish(metrics)
