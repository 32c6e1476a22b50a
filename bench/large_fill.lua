-- Times rtm.fill on a square plate with a central gate, vented corners and an irregular mesh.
-- usage: bin/weft run bench/large_fill.lua [NODES]
local core = require "weft.native"
local weft = require "weft"

local cells = math.ceil(math.sqrt(tonumber((...)) or 200000)) - 1
local grid = weft.mesh.grid { size = { 1, 1 }, cells = cells }
local is_inner = grid.nodes:gt(0):both(grid.nodes:lt(1))
local shifts = (weft.generator(1):rand(#grid.nodes, 2) - 0.5) * (0.4 / cells) * is_inner
local mesh = weft.mesh.new { nodes = grid.nodes + shifts, triangles = grid.triangles }
local start = weft.clock()
local fill = weft.rtm.fill {
  mesh = mesh,
  kx = 1e-10,
  ky = 5e-11,
  angle = 30,
  vf = 0.5,
  thickness = 3e-3,
  viscosity = 0.1,
  inlets = { { nodes = mesh:nodes_near({ 0.5, 0.5 }, 0.01), pressure = 1e5 } },
  vents = { is_inner:sum(2):eq(0) },
}
local seconds, status = weft.clock() - start, io.open "/proc/self/status"
print(core.json_encode {
  workload = "large_fill",
  nodes = #mesh.nodes,
  ms = math.floor(1e3 * seconds),
  peak_mib = status and math.ceil(status:read("*a"):match "VmHWM:%s*(%d+)" / 1024),
  threads = weft.threads(),
  fill_time_s = fill.fill_time,
  dry_spots = #fill.dry_spots,
})
