-- Materials for the heat simulator: the bundled ones, and a user's own.
local check = require "weft.check"
local core = require "weft.native"
local quantity = require "weft.thermal.quantity"
local util = require "weft.util"

local material = {}

---@alias weft.Property number|weft.CurveSource a number, also as a tensor, or a curve over temperature in °C

---@class weft.Material
---@field name string
---@field conductivity weft.Property in W/(m K), through the thickness
---@field in_plane_conductivity? weft.Property the same as `conductivity` by default
---@field density weft.Property in kg/m³
---@field heat_capacity weft.Property in J/(kg K)
---@field latent_heat? { heat: number, from: number, to: number } J/kg, as a triangular peak between two temperatures
---@field thickness? number nominal, in m
---@field emissivity number|weft.Tensor
---@field temperature_range? number[] { low, high } in °C, within which the properties hold

local NOMINAL_VF = 0.5
local GLASS = { density = 2580, heat_capacity = 830, conductivity = 1.0 }
-- The composites are those of Elaarabi et al., Tables 1 and 2. Their ranges end where the matrix melts.
local NAMED = {
  PA66GF = {
    fibre = GLASS,
    matrix = { density = 1140, heat_capacity = 1460, conductivity = 0.2 },
    vf = NOMINAL_VF,
    thickness = 1.5e-3,
    emissivity = 0.9,
    temperature_range = { 0, 260 },
  },
  PPGF = {
    fibre = GLASS,
    matrix = { density = 910, heat_capacity = 1610, conductivity = 0.22 },
    vf = NOMINAL_VF,
    thickness = 2.3e-3,
    emissivity = 0.9,
    temperature_range = { 0, 165 },
  },
  steel = { conductivity = 45, density = 7850, heat_capacity = 475, temperature_range = { -20, 300 } },
}

local UNITS =
  { conductivity = "W/(m K)", in_plane_conductivity = "W/(m K)", density = "kg/m³", heat_capacity = "J/(kg K)" }
local RULES = {
  name = { "text", "the material" },
  conductivity = "any?",
  in_plane_conductivity = "any?",
  density = "any?",
  heat_capacity = "any?",
  latent_heat = "table?",
  fibre = "table?",
  matrix = "table?",
  vf = "share?",
  thickness = { "positive?", unit = "m" },
  emissivity = { "any", 0 },
  temperature_range = { "range?", unit = "°C" },
  preset = "text?",
}
local CONSTITUENT =
  { name = "text?", conductivity = "any", density = "any", heat_capacity = "any", latent_heat = "table?" }

local function read_property(where, name, value, range)
  local rule = { "positive", unit = UNITS[name] }
  if core.is_tensor(value) and value:rank() == 0 then
    value = value:item()
  end
  if type(value) == "function" and not range then
    check.fail("%s: %s is a function, so it needs a temperature_range to be sampled over", where, name)
  elseif type(value) == "function" or type(value) == "table" or type(value) == "userdata" then
    return quantity.without_jumps(quantity.curve(where, name, value, range, rule))
  end
  return check.value(where, name, value, rule)
end

local function read_latent_heat(where, latent)
  where = where .. ": latent_heat"
  local degrees = { "number", unit = "°C" }
  latent = check.options(where, latent, { heat = { "size", unit = "J/kg" }, from = degrees, to = degrees })
  if latent.to - latent.from < 0.01 then
    check.fail("%s: to must be at least 0.01 K above from, got %g and %g (°C)", where, latent.to, latent.from)
  end
  return latent
end

---Each property as a number or a curve. The heat capacity comes without the latent heat, which is `peak`.
local function curves_of(where, given, range)
  local curves = { peak = 0 } ---@type table<string, number|weft.Curve>
  for _, name in ipairs(util.names(UNITS)) do
    if given[name] ~= nil or name ~= "in_plane_conductivity" then
      curves[name] = read_property(where, name, given[name], range)
    end
  end
  if given.latent_heat then
    local latent = read_latent_heat(where, given.latent_heat)
    local height = 2 * latent.heat / (latent.to - latent.from)
    curves.peak = { at = { latent.from, (latent.from + latent.to) / 2, latent.to }, values = { 0, height, 0 } }
  end
  return curves
end

---Every temperature at which one of the properties has a point.
---@param properties (number|weft.Curve)[]
---@return number[]
function material.knots(properties)
  local knots = {}
  for _, property in ipairs(properties) do
    for _, at in ipairs(type(property) == "table" and property.at or {}) do
      knots[#knots + 1] = at
    end
  end
  return quantity.distinct(knots, 1e-9)
end

---A formula of properties, as a number if they all are, or else as a curve.
local function derive(where, name, properties, formula)
  local function value_at(temperature)
    return formula(util.unpack(util.map(properties, function(property)
      return quantity.at(property, temperature)
    end)))
  end
  local knots = material.knots(properties)
  return #knots == 0 and value_at(0) or quantity.sample(where, name, value_at, knots)
end

local function as_plain_data(property)
  return type(property) == "number" and property
    or util.map(property.at, function(at, i)
      return { at, property.values[i] }
    end)
end

-- Density mixes by volume, heat capacity by mass, and conductivity in series.
local function mix(where, given)
  local vf = check.value(where, "vf", given.vf, "share")
  local function constituent(name)
    local inner = where .. ": " .. name
    local fields = check.options(inner, check.value(where, name, given[name], "table"), CONSTITUENT)
    for _, field in ipairs(util.names(fields)) do
      quantity.refuse_gradient(inner, field, fields[field])
    end
    return curves_of(inner, fields, given.temperature_range)
  end
  local fibre, matrix = constituent "fibre", constituent "matrix"
  local function mixed(name, properties, formula)
    given[name] = given[name] or as_plain_data(derive(where, name, properties, formula))
  end
  mixed("density", { fibre.density, matrix.density }, function(a, b)
    return vf * a + (1 - vf) * b
  end)
  mixed("conductivity", { fibre.conductivity, matrix.conductivity }, function(a, b)
    return 1 / (vf / a + (1 - vf) / b)
  end)
  mixed(
    "heat_capacity",
    { fibre.density, matrix.density, fibre.heat_capacity, matrix.heat_capacity, fibre.peak, matrix.peak },
    function(a, b, a_heat, b_heat, a_peak, b_peak)
      return (vf * a * (a_heat + a_peak) + (1 - vf) * b * (b_heat + b_peak)) / (vf * a + (1 - vf) * b)
    end
  )
end

local function read(where, source, options)
  options = check.value(where, "options", options, { "table", {} })
  if type(source) == "string" then
    local name = check.value(where, "material", source, { util.names(NAMED) })
    source = util.merge(NAMED[name], { name = name })
  elseif type(source) ~= "table" then
    check.fail("%s: material must be a name or a table of properties, got %s", where, check.describe(source))
  end
  local given = check.options(where, util.merge(source, options), RULES)
  if given.preset and check.value(where, "preset", given.preset, { { "default", "paper" } }) == "paper" then
    given.emissivity = options.emissivity or 0
  end
  check.value(where, "emissivity", (quantity.split(given.emissivity)), "share")
  local range = given.temperature_range
  if range and range[1] == range[2] then
    check.fail("%s: temperature_range must be { low, high }, got %s (°C)", where, check.describe(range))
  end
  given.temperature_range = range and { range[1], range[2] }
  if given.fibre or given.matrix then
    mix(where, given)
  elseif given.vf then
    check.fail("%s: vf needs a fibre and a matrix to mix", where)
  end
  given.fibre, given.matrix, given.vf, given.preset = nil, nil, nil, nil
  return given, curves_of(where, given, range)
end

---The fibre fraction of a material that is mixed from its constituents; nil for any other.
---@param source string|table
---@return number?
function material.fibre_fraction(source)
  return (type(source) == "table" and source or NAMED[source] or {}).vf
end

---A bundled material by name, or a user's own from its properties or its constituents.
---@param source string|table "PA66GF", "PPGF" or "steel"; or fields of weft.Material, or `fibre`, `matrix` and `vf`
---@param options? table fields that replace those of `source`; `preset = "paper"` turns radiation off
---@return weft.Material
function material.new(source, options)
  return (read("thermal.material", source, options))
end

---@class weft.SheetLayer a material of one thickness, as the solver takes it
---@field material weft.Material
---@field thickness number
---@field through number|weft.Curve conductivity
---@field lateral number|weft.Curve conductivity
---@field capacity number|weft.Curve per volume
---@field traced table<string, weft.Tensor?> those of the three that carry a gradient
---@field slowest number about the least diffusivity through the thickness
---@field lateral_diffusivity number the greatest
---@field effusivity number the least

local function traced_properties(given, curves)
  local function traced(name)
    return (select(2, quantity.split(given[name])))
  end
  local density, heat_capacity = traced "density", traced "heat_capacity"
  local capacity = density or heat_capacity
  -- With a curve among them the run is refused, and it is enough to know that a gradient was wanted.
  if capacity and type(curves.density) == "number" and type(curves.heat_capacity) == "number" then
    capacity = (density or curves.density) * (heat_capacity or curves.heat_capacity)
  end
  return {
    through = traced "conductivity",
    lateral = traced(given.in_plane_conductivity and "in_plane_conductivity" or "conductivity"),
    capacity = capacity,
  }
end

---@param where string
---@param source any
---@param thickness? number the material's own by default
---@return weft.SheetLayer
function material.layer(where, source, thickness)
  local given, curves = read(where, source)
  local layer = {
    material = given,
    thickness = check.value(where, "thickness", thickness or given.thickness, { "positive", unit = "m" }),
    through = curves.conductivity,
    lateral = curves.in_plane_conductivity or curves.conductivity,
    capacity = derive(where, "heat_capacity", { curves.density, curves.heat_capacity, curves.peak }, function(a, b, c)
      return a * (b + c)
    end),
    traced = traced_properties(given, curves),
    slowest = math.huge,
    lateral_diffusivity = 0,
    effusivity = math.huge,
  }
  local knots = material.knots { layer.through, layer.lateral, layer.capacity }
  for _, at in ipairs(#knots > 0 and knots or { 0 }) do
    local through, capacity = quantity.at(layer.through, at), quantity.at(layer.capacity, at)
    layer.slowest = math.min(layer.slowest, through / capacity)
    layer.lateral_diffusivity = math.max(layer.lateral_diffusivity, quantity.at(layer.lateral, at) / capacity)
    layer.effusivity = math.min(layer.effusivity, math.sqrt(through) * math.sqrt(capacity))
  end
  local depth = layer.thickness / math.sqrt(layer.slowest)
  if not (depth > 1e-12 and depth < 1e12) then
    check.fail("%s: heat would cross this thickness in %.3g s; check the units", where, depth ^ 2)
  end
  layer.slowest = quantity.snap(layer.slowest)
  return layer
end

return material
