-- Tensor functions that are composed from the core's operations. Each is also a method.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local ops = core.ops
local KEEP = { keep = true }

---@class weft.Functions
local functions = {}

---@param where string
---@param axis any
---@param rank integer
---@return integer
local function axis_in(where, axis, rank)
  local resolved = check.value(where, "axis", axis, "integer") < 0 and axis + rank + 1 or axis
  if resolved < 1 or resolved > rank then
    check.fail("%s: axis must be from 1 to %d, got %d", where, rank, axis)
  end
  return resolved
end

---A list with `whole` for each axis before `axis`, and then `last`.
local function up_to_axis(axis, whole, last)
  local list = {}
  for position = 1, axis do
    list[position] = position == axis and last or whole
  end
  return list
end

---Inserts an axis of size 1.
---@param x weft.Tensor
---@param axis integer
---@return weft.Tensor
function functions.unsqueeze(x, axis)
  local shape = x:shape()
  table.insert(shape, axis_in("unsqueeze", axis, #shape + 1), 1)
  return x:reshape(shape)
end

---Removes an axis of size 1.
---@param x weft.Tensor
---@param axis integer
---@return weft.Tensor
function functions.squeeze(x, axis)
  local shape = x:shape()
  if table.remove(shape, axis_in("squeeze", axis, #shape)) ~= 1 then
    check.fail("squeeze: axis %d of shape %s does not have size 1", axis, util.shape_text(x:shape()))
  end
  return x:reshape(shape)
end

---Merges the axes from `first` (1 by default) to the last.
---@param x weft.Tensor
---@param first? integer
---@return weft.Tensor
function functions.flatten(x, first)
  local shape = x:rank() == 0 and { 1 } or x:shape()
  for _ = axis_in("flatten", first or 1, #shape) + 1, #shape do
    local last = table.remove(shape)
    shape[#shape] = shape[#shape] * last
  end
  return x:reshape(shape)
end

---Swaps two axes; by default the last two.
---@param x weft.Tensor
---@param first? integer
---@param second? integer
---@return weft.Tensor
function functions.transpose(x, first, second)
  local order = util.map(x:shape(), function(_, axis)
    return axis
  end)
  first, second = axis_in("transpose", first or -2, #order), axis_in("transpose", second or -1, #order)
  order[first], order[second] = second, first
  return x:permute(order)
end

---Reverses the order along an axis.
---@param x weft.Tensor
---@param axis integer
---@return weft.Tensor
function functions.flip(x, axis)
  return x:narrow(axis, x:size(axis), x:size(axis), -1)
end

---One position of an axis, without that axis.
---@param x weft.Tensor
---@param axis integer
---@param position integer
---@return weft.Tensor
function functions.select(x, axis, position)
  return x:slice(util.unpack(up_to_axis(axis_in("select", axis, x:rank()), {}, position)))
end

---Joins tensors of one shape along a new axis.
---@param tensors weft.Tensor[]
---@param axis? integer 1 by default
---@return weft.Tensor
function functions.stack(tensors, axis)
  return ops.concat(
    util.map(check.value("stack", "its argument", tensors, "list"), function(x)
      return functions.unsqueeze(check.value("stack", "each item", x, "tensor"), axis or 1)
    end),
    axis
  )
end

---Adds `before` and `after` positions that hold `value` (0 by default) to an axis.
---@param x weft.Tensor
---@param axis integer
---@param before integer
---@param after integer
---@param value? number
---@return weft.Tensor
function functions.pad(x, axis, before, after, value)
  local shape, filler = x:shape(), core.tensor(value or 0, x:dtype())
  axis = axis_in("pad", axis, #shape)
  local function margin(size)
    shape[axis] = check.value("pad", "a margin", size, "whole")
    return filler:expand(shape)
  end
  return ops.concat({ margin(before), x, margin(after) }, axis)
end

---The values, or the rows, where `mask` is true. The mask has the shape of the leading axes.
---@param x weft.Tensor
---@param mask weft.Tensor
---@return weft.Tensor
function functions.masked(x, mask)
  local shape = x:shape()
  for _, size in ipairs(check.value("masked", "mask", mask, "tensor"):shape()) do
    if table.remove(shape, 1) ~= size then
      check.fail(
        "masked: a mask of shape %s does not suit shape %s",
        util.shape_text(mask:shape()),
        util.shape_text(x:shape())
      )
    end
  end
  return x:reshape(mask:size(), util.unpack(shape)):take(1, mask:nonzero())
end

---Wraps a product or a solve so that it also takes vectors.
local function with_vectors(operation, first_may_be_vector)
  return function(a, b, ...)
    local a_vector, b_vector =
      first_may_be_vector and core.is_tensor(a) and a:rank() == 1, core.is_tensor(b) and b:rank() == 1
    local result = operation(a_vector and a:unsqueeze(1) or a, b_vector and b:unsqueeze(2) or b, ...)
    result = a_vector and result:squeeze(-2) or result
    return b_vector and result:squeeze(-1) or result
  end
end

---The matrix product over the last two axes; the others broadcast. `bias` is added to the result.
---@type fun(a: weft.Tensor, b: weft.Tensor, bias?: weft.Tensor): weft.Tensor
functions.matmul = with_vectors(ops.matmul, true)

---The x with a x = b; by least squares if `a` has more rows than columns.
---@type fun(a: weft.Tensor, b: weft.Tensor): weft.Tensor
functions.solve = with_vectors(ops.solve, false)

---Limits the values to a range. Either end may be nil.
---@param x weft.Tensor
---@param low? weft.Operand
---@param high? weft.Operand
---@return weft.Tensor
function functions.clamp(x, low, high)
  x = low and ops.where(x:lt(low), low, x) or x
  return high and ops.where(x:gt(high), high, x) or x
end

---A mask of the values that are NaN.
---@param x weft.Tensor
---@return weft.Tensor
function functions.is_nan(x)
  return x:ne(x)
end

---A mask of the values that are neither infinite nor NaN.
---@param x weft.Tensor
---@return weft.Tensor
function functions.is_finite(x)
  return (x:detach() * 0):eq(0)
end

---Whether any value is true or not zero.
---@param x weft.Tensor
---@return boolean
function functions.any(x)
  return x:ne(0):sum():item() > 0
end

---Whether every value is true or not zero.
---@param x weft.Tensor
---@return boolean
function functions.all(x)
  return x:eq(0):sum():item() == 0
end

---The variance, over n - 1 unless `correction` says otherwise.
---@param x weft.Tensor
---@param axes? integer|integer[]
---@param options? { keep?: boolean, correction?: number }
---@return weft.Tensor
function functions.var(x, axes, options)
  options = check.options("var", options, { keep = "flag?", correction = { "size", 1 } })
  local squares = (x - x:mean(axes, KEEP)):square():sum(axes, { keep = options.keep })
  return squares / math.max(x:size() / math.max(squares:size(), 1) - options.correction, 0)
end

---The standard deviation: the root of `var`.
---@param x weft.Tensor
---@param axes? integer|integer[]
---@param options? { keep?: boolean, correction?: number }
---@return weft.Tensor
function functions.std(x, axes, options)
  return functions.var(x, axes, options):sqrt()
end

---The logarithm of softmax, without its overflow.
---@param x weft.Tensor
---@param axis? integer the last by default
---@return weft.Tensor
function functions.log_softmax(x, axis)
  local shifted = x - x:detach():max(axis or -1, KEEP)
  return shifted - shifted:exp():sum(axis or -1, KEEP):log()
end

---Positive shares that add up to 1 along an axis.
---@param x weft.Tensor
---@param axis? integer the last by default
---@return weft.Tensor
function functions.softmax(x, axis)
  local weights = (x - x:detach():max(axis or -1, KEEP)):exp()
  return weights / weights:sum(axis or -1, KEEP)
end

---Ascending, with NaN last.
---@param x weft.Tensor
---@param axis? integer the last by default
---@return weft.Tensor
function functions.sort(x, axis)
  return x:take(axis or -1, x:argsort(axis))
end

---Interpolates between the sorted values, along `axis` or over all of them. NaN if any of them is.
---@param x weft.Tensor
---@param share number from 0 to 1
---@param axis? integer
---@return weft.Tensor
function functions.quantile(x, share, axis)
  local sorted = functions.sort(axis and x or functions.flatten(x), axis or 1)
  axis = axis or 1
  if sorted:size(axis) == 0 then
    check.fail("quantile: there are no values in shape %s", util.shape_text(x:shape()))
  end
  local place = 1 + check.value("quantile", "share", share, "share") * (sorted:size(axis) - 1)
  local low, high, last =
    sorted:select(axis, math.floor(place)), sorted:select(axis, math.ceil(place)), sorted:select(axis, -1)
  return ops.where(last:is_nan(), last, place % 1 == 0 and low or low * (1 - place % 1) + high * (place % 1))
end

---The median along an axis, or of all values.
---@param x weft.Tensor
---@param axis? integer
---@return weft.Tensor
function functions.median(x, axis)
  return functions.quantile(x, 0.5, axis)
end

return functions
