-- What a face of the sheet exchanges heat with during one stage.
local check = require "weft.check"
local core = require "weft.native"
local material = require "weft.thermal.material"
local polygon = require "weft.thermal.polygon"
local quantity = require "weft.thermal.quantity"
local util = require "weft.util"

local boundary = {}

---@class weft.Product a number or map, times a curve over time and, for h, one over the face's temperature
---@field [1]? weft.Operand 1 by default
---@field by_time? weft.CurveSource over seconds from the start of the stage
---@field by_temperature? weft.CurveSource over °C

---@alias weft.BoundaryValue weft.Operand|weft.Product|fun(time: number): number

---@class weft.Exposure
---@field h? weft.BoundaryValue in W/(m² K)
---@field temperature? weft.BoundaryValue of the air or the mould
---@field flux? weft.BoundaryValue in W/m², into the sheet
---@field fixed? weft.BoundaryValue the face's own temperature
---@field emissivity? number|weft.Tensor the material's where the face is open to the air, and 0 in contact
---@field surroundings? weft.BoundaryValue what the face radiates to; `temperature` by default
---@field contact? boolean whether a mould covers it; true by default inside a polygon

---@class weft.Boundary: weft.Exposure
---@field polygon? number[][]|weft.Tensor where the fields above apply
---@field elsewhere? weft.Exposure what applies outside it
---@field mould? true|{ material?: string|table, thickness?: number, probes?: number[][] } makes the mould conduct

-- A film so strong that 10 MW/m² leaves the face 1 mK from its fixed temperature.
local FIXING_FILM = 1e10
-- In °C. A function of the face's temperature is sampled over this range, unless the material has its own.
local SAMPLED_TEMPERATURES = { -100, 1500 }
local MOULD_THICKNESS = 12e-3

local TEMPERATURE = { "temperature" }
local VALUE_RULES = {
  h = { "size", unit = "W/(m² K)" },
  flux = { "number", unit = "W/m²" },
  temperature = TEMPERATURE,
  fixed = TEMPERATURE,
  surroundings = TEMPERATURE,
}
local EXPOSURE = {
  h = "any?",
  temperature = "any?",
  flux = "any?",
  fixed = "any?",
  surroundings = "any?",
  emissivity = "any?",
  contact = "flag?",
}
local FACE = util.merge(EXPOSURE, { polygon = "any?", elsewhere = "table?", mould = "any?" })
local PRODUCT = { "value", value = { "any", 1 }, by_time = "any?", by_temperature = "any?" }

---@class weft.Field
---@field value number|weft.Tensor a map, also for a number that carries a gradient
---@field uniform boolean whether it was given as a number
---@field by_time? weft.Curve
---@field by_temperature? weft.Curve
---@field lowest number
---@field highest number

---@class weft.FaceSetting
---@field size number[]
---@field nodes integer[]
---@field duration number
---@field material weft.Material the one at this face

local function constant(value)
  return { value = value, uniform = true, lowest = value, highest = value }
end

local function multiply(field, curve)
  local low, high = quantity.extremes(curve.values)
  field.lowest, field.highest =
    quantity.extremes { field.lowest * low, field.lowest * high, field.highest * low, field.highest * high }
  return curve
end

---@return weft.Field
local function read_field(where, name, given, setting)
  local rule = VALUE_RULES[name]
  local named = type(given) == "table" and #util.names(given) > 0
  local product = named and check.options(where .. ": " .. name, given, PRODUCT)
    or type(given) == "function" and { value = 1, by_time = given }
    or { value = given }
  local plain, traced = quantity.split(product.value)
  local field
  if type(plain) == "table" or core.is_tensor(plain) then
    local map, lowest, highest = quantity.array(where, name, plain, rule)
    local shape, wanted = util.shape_text(map:shape()), util.shape_text(setting.nodes)
    if shape ~= wanted then
      check.fail("%s: %s must be a number or a map of shape %s, like initial, got shape %s", where, name, wanted, shape)
    end
    field = { value = map, uniform = false, lowest = lowest, highest = highest }
  else
    field = constant(quantity.number(where, name, plain, rule))
  end
  field.value = traced and traced:expand(setting.nodes) or field.value
  if product.by_time then
    field.by_time = multiply(field, quantity.curve(where, name, product.by_time, { 0, setting.duration }, rule))
  end
  if product.by_temperature and name ~= "h" then
    check.fail("%s: only h can depend on temperature, and %s cannot", where, name)
  elseif product.by_temperature then
    local range = setting.material.temperature_range or SAMPLED_TEMPERATURES
    local curve = quantity.curve(where, name, product.by_temperature, range, rule)
    field.by_temperature = multiply(field, quantity.without_jumps(curve))
  end
  quantity.number(where, name, field.lowest, rule)
  quantity.number(where, name, field.highest, rule)
  return field
end

---@return weft.Field
local function read_emissivity(where, given, nodes)
  local plain, traced = quantity.split(given)
  local field = constant(check.value(where, "emissivity", plain, "share"))
  field.value = traced and traced:expand(nodes) or field.value
  return field
end

local function read_exposure(where, given, setting, in_contact)
  local fields = {}
  for _, name in ipairs(util.names(VALUE_RULES)) do
    fields[name] = given[name] ~= nil and read_field(where, name, given[name], setting) or nil
  end
  if given.contact ~= nil then
    in_contact = given.contact
  end
  local open = not (in_contact or fields.fixed) and (next(fields) ~= nil or given.contact == false)
  local emissivity =
    read_emissivity(where, given.emissivity or open and setting.material.emissivity or 0, setting.nodes)
  -- An emissivity of 0 still has a gradient, which depends on the surroundings.
  local radiates = emissivity.highest > 0 or core.is_tensor(emissivity.value)
  if fields.fixed then
    if fields.h or fields.temperature or fields.flux or fields.surroundings or radiates then
      check.fail("%s: a face at a fixed temperature takes no h, temperature, flux or radiation", where)
    end
    fields = { h = constant(FIXING_FILM), temperature = fields.fixed }
  elseif fields.h and not fields.temperature then
    check.fail("%s: h needs the temperature (°C) of the air or the mould", where)
  elseif fields.temperature and not fields.h then
    check.fail("%s: temperature needs h; use fixed to hold the face itself at a temperature", where)
  elseif radiates and not (fields.surroundings or fields.temperature) then
    check.fail("%s: the face radiates, so it needs surroundings (°C), or emissivity = 0", where)
  elseif fields.surroundings and not given.emissivity and not radiates then
    check.fail("%s: surroundings needs an emissivity", where)
  elseif fields.h and fields.h.highest > FIXING_FILM then
    check.fail("%s: h can be at most %g, got %g (W/(m² K)); use fixed", where, FIXING_FILM, fields.h.highest)
  end
  return {
    h = fields.h or constant(0),
    temperature = fields.temperature or constant(0),
    flux = fields.flux or constant(0),
    surroundings = radiates and (fields.surroundings or fields.temperature) or constant(0),
    emissivity = emissivity,
  }
end

local function read_mould(where, given, face)
  local rules = { material = { "any", "steel" }, thickness = { "positive?", unit = "m" }, probes = "any?" }
  local options = check.options(where .. ": mould", given.mould ~= true and given.mould or nil, rules)
  local start = face.covered.temperature
  if not given.h or not start.uniform or start.by_time then
    check.fail("%s: a conducting mould needs h, and one number as the temperature that it starts at", where)
  end
  where = where .. ": mould"
  return {
    where = where,
    layer = material.layer(where, options.material, options.thickness or MOULD_THICKNESS),
    probes = options.probes and quantity.points(where, "probes", options.probes, 3, "{ x, y, depth }") or {},
    temperature = start,
    coverage = face.coverage,
  }
end

---A face as the core takes it. Without `given` it is insulated.
---@param where string
---@param given? weft.Boundary
---@param setting weft.FaceSetting
---@return table
function boundary.read(where, given, setting)
  local options = check.options(where, given, FACE)
  if (options.polygon == nil) ~= (options.elsewhere == nil) then
    check.fail("%s: polygon and elsewhere go together; elsewhere = {} is insulated", where)
  end
  local outside = where .. ": elsewhere"
  local face = {
    covered = read_exposure(where, options, setting, options.polygon or options.mould),
    elsewhere = read_exposure(outside, check.options(outside, options.elsewhere, EXPOSURE), setting, false),
    coverage = { value = options.polygon and polygon.cover(where, options.polygon, setting.size, setting.nodes) or 1 },
  }
  if options.polygon and face.coverage.value:max():item() == 0 then
    check.fail("%s: the polygon lies outside the sheet; its corners are in m from the sheet's corner", where)
  end
  face.mould = options.mould and read_mould(where, options, face) or nil
  return face
end

return boundary
