-- A network from the pressures so far to a map of mobility and its uncertainty, for an answer during the injection.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local nn = require "weft.nn"

local ops = core.ops
local STAGES = 12 -- equal steps of the nominal front

local function build(self, options)
  local columns, rows, width = options.cells[1], options.cells[2], options.width
  self.net = nn.mlp { STAGES * (#options.positions + 1), width, width, width, 2 * rows * columns, activation = "swish" }
  self.net[#self.net].weight:detach():set(0) -- it starts from the nominal plate
end

local function nominal_front()
  return create.range(1, STAGES) / STAGES
end

---{stages, sensors}: each pressure over the inlet's as the nominal front passes each stage; NaN for stages to come.
---Time is measured by the integral of the inlet pressure, so any course of that pressure gives the same.
local function shares_of(self, log)
  local options = self.options
  if #log.positions ~= #options.positions or (log.positions - options.positions):abs():max():item() > 1e-6 then
    check.fail "rtm.sensor_net: the log's sensors are not those that the model was trained for"
  end
  local times, inlet = log.times, log.inlet
  local steps = (times:slice { 2 } - times:slice { 1, -2 }) * (inlet:slice { 2 } + inlet:slice { 1, -2 }) / 2
  local front = (steps:cumsum():pad(1, 1, 0) * (2 * options.mobility)):sqrt() / options.size[1]
  local rows = (front - nominal_front():unsqueeze(2)):abs():argmin(2)
  local shares = (log.pressures:take(1, rows) / inlet:take(1, rows):unsqueeze(2)):to "f32"
  return ops.where(nominal_front():le(front[-1] + 1e-6):unsqueeze(2), shares, 0 / 0)
end

---The logarithm of mobility over the nominal one, and that of its deviation; each {n, rows, columns}.
local function heads(self, shares)
  local options, known = self.options, shares:is_finite()
  local x = core.tensor(options.positions, "f32"):select(2, 1) / options.size[1]
  local surprise = ops.where(known, shares - (1 - x / nominal_front():unsqueeze(2)):maximum(0), 0) * 10
  local input = ops.concat({ surprise:flatten(2), known:to("f32"):mean(3) }, 2)
  local output = self.net(input):reshape(-1, 2, options.cells[2], options.cells[1])
  return output:select(2, 1), output:select(2, 2) - 1
end

---Takes a batch of `shares` and `mobility`. Each cell's negative log likelihood is weighted by its deviation, or those
---that the sensors see best would take all of the training.
local function loss(self, batch)
  local mean, log_deviation = heads(self, batch.shares)
  local deviation = log_deviation:exp()
  local misses = ((batch.mobility / self.options.mobility):log() - mean) / deviation
  return ((misses:square() / 2 + log_deviation) * deviation:detach()):mean()
end

---{n, rows, columns, 2}: the mobility in m²/(Pa s), and the deviation of its logarithm.
local function forward(self, shares)
  local mean, log_deviation = heads(self, shares)
  return core.methods.stack({ mean:exp() * self.options.mobility, log_deviation:exp() }, 4)
end

return nn.layer {
  name = "rtm.sensor_net",
  options = { positions = "list", size = "list", cells = "pair", mobility = "positive", width = { "count", 256 } },
  build = build,
  forward = forward,
  loss = loss,
  shares = shares_of,
}
