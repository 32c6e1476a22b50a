-- One row for each operation: { name, input shapes by case, reference, call }. Without `call`, it is weft[name].
-- Inputs are normal values; `positive` makes them positive, and `constant` marks a result that has no gradient.
local R = require "spec.support.reference"
local support = require "spec.support"
local weft = require "weft"

local array, with, pointwise, sum, unpack = R.array, R.with, R.pointwise, R.sum, support.unpack
local exp, abs = math.exp, math.abs
local rows = {}

local function add(row)
  rows[#rows + 1] = row
end

local function method(name, ...)
  local arguments = { n = select("#", ...), ... }
  return function(x)
    return x[name](x, unpack(arguments, 1, arguments.n))
  end
end

local ONE = { { { 3, 4 } }, { {} }, { { 0, 3 } }, { { 2, 1, 37 } } }
local TWO = { { { 3, 4 }, { 3, 4 } }, { { 2, 1, 3 }, { 4, 1 } }, { {}, { 19 } }, { { 0, 3 }, { 3 } } }
local CUBE = { { { 2, 3, 4 } }, { { 0, 3, 2 } }, { { 1, 3, 70 } } }

local function logistic(x)
  return 1 / (1 + exp(-x))
end

local function normal_cdf(x)
  local term, total = x, x
  for n = 1, 200 do
    term = term * x * x / (2 * n + 1)
    total = total + term
  end
  return 0.5 + total * exp(-x * x / 2) / math.sqrt(2 * math.pi)
end

-- stylua: ignore
for name, f in pairs {
  identity = function(x) return x end,
  clone = function(x) return x end,
  neg = function(x) return -x end,
  abs = abs, floor = math.floor, ceil = math.ceil, exp = exp, sin = math.sin, cos = math.cos, atan = math.atan,
  sign = function(x) return x / abs(x) end,
  round = function(x) return math.floor(x + 0.5) end,
  square = function(x) return x * x end,
  tanh = function(x) return 2 * logistic(2 * x) - 1 end,
  sigmoid = logistic,
  softplus = function(x) return math.log(1 + exp(x)) end,
  swish = function(x) return x * logistic(x) end,
  gelu = function(x) return x * normal_cdf(x) end,
  relu = function(x) return math.max(x, 0) end,
  leaky_relu = function(x) return math.max(x, 0.01 * x) end,
  elu = function(x) return x > 0 and x or exp(x) - 1 end,
} do
  add { name, ONE, pointwise(f), third = true }
end

local atan2 = rawget(math, "atan2") or math.atan

-- stylua: ignore start
add { "sqrt", ONE, pointwise(math.sqrt), positive = true, third = true }
add { "log", ONE, pointwise(function(x) return math.log(x) end), positive = true, third = true }
add { "log1p", ONE, pointwise(function(x) return math.log(1 + x) end), positive = true, third = true }
add { "leaky_relu", ONE, pointwise(function(x) return math.max(x, 0.3 * x) end), method("leaky_relu", 0.3) }
add { "to", ONE, pointwise(function(x) return x end), method("to", "f64"), changes_type = true }
add { "detach", ONE, pointwise(function(x) return x end), constant = true }
add { "is_nan", ONE, pointwise(function() return false end), constant = true }
add { "is_finite", ONE, pointwise(function() return true end), constant = true }
add { "clamp", ONE, pointwise(function(x) return math.min(math.max(x, -0.5), 0.7) end), method("clamp", -0.5, 0.7) }
for _, power in ipairs { 0, 1, 2, 3, -1.5 } do
  add { "pow", ONE, pointwise(function(x) return x ^ power end), method("pow", power), positive = power % 1 ~= 0 }
end

add { "add", TWO, pointwise(function(x, y) return x + y end) }
add { "sub", TWO, pointwise(function(x, y) return x - y end) }
add { "mul", TWO, pointwise(function(x, y) return x * y end) }
add { "div", TWO, pointwise(function(x, y) return x / y end), positive = true }
add { "pow", TWO, pointwise(function(x, y) return x ^ y end), positive = true }
add { "atan2", TWO, pointwise(function(x, y) return atan2(x, y) end), positive = true }
add { "maximum", TWO, pointwise(function(x, y) return math.max(x, y) end) }
add { "minimum", TWO, pointwise(function(x, y) return math.min(x, y) end) }
add { "where", { { { 3, 1 }, { 4 }, { 3, 4 } }, { { 0 }, {}, { 0 } } },
  pointwise(function(c, x, y) return c > 0 and x or y end), function(c, x, y) return weft.where(c:gt(0), x, y) end }
for name, f in pairs {
  eq = function(x, y) return x == y end, ne = function(x, y) return x ~= y end,
  lt = function(x, y) return x < y end, le = function(x, y) return x <= y end,
  gt = function(x, y) return x > y end, ge = function(x, y) return x >= y end,
  both = function(x, y) return x ~= 0 and y ~= 0 end, either = function(x, y) return x ~= 0 or y ~= 0 end,
} do
  add { name, TWO, pointwise(function(x, y) return f(math.floor(x), math.floor(y)) end),
    function(x, y) return x:floor()[name](x:floor(), y:floor()) end, constant = true }
end

local function mean(values) return sum(values) / #values end
local function largest(values) return math.max(unpack(values)) end
local function smallest(values) return math.min(unpack(values)) end
local function sorted(values) table.sort(values) return values end
local function position_of(value, values)
  for position, other in ipairs(values) do
    if other == value then return position end
  end
end
local function variance(values)
  local total = 0
  for _, value in ipairs(values) do total = total + (value - mean(values)) ^ 2 end
  return total / (#values - 1)
end
local function without_second(x) return R.reshape(x, { x.shape[1], x.shape[3] }) end
local function along_second(f) return function(x) return without_second(R.reduce(x, 2, f)) end end

for name, f in pairs { sum = sum, mean = mean, max = largest, min = smallest } do
  add { name, CUBE, along_second(f), method(name, 2) }
  add { name, CUBE, function(x) return R.reduce(x, 3, f) end, method(name, -1, { keep = true }) }
  add { name, { CUBE[1], CUBE[3] }, function(x) return R.reshape(R.reduce(R.reduce(x, 3, f), 1, f), { 3 }) end,
    method(name, { 1, 3 }) }
  add { name, { CUBE[3], { {} } }, function(x) return array({}, function() return f(R.values(x)) end) end }
end
add { "sum", { { { 2, 0, 3 } } }, along_second(sum), method("sum", 2) }
add { "var", CUBE, along_second(variance), method("var", 2) }
add { "std", CUBE, along_second(function(v) return math.sqrt(variance(v)) end), method("std", 2) }
add { "median", CUBE, along_second(function(v) return sorted(v)[2] end), method("median", 2) }
add { "quantile", CUBE, along_second(function(v) return 0.8 * sorted(v)[2] + 0.2 * v[3] end),
  method("quantile", 0.6, 2) }
add { "argmax", CUBE, along_second(function(v) return position_of(largest(v), v) end), method("argmax", 2),
  constant = true }
add { "argmin", CUBE, along_second(function(v) return position_of(smallest(v), v) end), method("argmin", 2),
  constant = true }

-- `f(values, position)` for each value, with its lane along `axis`.
local function in_lanes(axis, f)
  return function(x) return array(x.shape, function(i) return f(R.lane(x, i, axis), i[axis]) end) end
end
local function log_softmax(values, position)
  local total = 0
  for _, value in ipairs(values) do total = total + exp(value) end
  return values[position] - math.log(total)
end
add { "cumsum", CUBE, in_lanes(2, function(v, i) return sum { unpack(v, 1, i) } end), method("cumsum", 2) }
add { "sort", CUBE, in_lanes(3, function(v, i) return sorted(v)[i] end) }
add { "argsort", CUBE, in_lanes(3, function(v, i) return position_of(sorted { unpack(v) }[i], v) end), constant = true }
add { "log_softmax", CUBE, in_lanes(2, log_softmax), method("log_softmax", 2) }
add { "softmax", CUBE, in_lanes(3, function(v, i) return exp(log_softmax(v, i)) end) }
add { "flip", CUBE, in_lanes(3, function(v, i) return v[#v + 1 - i] end), method("flip", 3) }

-- The second axis becomes the listed positions; 0 stands for a padding of 7.
local function picking(positions)
  return function(x)
    return array(with(x.shape, 2, #positions), function(i)
      return positions[i[2]] == 0 and 7 or x.at(with(i, 2, positions[i[2]]))
    end)
  end
end
local function reshaped(f) return function(x) return R.reshape(x, f(unpack(x.shape))) end end
add { "narrow", CUBE, picking { 3, 1 }, method("narrow", 2, 3, 2, -2) }
add { "slice", CUBE, picking { 2, 3 }, method("slice", {}, { -2, -1 }) }
add { "slice", CUBE, picking {}, method("slice", {}, { 3, 2 }) }
add { "take", CUBE, picking { 3, 3, 1, 2 }, method("take", 2, { 3, 3, 1, 2 }) }
add { "pad", CUBE, picking { 0, 1, 2, 3, 0, 0 }, method("pad", 2, 1, 2, 7) }
add { "select", CUBE, along_second(function(v) return v[3] end), method("select", 2, -1) }
add { "squeeze", CUBE, along_second(function(v) return v[1] end), function(x) return x:narrow(2, 1, 1):squeeze(2) end }
add { "reshape", CUBE, reshaped(function(a, b, c) return { a * c, b } end), method("reshape", -1, 3) }
add { "flatten", CUBE, reshaped(function(a, b, c) return { a, b * c } end), method("flatten", 2) }
add { "unsqueeze", CUBE, reshaped(function(a, b, c) return { a, b, c, 1 } end), method("unsqueeze", -1) }
add { "expand", { { { 3, 1 } }, { {} } }, function(x) return array({ 2, 3, 4 }, x.at) end, method("expand", 2, 3, 4) }
add { "permute", CUBE, function(x)
  return array({ x.shape[3], x.shape[1], x.shape[2] }, function(i) return x.at { i[2], i[3], i[1] } end)
end, method("permute", 3, 1, 2) }
add { "transpose", CUBE, function(x)
  return array({ x.shape[1], x.shape[3], x.shape[2] }, function(i) return x.at { i[1], i[3], i[2] } end)
end }
add { "concat", { { { 2, 3 }, { 2, 1 } }, { { 2, 0 }, { 2, 2 } }, { { 0, 1 }, { 0, 2 } } }, function(a, b)
  return array(with(a.shape, 2, a.shape[2] + b.shape[2]), function(i)
    return i[2] <= a.shape[2] and a.at(i) or b.at { i[1], i[2] - a.shape[2] }
  end)
end, function(a, b) return weft.concat({ a, b }, 2) end }
add { "stack", { { { 3 }, { 3 } }, { { 0 }, { 0 } } }, function(a, b)
  return array({ a.shape[1], 2 }, function(i) return (i[2] == 1 and a or b).at { i[1] } end)
end, function(a, b) return weft.stack({ a, b }, 2) end }
add { "scatter_add", CUBE, function(x)
  return array(with(x.shape, 2, 4), function(i)
    local v = R.lane(x, i, 2)
    return ({ v[2], 0, 0, v[1] + v[3] })[i[2]]
  end)
end, method("scatter_add", 2, { 4, 1, 4 }, 4) }
add { "masked", { { { 3, 2 } }, { { 3, 0 } } }, function(x)
  return array({ 2, x.shape[2] }, function(i) return x.at { 2 * i[1] - 1, i[2] } end)
end, function(x) return x:masked(weft.tensor { true, false, true }) end }
add { "nonzero", CUBE, function(x)
  local found = {}
  for position, value in ipairs(R.values(x)) do found[#found + 1] = value > 0 and position or nil end
  return array({ #found }, function(i) return found[i[1]] end)
end, function(x) return x:relu():nonzero() end, constant = true }
add { "bucket", ONE, pointwise(function(x) return x <= -1 and 1 or x <= 0.2 and 2 or x <= 0.5 and 4 or 5 end),
  method("bucket", { -1, 0.2, 0.2, 0.5 }), constant = true }

add { "matmul", { { { 3, 4 }, { 4, 2 } }, { { 2, 3, 4 }, { 4, 5 } }, { { 2, 1, 1, 3 }, { 3, 3, 2 } },
  { { 4, 1 }, { 2, 1, 3 } }, { { 3, 0 }, { 0, 2 } }, { { 0, 2, 3 }, { 3, 2 } } }, R.matmul }
add { "matmul", { { { 2, 3, 4 }, { 4, 2 }, { 2 } }, { { 2, 0 }, { 0, 2 }, { 2 } } }, function(a, b, bias)
  return pointwise(function(x, y) return x + y end)(R.matmul(a, b), bias)
end }
add { "matmul", { { { 4 }, { 4 } } }, function(a, b)
  return R.reshape(R.matmul(R.reshape(a, { 1, 4 }), R.reshape(b, { 4, 1 })), {})
end }
local function shifted(a) -- away from singular
  return array(a.shape, function(i) return a.at(i) + (i[#i] == i[#i - 1] and 5 or 0) end)
end
add { "solve", { { { 2, 2 }, { 2, 3 } }, { { 3, 2, 2 }, { 2, 1 } }, { { 5, 2 }, { 2, 5, 2 } },
  { { 0, 2, 2 }, { 2, 1 } } },
  function(a, b) return R.solve_two(shifted(a), b) end,
  function(a, b) return weft.solve(a + 5 * weft.eye(a:size(-2)):narrow(2, 1, 2), b) end }

local IMAGES = { { { 2, 5, 6, 3 } }, { { 0, 4, 4, 2 } }, { { 1, 4, 3, 18 } } }
local WINDOWS = { {}, { padding = 1 }, { stride = 2, padding = { 1, 0 } }, { dilation = 2, padding = 2 },
  { stride = { 3, 1 }, padding = 3 } }
local function frames_of(first) -- four frames
  return array(with(first.shape, 4, 4), function(i)
    return i[4] >= math.floor(3 + 2 * first.at { i[1], i[2], i[3] }) and 1 or 0
  end)
end
for _, window in ipairs(WINDOWS) do
  add { "conv2d", { { { 2, 5, 6, 3 }, { 2, 3, 2, 3 }, { 2 } }, { { 0, 5, 5, 1 }, { 2, 3, 3, 1 }, { 2 } } },
    function(x, w, bias) return R.conv2d(x, w, window, bias) end,
    function(x, w, bias) return weft.conv2d(x, w, require("weft.util").merge(window, { bias = bias })) end }
  add { "conv_transpose2d", { { { 2, 4, 7, 2 }, { 2, 3, 2, 3 } }, { { 0, 4, 7, 1 }, { 1, 3, 3, 1 } } },
    function(x, w) return R.conv_transpose2d(x, w, window) end,
    function(x, w) return weft.conv_transpose2d(x, w, window) end }
  add { "arrival_conv2d", { { { 2, 5, 6 }, { 3, 3, 2, 4 } }, { { 0, 5, 6 }, { 1, 3, 3, 4 } } },
    function(first, w) return R.conv2d(frames_of(first), w, window) end,
    function(first, w) return weft.arrival_conv2d((3 + 2 * first:detach()):floor(), w, window) end }
end
add { "conv2d", { { { 2, 3, 4, 2 }, { 3, 3, 3, 2 } }, { { 0, 3, 3, 1 }, { 1, 3, 3, 1 } } },
  function(x, w) return R.conv2d(R.resize(x, { 2 * x.shape[2], 2 * x.shape[3] }, "nearest"), w, { padding = 1 }) end,
  function(x, w) return weft.conv2d(x, w, { padding = 1, upsample = true }) end }
local LARGER = { stride = 2, padding = 1, size = { 6, 5 } }
add { "conv_transpose2d", { { { 1, 3, 3, 2 }, { 2, 3, 3, 2 } } },
  function(x, w) return R.conv_transpose2d(x, w, LARGER) end,
  function(x, w) return weft.conv_transpose2d(x, w, LARGER) end }
for name, f in pairs { max_pool2d = largest, avg_pool2d = mean } do
  for size, window in pairs { [2] = {}, [3] = { stride = { 1, 2 }, padding = 1 } } do
    add { name, IMAGES, function(x) return R.pool(x, size, window, f) end, method(name, size, window) }
  end
end
for _, mode in ipairs { "nearest", "bilinear" } do
  for _, size in ipairs { { 8, 12 }, { 3, 7 } } do
    add { "resize", IMAGES, function(x) return R.resize(x, size, mode) end, method("resize", size, { mode = mode }) }
  end
end

for _, rectify in ipairs { false, true } do
  add { "conv_pool", { { { 2, 5, 7, 2 }, { 3, 3, 3, 2 }, { 3 } }, { { 1, 2, 4, 1 }, { 19, 3, 3, 1 }, { 19 } },
    { { 0, 4, 4, 1 }, { 2, 3, 3, 1 }, { 2 } } }, function(x, w, bias)
    local full = R.conv2d(x, w, { padding = 1 }, bias)
    return R.pool(full, 2, {}, function(v) return math.max(rectify and 0 or v[1], unpack(v)) end)
  end, function(x, w, bias)
    return require("weft.native").inner.conv_pool(x, w, { padding = 1, bias = bias, rectify = rectify })
  end }
end
for _, dilation in ipairs { 1, 2 } do
  add { "conv_lstm", { { { 2, 3, 3, 4, 1 }, { 8, 3, 1, 3 }, { 8 } }, { { 0, 2, 3, 3, 2 }, { 4, 3, 3, 3 }, { 4 } } },
    function(x, w, bias) return R.conv_lstm(x, w, bias, dilation) end,
    function(x, w, bias) return weft.conv_lstm(x, w, bias, { dilation = dilation }) end }
end

for _, training in ipairs { true, false } do
  local shapes = { { { 2, 3, 3 }, { 3 }, { 3 } }, { { 23, 16 }, { 16 }, { 16 } } }
  shapes[3] = not training and { { 0, 2 }, { 2 }, { 2 } } or nil
  add { "batch_norm", shapes, function(x, scale, shift)
    local flat = R.reshape(x, { #R.values(x) / scale.shape[1], scale.shape[1] })
    return array(x.shape, function(i)
      local v = R.lane(flat, { 1, i[#i] }, 1)
      local centre, spread = training and mean(v) or 0.5, training and variance(v) * (#v - 1) / #v or 2
      local z = (x.at(i) - centre) / math.sqrt(spread + 1e-5) * scale.at(i) + shift.at(i)
      return z * logistic(z)
    end)
  end, function(x, scale, shift)
    local centre, spread = weft.full({ #scale }, 0.5), weft.full({ #scale }, 2)
    return weft.batch_norm(x, scale, shift, centre, spread, { training = training, activation = "swish" })
  end }
end
-- stylua: ignore end

table.sort(rows, function(a, b)
  return a[1] < b[1]
end)
return rows
