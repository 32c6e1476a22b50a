-- Resin filling of a triangle mesh.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local mesh = require "weft.mesh"
local util = require "weft.util"

local WHERE = "rtm.fill"
local SAMPLES_OF_A_FUNCTION = 2001

---@class weft.Inlet
---@field nodes integer[]|weft.Tensor
---@field pressure number|number[]|weft.Tensor|fun(time: number): number in Pa over the vent; a list needs `times`
---@field times? number[]|weft.Tensor in s; the pressure is linear between them and constant beyond
---@field duration? number in s; a function is sampled up to this time, and constant beyond

---@class weft.FillOptions
---@field mesh weft.Mesh
---@field kx weft.Operand in m², along the fibre direction; like the next four, a number or one value per triangle
---@field ky? weft.Operand in m², across it; kx by default
---@field angle? weft.Operand of the fibre direction, in degrees from x towards y
---@field vf weft.Operand
---@field thickness weft.Operand in m
---@field viscosity number in Pa s
---@field inlets weft.Inlet[]
---@field sensors? number[][]|weft.Tensor where to read the pressure
---@field times? number[]|weft.Tensor when to read it

---@class weft.FillResult
---@field fill_time number infinite if the pressure ends before the part is full
---@field arrival weft.Tensor when each node's control volume is full; infinite for a node that stays dry
---@field half_full weft.Tensor when it is half full, which is when the front passes the node
---@field pressures? weft.Tensor {times, sensors}, in Pa
---@field injected_volume number in m³, through the inlets
---@field pore_volume number in m³, without the inlets' own control volumes, which start full

local RULES = {
  mesh = "table",
  kx = { "any", unit = "m²" },
  ky = "any?",
  angle = { "any", 0 },
  vf = "any",
  thickness = { "any", unit = "m" },
  viscosity = { "positive", unit = "Pa s" },
  inlets = "list",
  sensors = "any?",
  times = "any?",
}

local function array_of(name, values)
  if core.is_tensor(values) and values:requires_grad() then
    check.fail("%s: there is no gradient with respect to %s; detach() it", WHERE, name)
  end
  return check.within(WHERE .. ": " .. name, core.tensor, values, "f64")
end

---One value per triangle, each checked by the rule's lowest and highest.
local function property(name, values, count, rule)
  values = array_of(name, values)
  if values:rank() > 1 or (values:rank() == 1 and #values ~= count) then
    check.fail(
      "%s: %s must be a number or have one value for each of %d triangles, got shape %s",
      WHERE,
      name,
      count,
      util.shape_text(values:shape())
    )
  end
  for _, extreme in ipairs { "argmin", "argmax" } do
    local triangle = values:rank() == 1 and values[extreme](values):item()
    check.value(
      WHERE,
      triangle and ("%s of triangle %d"):format(name, triangle) or name,
      triangle and values[triangle] or values:item(),
      rule
    )
  end
  return values:expand(count)
end

local function read_inlet(inlet, number)
  local where = ("%s: inlet %d"):format(WHERE, number)
  inlet = check.options(
    where,
    inlet,
    { nodes = "any", pressure = { "any", unit = "Pa" }, times = "any?", duration = "positive?" }
  )
  local times, pressures = inlet.times, inlet.pressure
  if type(pressures) == "function" then
    times = times
      or create.linspace(
        0,
        check.value(where, "duration", inlet.duration, { "positive", unit = "s" }),
        SAMPLES_OF_A_FUNCTION,
        { dtype = "f64" }
      )
    pressures = array_of("times", times):map(pressures)
  elseif type(pressures) == "number" and not times then
    times, pressures = { 0 }, { check.value(where, "pressure", pressures, { "size", unit = "Pa" }) }
  end
  times, pressures = array_of("times", check.value(where, "times", times, "any")), array_of("pressure", pressures)
  if times:rank() ~= 1 or pressures:rank() ~= 1 or #times ~= #pressures or #times == 0 then
    check.fail(
      "%s: times and pressure must be lists of one length, got shapes %s and %s",
      where,
      util.shape_text(times:shape()),
      util.shape_text(pressures:shape())
    )
  end
  check.value(where, "pressure", pressures:min():item(), { "size", unit = "Pa" })
  local nodes = core.is_tensor(inlet.nodes) and inlet.nodes:dtype() == "bool" and inlet.nodes:nonzero()
    or array_of("nodes", inlet.nodes):flatten()
  if #nodes == 0 or nodes:ne(nodes:floor()):any() then
    check.fail("%s: nodes must be a list of node numbers, with at least one", where)
  end
  return { nodes = nodes, times = times, pressures = pressures }
end

local function in_space(name, points)
  if points:rank() ~= 2 or points:size(2) < 2 or points:size(2) > 3 then
    check.fail(
      "%s: %s must be a list of points { x, y } or { x, y, z }, got shape %s",
      WHERE,
      name,
      util.shape_text(points:shape())
    )
  end
  return points:pad(2, 0, 3 - points:size(2))
end

---Fills a mould whose air escapes freely, by Darcy's law.
---@param options weft.FillOptions
---@return weft.FillResult
return function(options)
  options = check.options(WHERE, options, RULES)
  if not mesh.is_mesh(options.mesh) then
    check.fail("%s: mesh must come from weft.mesh", WHERE)
  elseif (options.sensors == nil) ~= (options.times == nil) then
    check.fail("%s: sensors and times go together", WHERE)
  end
  local count = #options.mesh.triangles
  local columns = {
    property("kx", options.kx, count, { "positive", unit = "m²" }),
    property("ky", options.ky or options.kx, count, { "positive", unit = "m²" }),
    property("angle", options.angle, count, { "number", unit = "degrees" }),
    1 - property("vf", options.vf, count, "fraction"),
    property("thickness", options.thickness, count, { "positive", unit = "m" }),
  }
  local arrival, half_full, pressures, fill_time, injected_volume, pore_volume = check.within(WHERE, core.fill_mesh, {
    nodes = in_space("nodes", options.mesh.nodes),
    triangles = options.mesh.triangles,
    properties = core.methods.stack(columns, 2),
    viscosity = options.viscosity,
    inlets = util.map(options.inlets, read_inlet),
    sensors = options.sensors and in_space("sensors", array_of("sensors", options.sensors))
      or core.zeros({ 0, 3 }, "f64"),
    times = array_of("times", options.times or {}),
  })
  return {
    fill_time = fill_time,
    arrival = arrival,
    half_full = half_full,
    pressures = options.sensors and pressures,
    injected_volume = injected_volume,
    pore_volume = pore_volume,
  }
end
