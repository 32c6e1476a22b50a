-- The most probable values of many unknowns given a few hundred measurements, and their uncertainty.
--
-- Gauss-Newton steps are solved among the measurements. The last linearisation gives a Gaussian posterior (Laplace's
-- approximation), and the sizes of the priors and errors follow the measurements by MacKay's evidence rule.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local util = require "weft.util"

local WHERE, F64 = "rtm.posterior", { dtype = "f64" }
local MOST_MEASUREMENTS, SHORTEST_STEP, EVIDENCE_ROUNDS = 5000, 0.02, 4
-- Early steps distrust the measurements by these factors, so that they follow the broad picture first.
local DISTRUST = { 16, 6, 2.5, 1 }

---Independent normal values about zero.
---@class weft.Unknown
---@field name string
---@field shape integer[]
---@field deviation number
---@field range? number[] within which the deviation follows the measurements; it is fixed by default

---One source of error in the measurements.
---@class weft.ErrorSource
---@field name string
---@field pattern weft.Tensor {measurements, measurements}; its covariance is this times the deviation squared
---@field deviation number
---@field range? number[] as for an unknown

local TERM = { name = "text", deviation = "positive", range = "positive_range?" }

---@class weft.Posterior
---@field values table<string, weft.Tensor> the most probable ones, by name
---@field deviations table<string, number> of each prior and each error, as the measurements suggest
---@field evidence number the log probability density of the measurements; of two models, prefer the higher
---@field package unknowns table[]
---@field package position weft.Tensor the values in one row, each over its deviation
---@field package jacobian weft.Tensor
---@field package gain weft.Tensor from residuals to a change of position
---@field package root weft.Tensor of the covariance of the errors
local Posterior = {}
Posterior.__index = Posterior

local function values_at(unknowns, position)
  local values = {}
  for _, unknown in ipairs(unknowns) do
    values[unknown.name] = position:narrow(1, unknown.first, unknown.size):reshape(unknown.shape) * unknown.deviation
  end
  return values
end

local function covariance_of(terms, total)
  for _, term in ipairs(terms) do
    total = total + term.pattern * term.deviation ^ 2
  end
  return total
end

---The residuals at `position`, and their slopes, at one backward pass for each.
local function linearise(problem, position)
  position = position:clone():requires_grad(true)
  local residuals = core.with_recording(true, function()
    return problem.residuals(values_at(problem.unknowns, position))
  end)
  local jacobian = core.zeros({ #problem.identity, #position }, "f64")
  if not (core.is_tensor(residuals) and residuals:rank() == 1 and #residuals == #jacobian) then
    check.fail("%s: residuals must return %d values, got %s", WHERE, #jacobian, check.describe(residuals))
  elseif not residuals:is_finite():all() then
    check.fail("%s: the residuals are not all finite", WHERE)
  end
  for row = 1, #residuals do
    core.scope(function()
      jacobian[row] = autodiff.grad(residuals, position, { seed = problem.identity[row], keep = true })
    end)
  end
  return residuals:detach(), jacobian
end

---Moves each free deviation towards the one under which `target` is most likely. One pseudo-observation at the present
---value steadies those of which the measurements say little.
local function follow_evidence(terms, target, identity)
  for _ = 1, EVIDENCE_ROUNDS do
    local precision = covariance_of(terms, 0):solve(identity)
    local weights = precision:matmul(target)
    for _, term in ipairs(terms) do
      if term.range then
        local found = weights:matmul(term.pattern:matmul(weights)):item() * term.deviation ^ 2
        local expected = (precision * term.pattern):sum():item() * term.deviation ^ 2
        local deviation = term.deviation * math.sqrt((found + 1) / (expected + 1))
        term.deviation = math.min(math.max(deviation, term.range[1]), term.range[2])
      end
    end
  end
end

---Adapts the deviations, and rescales `position` and `jacobian` in place so that they stand for the same values.
local function adapt(problem, position, jacobian, target)
  local terms = { util.unpack(problem.errors) }
  for _, unknown in ipairs(problem.unknowns) do
    local slopes = jacobian:narrow(2, unknown.first, unknown.size) / unknown.deviation
    terms[#terms + 1] = util.merge(unknown, { pattern = slopes:matmul(slopes:transpose()) })
  end
  follow_evidence(terms, target, problem.identity)
  for number, unknown in ipairs(problem.unknowns) do
    local deviation, span =
      terms[#problem.errors + number].deviation, { unknown.first, unknown.first + unknown.size - 1 }
    position:set(span, position:slice(span) * (unknown.deviation / deviation))
    jacobian:set({}, span, jacobian:slice({}, span) * (deviation / unknown.deviation))
    unknown.deviation = deviation
  end
end

---Moves `position` in place. Returns the Jacobian before the step, and the errors' covariance.
local function take_step(problem, position, number)
  local residuals, jacobian = linearise(problem, position)
  local target = jacobian:matmul(position) - residuals
  if number > #DISTRUST then
    adapt(problem, position, jacobian, target)
  end
  local errors = covariance_of(problem.errors, 0) * (DISTRUST[number] or 1) ^ 2
  local precision = errors:solve(problem.identity)
  local function cost(at, misfit)
    misfit = misfit or problem.residuals(values_at(problem.unknowns, at))
    local total = misfit:matmul(precision:matmul(misfit)):item() + at:matmul(at):item()
    return total == total and total or math.huge
  end
  local move = (jacobian:matmul(jacobian:transpose()) + errors):solve(target):matmul(jacobian) - position
  local before, length = cost(position, residuals), 1
  while length >= SHORTEST_STEP and cost(position + move * length) >= before do
    length = length / 2
  end
  position:set(position + move * (length >= SHORTEST_STEP and length or 0))
  return jacobian, errors
end

---Values drawn from the posterior.
---@param generator weft.Generator
---@return table<string, weft.Tensor>
function Posterior:draw(generator)
  local free, noise = generator:randn(#self.position, F64), generator:randn(#self.jacobian, F64)
  local misfit = self.jacobian:matmul(free) + self.root:matmul(noise)
  return values_at(self.unknowns, self.position + free - misfit:matmul(self.gain))
end

---Values drawn from the prior, with the deviations that the measurements suggest.
---@param generator weft.Generator
---@return table<string, weft.Tensor>
function Posterior:draw_prior(generator)
  return values_at(self.unknowns, generator:randn(#self.position, F64))
end

---The lower Cholesky factor.
local function square_root(matrix)
  local root = matrix * 0
  for column = 1, #matrix do
    local rest = matrix[column] - root:matmul(root[column])
    root:set({ column, -1 }, column, rest:slice { column } / math.sqrt(rest[column]))
  end
  return root
end

local function read_problem(options)
  local problem, size = { residuals = options.residuals }, 0
  problem.unknowns = util.map(options.unknowns, function(given, number)
    local unknown = check.options(("%s: unknown %d"):format(WHERE, number), given, util.merge(TERM, { shape = "list" }))
    unknown.first, unknown.size = size + 1, core.zeros(unknown.shape, "u8"):size()
    size = size + unknown.size
    return unknown
  end)
  problem.errors = util.map(options.errors, function(given, number)
    return check.options(("%s: error %d"):format(WHERE, number), given, util.merge(TERM, { pattern = "tensor" }))
  end)
  check.value(WHERE, "the number of unknowns", size, "count")
  local count = #problem.errors[check.value(WHERE, "the number of errors", #problem.errors, "count")].pattern
  if count > MOST_MEASUREMENTS then
    check.fail("%s: there can be at most %d measurements, got %d; average them", WHERE, MOST_MEASUREMENTS, count)
  end
  problem.identity = create.eye(count, F64)
  return problem, size
end

---@class weft.PosteriorOptions
---@field unknowns weft.Unknown[]
---@field residuals fun(values: table<string, weft.Tensor>): weft.Tensor predictions less measurements, in one row
---@field errors weft.ErrorSource[] their covariances add up
---@field steps? integer 12 by default; each takes one backward pass for every measurement

---Fits unknowns with normal priors to measurements with normal errors, and estimates their uncertainty.
---@param options weft.PosteriorOptions
---@return weft.Posterior
return function(options)
  options = check.options(
    WHERE,
    options,
    { unknowns = "list", residuals = "callable", errors = "list", steps = { "count", 12 } }
  )
  local problem, size = read_problem(options)
  local position, jacobian, errors = core.zeros({ size }, "f64"), nil, nil
  for step = 1, options.steps do
    jacobian, errors = core.scope(take_step, problem, position, step + math.max(#DISTRUST - options.steps, 0))
  end
  local deviations = {}
  for _, terms in ipairs { problem.unknowns, problem.errors } do
    for _, term in ipairs(terms) do
      deviations[term.name] = term.deviation
    end
  end
  local total = jacobian:matmul(jacobian:transpose()) + errors
  local residuals = autodiff.no_grad(problem.residuals, values_at(problem.unknowns, position))
  local cost = residuals:matmul(errors:solve(residuals)) + position:matmul(position)
  local diagonal = (square_root(total) * problem.identity):sum(1)
  return setmetatable({
    evidence = -(cost / 2 + (diagonal * math.sqrt(2 * math.pi)):log():sum()):item(),
    values = values_at(problem.unknowns, position),
    deviations = deviations,
    unknowns = problem.unknowns,
    position = position,
    jacobian = jacobian,
    gain = total:solve(jacobian),
    root = square_root(errors),
  }, Posterior)
end
