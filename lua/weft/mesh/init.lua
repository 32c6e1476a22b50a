-- Triangle meshes: made in Lua, or read from Gmsh, Nastran and Abaqus files.
local mesh = require "weft.mesh.mesh"

return { new = mesh.new, grid = mesh.grid, is_mesh = mesh.is_mesh, read = require("weft.mesh.read").file }
