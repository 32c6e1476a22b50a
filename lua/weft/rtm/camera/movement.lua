-- Notices a camera that was knocked. Resin changes a fixed edge in one direction; a shift makes one side of every
-- feature brighter and the other darker.
local core = require "weft.native"

local LEAST_EDGE, FEWEST_EDGES = 0.15, 50 -- a step between neighbours, as a share of the mean brightness; pixels
local MOVED_SHARE, LEAST_SHIFT = 0.1, 0.3 -- of the edges on either side; in pixels

---The first frame that is shifted against the one before it, or nil.
---@param frames weft.Tensor[] straightened and evenly lit
---@return integer?
return function(frames)
  local grey = frames[1]:mean(3)
  local across, down =
    grey:slice({ 2, -2 }, { 3 }) - grey:slice({ 2, -2 }, { 1, -3 }),
    grey:slice({ 3 }, { 2, -2 }) - grey:slice({ 1, -3 }, { 2, -2 })
  local slopes = ((across:square() + down:square()):sqrt() / 2):pad(1, 1, 1):pad(2, 1, 1):flatten()
  local edges = slopes:gt(LEAST_EDGE * grey:mean()):nonzero()
  local function on_edges(frame)
    return frame:reshape(-1, 3):take(1, edges):mean(2) / slopes:take(1, edges)
  end
  for number = 2, #edges >= FEWEST_EDGES and #frames or 0 do
    local shift = core.scope(function()
      local change = on_edges(frames[number]) - on_edges(frames[number - 1])
      return change:quantile(1 - MOVED_SHARE):minimum(-change:quantile(MOVED_SHARE)):item()
    end)
    if shift > LEAST_SHIFT then
      return number
    end
  end
end
