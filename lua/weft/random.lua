-- Seeded random numbers. Each draw depends on the generator's key and on how many draws came before it, and so is the
-- same for any number of threads and under both interpreters.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local create = require "weft.create"
local util = require "weft.util"

local random = {}

---@class weft.Generator
---@field key integer
---@field step integer
local Generator = {}
Generator.__index = Generator

---A stream of random numbers, apart from the default one.
---@param seed integer
---@return weft.Generator
function random.generator(seed)
  return setmetatable(
    { key = core.subkey(check.value("weft.generator", "seed", seed, "integer"), 0), step = 0 },
    Generator
  )
end

---@param value any
---@return boolean
function random.is_generator(value)
  return getmetatable(value) == Generator
end

---The next random whole number, which can seed something else.
---@return integer
function Generator:next_key()
  self.step = self.step + 1
  return core.subkey(self.key, self.step)
end

---An independent generator that depends on this one's seed and on `label` alone.
---@param label integer|string
---@return weft.Generator
function Generator:fork(label)
  return random.generator(core.subkey(core.subkey(self.key, 0), label))
end

---One number, uniform from `low` up to `high`.
---@param low? number 0 by default
---@param high? number 1 by default
---@return number
function Generator:uniform(low, high)
  low, high = low or 0, high or 1
  if type(low) ~= "number" or type(high) ~= "number" then
    check.fail("uniform: low and high must be numbers, got %s and %s", check.describe(low), check.describe(high))
  end
  return low + (high - low) * (self:next_key() / 2 ^ 53)
end

---One standard normal number.
---@return number
function Generator:normal()
  return math.sqrt(-2 * math.log(1 - self:uniform())) * math.cos(2 * math.pi * self:uniform())
end

---From `low` to `high`, both included.
---@param low integer
---@param high integer
---@return integer
function Generator:integer(low, high)
  if not (util.is_finite(low) and util.is_finite(high) and low <= high) then
    check.fail("integer: expected a range from low to high, got %s and %s", check.describe(low), check.describe(high))
  end
  return low + math.floor(self:uniform() * (high - low + 1))
end

---A position in `weights`, with a chance in proportion to its weight.
---@param weights number[]
---@return integer
function Generator:choose(weights)
  local total = 0
  for _, weight in ipairs(check.value("choose", "the weights", weights, "list")) do
    total = total + check.value("choose", "a weight", weight, "size")
  end
  local left = self:uniform(0, check.value("choose", "the sum of the weights", total, "positive"))
  for position, weight in ipairs(weights) do
    left = left - weight
    if left < 0 then
      return position
    end
  end
  return #weights
end

local function draw(generator, where, distribution, ...)
  return create.shaped(where, function(shape, dtype)
    local key, part = generator:next_key(), cluster.part
    local each = part and shape[1] and shape[1] / part.count
    if not part or not each or each % 1 ~= 0 then
      return core.random(distribution, key, shape, dtype)
    end
    -- A rank's samples get the numbers that they would get in the whole batch.
    local whole = core.random(distribution, key, util.merge(shape, { part.whole * each }), dtype)
    return whole:narrow(1, (part.first - 1) * each + 1, shape[1])
  end, ...)
end

---Uniform in [0, 1).
---@param ... integer|integer[]|weft.TensorOptions
---@return weft.Tensor
function Generator:rand(...)
  return draw(self, "rand", "uniform", ...)
end

---Standard normal.
---@param ... integer|integer[]|weft.TensorOptions
---@return weft.Tensor
function Generator:randn(...)
  return draw(self, "randn", "normal", ...)
end

---The numbers 1 to `count` in random order, as i64.
---@param count integer
---@return weft.Tensor
function Generator:permutation(count)
  return core
    .random("uniform", self:next_key(), { check.value("permutation", "count", count, "whole") }, "f64")
    :argsort()
end

local default = random.generator(0)

---Restarts the default generator.
---@param seed integer
function random.seed(seed)
  default = random.generator(check.value("weft.seed", "seed", seed, "integer"))
end

---@return weft.Generator
function random.default()
  return default
end

---A generator for a `seed` option; without one, it takes one draw from the default generator.
---@param seed? integer
---@return weft.Generator
function random.for_seed(seed)
  return random.generator(seed or default:next_key())
end

return random
