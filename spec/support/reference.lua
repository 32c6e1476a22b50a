-- Slow, plain definitions of the operations. An array is { shape = ..., at = function(index) }, with indices from 1.
local reference = {}

function reference.each_index(shape, visit)
  local index = {}
  local function descend(axis)
    if axis > #shape then
      return visit(index)
    end
    for position = 1, shape[axis] do
      index[axis] = position
      descend(axis + 1)
    end
  end
  descend(1)
end

function reference.array(shape, at)
  return { shape = shape, at = at }
end
local array = reference.array

-- Reads a tensor once; an index with more axes, or beyond an axis of size 1, broadcasts.
function reference.of(tensor)
  local shape, values = tensor:shape(), tensor:totable()
  return array(shape, function(index)
    local value = values
    for axis = 1, #shape do
      value = value[shape[axis] == 1 and 1 or index[#index - #shape + axis]]
    end
    return value
  end)
end

function reference.values(x)
  local values = {}
  reference.each_index(x.shape, function(index)
    values[#values + 1] = x.at(index)
  end)
  return values
end

function reference.with(list, position, value)
  local copy = {}
  for i, item in ipairs(list) do
    copy[i] = item
  end
  copy[position] = value
  return copy
end
local with = reference.with

local function broadcast(a, b)
  local rank, shape = math.max(#a, #b), {}
  for axis = 1, rank do
    local first, second = a[axis - rank + #a] or 1, b[axis - rank + #b] or 1
    shape[axis] = first == 1 and second or first
  end
  return shape
end

function reference.pointwise(f)
  return function(a, b, c)
    return array(broadcast(broadcast(a.shape, b and b.shape or {}), c and c.shape or {}), function(index)
      return f(a.at(index), b and b.at(index), c and c.at(index))
    end)
  end
end

function reference.lane(x, index, axis)
  local values = {}
  for position = 1, x.shape[axis] do
    values[position] = x.at(with(index, axis, position))
  end
  return values
end

-- `f(values)` of each lane along the axis, which is kept with size 1.
function reference.reduce(x, axis, f)
  return array(with(x.shape, axis, 1), function(index)
    return f(reference.lane(x, index, axis))
  end)
end

function reference.sum(values)
  local total = 0
  for _, value in ipairs(values) do
    total = total + value
  end
  return total
end

function reference.reshape(x, shape)
  local values = reference.values(x)
  return array(shape, function(index)
    local offset = 0
    for axis, size in ipairs(shape) do
      offset = offset * size + index[axis] - 1
    end
    return values[offset + 1]
  end)
end

function reference.matmul(a, b)
  local shape = broadcast(with(a.shape, #a.shape, 1), with(b.shape, #b.shape - 1, 1))
  return array(shape, function(index)
    local total = 0
    for k = 1, a.shape[#a.shape] do
      total = total + a.at(with(index, #index, k)) * b.at(with(index, #index - 1, k))
    end
    return total
  end)
end

local function pair(value, default)
  value = value or default
  return type(value) == "table" and value or { value, value }
end

local function geometry(options, default_stride)
  return pair(options.stride, default_stride or 1), pair(options.padding, 0), pair(options.dilation, 1)
end

-- `f(taps, index)` of each window, where a tap is { row, column, row in the window, column in the window }.
local function slide(x, size, channels, options, default_stride, f)
  local stride, padding, dilation = geometry(options, default_stride)
  local shape = { x.shape[1], 0, 0, channels }
  for axis = 1, 2 do
    shape[axis + 1] = math.floor(
      (x.shape[axis + 1] + 2 * padding[axis] - dilation[axis] * (size[axis] - 1) - 1) / stride[axis]
    ) + 1
  end
  return array(shape, function(index)
    local taps = {}
    reference.each_index(size, function(tap)
      local row = (index[2] - 1) * stride[1] - padding[1] + (tap[1] - 1) * dilation[1] + 1
      local column = (index[3] - 1) * stride[2] - padding[2] + (tap[2] - 1) * dilation[2] + 1
      if row >= 1 and row <= x.shape[2] and column >= 1 and column <= x.shape[3] then
        taps[#taps + 1] = { row, column, tap[1], tap[2] }
      end
    end)
    return f(taps, index)
  end)
end

function reference.conv2d(x, weight, options, bias)
  return slide(x, { weight.shape[2], weight.shape[3] }, weight.shape[1], options, 1, function(taps, index)
    local total = bias and bias.at { index[4] } or 0
    for _, tap in ipairs(taps) do
      for channel = 1, x.shape[4] do
        total = total + x.at { index[1], tap[1], tap[2], channel } * weight.at { index[4], tap[3], tap[4], channel }
      end
    end
    return total
  end)
end

function reference.conv_transpose2d(x, weight, options)
  local stride, padding, dilation = geometry(options)
  local shape = { x.shape[1], 0, 0, weight.shape[4] }
  for axis = 1, 2 do
    shape[axis + 1] = options.size and options.size[axis]
      or (x.shape[axis + 1] - 1) * stride[axis]
        - 2 * padding[axis]
        + dilation[axis] * (weight.shape[axis + 1] - 1)
        + 1
  end
  return array(shape, function(index)
    local total = 0
    reference.each_index({ weight.shape[1], weight.shape[2], weight.shape[3] }, function(w)
      local row = (index[2] - 1 + padding[1] - (w[2] - 1) * dilation[1]) / stride[1] + 1
      local column = (index[3] - 1 + padding[2] - (w[3] - 1) * dilation[2]) / stride[2] + 1
      if
        row % 1 == 0
        and column % 1 == 0
        and row >= 1
        and row <= x.shape[2]
        and column >= 1
        and column <= x.shape[3]
      then
        total = total + x.at { index[1], row, column, w[1] } * weight.at { w[1], w[2], w[3], index[4] }
      end
    end)
    return total
  end)
end

-- The same array, with each value computed once.
local function stored(x)
  return reference.reshape(x, x.shape)
end

function reference.conv_lstm(x, weight, bias, dilation)
  local inputs, width = x.shape[5], bias.shape[1] / 4
  local shape = { x.shape[1], x.shape[3], x.shape[4], width }
  local padding = { dilation * (weight.shape[2] - 1) / 2, dilation * (weight.shape[3] - 1) / 2 }
  local function logistic(z)
    return 1 / (1 + math.exp(-z))
  end
  local cell = array(shape, function()
    return 0
  end)
  local hidden = { [0] = cell }
  for step = 1, x.shape[2] do
    local joined = array(with(shape, 4, inputs + width), function(i)
      return i[4] <= inputs and x.at { i[1], step, i[2], i[3], i[4] } or hidden[step - 1].at(with(i, 4, i[4] - inputs))
    end)
    local gates = reference.conv2d(joined, weight, { padding = padding, dilation = dilation }, bias)
    local function gate(number, i)
      return gates.at(with(i, 4, (number - 1) * width + i[4]))
    end
    cell = stored(array(shape, function(i)
      return logistic(gate(2, i)) * cell.at(i) + logistic(gate(1, i)) * (2 * logistic(2 * gate(3, i)) - 1)
    end))
    hidden[step] = stored(array(shape, function(i)
      return logistic(gate(4, i)) * (2 * logistic(2 * cell.at(i)) - 1)
    end))
  end
  return array(with(x.shape, 5, width), function(i)
    return hidden[i[2]].at { i[1], i[3], i[4], i[5] }
  end)
end

function reference.pool(x, size, options, f)
  return slide(x, pair(size), x.shape[4], options, size, function(taps, index)
    local values = {}
    for i, tap in ipairs(taps) do
      values[i] = x.at { index[1], tap[1], tap[2], index[4] }
    end
    return f(values)
  end)
end

function reference.resize(x, size, mode)
  return array({ x.shape[1], size[1], size[2], x.shape[4] }, function(index)
    local function weight(axis, pixel)
      local place = (index[axis] - 0.5) * x.shape[axis] / size[axis - 1] + 0.5
      if mode == "nearest" then
        return math.floor(place + 0.5) == pixel and 1 or 0
      end
      return math.max(0, 1 - math.abs(math.min(math.max(place, 1), x.shape[axis]) - pixel))
    end
    local total = 0
    reference.each_index({ x.shape[2], x.shape[3] }, function(pixel)
      total = total + weight(2, pixel[1]) * weight(3, pixel[2]) * x.at { index[1], pixel[1], pixel[2], index[4] }
    end)
    return total
  end)
end

-- By Cramer's rule on the normal equations, for two unknowns.
function reference.solve_two(a, b)
  local rank = #a.shape
  local transposed = array(with(with(a.shape, rank - 1, 2), rank, a.shape[rank - 1]), function(index)
    return a.at(with(with(index, #index - 1, index[#index]), #index, index[#index - 1]))
  end)
  local normal, side = reference.matmul(transposed, a), reference.matmul(transposed, b)
  return array(side.shape, function(index)
    local last = #index
    local function m(row, column)
      return normal.at(with(with(index, last - 1, row), last, column))
    end
    local own, other = index[last - 1], 3 - index[last - 1]
    return (m(other, other) * side.at(index) - m(own, other) * side.at(with(index, last - 1, other)))
      / (m(1, 1) * m(2, 2) - m(1, 2) ^ 2)
  end)
end

return reference
