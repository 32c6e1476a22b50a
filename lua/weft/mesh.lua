-- Triangle meshes, flat or curved, in metres.
require "weft.tensor"
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local util = require "weft.util"

local mesh = {}

---@class weft.Mesh
---@field nodes weft.Tensor {n, 2 or 3}, f64
---@field triangles weft.Tensor {m, 3}, i64 node numbers from 1
local Mesh = {}
Mesh.__index = Mesh

---@param value any
---@return boolean
function mesh.is_mesh(value)
  return getmetatable(value) == Mesh
end

---@param options { nodes: weft.Tensor|number[][], triangles: weft.Tensor|integer[][] }
---@return weft.Mesh
function mesh.new(options)
  options = check.options("mesh.new", options, { nodes = "any", triangles = "any" })
  local nodes = check.within("mesh.new: nodes", core.tensor, options.nodes, "f64")
  local corners = check.within("mesh.new: triangles", core.tensor, options.triangles, "f64")
  if nodes:rank() ~= 2 or nodes:size(2) < 2 or nodes:size(2) > 3 then
    check.fail("mesh.new: nodes must be {n, 2} or {n, 3}, got shape %s", util.shape_text(nodes:shape()))
  elseif corners:rank() ~= 2 or corners:size(2) ~= 3 or #corners == 0 then
    check.fail("mesh.new: triangles must be {m, 3}, got shape %s", util.shape_text(corners:shape()))
  elseif not nodes:is_finite():all() then
    check.fail("mesh.new: node %d is not finite", nodes:is_finite():min(2):argmin():item())
  end
  local wrong = corners:lt(1):either(corners:gt(#nodes)):either(corners:ne(corners:floor())):nonzero()
  if #wrong > 0 then
    check.fail(
      "mesh.new: triangle %d names node %s, but nodes are numbered from 1 to %d",
      math.ceil(wrong[1] / 3),
      util.number_text(corners:flatten()[wrong[1]]),
      #nodes
    )
  end
  return setmetatable({ nodes = nodes, triangles = corners:to "i64" }, Mesh)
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
