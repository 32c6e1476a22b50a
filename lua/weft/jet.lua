-- A jet carries values {points, features} together with their derivatives through a network, in one forward pass.
-- It stands in for a tensor, so models need no change; the ordinary tape then differentiates all of it.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local ops = core.ops
local jet = {}

---What the channels of related jets mean: the value, `firsts` first derivatives, and then second-order channels.
---Channel s of those gathers the second derivative along direction i with `weights[point][s][i]`.
---@class weft.JetLayout
---@field firsts integer
---@field weights weft.Tensor {points, seconds, firsts}

---@class weft.Jet
---@field layout weft.JetLayout
---@field stack weft.Tensor {channels, points, features}
---@field tail? weft.Tensor further features that are constant, kept apart so that a dense layer can skip their zeros
---@field [string] any the tensor methods that jets support
local Jet = {}
rawset(Jet, "is_jet", true) -- the core looks for this field, to name a jet in its messages

function Jet.__index(_, name)
  if Jet[name] == nil and core.methods[name] then
    check.fail("%s has no rule for jets; use arithmetic, pointwise functions, dense layers, slices and concat", name)
  end
  return Jet[name]
end

---@param layout weft.JetLayout
---@param stack weft.Tensor
---@param tail? weft.Tensor
---@return weft.Jet
function jet.new(layout, stack, tail)
  return setmetatable({ layout = layout, stack = stack, tail = tail }, Jet)
end

---@param value any
---@return boolean
function jet.is_jet(value)
  return getmetatable(value) == Jet
end
local is_jet = jet.is_jet

---A constant as the stack of a jet like `like`.
local function lifted(constant, like)
  constant = core.is_tensor(constant) and constant or core.tensor(constant, like.stack:dtype())
  local features = constant:rank() > 0 and constant:size(-1) or 1
  return constant:expand(like.stack:size(2), features):unsqueeze(1):pad(1, 0, #like.stack - 1)
end

---All channels, with any tail joined on.
---@param x weft.Jet
---@return weft.Tensor
function jet.stack_of(x)
  return x.tail and ops.concat({ x.stack, lifted(x.tail, x) }, 3) or x.stack
end
local stack_of = jet.stack_of

local function linear(x, change)
  return jet.new(x.layout, change(stack_of(x)))
end

local function parts_of(x)
  local stack, firsts = stack_of(x), x.layout.firsts
  return stack:narrow(1, 1, 1), stack:narrow(1, 2, firsts), stack:narrow(1, firsts + 2, #stack - 1 - firsts)
end

---The second-order channels' weighted sums of `products` {firsts, points, features}.
local function gathered(layout, products)
  return (layout.weights:permute(2, 3, 1):unsqueeze(4) * products):sum(2)
end

---The chain rule, where `times(order, factor)` is `factor` times that derivative of the function at the value.
local function pointwise(x, times)
  local value, firsts, seconds = parts_of(x)
  local channels = { times(value, 0, 1), times(value, 1, firsts) }
  channels[3] = #seconds > 0 and times(value, 1, seconds) + times(value, 2, gathered(x.layout, firsts:square())) or nil
  return jet.new(x.layout, ops.concat(channels))
end

local FUNCTIONS =
  "identity neg abs square sqrt exp log log1p sin cos atan tanh sigmoid softplus swish gelu relu leaky_relu elu"
for name in FUNCTIONS:gmatch "%S+" do
  Jet[name] = function(x, argument)
    return pointwise(x, function(value, order, factor)
      return core.inner.derivative(value, factor, name, argument or (name == "elu" and 1 or 0.01), order)
    end)
  end
end

function Jet.pow(x, power)
  if not is_jet(x) or type(power) ~= "number" then
    return ((type(x) == "number" and math.log(x) or x:log()) * power):exp()
  end
  return pointwise(x, function(value, order, factor)
    local coefficient = order == 0 and 1 or order == 1 and power or power * (power - 1)
    return (coefficient == 0 and value * 0 or coefficient * value ^ (power - order)) * factor
  end)
end

local function same_layout(a, b)
  if a.layout ~= b.layout then
    check.fail "these jets come from different calls of pinn.derivatives"
  end
  return a.layout
end

function Jet.add(a, b)
  if not is_jet(a) then
    a, b = b, a
  end
  return jet.new(is_jet(b) and same_layout(a, b) or a.layout, stack_of(a) + (is_jet(b) and stack_of(b) or lifted(b, a)))
end

function Jet.sub(a, b)
  return Jet.add(a, Jet.mul(type(b) == "table" and not is_jet(b) and core.tensor(b, a.stack:dtype()) or b, -1))
end

function Jet.mul(a, b)
  if not (is_jet(a) or is_jet(b)) then
    return (type(a) == "number" and a or check.tensor("jet", "an operand", a)) * b
  elseif not (is_jet(a) and is_jet(b)) then
    return jet.new((is_jet(a) and a or b).layout, (is_jet(a) and stack_of(a) or a) * (is_jet(b) and stack_of(b) or b))
  end
  local a0, a1, a2 = parts_of(a)
  local b0, b1, b2 = parts_of(b)
  local layout = same_layout(a, b)
  return jet.new(layout, ops.concat { a0 * b0, a0 * b1 + a1 * b0, a0 * b2 + a2 * b0 + 2 * gathered(layout, a1 * b1) })
end

function Jet.div(a, b)
  return is_jet(b) and Jet.mul(a, b:pow(-1)) or jet.new(a.layout, stack_of(a) / b)
end

function Jet:matmul(weight, bias)
  if is_jet(weight) then
    check.fail "matmul: only the left side can be a jet"
  end
  local product = jet.new(self.layout, stack_of(self):matmul(weight))
  return bias and product + bias or product
end

function Jet:shape()
  return { self.stack:size(2), self.stack:size(3) + (self.tail and self.tail:size(-1) or 0) }
end

function Jet.rank()
  return 2
end

function Jet:size(axis)
  local shape = self:shape()
  axis = axis and check.value("size", "axis", axis, "integer")
  return axis and shape[axis < 0 and axis + 3 or axis] or shape[1] * shape[2]
end

function Jet:dtype()
  return self.stack:dtype()
end

---The values without their derivatives.
---@return weft.Tensor
function Jet:value()
  return stack_of(self)[1]
end

local function check_features(where, axis)
  if axis ~= 2 and axis ~= -1 then
    check.fail("%s: a jet can be cut, joined and summed only along its features, axis 2", where)
  end
end

function Jet:narrow(axis, ...)
  check_features("narrow", axis)
  return jet.new(self.layout, stack_of(self):narrow(3, ...))
end

function Jet:slice(points, features)
  check_features("slice", type(points) == "table" and #points == 0 and type(features) == "table" and 2)
  return jet.new(self.layout, stack_of(self):slice({}, {}, features))
end

for _, name in ipairs { "sum", "mean" } do
  Jet[name] = function(x, axis, options)
    check_features(name, axis)
    if not (type(options) == "table" and options.keep) then
      check.fail("%s: a jet keeps its two axes, so pass { keep = true }", name)
    end
    return linear(x, function(stack)
      return ops[name](stack, 3, options)
    end)
  end
end

---Fails for an activation whose second derivative is zero, since diffusion terms would silently vanish.
---@param x weft.Jet
---@param activation string
function jet.check_smooth(x, activation)
  if activation:find "relu" and x.layout.weights:size(2) > 0 then
    check.fail('%s has no second derivative; use a smooth activation, such as activation = "tanh"', activation)
  end
end

---A tensor function that also takes jets, if they have a rule for it.
---@param name string
---@param operation function
---@return function
function jet.extend(name, operation)
  local rule = name ~= "concat" and rawget(Jet, name)
  local is_binary = rawget(Jet, "__" .. name) ~= nil
  return not rule and operation
    or function(...)
      local first, second = ...
      if is_jet(first) or (is_binary and is_jet(second)) then
        return rule(...)
      end
      return operation(...)
    end
end

---weft.concat, for lists that may hold jets.
---@param list any[] tensors or jets
---@param axis? integer
---@return any
function jet.concat(list, axis)
  local last
  for position, item in ipairs(type(list) == "table" and list or {}) do
    last = is_jet(item) and position or last
  end
  if not last then
    return ops.concat(list, axis)
  end
  check_features("concat", axis)
  local like, stacks, tail = list[last], {}, {}
  for position, item in ipairs(list) do
    if position > last then
      tail[#tail + 1] = item
    else
      stacks[position] = is_jet(item) and same_layout(item, like) and stack_of(item) or lifted(item, like)
    end
  end
  local function joined(parts, along)
    return #parts > 1 and ops.concat(parts, along) or parts[1]
  end
  return jet.new(like.layout, joined(stacks, 3), joined(tail, 2))
end

for _, name in ipairs { "add", "sub", "mul", "div", "pow" } do
  Jet["__" .. name] = Jet[name]
  -- With a tensor on the left, Lua asks the tensor first.
  core.set_metamethod("__" .. name, function(a, b)
    if getmetatable(b) == Jet then
      return Jet[name](a, b)
    end
    return ops[name](a, b)
  end)
end

function Jet:__unm()
  return self * -1
end

function Jet:__tostring()
  return ("jet %s with %d channels"):format(util.shape_text(self:shape()), #self.stack)
end

return jet
