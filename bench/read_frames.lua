-- Times weft.read.frames on a folder; bench/peers/read_frames.py writes the folder and runs this.
local core = require "weft.native"
local weft = require "weft"

local folder, times, mean = ..., {}, nil
for attempt = 1, 3 do
  weft.scope(function()
    local start = weft.clock()
    local frames = weft.read.frames(folder, { frame_rate = 50 })
    times[attempt] = weft.clock() - start
    mean = frames.values:to("f64"):mean():item()
  end)
end
table.sort(times)
print(core.json_encode { workload = "read_frames", peer = "weft", ms = math.floor(1e3 * times[2]), mean = mean })
