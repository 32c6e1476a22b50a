-- The elements through the thickness: quartic, on Gauss-Lobatto nodes, and graded from each face of each body.
require "weft.tensor"
local check = require "weft.check"
local core = require "weft.native"
local material = require "weft.thermal.material"
local quantity = require "weft.thermal.quantity"
local util = require "weft.util"

local POINTS = { 0, (1 - math.sqrt(3 / 7)) / 2, 0.5, (1 + math.sqrt(3 / 7)) / 2, 1 }
local WEIGHTS = { 1 / 20, 49 / 180, 16 / 45, 49 / 180, 1 / 20 }
local MOST_ELEMENTS, MOST_TABLE_VALUES = 1024, 2e7
-- In K: how far the elements' interpolation may be from the initial profile. Halving stops at a jump.
local PROFILE_ERROR, MOST_HALVINGS = 0.01, 12

local column = { ELEMENT_NODES = #POINTS }

---@class weft.Grading element sizes near a face, as depths over the root of diffusivity, in √s
---@field first number
---@field growth number per distance from the face

---@class weft.Body the sheet or a mould
---@field name "sheet"|"bottom"|"top"
---@field layers weft.SheetLayer[] from the bottom
---@field grading { bottom: weft.Grading, top: weft.Grading }
---@field profile? weft.Curve over fractions of the thickness
---@field thickness number
---@field elements { layer: weft.SheetLayer, from: number, to: number, node: integer }[] in m from the body's bottom

---The Lagrange polynomials at a share of the element, without the factor of the point `skipped`.
local function basis(share, skipped)
  return util.map(POINTS, function(own, i)
    local value = 1
    for j, other in ipairs(POINTS) do
      value = j == i and value or value * (j == skipped and 1 or share - other) / (own - other)
    end
    return i == skipped and 0 or value
  end)
end

local function unit_stiffness()
  local slopes = core.zeros({ #POINTS, #POINTS }, "f64")
  for skipped = 1, #POINTS do
    slopes = slopes + util.map(POINTS, function(share)
      return basis(share, skipped)
    end)
  end
  return (slopes:transpose() * WEIGHTS):matmul(slopes):totable()
end
local STIFFNESS = unit_stiffness()

---Maps between depth and a count of elements, whose size grows linearly from both faces up to where the two meet.
local function grading_maps(grading, total)
  local bottom, top = grading.bottom, grading.top
  local meet = (top.first + top.growth * total - bottom.first) / (bottom.growth + top.growth)
  meet = math.max(0, math.min(total, meet))
  local function count_from(face, distance)
    return math.log(1 + face.growth * distance / face.first) / face.growth
  end
  local function distance_from(face, count)
    return (math.exp(face.growth * count) - 1) * face.first / face.growth
  end
  local below = count_from(bottom, meet)
  local all = below + count_from(top, total - meet)
  return function(depth)
    return depth <= meet and count_from(bottom, depth) or all - count_from(top, math.max(total - depth, 0))
  end, function(count)
    return count <= below and distance_from(bottom, count) or total - distance_from(top, all - count)
  end
end

local function profile_at(body, height)
  return body.profile and quantity.at(body.profile, height / body.thickness) or 0
end

local function follows_profile(body, from, to)
  local values = util.map(POINTS, function(share)
    return profile_at(body, from + share * (to - from))
  end)
  local at = body.profile.at
  for i = quantity.locate(at, from / body.thickness), quantity.locate(at, to / body.thickness) do
    local share = math.max(0, (at[i] * body.thickness - from) / (to - from))
    local gap = profile_at(body, from + share * (to - from))
    for j, weight in ipairs(basis(share)) do
      gap = gap - weight * values[j]
    end
    if share <= 1 and math.abs(gap) > PROFILE_ERROR then
      return false
    end
  end
  return true
end

local function divide(where, body, refinement, first_node)
  local elements, total, thickness = {}, 0, 0
  for _, layer in ipairs(body.layers) do
    total, thickness = total + layer.thickness / math.sqrt(layer.slowest), thickness + layer.thickness
  end
  body = util.merge(body, { elements = elements, thickness = thickness })
  local function add(layer, from, to, halvings)
    if #elements == MOST_ELEMENTS then
      check.fail("%s: the layers, profile and refinement need over %d elements through the thickness", where, #elements)
    elseif body.profile and halvings < MOST_HALVINGS and not follows_profile(body, from, to) then
      add(layer, from, (from + to) / 2, halvings + 1)
      return add(layer, (from + to) / 2, to, halvings + 1)
    end
    elements[#elements + 1] = { layer = layer, from = from, to = to, node = first_node + #elements * (#POINTS - 1) }
  end
  local count_at, depth_at = grading_maps(body.grading, total)
  local depth, height = 0, 0
  for _, layer in ipairs(body.layers) do
    local root, from = math.sqrt(layer.slowest), height
    local low, high = count_at(depth), count_at(depth + layer.thickness / root)
    local pieces = math.max(1, math.ceil(high - low)) * refinement
    for piece = 1, pieces do
      local to = height
        + (piece < pieces and (depth_at(low + (high - low) * piece / pieces) - depth) * root or layer.thickness)
      add(layer, from, to, 0)
      from = to
    end
    depth, height = depth + layer.thickness / root, from
  end
  return body
end

---Divides the bodies into elements, and tabulates the properties of the elements and nodes for the core.
---@param where string
---@param bodies weft.Body[] from the bottom, without `elements` and `thickness`
---@param refinement integer
---@return weft.Body[] divided, table tables
function column.build(where, bodies, refinement)
  local divided, properties, nodes = {}, {}, 0
  for i, body in ipairs(bodies) do
    divided[i] = divide(where, body, refinement, nodes + 1)
    nodes = nodes + #divided[i].elements * (#POINTS - 1) + 1
    for _, layer in ipairs(body.layers) do
      for _, name in ipairs { "through", "lateral", "capacity" } do
        properties[#properties + 1] = layer[name]
      end
    end
  end
  local knots = material.knots(properties)
  knots[1] = knots[1] or 0
  if #knots * nodes > MOST_TABLE_VALUES then
    check.fail("%s: %d nodes with properties at %d temperatures are too many; give fewer points", where, nodes, #knots)
  end

  -- Each table is a weighted sum of its layers' rows.
  local layers, profile = {}, {}
  local of_nodes, of_elements = { layer = {}, weight = {}, target = {} }, { layer = {}, weight = {}, target = {} }
  local function add(terms, weight, target)
    local n = #terms.layer + 1
    terms.layer[n], terms.weight[n], terms.target[n] = #layers, { weight }, target
  end
  for _, body in ipairs(divided) do
    for _, element in ipairs(body.elements) do
      local length = element.to - element.from
      layers[#layers + (layers[#layers] == element.layer and 0 or 1)] = element.layer
      add(of_elements, 1 / length, #of_elements.layer + 1)
      for i, share in ipairs(POINTS) do
        add(of_nodes, WEIGHTS[i] * length, element.node + i - 1)
        profile[element.node + i - 1] = profile_at(body, element.from + share * length)
      end
    end
  end
  local function tabulate(name, terms)
    local rows = util.map(layers, function(layer)
      local values = util.map(knots, function(at)
        return quantity.at(layer[name], at)
      end)
      return layer.traced[name] and layer.traced[name]:expand(#knots) or core.tensor(values, "f64")
    end)
    local weighted = core.methods.stack(rows):take(1, terms.layer) * terms.weight
    return weighted:scatter_add(1, terms.target, terms.target[#terms.target])
  end
  return divided,
    {
      stiffness = STIFFNESS,
      knots = knots,
      capacity = tabulate("capacity", of_nodes),
      lateral = tabulate("lateral", of_nodes),
      conductance = tabulate("through", of_elements),
      profile = profile,
    }
end

---How to read the temperature at a fraction of a body's thickness.
---@param body weft.Body
---@param fraction number
---@return integer first_node, number[] weights
function column.reading(body, fraction)
  local height, found = fraction * body.thickness, body.elements[1]
  for _, element in ipairs(body.elements) do
    found = element.from <= height and element or found
  end
  return found.node, basis((height - found.from) / (found.to - found.from))
end

return column
