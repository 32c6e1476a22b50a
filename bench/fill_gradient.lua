-- The processor time of rtm.fill with its gradient, in forward runs, on a random plate with a central inlet.
-- usage: bin/weft run bench/fill_gradient.lua [NODES]
local core = require "weft.native"
local weft = require "weft"

local cells = math.ceil(math.sqrt(tonumber((...)) or 5000)) - 1
local mesh, F64 = weft.mesh.grid { size = { 1, 1 }, cells = cells }, { dtype = "f64" }
local kx = ((weft.randn(#mesh.triangles, F64) / 3):exp() * 1e-10):requires_grad(true)
local vf = (0.45 + 0.1 * weft.rand(#mesh.triangles, F64)):requires_grad(true)
local part = { mesh = mesh, kx = kx, ky = 5e-11, vf = vf, thickness = 3e-3, viscosity = 0.1 }
part.inlets = { { nodes = mesh:nodes_near({ 0.5, 0.5 }, 0.03), pressure = 1e5 } }
part.sensors, part.times = weft.rand(20, 2, F64), weft.linspace(0, 4000, 100)

local function loss()
  local fill = weft.rtm.fill(part)
  return fill.arrival:mean() + fill.pressures:mean()
end

local function least_seconds(action)
  local least = math.huge
  for _ = 1, math.max(3, math.floor(1e5 / #mesh.nodes)) do
    local start = os.clock()
    weft.scope(action)
    least = math.min(least, os.clock() - start)
  end
  return least
end

weft.threads(1)
local forward = least_seconds(function()
  weft.no_grad(loss)
end)
local both = least_seconds(function()
  weft.grad(loss(), { kx, vf })
end)
print(core.json_encode {
  workload = "fill_gradient",
  nodes = #mesh.nodes,
  forward_ms = 1e3 * forward,
  with_gradient_ms = 1e3 * both,
  forward_runs = both / forward,
})
