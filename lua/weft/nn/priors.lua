-- Penalties on the roughness of a map, for fits in which the measurements leave parts of it open.
local check = require "weft.check"
local util = require "weft.util"

local priors = {}

---The axes of the rows and the columns.
local function axes_of(where, map)
  local rank = check.value(where, "the map", map, "tensor"):rank()
  if rank < 2 or rank > 4 or map:size() == 0 then
    check.fail(
      "%s: the map must be {rows, columns}, {rows, columns, channels} or {n, rows, columns, channels}, got shape %s",
      where,
      util.shape_text(map:shape())
    )
  end
  local rows = rank == 4 and 2 or 1
  return rows, rows + 1
end

---The step to the next value along `axis`, which is 0 at the last.
local function steps(map, axis)
  local count = map:size(axis) - 1
  return count == 0 and map * 0 or (map:narrow(axis, 2, count) - map:narrow(axis, 1, count)):pad(axis, 0, 1)
end

local function squared_slope(where, map)
  local rows, columns = axes_of(where, map)
  return steps(map, rows):square() + steps(map, columns):square()
end

---The mean size of a map's slope, per pixel. It favours flat regions, and leaves their edges sharp.
---@param map weft.Tensor {rows, columns}, {rows, columns, channels} or {n, rows, columns, channels}
---@param options? { delta?: number } slopes well below `delta` (1e-3 by default) count by their square
---@return weft.Tensor
function priors.total_variation(map, options)
  local delta = check.options("nn.total_variation", options, { delta = { "positive", 1e-3 } }).delta
  local square = squared_slope("nn.total_variation", map)
  return (square / ((square + delta ^ 2):sqrt() + delta)):mean() -- sqrt(square + delta²) - delta, without cancelling
end

---The mean square of a map's slope, per pixel. It favours gradual changes.
---@param map weft.Tensor {rows, columns}, {rows, columns, channels} or {n, rows, columns, channels}
---@return weft.Tensor
function priors.smoothness(map)
  return squared_slope("nn.smoothness", map):mean()
end

return priors
