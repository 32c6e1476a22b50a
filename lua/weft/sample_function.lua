-- The core never calls Lua, so a simulator's input that is a function is first sampled into a table.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local MOST_HALVINGS, MOST_SAMPLES = 16, 200000
-- The share of its range by which a function may leave the line between two samples.
local STRAIGHTNESS = 1e-5

---Samples `source` at the ascending `points`, and between them wherever it bends or jumps.
---@param where string
---@param name string
---@param source fun(at: number): number
---@param points number[]
---@return weft.Curve
return function(where, name, source, points)
  local coarse = util.map(points, function(point)
    return source(point)
  end)
  local lowest, highest = core.tensor(coarse, "f64"):min():item(), core.tensor(coarse, "f64"):max():item()
  local allowed = STRAIGHTNESS * (highest - lowest) + 1e-12 * math.abs(highest)
  local at, values = { points[1] }, { coarse[1] }
  local function reach(point, value, halvings)
    local middle = (at[#at] + point) / 2
    local halfway = source(middle)
    if halvings < MOST_HALVINGS and math.abs(halfway - (values[#at] + value) / 2) > allowed then
      reach(middle, halfway, halvings + 1)
      return reach(point, value, halvings + 1)
    elseif #at == MOST_SAMPLES then
      check.fail("%s: %s varies too fast for %d samples; give it as a list of points", where, name, MOST_SAMPLES)
    end
    at[#at + 1], values[#at + 1] = point, value
  end
  for i = 2, #points do
    reach(points[i], coarse[i], 0)
  end
  return { at = at, values = values }
end
