-- The preform of a part: a fabric or a stack of plies for the whole mesh, and others for zones of it.
local check = require "weft.check"
local core = require "weft.native"
local read_table = require "weft.read.table"
local util = require "weft.util"

local zones = {}

---@class weft.Ply
---@field kx number in m², along its fibres
---@field ky? number across them; kx by default
---@field angle? number in degrees from the reference direction
---@field vf number
---@field thickness number in m

---Each value is a number, or has one value for each triangle.
---@class weft.Preform
---@field kx? weft.Operand in m², along the fibre direction
---@field ky? weft.Operand across it; kx by default
---@field angle? weft.Operand of the fibres, in degrees from `direction`
---@field vf? weft.Operand
---@field thickness? weft.Operand in m
---@field direction? number[]|weft.Tensor { x, y, z }, projected onto each triangle; the x axis by default
---@field plies? weft.Ply[] in place of kx, ky, vf and thickness; `angle` turns the whole stack

---@class weft.Zone: weft.Preform
---@field triangles string|integer[]|weft.Tensor a set's name, numbers or a mask

local ORDER = { "kx", "ky", "angle", "vf", "thickness" }
local PLY = {
  kx = { "positive", unit = "m²" },
  ky = { "positive?", unit = "m²" },
  angle = { "number", 0, unit = "degrees" },
  vf = { "fraction" },
  thickness = { "positive", unit = "m" },
}
zones.RULES =
  { kx = "any?", ky = "any?", angle = "any?", vf = "any?", thickness = "any?", direction = "any?", plies = "list?" }

---@param where string
---@param name string
---@param values any
---@return weft.Tensor
function zones.array_of(where, name, values)
  if core.is_tensor(values) and values:requires_grad() then
    check.fail("%s: there is no gradient with respect to %s; detach() it", where, name)
  end
  return check.within(where .. ": " .. name, core.tensor, values, "f64")
end

---The fabric that carries the same flow as the plies side by side: their thickness-weighted mean.
local function homogenised(where, plies)
  local xx, yy, xy, fibre, thickness = 0, 0, 0, 0, 0
  for number = 1, check.value(where, "the number of plies", #plies, "count") do
    local ply = check.options(("%s: ply %d"):format(where, number), plies[number], PLY)
    local cosine, sine = math.cos(math.rad(ply.angle)), math.sin(math.rad(ply.angle))
    local along, across = ply.kx * ply.thickness, (ply.ky or ply.kx) * ply.thickness
    xx, yy = xx + along * cosine ^ 2 + across * sine ^ 2, yy + along * sine ^ 2 + across * cosine ^ 2
    xy, fibre, thickness =
      xy + (along - across) * sine * cosine, fibre + ply.vf * ply.thickness, thickness + ply.thickness
  end
  local mean, spread = (xx + yy) / 2, math.sqrt(((xx - yy) / 2) ^ 2 + xy ^ 2)
  return {
    kx = (mean + spread) / thickness,
    ky = (mean - spread) / thickness,
    angle = math.deg(core.ops.atan2(core.tensor(2 * xy, "f64"), xx - yy):item()) / 2,
    vf = fibre / thickness,
    thickness = thickness,
  }
end

---A number, or one value per triangle, checked at its lowest and highest.
local function property(where, name, values, count)
  values = core.is_tensor(values) and values:to "f64" or zones.array_of(where, name, values)
  if values:rank() > 1 or (values:rank() == 1 and #values ~= count) then
    check.fail(
      "%s: %s must be a number or have one value for each of %d triangles, got shape %s",
      where,
      name,
      count,
      util.shape_text(values:shape())
    )
  end
  for _, extreme in ipairs { "argmin", "argmax" } do
    local triangle = values:rank() == 1 and values[extreme](values):item()
    local label = triangle and ("%s of triangle %d"):format(name, triangle) or name
    check.value(where, label, triangle and values[triangle] or values:item(), PLY[name])
  end
  return values
end

local function direction_of(where, given, count)
  local direction = zones.array_of(where, "direction", given)
  local fits = direction:rank() == 1 or (direction:rank() == 2 and #direction == count)
  if not fits or direction:size(-1) < 2 or direction:size(-1) > 3 or not direction:square():sum(-1):gt(0):all() then
    check.fail("%s: direction must be { x, y, z } and not zero, or one such row for each triangle", where)
  end
  return direction:pad(direction:rank(), 0, 3 - direction:size(-1))
end

---Overwrites what `given` states, within `mask`. `turn` is the angle of a stack's major axis within the stack.
local function lay(where, columns, given, mask, count)
  ---@type table<string, any>
  local stated = { turn = (given.kx or given.ky) and 0 }
  if given.plies then
    if given.kx or given.ky or given.vf or given.thickness then
      check.fail("%s: give either plies, or kx, ky, vf and thickness", where)
    end
    stated = homogenised(where, given.plies)
    stated.turn, stated.angle = stated.angle, nil
  end
  for _, name in ipairs(ORDER) do
    stated[name] = given[name] and property(where, name, given[name], count) or stated[name]
  end
  stated.ky = stated.ky or stated.kx
  stated.direction = given.direction and direction_of(where, given.direction, count)
  for name, values in pairs(stated) do
    columns[name] = core.ops.where(name == "direction" and mask:unsqueeze(2) or mask, values, columns[name])
  end
end

---The values of each triangle. A later zone lies over an earlier one, and keeps what it does not state.
---@param where string
---@param options weft.FillOptions
---@return table<string, weft.Tensor> columns # kx, ky, angle, vf, thickness and direction
function zones.properties(where, options)
  local mesh, count = options.mesh, #options.mesh.triangles
  local zero, unset = core.tensor(0, "f64"), core.tensor(0 / 0, "f64")
  local columns =
    { kx = unset, ky = unset, vf = unset, thickness = unset, angle = zero, turn = zero, direction = zero:expand(3) }
  lay(where, columns, options, core.tensor(true):expand(count), count)
  for number, given in ipairs(options.zones) do
    local here = ("%s: zone %d"):format(where, number)
    local zone = check.options(here, given, util.merge(zones.RULES, { triangles = "any" }))
    local members = mesh:select_triangles(zone.triangles, here)
    check.value(here, "the number of triangles", #members, "count")
    lay(here, columns, zone, core.tensor(1):expand(#members):scatter_add(1, members, count):gt(0), count)
  end
  for _, name in ipairs(ORDER) do
    local bare = columns[name]:is_nan():expand(count):nonzero()
    if #bare > 0 then
      local unit, which = PLY[name].unit, (" for %d triangles that are in no zone, such as %d"):format(#bare, bare[1])
      check.fail(
        "%s: %s%s is missing%s",
        where,
        name,
        unit and " (" .. unit .. ")" or "",
        #bare < count and which or ""
      )
    end
  end
  columns.angle, columns.turn = columns.angle + columns.turn, nil
  for name, values in pairs(columns) do
    columns[name] = name == "direction" and values:expand(count, 3) or values:expand(count)
  end
  return columns
end

local COLUMNS = { kx = "kx_m2", ky = "ky_m2", angle = "angle_deg", vf = "vf", thickness = "thickness_mm" }
local DIRECTION = { "direction_x", "direction_y", "direction_z" }

---Zones from a table with one row for each ply: set, kx_m2, vf and thickness_mm, and optionally ky_m2, angle_deg,
---direction_x, direction_y and direction_z.
---@param path string
---@return weft.Zone[]
function zones.read(path)
  local sheet, list, by_set = read_table(path), {}, {}
  local function cell(column, row, is_optional)
    local value = (sheet:find(column) or not is_optional) and sheet:column(column, { complete = not is_optional })[row]
    return value == value and value or nil
  end
  sheet:refuse_near_misses({ "ky_m2", "angle_deg", util.unpack(DIRECTION) }, { "ky", "angle", "direction" })
  for row, set in ipairs(sheet:text "set") do
    if not by_set[set] then
      by_set[set] = { triangles = set, plies = {} }
      list[#list + 1] = by_set[set]
    end
    local ply, direction = {}, {}
    for _, name in ipairs(ORDER) do
      local value = cell(COLUMNS[name], row, name == "ky" or name == "angle")
      ply[name] = check.value(sheet:place(row), COLUMNS[name], value, { PLY[name][1], PLY[name][2] })
    end
    ply.thickness = ply.thickness / 1e3
    table.insert(by_set[set].plies, ply)
    for axis, column in ipairs(DIRECTION) do
      direction[axis] = cell(column, row, true) or 0
      by_set[set].direction = direction[axis] ~= 0 and direction or by_set[set].direction
    end
  end
  return list
end

return zones
