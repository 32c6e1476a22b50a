-- Minimising a function of one number, without gradients.
local check = require "weft.check"

local GOLDEN = (math.sqrt(5) - 1) / 2

---Scans `points` values across the range, then narrows in on the best by golden sections. A best value at an end of
---the range is an error, since the minimum may lie beyond it. `tolerance` is a share of the range.
---@param cost fun(x: number): number
---@param options { range: number[], log?: boolean, points?: integer, tolerance?: number }
---@return number x
---@return number cost
return function(cost, options)
  options = check.options(
    "optim.search",
    options,
    { range = "range", log = "flag?", points = { "count", 21 }, tolerance = { "positive", 1e-6 } }
  )
  local first, last =
    check.value("optim.search", "range", options.range[1], options.log and "positive" or "number"), options.range[2]
  local function x_at(share)
    return options.log and first * (last / first) ^ share or first + (last - first) * share
  end
  local function cost_at(share)
    local value = cost(x_at(share))
    return value ~= value and math.huge or value
  end

  local step, best, least = 1 / math.max(options.points - 1, 2), 0, math.huge
  for point = 0, math.max(options.points - 1, 2) do
    local value = cost_at(point * step)
    if value < least then
      best, least = point * step, value
    end
  end
  local low, high = math.max(best - step, 0), math.min(best + step, 1)
  while high - low > math.max(options.tolerance, 1e-14) do
    local trial = high - best > best - low and high - GOLDEN * (high - best) or low + GOLDEN * (best - low)
    local value, kept = cost_at(trial), best
    if value < least then
      best, least, kept, trial = trial, value, trial, best
    end
    low, high = trial < kept and trial or low, trial > kept and trial or high
  end
  if best == 0 or best > 1 - 1e-12 then
    check.fail("optim.search: the cost is lowest at %g, an end of the range", x_at(best))
  end
  return x_at(best), least
end
