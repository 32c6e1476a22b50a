-- Resin filling of a triangle mesh.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local meshes = require "weft.mesh"
local new_result = require "weft.rtm.fill_result"
local sample_function = require "weft.sample_function"
local util = require "weft.util"
local zones = require "weft.rtm.zones"

local WHERE = "rtm.fill"
local SAMPLES_OF_A_FUNCTION = 2001
local array_of = zones.array_of

---@alias weft.Drive number|number[]|weft.Tensor|fun(time: number): number

---@class weft.Inlet
---@field nodes string|integer[]|weft.Tensor a set's name, numbers or a mask
---@field pressure? weft.Drive in Pa over the vent; a list needs `times`
---@field flow_rate? weft.Drive in m³/s, in place of the pressure
---@field times? number[]|weft.Tensor in s; the value is linear between them and constant beyond
---@field duration? number in s; a function is sampled up to this time, and constant beyond
---@field opens? number|number[] in s; 0 by default
---@field closes? number|number[]

---@class weft.FillOptions: weft.Preform
---@field mesh weft.Mesh
---@field zones? weft.Zone[]
---@field viscosity number|{ times: number[], values: number[] }|fun(time: number): number in Pa s
---@field gel_time? number in s; the flow stops then
---@field inlets weft.Inlet[]
---@field vents? (string|integer|integer[]|weft.Tensor)[] without any, air escapes everywhere
---@field sensors? number[][]|weft.Tensor where to read the pressure
---@field times? number[]|weft.Tensor when to read it
---@field quiet? boolean keeps the warnings off standard error

local RULES = util.merge(zones.RULES, {
  mesh = "table",
  zones = { "list", {} },
  viscosity = { "any", unit = "Pa s" },
  gel_time = { "positive?", unit = "s" },
  inlets = "list",
  vents = "list?",
  sensors = "any?",
  times = "any?",
  quiet = "flag?",
})
local INLET = {
  nodes = "any",
  pressure = "any?",
  flow_rate = "any?",
  times = "any?",
  duration = "positive?",
  opens = { "any", 0 },
  closes = { "any", {} },
}

local function sample_times(duration)
  return create.linspace(0, duration, SAMPLES_OF_A_FUNCTION, { dtype = "f64" })
end

---A number, a list or a function, as values at times.
local function curve_of(where, name, values, times, rule)
  if type(values) == "function" then
    local source, inverse = values, name == "viscosity" -- which is near infinite at the gel point, unlike its inverse
    local curve = sample_function(where, name, function(time)
      local value = check.value(where, name, source(time), rule)
      return inverse and 1 / value or value
    end, array_of(where, "times", times):totable())
    times, values = curve.at, inverse and 1 / core.tensor(curve.values, "f64") or curve.values
  elseif type(values) == "number" and not times then
    times, values = { 0 }, { values }
  end
  times, values = array_of(where, "times", check.value(where, "times", times, "any")), array_of(where, name, values)
  if times:rank() ~= 1 or values:rank() ~= 1 or #times ~= #values or #times == 0 then
    check.fail(
      "%s: times and %s must be lists of one length, got shapes %s and %s",
      where,
      name,
      util.shape_text(times:shape()),
      util.shape_text(values:shape())
    )
  elseif times:slice({ 2 }):lt(times:slice { 1, -2 }):any() then
    check.fail("%s: the times must ascend", where)
  end
  check.value(where, name, values:min():item(), rule)
  check.value(where, name, values:max():item(), rule)
  return { times = times, values = values }
end

---The times at which an inlet opens, closes, opens again and so on.
local function switches_of(where, inlet)
  local opens, closes =
    array_of(where, "opens", inlet.opens):flatten(), array_of(where, "closes", inlet.closes):flatten()
  local switches = {}
  for number = 1, #opens + #closes do
    local name, list = util.unpack(number % 2 == 1 and { "opens", opens } or { "closes", closes })
    local time = math.ceil(number / 2) <= #list and list[math.ceil(number / 2)]
    if not time or (number > 1 and time <= switches[number - 1]) then
      check.fail("%s: it must open and close in turn, at times that ascend", where)
    end
    switches[number] = check.value(where, name, time, { "size", unit = "s" })
  end
  return switches
end

local function nodes_of(where, mesh, selection)
  local nodes = mesh:select_nodes(selection, where)
  return #nodes > 0 and nodes or check.fail("%s has no nodes", where)
end

local function read_inlet(mesh, given, number)
  local where = ("%s: inlet %d"):format(WHERE, number)
  local inlet = check.options(where, given, INLET)
  if (inlet.pressure == nil) == (inlet.flow_rate == nil) then
    check.fail("%s: give either pressure (Pa) or flow_rate (m³/s)", where)
  end
  local name, times = inlet.pressure and "pressure" or "flow_rate", inlet.times
  if type(inlet[name]) == "function" and not times then
    times = sample_times(check.value(where, "duration", inlet.duration, { "positive", unit = "s" }))
  end
  return {
    nodes = nodes_of(where, mesh, inlet.nodes),
    drive = curve_of(where, name, inlet[name], times, { "size", unit = inlet.pressure and "Pa" or "m³/s" }),
    by_rate = inlet.flow_rate ~= nil,
    switches = switches_of(where, inlet),
  }
end

---Cure raises a viscosity by factors, so a table is interpolated in its logarithm.
local function refined(curve)
  local times = core.ops.concat({ curve.times, sample_times(curve.times[-1] - curve.times[1]) + curve.times[1] }):sort()
  local spans = curve.times:slice { 2 } - curve.times:slice { 1, -2 }
  if not spans:gt(0):all() then
    check.fail("%s: viscosity: the times must ascend", WHERE)
  end
  local left = times:bucket(curve.times):to("i64"):clamp(2, #curve.times):to "i64" - 1
  local share, logs = (times - curve.times:take(1, left)) / spans:take(1, left), curve.values:log()
  return { times = times, values = (logs:take(1, left) * (1 - share) + logs:take(1, left + 1) * share):exp() }
end

local function read_viscosity(options)
  local given, rule = options.viscosity, { "positive", unit = "Pa s" }
  if type(given) == "function" then
    local gel_time = options.gel_time or check.fail("%s: a viscosity that is a function needs gel_time (s)", WHERE)
    -- Many laws are infinite at the gel point itself.
    return curve_of(WHERE, "viscosity", given, sample_times(gel_time * (1 - 1e-6)), rule)
  elseif type(given) ~= "table" then
    return { times = { 0 }, values = { check.value(WHERE, "viscosity", given, rule) } }
  end
  given = check.options(WHERE .. ": viscosity", given, { times = "any", values = "any" })
  local curve = curve_of(WHERE, "viscosity", given.values, given.times, rule)
  return #curve.times > 1 and refined(curve) or curve, curve.times[-1]
end

local function sensor_points(given)
  local points = array_of(WHERE, "sensors", given)
  if points:rank() ~= 2 or points:size(2) < 2 or points:size(2) > 3 then
    check.fail(
      "%s: sensors must be a list of points { x, y } or { x, y, z }, got shape %s",
      WHERE,
      util.shape_text(points:shape())
    )
  end
  return points:pad(2, 0, 3 - points:size(2))
end

---Fills a mould by Darcy's law. `arrival`, `half_full` and `pressures` have gradients with respect to `kx`, `ky`,
---`angle`, `vf` and `thickness`.
---@param options weft.FillOptions
---@return weft.FillResult
return function(options)
  options = check.options(WHERE, options, RULES)
  local mesh = options.mesh
  if not meshes.is_mesh(mesh) then
    check.fail("%s: mesh must come from weft.mesh", WHERE)
  elseif (options.sensors == nil) ~= (options.times == nil) then
    check.fail("%s: sensors and times go together", WHERE)
  end
  local preform, viscosity, known_until = zones.properties(WHERE, options), read_viscosity(options)
  local scalars = core.methods.stack({ preform.kx, preform.ky, preform.angle, 1 - preform.vf, preform.thickness }, 2)
  local vents = util.map(options.vents or {}, function(vent, number)
    return nodes_of(("%s: vent %d"):format(WHERE, number), mesh, vent)
  end)
  local problem = {
    nodes = mesh:points(),
    triangles = mesh.triangles,
    properties = core.ops.concat({ scalars, preform.direction }, 2),
    viscosity = viscosity,
    stop_time = options.gel_time or math.huge,
    inlets = util.map(options.inlets, function(inlet, number)
      return read_inlet(mesh, inlet, number)
    end),
    vents = vents[1] and core.ops.concat(vents),
    sensors = options.sensors and sensor_points(options.sensors) or core.zeros({ 0, 3 }, "f64"),
    times = array_of(WHERE, "times", options.times or {}),
  }
  local context = { mesh = mesh, preform = preform, problem = problem, viscosity_known_until = known_until }
  problem.with_history = problem.properties:requires_grad()
  local result = new_result(context, check.within(WHERE, core.fill_mesh, problem))
  for _, warning in ipairs(options.quiet and {} or result.warnings) do
    io.stderr:write(WHERE, ": warning: ", warning, "\n")
  end
  return result
end
