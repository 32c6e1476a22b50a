-- A conducting mould over the stages of a run, and its thermocouples.
local check = require "weft.check"
local column = require "weft.thermal.column"
local core = require "weft.native"
local util = require "weft.util"

local mould = {}

local function same(a, b)
  if core.is_tensor(a) and core.is_tensor(b) then
    return a:eq(b):all()
  elseif type(a) ~= "table" or type(b) ~= "table" then
    return a == b
  end
  for key in pairs(util.merge(a, b)) do
    -- A material's sampled properties are compared in its stead, since equal functions need not be the same one.
    if key ~= "where" and key ~= "material" and not same(a[key], b[key]) then
      return false
    end
  end
  return true
end

---The one conducting mould that the stages put against a face, if any. It keeps its heat from stage to stage.
---@param stages table[]
---@param side "bottom"|"top"
---@return table?
function mould.of_face(stages, side)
  local first, first_stage
  for number, stage in ipairs(stages) do
    local found = stage[side].mould
    if found and first and not same(first, found) then
      check.fail("%s: a face has one conducting mould, so repeat its polygon, temperature and options", found.where)
    elseif found and not first then
      first, first_stage = found, number
    end
  end
  return first and util.merge(first, { first_stage = first_stage })
end

---The two nodes around a place along one axis, with their shares.
local function neighbours(place, length, count)
  local position = place / length * (count - 1)
  local before = math.min(math.floor(position), math.max(count - 2, 0))
  return { { before + 1, 1 - (position - before) }, { math.min(before + 2, count), position - before } }
end

-- Four cells around a probe, and one element in each.
mould.TAPS_PER_PROBE = 4 * column.ELEMENT_NODES

---Adds the values of the state that the mould's probes read to `taps`, and their weights to `weights`.
---@param body weft.Body the mould's
---@param plan weft.HeatPlan
---@param taps integer[][]
---@param weights number[]
function mould.add_probes(body, plan, taps, weights)
  local given = plan.moulds[body.name]
  local thickness, coverage = given.layer.thickness, given.coverage.value
  for number, probe in ipairs(given.probes) do
    local x, y, depth = probe[1], probe[2], probe[3]
    local inside = x >= 0 and x <= plan.size[1] and y >= 0 and y <= plan.size[2] and depth >= 0 and depth <= thickness
    local first_node, shares = column.reading(body, body.name == "top" and depth / thickness or 1 - depth / thickness)
    local first, total = #weights + 1, 0
    for _, row in ipairs(inside and neighbours(y, plan.size[2], plan.nodes[1]) or {}) do
      for _, across in ipairs(neighbours(x, plan.size[1], plan.nodes[2])) do
        -- Cells count by how much mould they hold, so a probe on its side reads no air.
        local weight = row[2] * across[2] * (type(coverage) == "number" and 1 or coverage:get(row[1], across[1]))
        total = total + weight
        for i, share in ipairs(shares) do
          taps[#taps + 1], weights[#weights + 1] = { row[1], first_node + i - 1, across[1] }, weight * share
        end
      end
    end
    if total < 1e-9 then
      check.fail("%s: probe %d at %s (m) is outside the mould", given.where, number, check.describe(probe))
    end
    for i = first, #weights do
      weights[i] = weights[i] / total
    end
  end
end

return mould
