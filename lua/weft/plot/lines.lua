-- Line charts.
local check = require "weft.check"
local core = require "weft.native"
local figure = require "weft.plot.figure"
local scale = require "weft.plot.scale"
local util = require "weft.util"

-- Okabe and Ito's colours, which colour-blind readers can tell apart.
local COLOURS = { 0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000 }
local LEFT, RIGHT, TOP, BOTTOM, LEGEND_ROW = 58, 14, 26, 38, 14

---@class weft.Series
---@field y weft.Tensor|number[]
---@field x? weft.Tensor|number[] 1, 2 and so on by default
---@field label? string
---@field colour? integer a place in the palette; the series' own by default
---@field dashed? boolean

local function read_series(given, position)
  local series = check.options(
    "plot.lines: series " .. position,
    given,
    { y = "any", x = "any?", label = "text?", colour = { "count", position }, dashed = "flag?" }
  )
  series.y = core.tensor(series.y, "f64"):flatten():keep()
  series.x = core.tensor(series.x or core.count_up(#series.y) + 1, "f64"):flatten():keep()
  if #series.x ~= #series.y then
    check.fail("plot.lines: series %d has %d values of x, but %d of y", position, #series.x, #series.y)
  end
  return series
end

local function scale_of(list, axis, log)
  return scale.around(
    core.ops.concat(util.map(list, function(series)
      return series[axis]
    end)),
    log
  )
end

---Gives each labelled series its place in the legend under the chart, and returns the legend's height.
local function lay_out_legend(list, width)
  local x, y = math.huge, 0
  for _, series in ipairs(list) do
    local length = series.label and 34 + 5.5 * #series.label
    if length and x + length > width then
      x, y = LEFT, y + LEGEND_ROW
    end
    series.legend, x = length and { x, y }, x + (length or 0)
  end
  return y
end

---@class weft.ChartOptions
---@field [integer] weft.Series
---@field title? string
---@field x_label? string
---@field y_label? string
---@field log_y? boolean
---@field width? number in points
---@field height? number

---@param options weft.ChartOptions
---@return weft.Figure
return function(options)
  local named = util.merge(check.value("plot.lines", "its argument", options, "table"))
  local list = util.map(options, function(series, position)
    named[position] = nil
    return read_series(series, position)
  end)
  check.value("plot.lines", "the number of series", #list, "count")
  named = check.options("plot.lines", named, {
    title = "text?",
    x_label = "text?",
    y_label = "text?",
    log_y = "flag?",
    width = { "positive", 400 },
    height = { "positive", 260 },
  })
  local box = { LEFT, TOP, named.width - LEFT - RIGHT, named.height - TOP - BOTTOM }
  local x, y = scale_of(list, "x"), scale_of(list, "y", named.log_y)
  local margin = y.log and (y.high / y.low) ^ 0.04 or 0.04 * (y.high - y.low)
  y = y.log and scale.new(y.low / margin, y.high * margin, true) or scale.new(y.low - margin, y.high + margin)

  return figure.new(named.width, named.height + lay_out_legend(list, named.width) + 4, named.title, function(sheet)
    scale.draw_axes(sheet, box, { x = x, y = y, grid_colour = figure.FAINT }, named)
    for _, series in ipairs(list) do
      local style = { colour = COLOURS[(series.colour - 1) % #COLOURS + 1], width = 1.4, dashed = series.dashed }
      local points =
        core.methods.stack({ box[1] + x:share(series.x) * box[3], box[2] + (1 - y:share(series.y)) * box[4] }, 2)
      local known = points:masked(points:sum(2):is_finite())
      if #known == 1 then -- a lone point has no line
        sheet:path(known + { { -3, 0 }, { 0, 3 }, { 3, 0 }, { 0, -3 } }, { colour = style.colour, width = 0 })
      end
      sheet:path(points, util.merge(style, { clip = box }))
      if series.legend then
        local left, middle = series.legend[1], named.height + series.legend[2] - LEGEND_ROW / 2
        sheet:path({ { left, middle }, { left + 18, middle } }, style)
        sheet:text(series.label, left + 22, middle, { align = 0, size = 9 })
      end
    end
    sheet:outline(box)
  end)
end
