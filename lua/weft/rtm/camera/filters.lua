-- Small operations on maps {rows, columns}.
local core = require "weft.native"
require "weft.tensor"

local filters = {}

---The median within `reach` along an axis. It erases stripes narrower than that, and keeps steps sharp.
---@param values weft.Tensor
---@param axis integer
---@param reach integer
---@return weft.Tensor
function filters.running_median(values, axis, reach)
  local size, shape = values:size(axis), values:shape()
  local places = (core.count_up(size):unsqueeze(2) + core.count_up(2 * reach + 1) + 1 - reach):clamp(1, size)
  table.insert(shape, axis + 1, 2 * reach + 1)
  return values:take(axis, places:flatten()):reshape(shape):median(axis + 1)
end

---The largest value within `reach` pixels.
---@param values weft.Tensor
---@param reach integer
---@return weft.Tensor
function filters.widen(values, reach)
  local shape, side = values:shape(), 2 * reach + 1
  return values
    :to("f32")
    :reshape(1, shape[1], shape[2], 1)
    :max_pool2d({ side, 1 }, { stride = 1, padding = { reach, 0 } })
    :max_pool2d({ 1, side }, { stride = 1, padding = { 0, reach } })
    :reshape(shape)
end

---The connected parts of a mask that hold at least `least` of `weights`.
---@param mask weft.Tensor
---@param weights weft.Tensor
---@param least number
---@return weft.Tensor
function filters.regions_with(mask, weights, least)
  local labels = core.inner.regions(mask):flatten() + 1
  local sums = weights:to("f32"):flatten():scatter_add(1, labels, labels:max():item())
  return sums:take(1, labels):ge(least):reshape(mask:shape()):both(mask)
end

---Least squares that sets outliers aside, by Tukey's weights. It starts from the coefficients that it is given.
---@param terms weft.Tensor {points, terms}
---@param values weft.Tensor {points, channels}
---@param start weft.Tensor {terms, channels}
---@param options { least_spread: number, steps: integer }
---@return weft.Tensor coefficients
---@return weft.Tensor weights {points, 1}
function filters.robust_fit(terms, values, start, options)
  local coefficients, weights = start, nil
  local damping = core.count_up(#start):unsqueeze(2):eq(core.count_up(#start)):to(terms:dtype())
  for _ = 1, options.steps do
    local errors = values - terms:matmul(coefficients)
    local sizes = errors:square():mean(2, { keep = true }):sqrt()
    local limit = 4 * math.max(sizes:median():item(), options.least_spread)
    weights = (1 - (sizes / limit):square()):relu():square()
    local weighted = (terms * weights):transpose()
    local normal = weighted:matmul(terms)
    -- The damping keeps the start in any direction that the points leave open.
    coefficients = coefficients + (normal + damping * (1e-6 * normal:max() + 1e-20)):solve(weighted:matmul(errors))
  end
  return coefficients, weights --[[@as weft.Tensor]]
end

return filters
