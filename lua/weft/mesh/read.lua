-- Mesh files, by their extension.
local check = require "weft.check"
local files = require "weft.files"
local nastran = require "weft.mesh.nastran"
local new_draft = require "weft.mesh.draft"
local util = require "weft.util"

local read = {}

local LARGEST_FILE = 2 ^ 29
local METRES = { m = 1, cm = 1e-2, mm = 1e-3, ["in"] = 0.0254 }
local LARGEST_LIKELY_PART = 150 -- m; longer than any wind turbine's blade

read.FORMATS = {
  msh = require "weft.mesh.gmsh",
  inp = require "weft.mesh.abaqus",
  bdf = nastran,
  dat = nastran,
  nas = nastran,
  fem = nastran,
}

---Reads a Gmsh, Nastran or Abaqus shell mesh, and prints its size to standard error, so that a wrong unit is seen.
---@param path string
---@param options? { unit?: "m"|"cm"|"mm"|"in", quiet?: boolean } metres, unless the file states its unit
---@return weft.Mesh
function read.file(path, options)
  options = check.options("mesh.read", options, { unit = "text?", quiet = "flag?" })
  local parse = read.FORMATS[files.extension(check.value("mesh.read", "the file name", path, "text"))]
  if not parse then
    check.fail("mesh.read: the name must end in .%s, got %s", table.concat(util.names(read.FORMATS), ", ."), path)
  end
  check.value("mesh.read", "unit", options.unit, { util.names(METRES), "m" })
  local draft = new_draft(path, files.read_text(path, LARGEST_FILE))
  parse(draft)
  local unit = options.unit or draft.unit or "m"
  local mesh = draft:finish(METRES[unit])
  if not options.quiet then
    local is_huge = (mesh.nodes:max(1) - mesh.nodes:min(1)):max():item() > LARGEST_LIKELY_PART
    io.stderr:write(
      ("%s: %s (lengths read as %s%s)\n"):format(path, tostring(mesh), unit, is_huge and "; is that unit right?" or "")
    )
  end
  return mesh
end

return read
