-- A scale takes values to shares from 0 to 1, and chooses round ticks.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local scale = {}

local LARGEST, SMALLEST = 1e300, 1e-300 -- beyond them, differences and ticks would overflow

---@class weft.Tick
---@field share number
---@field text string

---@class weft.Scale
---@field low number
---@field high number
---@field log? boolean
---@field reversed? boolean whether `low` has the share 1
---@field chosen? { [1]: number, [2]: string }[] ticks and their texts, in place of round ones
local Scale = {}
Scale.__index = Scale

---@param first number has the share 0
---@param last number
---@param log? boolean
---@return weft.Scale
function scale.new(first, last, log)
  local function limited(value)
    return math.min(math.max(value + 0.0, log and SMALLEST or -LARGEST), LARGEST)
  end
  local low, high = limited(math.min(first, last)), limited(math.max(first, last))
  if high - low <= 1e-13 * math.abs(high) or (not log and high - low < SMALLEST) then
    local margin = not log and math.abs(low) < 10 * SMALLEST and 1 or math.abs(low) / 10
    low, high = low - margin, high + margin
  end
  return setmetatable({ low = low, high = high, log = log, reversed = first > last }, Scale)
end

---The scale of a range that the user gave.
---@param where string
---@param name string
---@param range any
---@param log? boolean
---@return weft.Scale
function scale.given(where, name, range, log)
  if type(range) ~= "table" or #range ~= 2 then
    check.fail("%s: %s must be two numbers, got %s", where, name, check.describe(range))
  end
  local ends = util.map(range, function(value)
    return check.value(where, name .. (log and " on a log scale" or ""), value, log and "positive" or "number")
  end)
  return scale.new(ends[1], ends[2], log)
end

---The lowest and the highest value that a scale can show, if there is any.
---@param values weft.Tensor
---@param log? boolean
---@return number? low
---@return number? high
function scale.limits(values, log)
  return core.scope(function()
    local shown = log and values:is_finite():both(values:gt(0)) or values:is_finite()
    if values:size() > 0 and shown:any() then
      return core.ops.where(shown, values, math.huge):min():item(),
        core.ops.where(shown, values, -math.huge):max():item()
    end
  end)
end

---The scale that spans what it can show of some tensors.
---@param list weft.Tensor[]
---@param log? boolean
---@return weft.Scale
function scale.around(list, log)
  local lowest, highest = math.huge, -math.huge
  for _, values in ipairs(list) do
    local low, high = scale.limits(values, log)
    lowest, highest = math.min(lowest, low or lowest), math.max(highest, high or highest)
  end
  return lowest <= highest and scale.new(lowest, highest, log) or scale.new(log and 1 or 0, log and 10 or 1, log)
end

---The same scale, longer by a share at each end.
---@param share number
---@return weft.Scale
function Scale:widened(share)
  local margin = self.log and self.high ^ share / self.low ^ share or share * (self.high - self.low)
  return self.log and scale.new(self.low / margin, self.high * margin, true)
    or scale.new(self.low - margin, self.high + margin)
end

---@param values weft.Tensor|number|number[]
---@return weft.Tensor
function Scale:share(values)
  local first, last = self.reversed and self.high or self.low, self.reversed and self.low or self.high
  values = core.is_tensor(values) and values:to "f64" or core.tensor(values, "f64")
  if self.log then
    values, first, last = values:log(), math.log(first), math.log(last)
  end
  return (values - first) / (last - first)
end

---The smallest step of 1, 2 or 5 times a power of ten that crosses a length in at most `most` steps.
---@param length number
---@param most number
---@return number
function scale.round_step(length, most)
  local power = 10 ^ math.floor(math.log(length / most, 10))
  for _, factor in ipairs { 1, 2, 5 } do
    if length / (factor * power) <= most + 1e-9 then
      return factor * power
    end
  end
  return 10 * power
end

local function even_ticks(low, high, most)
  local step, ticks = scale.round_step(high - low, most), {}
  for multiple = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    ticks[#ticks + 1] = multiple == 0 and 0 or multiple * step
  end
  return #ticks >= 2 and ticks or even_ticks(low, high, most + 1)
end

local function log_ticks(low, high, most)
  local decades, ticks = math.log(high, 10) - math.log(low, 10), {}
  local factors = (3 * decades <= most + 1 or decades < 2) and { 1, 2, 5 } or { 1 }
  for exponent = math.floor(math.log(low, 10)), math.ceil(math.log(high, 10)), math.ceil(decades / most) do
    for _, factor in ipairs(factors) do
      local tick = factor * 10.0 ^ exponent
      ticks[#ticks + 1] = tick >= low * (1 - 1e-9) and tick <= high * (1 + 1e-9) and tick or nil
    end
  end
  return ticks
end

---About `most` round values within the scale.
---@param most integer
---@return number[]
function Scale:round_values(most)
  return (self.log and self.high > 5 * self.low and log_ticks or even_ticks)(self.low, self.high, most)
end

---A value as an axis shows it.
---@param value number
---@param digits? integer 6 by default
---@return string
function scale.text(value, digits)
  return (util.number_text(value, digits or 6):gsub("e%+?(%-?)0*", "e%1"):gsub("%-", "−"))
end

---@param most integer
---@return weft.Tick[]
function Scale:ticks(most)
  local ticks, size = {}, math.max(math.abs(self.low), math.abs(self.high))
  local digits = math.min(math.max(math.ceil(math.log(size / (self.high - self.low), 10)) + 3, 6), 15)
  local chosen = self.chosen
    or util.map(self:round_values(most), function(value)
      return { value, scale.text(value, digits) }
    end)
  for _, tick in ipairs(chosen) do
    local share = self:share(tick[1]):item()
    ticks[#ticks + 1] = math.abs(share - 0.5) < 0.501 and { share = share, text = tick[2] } or nil
  end
  return ticks
end

return scale
