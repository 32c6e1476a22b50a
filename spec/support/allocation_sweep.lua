-- Makes the allocations of a call fail, one after the other.
local assert = require "luassert"
local core = require "weft.native"
local support = require "spec.support"
local weft = require "weft"

---The call's result as plain numbers or its error, and how many allocations were refused.
local function attempt(call, number, lasts)
  weft.seed(1)
  local refused
  local ok, result = pcall(weft.scope, function()
    core.set_allocation_failure(number, lasts)
    local returned = call()
    refused = core.set_allocation_failure(0)
    return support.flat(returned)
  end)
  return ok, result, refused or core.set_allocation_failure(0)
end

local function settled_memory()
  collectgarbage()
  collectgarbage()
  return weft.memory().live
end

local function count_allocations(call)
  local low, high = 0, 1
  while select(3, attempt(call, high, false)) > 0 do
    low, high = high, 2 * high
  end
  while high - low > 1 + low / 50 do
    local middle = math.floor((low + high) / 2)
    if select(3, attempt(call, middle, false)) > 0 then
      low = middle
    else
      high = middle
    end
  end
  return high
end

---A single failure must go unnoticed, since the call is tried again; a lasting one must be reported as what it is.
---@param most integer how many allocations to try, evenly spread
---@param call fun(): weft.Tensor|number[]
---@param slack? integer bytes that may stay in use
return function(most, call, slack)
  local ok, expected = attempt(call, 0)
  assert.is_true(ok, expected)
  local count = count_allocations(call)
  local before, errors = settled_memory(), 0
  for number = 1, count, math.ceil(count / most) do
    for _, lasts in ipairs { false, true } do
      local succeeded, result = attempt(call, number, lasts)
      local label = ("allocation %d of about %d"):format(number, count)
      if succeeded then
        support.near(expected, result, 0, label)
      else
        errors = errors + 1
        assert.matches("out of memory", result, 1, true, label .. ": " .. result)
      end
    end
  end
  assert.is_true(errors > 0)
  support.near(expected, select(2, attempt(call, 0)), 0, "afterwards")
  assert.is_true(settled_memory() <= before + (slack or 0), "memory has leaked")
end
