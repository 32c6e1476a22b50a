-- Quasi-Newton optimisers, for smooth losses that are the same on every call, such as a PINN's on fixed points.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local line_search = require "weft.optim.line_search"
local new_progress = require "weft.progress"
local util = require "weft.util"

local ops = core.ops
local quasi_newton = {}

local MOST_DENSE_PARAMETERS, PENDING_COLUMNS = 20000, 64

local function dot(a, b)
  return a:matmul(b):item()
end

---An estimate of the inverse Hessian. All that it changes is in its fields, where a checkpoint finds it.
---@class weft.Curvature
---@field scale number
---@field reset fun()
---@field times fun(gradient: weft.Tensor): weft.Tensor
---@field update fun(move: table): weft.Tensor learns from a step, and returns the new estimate times the new gradient

---@return weft.Curvature
local function limited_memory(size, history)
  local moves, changes = core.zeros({ history, size }, "f64"):keep(), core.zeros({ history, size }, "f64"):keep()
  local curvatures = {}
  local curvature = { moves, changes, curvatures, count = 0, scale = 1 }
  function curvature.reset()
    curvature.count, curvature.scale = 0, 1
  end
  function curvature.times(vector)
    local shares, oldest = {}, math.max(curvature.count - history + 1, 1)
    for pair = curvature.count, oldest, -1 do
      local row = (pair - 1) % history + 1
      shares[row] = dot(moves[row], vector) / curvatures[row]
      vector = vector - shares[row] * changes[row]
    end
    vector = vector * curvature.scale
    for pair = oldest, curvature.count do
      local row = (pair - 1) % history + 1
      vector = vector + (shares[row] - dot(changes[row], vector) / curvatures[row]) * moves[row]
    end
    return vector
  end
  function curvature.update(move)
    local row = curvature.count % history + 1
    moves[row], changes[row], curvatures[row] = move.s, move.y, move.ys
    curvature.count, curvature.scale = curvature.count + 1, move.ys / dot(move.y, move.y)
    return curvature.times(move.gradient)
  end
  return curvature
end

---Al-Baali's choice of the scaling tau and the family's phi, as Urbán, Stefanou and Pons (2025) use it for PINNs.
local function broyden_parameters(b, h, size)
  local a = b * h - 1
  if a <= 1e-12 then
    return math.min(1, 1 / b), 1
  end
  local rho_minus, rho_plus = math.min(1, h * (1 - math.sqrt(a / (1 + a)))), math.min(1, 1 / b)
  local theta = math.max((rho_minus - 1) / a, math.min(1 / rho_minus, (1 - b) / b))
  local sigma = 1 + a * theta
  local damped = math.abs(sigma) ^ (1 / (1 - math.max(size, 2)))
  local tau = theta <= 0 and math.min(rho_plus * damped, sigma) or rho_plus * math.min(damped, 1 / theta)
  return tau, (1 - theta) / sigma
end

---The estimate is scale * (matrix + leftᵀ right). Updates wait in `left` and `right`, so a step reads the matrix once.
---@return weft.Curvature
local function self_scaled(size)
  local matrix = core.zeros({ size, size }, "f64"):keep()
  local left, right =
    core.zeros({ PENDING_COLUMNS, size }, "f64"):keep(), core.zeros({ PENDING_COLUMNS, size }, "f64"):keep()
  local curvature = { matrix, left, right }
  function curvature.reset()
    matrix:set(0):flatten():set({ 1, -1, size + 1 }, 1)
    curvature.pending, curvature.scale = 0, 1
  end
  function curvature.times(vector)
    return curvature.scale
      * (
        matrix:matmul(vector)
        + right:narrow(1, 1, curvature.pending):matmul(vector):matmul(left:narrow(1, 1, curvature.pending))
      )
  end
  function curvature.update(move)
    local product = curvature.times(move.gradient)
    local hy = product + move.direction
    local yhy = dot(move.y, hy)
    local tau, phi = broyden_parameters(-move.step ^ 2 * move.slope / move.ys, yhy / move.ys, size)
    if not (yhy > 0 and tau > 0 and util.is_finite(phi)) then
      return product
    end
    local v = move.s / move.ys - hy / yhy
    for _, term in ipairs { { hy, -1 / yhy }, { v, phi * yhy }, { move.s, tau / move.ys } } do
      curvature.pending = curvature.pending + 1
      left[curvature.pending], right[curvature.pending] = term[1], term[1] * (term[2] / curvature.scale)
      product = product + term[1] * (term[2] * dot(term[1], move.gradient))
    end
    curvature.scale = curvature.scale / tau
    if curvature.pending + 3 > PENDING_COLUMNS then
      matrix:set(left:narrow(1, 1, curvature.pending):transpose():matmul(right:narrow(1, 1, curvature.pending), matrix))
      curvature.pending = 0
    end
    return product / tau
  end
  curvature.reset()
  return curvature
end

---@class weft.QuasiNewton
---@field parameters weft.Tensor[]
---@field count integer the steps taken
---@field package curvature weft.Curvature
---@field package fresh boolean whether the estimate has learnt nothing yet
local QuasiNewton = {}
QuasiNewton.__index = QuasiNewton

local function flattened(tensors)
  return ops.concat(util.map(tensors, function(tensor)
    return tensor:detach():flatten():to "f64"
  end))
end

local function place(parameters, position)
  local first = 1
  for _, parameter in ipairs(parameters) do
    parameter:detach():set(position:narrow(1, first, parameter:size()):reshape(parameter:shape()))
    first = first + parameter:size()
  end
end

local function evaluate(parameters, loss_of)
  local loss = check.value("minimize", "the loss", loss_of(), "tensor")
  return loss:item(), flattened(autodiff.grad(loss, parameters))
end

---Takes one step, and updates `at` in place. Returns false if no step lowers the loss.
local function advance(self, loss_of, at)
  local slope = dot(at.gradient, at.direction)
  local found = slope < 0
    and line_search(
      function(step)
        place(self.parameters, at.position + step * at.direction)
        local loss, gradient = core.scope(evaluate, self.parameters, loss_of)
        return { step = step, loss = loss, gradient = gradient, slope = dot(gradient, at.direction) }
      end,
      { step = 0, loss = at.loss, slope = slope, gradient = at.gradient },
      self.fresh and math.min(1, 1 / math.sqrt(-slope)) or 1
    )
  if not found then -- the estimate may be at fault, so plain descent gets one try
    local was_fresh = self.fresh
    self.curvature.reset()
    self.fresh = true
    at.direction:set(-at.gradient)
    return not was_fresh
  end
  local move = { step = found.step, slope = slope, direction = at.direction, gradient = found.gradient }
  move.s, move.y = found.step * at.direction, found.gradient - at.gradient
  move.ys = dot(move.y, move.s)
  at.position:set(at.position + move.s)
  at.direction:set(-(move.ys > 0 and self.curvature.update(move) or self.curvature.times(found.gradient)))
  at.gradient:set(found.gradient)
  at.loss, self.count, self.fresh = found.loss, self.count + 1, false
  return true
end

---Takes up to `steps` steps, and stops early when the loss cannot be lowered. A later call keeps the curvature, so the
---loss may change a little between calls, as with fresh collocation points.
---@param loss_of fun(): weft.Tensor
---@param options? { steps?: integer, progress?: string|false } 100 steps by default
---@return number loss
function QuasiNewton:minimize(loss_of, options)
  options = check.options("minimize", options, { steps = { "whole", 100 }, progress = { "any", false } })
  check.value("minimize", "the loss", loss_of, "callable")
  local at, progress = { position = flattened(self.parameters) }, new_progress(options.progress, options.steps)
  at.loss, at.gradient = core.scope(evaluate, self.parameters, loss_of)
  if not (util.is_finite(at.loss) and at.gradient:is_finite():all()) then
    check.fail(
      "minimize: the loss or its gradient is not finite at the start; the loss is %s",
      util.number_text(at.loss)
    )
  end
  at.direction = -self.curvature.times(at.gradient)
  local finished, failure = pcall(function()
    for step = 1, options.steps do
      if not core.scope(advance, self, loss_of, at) then
        break
      end
      progress:update(step, ("loss %.4g"):format(at.loss))
    end
  end)
  place(self.parameters, at.position) -- the last trial need not be the accepted one
  if not finished then
    error(failure, 0)
  end
  progress:finish(("loss %.4g"):format(at.loss))
  return at.loss
end

local function new_optimizer(name, parameters, make_curvature)
  local moving, seen, size = {}, {}, 0
  for _, parameter in ipairs(check.value(name, "parameters", parameters, "list")) do
    if check.value(name, "each parameter", parameter, "tensor"):requires_grad() and not seen[parameter] then
      moving[#moving + 1], seen[parameter], size = parameter, true, size + parameter:size()
    end
  end
  check.value(name, "the number of parameters that need a gradient", size, "count")
  return setmetatable({ parameters = moving, count = 0, curvature = make_curvature(size), fresh = true }, QuasiNewton)
end

---Limited-memory BFGS.
---@param parameters weft.Tensor[]
---@param options? { history?: integer } the steps that it remembers; 30 by default
---@return weft.QuasiNewton
function quasi_newton.lbfgs(parameters, options)
  options = check.options("optim.lbfgs", options, { history = { "count", 30 } })
  return new_optimizer("optim.lbfgs", parameters, function(size)
    return limited_memory(size, options.history)
  end)
end

---The self-scaled Broyden method. It keeps a dense matrix, so it suits a few thousand parameters, best in f64.
---@param parameters weft.Tensor[]
---@return weft.QuasiNewton
function quasi_newton.broyden(parameters)
  return new_optimizer("optim.broyden", parameters, function(size)
    if size > MOST_DENSE_PARAMETERS then
      check.fail("optim.broyden: %d parameters are over its limit of %d; use optim.lbfgs", size, MOST_DENSE_PARAMETERS)
    end
    return self_scaled(size)
  end)
end

return quasi_newton
