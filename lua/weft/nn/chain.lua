-- Runs a list of layers, joining neighbours into one operation where that gives the same result faster.
local check = require "weft.check"
local core = require "weft.native"
local jet = require "weft.jet"
local layer = require "weft.nn.layer"

local WIDEST_FUSED, MOST_FUSED, FEWEST_POINTS = 256, 32, 32

local function kind_of(item)
  return type(item) == "table" and item.definition.name
end

local function is_small_dense(item)
  return kind_of(item) == "nn.dense"
    and item.bias
    and math.max(item.weight:size(1), item.weight:size(2)) <= WIDEST_FUSED
end

local function argument_of(activation)
  return activation.options.slope or activation.options.alpha or 0
end

---The last position of a run of dense layers with one activation between them.
local function end_of_dense_run(layers, first)
  local activation, last = layers[first + 1], first
  while is_small_dense(layers[last]) and last < first + 2 * MOST_FUSED do
    local following = layers[last + 1]
    if
      not (
        kind_of(following)
        and following.activation
        and following.activation == activation.activation
        and argument_of(following) == argument_of(activation)
      )
    then
      return last
    end
    last = last + 2
  end
  return last - 1
end

local function run_dense(layers, first, last, x)
  local is_jet, weight, bias = jet.is_jet(x), layers[first].weight, layers[first].bias
  local stack = is_jet and x.stack or x:reshape(1, -1, x:size(-1))
  if is_jet and x.tail then -- constant features only shift each point's bias
    local moving = stack:size(3)
    weight, bias = weight:slice { 1, moving }, x.tail:matmul(weight:slice { moving + 1 }, bias)
  end
  local tensors = { stack, is_jet and x.layout.weights or core.zeros({ stack:size(2), 0, 0 }, "f32"), weight, bias }
  for position = first + 2, last, 2 do
    tensors[#tensors + 1] = layers[position].weight
    tensors[#tensors + 1] = layers[position].bias
  end
  local activation = layers[first + 1]
  if is_jet then
    jet.check_smooth(x, activation.activation)
  end
  local y = core.inner.dense_chain(
    tensors,
    is_jet and x.layout.firsts or 0,
    activation.activation,
    argument_of(activation),
    (last - first) % 2 == 1
  )
  if is_jet then
    return jet.new(x.layout, y)
  end
  local shape = x:shape()
  shape[#shape] = y:size(3)
  return y:reshape(shape)
end

local function fits_dense_run(layers, first, last, x)
  local width = (jet.is_jet(x) or (core.is_tensor(x) and x:rank() > 1)) and x:size(-1)
  local fits = width and (jet.is_jet(x) or x:size() >= FEWEST_POINTS * width)
  for position = first, last, 2 do
    fits, width = fits and layers[position].weight:size(1) == width, layers[position].weight:size(2)
  end
  return fits
end

local function is_halving(item)
  local options = kind_of(item) == "nn.max_pool2d" and item.options
  return options and options.size[1] == 2 and options.size[2] == 2 and not options.stride and options.padding == 0
end

---Applies the layer at `position`, and any that join it. Returns the result and the last position used.
local function apply(layers, position, x)
  local item, following = layers[position], layers[position + 1]
  local kind = kind_of(item)
  if kind == "nn.dense" then
    local last = end_of_dense_run(layers, position)
    if last > position and fits_dense_run(layers, position, last, x) then
      return run_dense(layers, position, last, x), last
    end
  elseif kind == "nn.batch_norm" and kind_of(following) and following.activation then
    return item:forward_into(following, x), position + 1
  elseif kind == "nn.conv2d" and core.is_tensor(x) then
    local third = layers[position + 2] -- a ReLU and a maximum give the same in either order
    local rectify = (is_halving(following) and kind_of(third) == "nn.relu")
      or (is_halving(third) and kind_of(following) == "nn.relu")
    if rectify or is_halving(following) then
      return item:forward_halved(x, rectify), position + (rectify and 2 or 1)
    end
  elseif kind == "nn.upsample" and kind_of(following) == "nn.conv2d" and item:doubles() then
    if core.is_tensor(x) and x:rank() == 4 and x:size(4) == following.weight:size(4) then
      return following:forward_doubled(x), position + 1
    end
  end
  return item(x), position
end

local function fail_in(position, item, message)
  local name, options = "function", {}
  if layer.is_layer(item) then
    name, options = item.definition.name:gsub("^nn%.", ""), item.options
  end
  local sizes = options.inputs and options.outputs and (" %s -> %s"):format(options.inputs, options.outputs) or ""
  if type(message) == "string" then
    message = message:gsub("conv_pool: ", "", 1):gsub(name:gsub("%p", "%%%0") .. ": ", "", 1)
  end
  check.within(("layer %d (%s%s)"):format(position, name, sizes), error, message, 0)
end

---@param layers (weft.Layer|function)[]
---@param x any
---@return any
return function(layers, x)
  local position = 1
  while position <= #layers do
    local ok, result, last = pcall(apply, layers, position, x)
    if not ok then
      fail_in(position, layers[position], result)
    end
    x, position = result, last + 1
  end
  return x
end
