-- Heat maps with a colour bar.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local figure = require "weft.plot.figure"
local scale = require "weft.plot.scale"
local util = require "weft.util"

-- Even steps of viridis (van der Walt and Smith), and of Moreland's diverging map; both are perceptually uniform.
local PALETTES = {
  sequential = { 0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725 },
  diverging = { 0x3b4cc0, 0x6282ea, 0x8db0fe, 0xb8d0f9, 0xdddddd, 0xf5c4ad, 0xf49a7b, 0xde604d, 0xb40426 },
}
local MISSING = 0xffffff
local LEFT, RIGHT, TOP, BOTTOM, BAR_GAP, BAR_WIDTH = 46, 74, 26, 36, 8, 10

local function colours_of(shares, palette)
  local stops = core.tensor(util.map(palette, function(colour)
    return { math.floor(colour / 65536), math.floor(colour / 256) % 256, colour % 256 }
  end))
  local ramp = stops:reshape(1, #palette, 1, 3):resize { 64 * #palette, 1 }:reshape(-1, 3):slice { 33, -33 }
  local packed = (ramp:round():to "i64" * { 65536, 256, 1 }):sum(2)
  local positions = (core.ops.where(shares:is_nan(), 0, shares):clamp(0, 1) * (#packed - 1)):round() + 1
  return core.ops.where(shares:is_nan(), MISSING, packed:take(1, positions:flatten()):reshape(shares:shape()))
end

---@class weft.MapOptions
---@field values weft.Tensor {rows, columns}, with row 1 at the top; values that are not finite stay white
---@field title? string
---@field unit? string the colour bar's label
---@field range? number[] of the colour bar; values beyond it take its end colours
---@field log? boolean
---@field diverging? boolean for errors: colours that part at the middle of the range, which is 0 by default
---@field extent? number[] left, right, top and bottom
---@field x_label? string
---@field y_label? string
---@field width? number of the map alone, in points

local RULES = {
  "values",
  values = "tensor",
  title = "text?",
  unit = "text?",
  range = "range?",
  log = "flag?",
  diverging = "flag?",
  extent = "list?",
  x_label = "text?",
  y_label = "text?",
  width = { "positive", 195 },
}

local function colour_scale(values, options)
  if options.range then
    return scale.new(
      check.value("plot.map", "range", options.range[1], options.log and "positive" or "number"),
      options.range[2],
      options.log
    )
  end
  return scale.around(options.diverging and core.ops.concat { values, values:neg() } or values, options.log)
end

---@param options weft.MapOptions
---@return weft.Figure
return function(options)
  options = check.options("plot.map", options, RULES)
  local values = core.tensor(options.values, "f64")
  if values:rank() ~= 2 or values:size() == 0 then
    check.fail("plot.map: values must be {rows, columns}, got shape %s", util.shape_text(values:shape()))
  end
  local left, right, top, bottom =
    util.unpack(options.extent or { 0.5, values:size(2) + 0.5, 0.5, values:size(1) + 0.5 })
  local axes = {
    x = scale.new(util.unpack(check.value("plot.map", "extent's left and right", { left, right }, "range"))),
    y = scale.new(util.unpack(check.value("plot.map", "extent's top and bottom", { top, bottom }, "range"))),
    y_down = true,
  }
  local aspect = (axes.y.high - axes.y.low) / (axes.x.high - axes.x.low)
  local box = { LEFT, TOP, options.width, options.width * math.min(math.max(aspect, 0.25), 3) }
  local bar, palette = colour_scale(values, options), PALETTES[options.diverging and "diverging" or "sequential"]
  local shares = core.ops.where(values:is_finite(), bar:share(bar.log and values:maximum(bar.low) or values), 0 / 0)
  local colours = colours_of(shares, palette):keep()

  return figure.new(LEFT + box[3] + RIGHT, TOP + box[4] + BOTTOM, options.title, function(sheet)
    sheet:image(colours, box)
    scale.draw_axes(sheet, box, axes, options)
    local edge = LEFT + box[3] + BAR_GAP + BAR_WIDTH
    sheet:image(
      colours_of(create.linspace(1, 0, 128):unsqueeze(2), palette),
      { edge - BAR_WIDTH, TOP, BAR_WIDTH, box[4] }
    )
    bar:each_tick(6, function(share, text)
      local y = TOP + (1 - share) * box[4]
      sheet:path { { edge, y }, { edge + 3, y } }
      sheet:text(text, edge + 5, y, { size = 9, align = 0 })
    end)
    sheet:text(options.unit or "", edge + 44, TOP + box[4] / 2, { angle = 90 })
  end)
end
