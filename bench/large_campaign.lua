-- The time and the peak resident memory of a stored campaign and of one pass over it, on a rig of 40 x 30 pixels.
local weft = require "weft"

local p, run = weft.recipe({ name = "large_campaign", parameters = { count = { "count", 24000 } } }, ...)

local rig = weft.rtm.rig {
  name = "coarse",
  plate = { width = 0.4, height = 0.3, cavity = 0.003 },
  inlet = { radius = 0.012, pressure = 1e5 },
  camera = { pixel = 0.01, frame_rate = 10 },
  fabric = { vf = 0.45, reference_vf = 0.45, k1 = 80e-12, k2 = 40e-12, k1_decay = 12, k2_decay = 15 },
  fluid = { viscosity = 0.1 },
}
local started = weft.clock()
local runs = weft.rtm.campaign { rig = rig, count = p.count, store = run:store "runs", progress = false }
local next_batch = runs:batches { size = 32, shuffle = true }
repeat
until not weft.scope(function()
  return next_batch() ~= nil
end)
local seconds = weft.clock() - started
local peak = assert(io.open "/proc/self/status"):read("*a"):match "VmHWM:%s*(%d+)" / 1024
print(("%d runs: %.1f s, peak %.0f MiB"):format(p.count, seconds, peak))
run:finish { seconds = seconds, peak_mib = peak }
