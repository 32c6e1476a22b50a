-- Triangle meshes, flat or curved, in metres.
require "weft.tensor"
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local util = require "weft.util"
local write_vtu = require "weft.mesh.vtu"

local mesh = {}

---@class weft.Mesh
---@field nodes weft.Tensor {n, 2 or 3}, f64
---@field triangles weft.Tensor {m, 3}, i64 node numbers from 1
---@field node_sets table<string, weft.Tensor> node numbers, by name
---@field triangle_sets table<string, weft.Tensor> triangle numbers, by name
---@field node_ids? weft.Tensor what a file calls each node
---@field element_ids? weft.Tensor what a file calls the element that each triangle comes from
local Mesh = {}
Mesh.__index = Mesh

---Whether the value is a mesh.
---@param value any
---@return boolean
function mesh.is_mesh(value)
  return getmetatable(value) == Mesh
end

---Node or triangle numbers as an i64 tensor, each checked.
local function numbers_within(where, owner, kind, numbers, count)
  local flat = numbers:flatten()
  local wrong = flat:lt(1):either(flat:gt(count)):either(flat:ne(flat:floor())):nonzero()
  if #wrong > 0 then
    check.fail(
      "%s%s names %s %s, but %ss are numbered from 1 to %d",
      where,
      owner and (": %s %d"):format(owner, math.ceil(wrong[1] / numbers:size(2))) or "",
      kind,
      util.number_text(flat[wrong[1]]),
      kind,
      count
    )
  end
  return numbers:to "i64"
end

local function corners_of(name, given, width, node_count)
  local corners = check.within("mesh.new: " .. name .. "s", core.tensor, given or {}, "f64")
  if corners:size() > 0 and (corners:rank() ~= 2 or corners:size(2) ~= width) then
    check.fail("mesh.new: %ss must be {m, %d}, got shape %s", name, width, util.shape_text(corners:shape()))
  end
  return numbers_within("mesh.new", name, "node", corners:reshape(corners:size() / width, width), node_count)
end

local function cross(a, b)
  local ahead, behind = { 2, 3, 1 }, { 3, 1, 2 }
  return a:take(2, ahead) * b:take(2, behind) - a:take(2, behind) * b:take(2, ahead)
end

---Two triangles for each quadrilateral: along its shorter diagonal, unless that lies outside it.
---@param nodes weft.Tensor
---@param quads weft.Tensor
---@return weft.Tensor
function mesh.split_quads(nodes, quads)
  local points = nodes:pad(2, 0, 3 - nodes:size(2))
  local a, b, c, d = util.unpack(util.map({ 1, 2, 3, 4 }, function(corner)
    return points:take(1, quads:select(2, corner))
  end))
  local first_fits = (cross(b - a, c - a) * cross(c - a, d - a)):sum(2):gt(0)
  local second_fits = (cross(c - b, d - b) * cross(d - b, a - b)):sum(2):gt(0)
  local first_is_short = (c - a):square():sum(2):le((d - b):square():sum(2) * (1 + 1e-9))
  local use_first = first_fits:both(first_is_short):either(second_fits:eq(0)):unsqueeze(2)
  return core.ops
    .where(use_first, quads:take(2, { 1, 2, 3, 1, 3, 4 }), quads:take(2, { 2, 3, 4, 2, 4, 1 }))
    :reshape(-1, 3)
end

local function selected(where, kind, selection, count)
  if core.is_tensor(selection) and selection:dtype() == "bool" then
    if selection:size() ~= count then
      check.fail("%s: a mask needs one value for each of %d %ss, got %d", where, count, kind, selection:size())
    end
    return selection:nonzero()
  end
  return numbers_within(where, nil, kind, check.within(where, core.tensor, selection, "f64"):flatten(), count)
end

local function sets_of(kind, given, count)
  local sets = {}
  for _, name in ipairs(util.names(given)) do
    sets[name] = selected(("mesh.new: set '%s'"):format(name), kind, given[name], count)
  end
  return sets
end

---@class weft.MeshOptions
---@field nodes weft.Tensor|number[][]
---@field triangles? weft.Tensor|integer[][]
---@field quads? weft.Tensor|integer[][] each becomes two triangles, which follow the others
---@field node_sets? table<string, weft.Tensor|integer[]> numbers or masks
---@field triangle_sets? table<string, weft.Tensor|integer[]>

---A mesh from its nodes, in m, and its elements.
---@param options weft.MeshOptions
---@return weft.Mesh
function mesh.new(options)
  local given = check.options("mesh.new", options, {
    nodes = "any",
    triangles = "any?",
    quads = "any?",
    node_sets = { "table", {} },
    triangle_sets = { "table", {} },
  })
  local nodes = check.within("mesh.new: nodes", core.tensor, given.nodes, "f64")
  if nodes:rank() ~= 2 or nodes:size(2) < 2 or nodes:size(2) > 3 then
    check.fail("mesh.new: nodes must be {n, 2} or {n, 3}, got shape %s", util.shape_text(nodes:shape()))
  elseif not nodes:is_finite():all() then
    check.fail("mesh.new: node %d is not finite", nodes:is_finite():min(2):argmin():item())
  end
  local triangles = corners_of("triangle", given.triangles, 3, #nodes)
  local quads = corners_of("quad", given.quads, 4, #nodes)
  triangles = #quads > 0 and core.ops.concat { triangles, mesh.split_quads(nodes, quads) } or triangles
  if #triangles == 0 then
    check.fail "mesh.new: a mesh needs triangles or quads"
  end
  return setmetatable({
    nodes = nodes,
    triangles = triangles,
    node_sets = sets_of("node", given.node_sets, #nodes),
    triangle_sets = sets_of("triangle", given.triangle_sets, #triangles),
  }, Mesh)
end

---A rectangle from (0, 0) to `size`, in `cells` { along x, along y }. Nodes are numbered along x first.
---@param options { size: number[], cells: integer|integer[] }
---@return weft.Mesh
function mesh.grid(options)
  options = check.options("mesh.grid", options, { size = "list", cells = "pair" })
  local columns, rows = options.cells[1] + 1, options.cells[2] + 1
  local function coordinates(axis, count)
    return create.linspace(
      0,
      check.value("mesh.grid", "size", options.size[axis], { "positive", unit = "m" }),
      count,
      { dtype = "f64" }
    )
  end
  local x, y = coordinates(1, columns):expand(rows, columns), coordinates(2, rows):unsqueeze(2):expand(rows, columns)
  local first = (core.count_up(rows * columns) + 1):reshape(rows, columns):slice({ 1, -2 }, { 1, -2 }):reshape(-1, 1, 1)
  local corners = first + { { 0, 1, columns + 1 }, { 0, columns + 1, columns } }
  return mesh.new { nodes = core.methods.stack({ x, y }, 3):reshape(-1, 2), triangles = corners:reshape(-1, 3) }
end

local function positions_where(points, test)
  local positions = {}
  for position, point in ipairs(points:totable()) do
    positions[#positions + 1] = test(point[1], point[2], point[3] or 0) and position or nil
  end
  return positions
end

---The numbers of the nodes for which `test(x, y, z)` holds.
---@param test fun(x: number, y: number, z: number): boolean
---@return integer[]
function Mesh:nodes_where(test)
  return positions_where(self.nodes, check.value("nodes_where", "its argument", test, "callable"))
end

---The centre of each triangle.
---@return weft.Tensor
function Mesh:centres()
  return self.nodes:take(1, self.triangles:flatten()):reshape(#self.triangles, 3, -1):mean(2)
end

local function set_named(sets, name)
  for _, own in ipairs(sets[name] and {} or util.names(sets)) do
    name = own:lower() == name:lower() and own or name
  end
  return sets[name]
end

---The nodes that are a corner of any of these triangles.
local function nodes_of(self, triangles)
  local corners = self.triangles:take(1, triangles):flatten()
  return core.tensor(1):expand(#corners):scatter_add(1, corners, #self.nodes):nonzero()
end

---Node numbers from a list, a mask, or the name of a set of nodes or of triangles.
---@param selection string|integer[]|weft.Tensor
---@param where? string for messages
---@return weft.Tensor
function Mesh:select_nodes(selection, where)
  where = where or "select_nodes"
  if type(selection) ~= "string" then
    return selected(where, "node", selection, #self.nodes)
  end
  local triangles = set_named(self.triangle_sets, selection)
  return set_named(self.node_sets, selection)
    or triangles and nodes_of(self, triangles)
    or check.unknown(where, "set", selection, util.names(util.merge(self.node_sets, self.triangle_sets)))
end

---Triangle numbers from a list, a mask or a set's name.
---@param selection string|integer[]|weft.Tensor
---@param where? string for messages
---@return weft.Tensor
function Mesh:select_triangles(selection, where)
  where = where or "select_triangles"
  if type(selection) ~= "string" then
    return selected(where, "triangle", selection, #self.triangles)
  end
  return set_named(self.triangle_sets, selection)
    or check.unknown(where, "set of triangles", selection, util.names(self.triangle_sets))
end

---The nodes within `radius` of a point, or else the nearest one. A point off the mesh is an error.
---@param point number[] in m
---@param radius? number
---@return weft.Tensor
function Mesh:nodes_near(point, radius)
  for axis = 1, math.max(#check.value("nodes_near", "the point", point, "list"), 2) do
    check.value("nodes_near", "each coordinate", point[axis], { "number", unit = "m" })
  end
  local points = self:points()
  local distances = (points - { point[1], point[2], point[3] or 0 }):square():sum(2):sqrt()
  local nearest = distances:argmin():item()
  local beside = nodes_of(self, self.triangles:eq(nearest):max(2):nonzero())
  local reach = #beside > 0 and (points:take(1, beside) - points[nearest]):square():sum(2):max():sqrt():item() or 0
  radius = check.value("nodes_near", "the radius", radius, { "size", 0, unit = "m" })
  if distances[nearest] > math.max(reach, radius) then
    check.fail("nodes_near: %s is %.3g m off the %s", check.describe(point), distances[nearest], tostring(self))
  end
  return distances:le(math.max(radius, distances[nearest])):nonzero()
end

---The nodes as {n, 3}, also for a flat mesh.
---@return weft.Tensor
function Mesh:points()
  return self.nodes:pad(2, 0, 3 - self.nodes:size(2))
end

---The area of each triangle, in m².
---@return weft.Tensor
function Mesh:areas()
  local corners = self:points():take(1, self.triangles:flatten()):reshape(-1, 3, 3)
  local first = corners:select(2, 1)
  return cross(corners:select(2, 2) - first, corners:select(2, 3) - first):square():sum(2):sqrt() / 2
end

---Values at the pixels of a picture. `view` {n, 3} puts each node at x and y in pixels from the top left corner, and at
---a height; the highest surface is the one seen.
---@param view weft.Tensor
---@param rows integer
---@param columns integer
---@return fun(values: weft.Tensor, by_triangle?: boolean): weft.Tensor sample gives {rows, columns}; NaN off the mesh
function Mesh:sampler(view, rows, columns)
  local seen = core.raster_mesh { points = view, corners = self.triangles:flatten(), rows = rows, columns = columns }
  local triangle = seen.triangle:flatten():maximum(1)
  local corners, weights = self.triangles:take(1, triangle):flatten(), seen.weights:reshape(-1, 3)
  return function(values, by_triangle)
    local shown = by_triangle and values:take(1, triangle)
      or core.ops.where(weights:gt(0), values:take(1, corners):reshape(-1, 3) * weights, 0):sum(2)
    return core.ops.where(seen.triangle:gt(0), shown:to("f64"):reshape(rows, columns), 0 / 0)
  end
end

---Writes a .vtu file for ParaView, with the mesh's sets and any further values.
---@param path string
---@param fields? { nodes?: table<string, weft.Tensor>, triangles?: table<string, weft.Tensor> }
function Mesh:save(path, fields)
  write_vtu(path, self, check.options("mesh:save", fields, { nodes = { "table", {} }, triangles = { "table", {} } }))
end

function Mesh:__tostring()
  local size = util.map((self.nodes:max(1) - self.nodes:min(1)):totable(), function(length)
    return util.number_text(length, 4)
  end)
  return ("mesh of %s nodes and %s triangles, %s m"):format(
    util.grouped(#self.nodes),
    util.grouped(#self.triangles),
    table.concat(size, " x ")
  )
end

return mesh
