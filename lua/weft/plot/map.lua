-- Heat maps with a colour bar.
local check = require "weft.check"
local colours = require "weft.plot.colours"
local core = require "weft.native"
local figure = require "weft.plot.figure"
local scale = require "weft.plot.scale"
local util = require "weft.util"

local LEFT, RIGHT, TOP, BOTTOM = 46, 74, 26, 36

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
  local bar, palette =
    colour_scale(values, options), colours.PALETTES[options.diverging and "diverging" or "sequential"]
  local shares = core.ops.where(values:is_finite(), bar:share(bar.log and values:maximum(bar.low) or values), 0 / 0)
  local picture = colours.of(shares, palette):keep()

  return figure.new(LEFT + box[3] + RIGHT, TOP + box[4] + BOTTOM, options.title, function(sheet)
    sheet:image(picture, box)
    scale.draw_axes(sheet, box, axes, options)
    colours.draw_bar(sheet, box, { scale = bar, palette = palette, unit = options.unit })
  end)
end
