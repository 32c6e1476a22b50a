-- Optimisers, with schedules and clipping.
require "weft.tensor"
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local util = require "weft.util"

local optim = util.merge(
  (require "weft.optim.schedules"),
  (require "weft.optim.quasi_newton"),
  { search = require "weft.optim.search" }
)

---@class weft.Optimizer
---@field parameters weft.Tensor[]
---@field rate number may be changed between steps
---@field schedule? weft.Schedule
---@field steps? integer the length of the schedule
---@field clip? number
---@field count integer the steps taken
---@field start integer the count at which the schedule began
---@field package slots { means: weft.Tensor, squares?: weft.Tensor, count: integer, factor: number }[]
---@field package settings table
local Optimizer = {}
Optimizer.__index = Optimizer

---The length of all gradients as one vector.
---@param parameters weft.Tensor[]
---@return number
function optim.gradient_norm(parameters)
  return core.gradient_norm(parameters)
end

---The rate of the next step.
---@return number
function Optimizer:current_rate()
  if not self.schedule then
    return self.rate
  elseif not self.steps then
    check.fail "optimizer: a schedule needs `steps`, the planned number of steps"
  end
  local progress = (self.count - self.start + 0.5) / self.steps
  local factor = self.schedule(math.min(progress, 1))
  if progress > 1 and factor <= 0 then
    check.fail(
      "optimizer: its schedule ended at a rate of 0 after %d steps; plan more steps, or make a new one",
      self.steps
    )
  end
  return self.rate * factor
end

---Clears the parameters' gradients.
function Optimizer:zero_grad()
  for _, parameter in ipairs(self.parameters) do
    parameter.grad = nil
  end
end

---Moves each parameter that has a gradient, and then clears the gradients.
function Optimizer:step()
  local settings = self.settings
  local rate = self:current_rate()
  local norm, culprit = core.gradient_norm(self.parameters)
  if culprit then
    self:zero_grad()
    check.fail("optimizer: the gradient of parameter %d is not finite, so the step was not taken", culprit)
  end
  settings.gradient_scale = self.clip and math.min(1, self.clip / norm) or 1
  local moved = false
  for position, parameter in ipairs(self.parameters) do
    local slot = self.slots[position]
    settings.rate = rate * slot.factor
    if core.optimizer_step(parameter, slot.means, slot.squares, slot.count + 1, settings) then
      slot.count, moved = slot.count + 1, true
    end
  end
  if not moved then
    check.fail "optimizer: none of its parameters has a gradient; call backward first, on a loss that uses them"
  end
  self.count = self.count + 1
end

---One whole step down `loss`. A loss that is not finite is an error, and leaves the parameters as they were.
---@param loss weft.Tensor
---@return number loss
function Optimizer:minimize(loss)
  if not core.is_tensor(loss) or loss:size() ~= 1 then
    check.fail("minimize: the loss must be a tensor with one value, got %s", check.describe(loss))
  end
  local value, part = loss:item(), cluster.part
  if part then -- a rate that follows the loss must not differ between ranks
    value, self.rate = cluster.sum(value * part.weight), cluster.agree(self.rate)
  end
  if not util.is_finite(value) then
    check.fail(
      "minimize: the loss is %s at step %d; check the data for gaps, lower the rate, or ask weft.trace_nan",
      util.number_text(value),
      self.count + 1
    )
  end
  self:zero_grad()
  loss:backward(part and { seed = part.weight })
  if part then
    cluster.sum_gradients(self.parameters)
  end
  self:step()
  return value
end

local function new_optimizer(name, parameters, options, settings, has_squares)
  if type(parameters) == "table" and getmetatable(parameters) then
    check.fail("%s: expected a list of tensors, such as model:parameters()", name)
  end
  local unique, seen = {}, {}
  for _, parameter in ipairs(check.value(name, "parameters", parameters, "list")) do
    if not seen[check.value(name, "each parameter", parameter, "tensor")] then
      check.leaf(name, "parameter " .. #unique + 1, parameter)
      unique[#unique + 1], seen[parameter] = parameter, true
    end
  end
  local slots = util.map(unique, function(parameter)
    local shape, dtype = parameter:shape(), parameter:dtype()
    return {
      means = core.zeros(shape, dtype),
      squares = has_squares and core.zeros(shape, dtype) or nil,
      count = 0,
      factor = check.value(name, "a rate factor", options.rate_factors[parameter], { "size", 1 }),
    }
  end)
  settings = util.merge({ gradient_scale = 1, penalty = 0, decay = 0, beta2 = 0, epsilon = 0 }, settings)
  local fields = {
    parameters = unique,
    rate = options.rate,
    schedule = options.schedule,
    steps = options.steps,
    clip = options.clip,
    start = 0,
    count = 0,
    slots = slots,
    settings = settings,
  }
  return core.keep(setmetatable(fields, Optimizer))
end

---@class weft.OptimizerOptions
---@field rate? number
---@field weight_decay? number
---@field schedule? weft.Schedule
---@field steps? integer the length of the schedule; weft.train sets it
---@field clip? number the largest norm of all gradients together
---@field rate_factors? table<weft.Tensor, number> multiplies the rate of the parameters that it names
---@field momentum? number for SGD
---@field nesterov? boolean for SGD
---@field beta1? number for Adam
---@field beta2? number for Adam
---@field epsilon? number for Adam

local COMMON = {
  schedule = "callable?",
  steps = "count?",
  clip = "positive?",
  rate_factors = { "table", {} },
  weight_decay = { "size", 0 },
}
local SGD =
  util.merge(COMMON, { rate = { "positive", 1e-2 }, momentum = { "fraction", 0 }, nesterov = { "flag", false } })
local ADAM = util.merge(COMMON, {
  rate = { "positive", 1e-3 },
  beta1 = { "fraction", 0.9 },
  beta2 = { "fraction", 0.999 },
  epsilon = { "positive", 1e-8 },
})

---Stochastic gradient descent, with optional momentum.
---@param parameters weft.Tensor[]
---@param options? weft.OptimizerOptions
---@return weft.Optimizer
function optim.sgd(parameters, options)
  options = check.options("optim.sgd", options, SGD)
  return new_optimizer(
    "optim.sgd",
    parameters,
    options,
    { beta1 = options.momentum, nesterov = options.nesterov, penalty = options.weight_decay }
  )
end

local function adam_with(name, decay_as, rules)
  return function(parameters, options)
    options = check.options(name, options, rules)
    return new_optimizer(
      name,
      parameters,
      options,
      { beta1 = options.beta1, beta2 = options.beta2, epsilon = options.epsilon, [decay_as] = options.weight_decay },
      true
    )
  end
end

---Its `weight_decay` is added to the gradient.
---@type fun(parameters: weft.Tensor[], options?: weft.OptimizerOptions): weft.Optimizer
optim.adam = adam_with("optim.adam", "penalty", ADAM)

---Its `weight_decay`, 0.01 by default, shrinks the parameters apart from the gradient.
---@type fun(parameters: weft.Tensor[], options?: weft.OptimizerOptions): weft.Optimizer
optim.adamw = adam_with("optim.adamw", "decay", util.merge(ADAM, { weight_decay = { "size", 0.01 } }))

return optim
