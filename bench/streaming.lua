-- Makes a stored data set, trains on it for one epoch, and prints the times and the peak resident memory.
-- Under a cap: (ulimit -v 2097152; weft run bench/streaming.lua gib=4)
local weft = require "weft"
local nn = weft.nn

local p, run = weft.recipe({ name = "streaming", parameters = { gib = { "positive", 4 } } }, ...)

local SIDE = 256
local function make(first, count)
  local images = weft.generator(first):rand(count, SIDE, SIDE, 1)
  return weft.data.set { x = images, y = images:mean { 2, 3 } }
end

local started, count = weft.clock(), math.ceil(p.gib * 2 ^ 30 / (4 * SIDE ^ 2))
local set =
  weft.data.generate { store = run:store "images", count = count, shard_size = 128, make = make, settings = {} }
local generating = weft.clock() - started
local history = weft.train {
  model = nn.sequential { nn.avg_pool2d(8), nn.flatten(), nn.dense(math.floor(SIDE / 8) ^ 2, 1) },
  data = set,
  epochs = 1,
  loss = function(model, batch)
    return nn.mse(model(batch.x), batch.y)
  end,
}
local peak = assert(io.open "/proc/self/status"):read("*a"):match "VmHWM:%s*(%d+)" / 1024
print(("%g GiB: made in %.1f s, an epoch in %.1f s, peak %.0f MiB"):format(p.gib, generating, history.seconds, peak))
run:finish { generating_seconds = generating, epoch_seconds = history.seconds, peak_mib = peak }
