-- The colours of series and of values, and the bar that explains the latter.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local scale = require "weft.plot.scale"
local util = require "weft.util"

local ops = core.ops
local colours = {}

colours.WHITE, colours.GREY = 0xffffff, 0xb5b5b5
-- Okabe and Ito's colours, which colour-blind readers can tell apart.
local SERIES = { 0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000 }
local NAMED = { blue = SERIES[1], red = SERIES[2], green = SERIES[3], pink = SERIES[4], orange = SERIES[5] }
NAMED.black, NAMED.grey, NAMED.white = 0, 0x888888, colours.WHITE
-- Even steps of viridis (van der Walt and Smith), and of Moreland's diverging map; both are perceptually uniform.
local SEQUENTIAL = { 0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725 }
local DIVERGING = { 0x3b4cc0, 0x6282ea, 0x8db0fe, 0xb8d0f9, 0xdddddd, 0xf5c4ad, 0xf49a7b, 0xde604d, 0xb40426 }
local SHADES, MOST_BANDS, BAR_GAP, BAR_WIDTH = 256, 20, 8, 10

---@param where string
---@param given integer|string a place in the palette, a name or "#rrggbb"
---@return integer
function colours.pick(where, given)
  if type(given) ~= "string" then
    return SERIES[(check.value(where, "colour", given, "count") - 1) % #SERIES + 1]
  end
  return given:find "^#%x%x%x%x%x%x$" and tonumber(given:sub(2), 16)
    or NAMED[given]
    or check.unknown(where, "colour", given, util.names(NAMED))
end

---@param channels weft.Tensor red, green and blue along the last axis, from 0 to 255
---@return weft.Tensor colours as 0xRRGGBB
function colours.packed(channels)
  channels = channels:clamp(0, 255):round():to "i64"
  return channels:select(-1, 1) * 65536 + channels:select(-1, 2) * 256 + channels:select(-1, 3)
end

---@class weft.ColourOptions
---@field unit? string the colour bar's label
---@field range? number[] of the colour bar; values beyond it take its end colours, and that end gets a point
---@field log? boolean
---@field diverging? boolean for errors: colours that part at the middle of the range, which is 0 by default
---@field bands? boolean colours in steps, whose borders are contours at round values

colours.RULES = { unit = "text?", range = "range?", log = "flag?", diverging = "flag?", bands = "flag?" }

---@class weft.ColourBar
---@field scale weft.Scale
---@field unit? string
---@field package stops integer[]
---@field package steps? number[] the shares at which bands meet
---@field package beyond boolean[] whether any value is below the scale, and above it
local Bar = {}
Bar.__index = Bar

---@param where string
---@param values weft.Tensor
---@param options weft.ColourOptions
---@return weft.ColourBar
function colours.bar(where, values, options)
  local low, high = scale.limits(values, options.log)
  local span = low and { low, high } or { options.log and 1 or 0, options.log and 10 or 1 }
  if options.diverging then -- about 0, or about 1 on a log scale
    local reach = options.log and math.max(span[2], 1 / math.max(span[1], 1e-300)) or math.max(span[2], -span[1])
    span = { options.log and 1 / reach or -reach, reach }
  end
  local own = scale.given(where, "range", options.range or span, options.log)
  return setmetatable({
    scale = own,
    unit = options.unit,
    stops = options.diverging and DIVERGING or SEQUENTIAL,
    steps = options.bands and own:share(own:round_values(MOST_BANDS)):totable() or nil,
    beyond = { low ~= nil and low < own.low, high ~= nil and high > own.high },
  }, Bar)
end

---The red, green and blue of each shade, as {SHADES + 1, 3}.
---@return weft.Tensor
function Bar:shades()
  local stops = core.tensor(util.map(self.stops, function(colour)
    return { math.floor(colour / 65536), math.floor(colour / 256) % 256, colour % 256 }
  end))
  local shares = core.count_up(SHADES + 1):to "f64" / SHADES
  local place = (shares * (#stops - 1)):unsqueeze(2) - core.count_up(#stops)
  return (1 - place:abs()):relu():to("f32"):matmul(stops)
end

local function shade_of_share(self, shares)
  shares = shares:clamp(0, 1)
  if self.steps then
    local edges = core.tensor(self.steps, "f64"):clamp(1e-9, 1 - 1e-9)
    local middles = (edges:pad(1, 1, 0, 0) + edges:pad(1, 0, 1, 1)) / 2
    shares = middles:take(1, shares:clamp(2e-9, 1 - 2e-9):flatten():bucket(edges)):reshape(shares:shape())
  end
  return (shares * SHADES + 1.5):to "i64"
end

---The row of `shades` for each value; any row for NaN.
---@param values weft.Tensor
---@return weft.Tensor
function Bar:shade_of(values)
  local own = self.scale
  return shade_of_share(self, own:share(ops.where(values:gt(own.low), values, own.low)))
end

---@param values weft.Tensor
---@param missing integer the colour of values that are not finite
---@return weft.Tensor colours as 0xRRGGBB
function Bar:paint(values, missing)
  local painted = colours.packed(self:shades()):take(1, self:shade_of(values):flatten())
  return ops.where(values:is_finite(), painted:reshape(values:shape()), missing)
end

---Draws the bar to the right of `box`, and returns its right edge.
---@param sheet weft.Sheet
---@param box number[]
---@param ticks weft.Tick[]
---@return number
function Bar:draw(sheet, box, ticks)
  local left, top, height = box[1] + box[3] + BAR_GAP, box[2], box[4]
  local edge, shades = left + BAR_WIDTH, shade_of_share(self, create.linspace(1, 0, 2 * SHADES, { dtype = "f64" }))
  local ramp = colours.packed(self:shades()):take(1, shades)
  sheet:image(ramp:unsqueeze(2), { left, top, BAR_WIDTH, height })
  sheet:outline { left, top, BAR_WIDTH, height }
  for side, tip in ipairs { { top + height, 6, ramp[-1] }, { top, -6, ramp[1] } } do
    if self.beyond[side] then
      local corners = { { left, tip[1] }, { left + BAR_WIDTH / 2, tip[1] + tip[2] }, { edge, tip[1] } }
      sheet:path(corners, { colour = tip[3], width = 0 })
      sheet:path(corners)
    end
  end
  for _, tick in ipairs(ticks) do
    local y = top + (1 - tick.share) * height
    sheet:path { { edge, y }, { edge + 3, y } }
    sheet:text(tick.text, edge + 5, y, { size = 9, align = 0 })
  end
  return edge
end

return colours
