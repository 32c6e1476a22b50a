-- The forms in which the heat simulator takes a value: numbers, arrays, and curves over time or temperature.
local check = require "weft.check"
local core = require "weft.native"
local sample_function = require "weft.sample_function"
local util = require "weft.util"

local quantity = { ABSOLUTE_ZERO = -273.15 }

-- A prime, so that no round period falls between the samples.
local FIRST_INTERVALS = 1009
-- In K. A value that jumps with temperature does so over this width.
local JUMP = 1e-3
local SNAPS_PER_DOUBLING = 32

---@class weft.Curve linear between its points, and constant beyond
---@field at number[] ascending; a repeated value makes a jump
---@field values number[]

---@alias weft.CurveSource number[][]|weft.Tensor|fun(at: number): number a function, or points { at, value }

---A number by one of weft.check's rules, or by the rule { "temperature" }.
---@param where string
---@param name string
---@param value any
---@param rule weft.Rule
---@return number
function quantity.number(where, name, value, rule)
  if rule[1] ~= "temperature" then
    return check.value(where, name, value, rule)
  elseif check.value(where, name, value, { "number", unit = "°C" }) < quantity.ABSOLUTE_ZERO then
    check.fail("%s: %s must be above absolute zero, got %s (°C)", where, name, check.describe(value))
  end
  return value
end

---Parts a value from its gradient.
---@param value any
---@return any plain `value` off the tape; a number for a tensor of no axes
---@return weft.Tensor? traced an f64 copy on the tape, if a gradient is being recorded for it
function quantity.split(value)
  if not core.is_tensor(value) then
    return value
  end
  local traced = value:requires_grad() and value:clone():to "f64"
  return value:rank() == 0 and value:item() or value:detach(), traced and traced:requires_grad() and traced or nil
end

---@param where string
---@param name string
---@param value any
function quantity.refuse_gradient(where, name, value)
  if select(2, quantity.split(value)) then
    check.fail("%s: the heat simulator has no gradient with respect to %s; detach() it", where, name)
  end
end

---Values as an f64 tensor, and the lowest and highest of them.
---@param where string
---@param name string
---@param values any
---@param rule weft.Rule
---@return weft.Tensor, number, number
function quantity.array(where, name, values, rule)
  quantity.refuse_gradient(where, name, values)
  local array = check.within(where .. ": " .. name, core.tensor, values, "f64")
  if array:size() == 0 then
    check.fail("%s: %s is empty", where, name)
  end
  return array,
    quantity.number(where, name, array:min():item(), rule),
    quantity.number(where, name, array:max():item(), rule)
end

---A number or a list of them, as a list.
---@param where string
---@param name string
---@param values any
---@param rule weft.Rule
---@return number[]
function quantity.list(where, name, values, rule)
  local array = quantity.array(where, name, values, rule)
  if array:rank() > 1 then
    check.fail("%s: %s must be a list of numbers, got shape %s", where, name, util.shape_text(array:shape()))
  end
  return array:reshape(array:size()):totable()
end

---A list of points with `width` numbers each.
---@param where string
---@param name string
---@param values any
---@param width integer
---@param form string how a message shows one point
---@return number[][]
function quantity.points(where, name, values, width, form)
  local array = quantity.array(where, name, values, { "number" })
  if array:rank() ~= 2 or array:size(2) ~= width then
    check.fail("%s: %s must be a list of points %s, got shape %s", where, name, form, util.shape_text(array:shape()))
  end
  return array:totable()
end

---@param values number[]
---@return number lowest, number highest
function quantity.extremes(values)
  local lowest, highest = math.huge, -math.huge
  for _, value in ipairs(values) do
    lowest, highest = math.min(lowest, value), math.max(highest, value)
  end
  return lowest, highest
end

---A positive value, rounded up by at most 2.2%. Grids and steps are chosen from such values, so that they stay put when
---an input changes a little, and the result's slope is the one that the adjoint gives.
---@param value number
---@return number
function quantity.snap(value)
  -- The offset keeps round numbers away from the jumps.
  return 2 ^ ((math.ceil(math.log(value) / math.log(2) * SNAPS_PER_DOUBLING - 0.37) + 0.37) / SNAPS_PER_DOUBLING)
end

---The position of the last of the ascending `points` that is not after `at`, or 1.
---@param points number[]
---@param at number
---@return integer
function quantity.locate(points, at)
  local low, high = 1, #points
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if points[middle] <= at then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

---@param curve weft.Curve|number
---@param at number
---@return number
function quantity.at(curve, at)
  if type(curve) == "number" then
    return curve
  end
  local i = quantity.locate(curve.at, at)
  if i == #curve.at or at <= curve.at[i] then
    return curve.values[i]
  end
  return curve.values[i]
    + (curve.values[i + 1] - curve.values[i]) * (at - curve.at[i]) / (curve.at[i + 1] - curve.at[i])
end

quantity.sample = sample_function

---A curve from points, or from a function over `range`.
---@param where string
---@param name string
---@param source any
---@param range number[]
---@param rule weft.Rule
---@return weft.Curve
function quantity.curve(where, name, source, range, rule)
  local function checked(value, at)
    local plain = util.is_finite(value) and (value > 0 or rule[1] == "number")
    return plain and value or quantity.number(where, ("%s at %s"):format(name, util.number_text(at, 6)), value, rule)
  end
  if type(source) == "function" then
    local points = {}
    for i = 0, FIRST_INTERVALS do
      points[i + 1] = range[1] * (1 - i / FIRST_INTERVALS) + range[2] * (i / FIRST_INTERVALS)
    end
    return quantity.sample(where, name, function(at)
      return checked(source(at), at)
    end, points)
  end
  quantity.refuse_gradient(where, "a curve or map of " .. name, source)
  local curve = { at = {}, values = {} }
  for i, point in ipairs(quantity.points(where, name, source, 2, "{ at, value }")) do
    if i > 1 and point[1] < curve.at[i - 1] then
      check.fail("%s: the points of %s must ascend, but %g follows %g", where, name, point[1], curve.at[i - 1])
    end
    curve.at[i], curve.values[i] = point[1], checked(point[2], point[1])
  end
  return curve
end

---@param curve weft.Curve over temperature; changed in place
---@return weft.Curve
function quantity.without_jumps(curve)
  for i = 2, #curve.at do
    curve.at[i] = math.max(curve.at[i], curve.at[i - 1] + JUMP)
  end
  return curve
end

---The numbers in ascending order, without those within `gap` of the one before.
---@param numbers number[] sorted in place
---@param gap number
---@return number[]
function quantity.distinct(numbers, gap)
  table.sort(numbers)
  local kept = {}
  for _, number in ipairs(numbers) do
    if #kept == 0 or number - kept[#kept] > gap then
      kept[#kept + 1] = number
    end
  end
  return kept
end

return quantity
