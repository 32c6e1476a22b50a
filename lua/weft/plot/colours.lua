-- Colour maps, and the bar that explains them.
local core = require "weft.native"
local create = require "weft.create"
local util = require "weft.util"

local colours = {}

-- Even steps of viridis (van der Walt and Smith), and of Moreland's diverging map; both are perceptually uniform.
colours.PALETTES = {
  sequential = { 0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725 },
  diverging = { 0x3b4cc0, 0x6282ea, 0x8db0fe, 0xb8d0f9, 0xdddddd, 0xf5c4ad, 0xf49a7b, 0xde604d, 0xb40426 },
}
local MISSING, BAR_GAP, BAR_WIDTH = 0xffffff, 8, 10

---@param shares weft.Tensor from 0 to 1; NaN is white
---@param palette integer[]
---@return weft.Tensor colours as 0xRRGGBB
function colours.of(shares, palette)
  local stops = core.tensor(util.map(palette, function(colour)
    return { math.floor(colour / 65536), math.floor(colour / 256) % 256, colour % 256 }
  end))
  local ramp = stops:reshape(1, #palette, 1, 3):resize { 64 * #palette, 1 }:reshape(-1, 3):slice { 33, -33 }
  local packed = (ramp:round():to "i64" * { 65536, 256, 1 }):sum(2)
  local positions = (core.ops.where(shares:is_nan(), 0, shares):clamp(0, 1) * (#packed - 1)):round() + 1
  return core.ops.where(shares:is_nan(), MISSING, packed:take(1, positions:flatten()):reshape(shares:shape()))
end

---Draws a colour bar to the right of `box`.
---@param sheet weft.Sheet
---@param box number[]
---@param bar { scale: weft.Scale, palette: integer[], unit?: string, banded?: fun(shares: weft.Tensor): weft.Tensor }
function colours.draw_bar(sheet, box, bar)
  local edge, top, shares = box[1] + box[3] + BAR_GAP + BAR_WIDTH, box[2], create.linspace(1, 0, 512):unsqueeze(2)
  sheet:image(
    colours.of(bar.banded and bar.banded(shares) or shares, bar.palette),
    { edge - BAR_WIDTH, top, BAR_WIDTH, box[4] }
  )
  bar.scale:each_tick(6, function(share, text)
    local y = top + (1 - share) * box[4]
    sheet:path { { edge, y }, { edge + 3, y } }
    sheet:text(text, edge + 5, y, { size = 9, align = 0 })
  end)
  sheet:text(bar.unit or "", edge + 44, top + box[4] / 2, { angle = 90 })
end

return colours
