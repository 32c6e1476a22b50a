-- A cheap stand-in for a run, on which to try out the elements: its most extreme columns, side by side and unlinked.
local core = require "weft.native"
local quantity = require "weft.thermal.quantity"
local util = require "weft.util"

-- So wide that no heat passes between the columns, in m.
local APART = 1e9
local HEIGHTS = 9

---Copies the tables of `value`, with `change` applied to each map.
local function with_maps(value, change)
  if core.is_tensor(value) then
    return change(value)
  elseif type(value) ~= "table" or value.at then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = with_maps(item, change)
  end
  return copy
end

local function depends_on_temperature(plan)
  for _, layer in ipairs(plan.layers) do
    if type(layer.through) ~= "number" or type(layer.capacity) ~= "number" then
      return true
    end
  end
  for _, stage in ipairs(plan.stages) do
    for _, face in ipairs { stage.bottom, stage.top } do
      if face.covered.h.by_temperature or face.elsewhere.h.by_temperature then
        return true
      end
    end
  end
  return false
end

---@param plan weft.HeatPlan
---@return weft.HeatPlan? trial nil for a run whose elements the rules can choose alone
return function(plan)
  if not depends_on_temperature(plan) then
    return nil
  end
  local mapped, cells = { image = plan.image, stages = plan.stages, moulds = {} }, {}
  for side, mould in pairs(plan.moulds) do
    mapped.moulds[side] = util.merge(mould, { probes = {} })
  end
  with_maps({ plan.image, plan.stages }, function(map)
    local flat = map:flatten()
    cells[#cells + 1], cells[#cells + 2] = flat:argmin():item(), flat:argmax():item()
  end)
  cells = quantity.distinct(cells, 0)
  local trial = util.merge(
    plan,
    with_maps(mapped, function(map)
      return map:flatten():take(1, cells):unsqueeze(1)
    end)
  )
  -- A front may pass the heights that were asked for at other times in other columns, so all heights count.
  trial.heights = util.merge(plan.heights)
  for i = 0, HEIGHTS - 1 do
    trial.heights[#trial.heights + 1] = i / (HEIGHTS - 1)
  end
  trial.size, trial.nodes, trial.dtype = { APART, APART }, { 1, #cells }, "f64"
  return trial
end
