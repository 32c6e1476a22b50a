-- CPU seconds from a large tensor to the bytes of a PNG file. bench/peers/plots.py does the same with Matplotlib.
local weft = require "weft"

local plot, x, y, field = weft.plot, weft.randn(1e6), weft.randn(1e6), weft.randn(2000, 2000)
weft.threads(1)
for _, case in ipairs {
  { "line", plot.lines, y },
  { "scatter", plot.scatter, { x = x, y = y } },
  { "histogram", plot.histogram, y },
  { "map", plot.map, field },
} do
  local best = math.huge
  for _ = 1, 2 do
    local started = os.clock()
    case[2](case[3]):png()
    best = math.min(best, os.clock() - started)
  end
  print(("%-10s %.2f s"):format(case[1], best))
end
