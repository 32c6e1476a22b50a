-- VTK's XML format for unstructured grids. Arrays are binary, since its text form has no infinity or NaN.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local util = require "weft.util"

local TYPES = { f64 = "Float64", f32 = "Float32", i64 = "Int64", u16 = "UInt16", u8 = "UInt8", bool = "UInt8" }
local TRIANGLE = 5
local TEMPLATE = [[
<?xml version="1.0"?>
<VTKFile type="UnstructuredGrid" version="1.0" byte_order="LittleEndian" header_type="UInt64">
<UnstructuredGrid>
<Piece NumberOfPoints="%d" NumberOfCells="%d">
<Points>
%s</Points>
<Cells>
%s</Cells>
<PointData>
%s</PointData>
<CellData>
%s</CellData>
</Piece>
</UnstructuredGrid>
</VTKFile>
]]

local function array(name, values)
  local bytes = core.tensor_to_bytes(values)
  return ('<DataArray Name="%s" type="%s"%s format="binary">%s</DataArray>\n'):format(
    name:gsub("%c", " "):gsub('[&<>"]', function(character)
      return ("&#%d;"):format(character:byte())
    end),
    TYPES[values:dtype()],
    values:rank() == 2 and (' NumberOfComponents="%d"'):format(values:size(2)) or "",
    core.base64(core.tensor_to_bytes(core.tensor({ #bytes }, "i64")) .. bytes)
  )
end

local function arrays(kind, count, fields, sets)
  fields = util.merge(fields)
  for name, members in pairs(sets) do
    fields["set " .. name] = core.tensor(1):expand(#members):scatter_add(1, members, count):gt(0)
  end
  return table.concat(util.map(util.names(fields), function(name)
    local values = check.value("mesh:save", name, fields[name], "tensor")
    if values:rank() < 1 or values:rank() > 2 or #values ~= count then
      check.fail("mesh:save: %s needs a row for each of %d %s, got %s", name, count, kind, check.describe(values))
    end
    return array(name, values)
  end))
end

---@param path string
---@param mesh weft.Mesh
---@param fields { nodes: table<string, weft.Tensor>, triangles: table<string, weft.Tensor> }
return function(path, mesh, fields)
  if files.extension(check.value("mesh:save", "the file name", path, "text")) ~= "vtu" then
    check.fail("mesh:save: the name must end in .vtu, got %s", path)
  end
  local count = #mesh.triangles
  local cells = array("connectivity", mesh.triangles:flatten() - 1)
    .. array("offsets", (core.count_up(count) + 1) * 3)
    .. array("types", core.tensor(TRIANGLE, "u8"):expand(count))
  files.write_text(
    path,
    TEMPLATE:format(
      #mesh.nodes,
      count,
      array("Points", mesh:points()),
      cells,
      arrays("nodes", #mesh.nodes, fields.nodes, mesh.node_sets),
      arrays("triangles", count, fields.triangles, mesh.triangle_sets)
    )
  )
end
