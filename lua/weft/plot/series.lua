-- One series of a chart, or one overlay of a map: its options, its marks and its entry in the legend.
local check = require "weft.check"
local colours = require "weft.plot.colours"
local core = require "weft.native"
local util = require "weft.util"

local ops = core.ops
local series = {}

local LINE_WIDTH, BAND_OPACITY, CAP, FAR = 1.4, 0.22, 2.5, 1e6

---@class weft.Series
---@field y? weft.Tensor|number[]|number a single number, without `x`, is a level line
---@field x? weft.Tensor|number[]|string[]|number 1, 2 and so on by default; without `y`, one number is an upright line
---@field label? string for the legend
---@field colour? integer|string a place in the palette, a name or "#rrggbb"; the series' own place by default
---@field dashed? boolean
---@field line? boolean whether to join the points
---@field dots? boolean whether to mark them
---@field size? number of a dot, in points
---@field error? weft.Tensor|number[]|number the spread on each side of `y`
---@field low? weft.Tensor|number[]|number the spread's lower edge, in place of `error`
---@field high? weft.Tensor|number[]|number its upper edge
---@field spread? "band"|"bars" a band around a line, and error bars otherwise, by default
---@field values? weft.Tensor|number[] colour the dots

series.RULES = {
  x = "any?",
  y = "any?",
  label = "text?",
  colour = "any?",
  dashed = "flag?",
  line = "flag?",
  dots = "flag?",
  size = "positive?",
  error = "any?",
  low = "any?",
  high = "any?",
  spread = "text?",
  values = "any?",
}

---A copy of the user's numbers that outlives the caller's scope.
---@param where string
---@param name string
---@param given any
---@return weft.Tensor
function series.numbers(where, name, given)
  return check.within(where .. ": " .. name, core.tensor, given, "f64"):keep()
end

---@param where string
---@param given any
---@param defaults { colour: integer|string, line: boolean }
---@return table
function series.read(where, given, defaults)
  local own = check.options(where, given, series.RULES)
  own.colour = colours.pick(where, own.colour or defaults.colour)
  own.rule = type(own.y) == "number" and own.x == nil and "y" or type(own.x) == "number" and own.y == nil and "x" or nil
  own.y = series.numbers(where, "y", check.value(where, "y", own.y or own.rule and 0 / 0, "any")):flatten():keep()
  own.x = own.x or (own.rule and 0 / 0 or core.count_up(#own.y) + 1)
  for _, name in ipairs { "x", "error", "low", "high", "values" } do
    local numbers = own[name] and series.numbers(where, name, own[name]):flatten()
    if numbers and #numbers ~= #own.y and type(own[name]) ~= "number" then
      check.fail("%s has %d values of %s, but %d of y", where, #numbers, name, #own.y)
    end
    own[name] = numbers and numbers:expand(#own.y):keep() or nil
  end
  if (own.low == nil) ~= (own.high == nil) or (own.error and own.low) then
    check.fail("%s: give either error, or both low and high", where)
  elseif own.error then
    own.low, own.high = (own.y - own.error):keep(), (own.y + own.error):keep()
  end
  if own.line == nil then
    own.line = defaults.line or own.rule ~= nil
  end
  if own.dots == nil then
    own.dots = not own.rule and (not own.line or own.values ~= nil or #own.y == 1)
  end
  local spread = own.line and #own.y > 1 and "band" or "bars"
  own.spread = own.low and check.value(where, "spread", own.spread, { { "band", "bars" }, spread })
  return own
end

---Places x and y in a box.
---@param axes { x: weft.Scale, y: weft.Scale }
---@param box number[]
---@return fun(x: weft.Tensor, y: weft.Tensor, is_edge?: boolean): weft.Tensor points
function series.placer(axes, box)
  return function(x, y, is_edge)
    local up = axes.y:share(y)
    if is_edge then -- a spread that reaches infinity, or zero on a log axis, runs off the chart
      up = (axes.y.log and ops.where(y:le(0), axes.y.reversed and FAR or -FAR, up) or up):clamp(-FAR, FAR)
    end
    return core.methods.stack({ box[1] + axes.x:share(x) * box[3], box[2] + (1 - up) * box[4] }, 2)
  end
end

local function known_rows(points)
  return points:sum(2):is_finite()
end

---One outline for each unbroken stretch: out along the upper edge, and back along the lower one.
local function band_outline(low, high)
  local known = known_rows(low):both(known_rows(high))
  local turns = known:pad(1, 1, 0):ne(known:pad(1, 0, 1)):nonzero():totable()
  local gap = core.tensor({ { 0 / 0, 0 / 0 } }, "f64")
  local pieces = { gap }
  for turn = 1, #turns, 2 do
    local first, length = turns[turn], turns[turn + 1] - turns[turn]
    pieces[#pieces + 1] = ops.concat { high:narrow(1, first, length), low:narrow(1, first, length):flip(1), gap }
  end
  return ops.concat(pieces)
end

local function bar_strokes(low, high)
  local cap, gap = { CAP, 0 }, low * (0 / 0)
  local corners = { low - cap, low + cap, low, high, high - cap, high + cap, gap }
  return core.methods.stack(corners, 2):reshape(7 * #low, 2)
end

---The more dots there are, the smaller and fainter, so that their density shows.
local function dot_pen(own, count)
  return {
    dots = true,
    width = math.min(own.size or math.min(math.max(14 / count ^ 0.2, 1.2), own.line and 4 or 5), 50),
    opacity = (own.values or count <= 200) and 1 or math.max((200 / count) ^ 0.25, 0.12),
  }
end

---@param sheet weft.Sheet
---@param own table from series.read
---@param place fun(x: weft.Tensor, y: weft.Tensor, is_edge?: boolean): weft.Tensor
---@param box number[]
function series.draw_spread(sheet, own, place, box)
  if own.spread and #own.y > 0 then
    local low, high, pen =
      place(own.x, own.low, true), place(own.x, own.high, true), { colour = own.colour, clip = box }
    if own.spread == "band" then
      sheet:path(band_outline(low, high), util.merge(pen, { width = 0, opacity = BAND_OPACITY, series = true }))
    else
      sheet:path(bar_strokes(low, high), util.merge(pen, { width = 1 }))
    end
  end
end

local function rule_points(own, points, box)
  local x, y = points:get(1, 1), points:get(1, 2)
  return own.rule == "y" and { { box[1], y }, { box[1] + box[3], y } } or { { x, box[2] }, { x, box[2] + box[4] } }
end

---@param sheet weft.Sheet
---@param own table
---@param place fun(x: weft.Tensor, y: weft.Tensor): weft.Tensor
---@param box number[]
---@param options { bar?: weft.ColourBar, halo?: boolean } a white halo keeps marks visible over any colour
function series.draw(sheet, own, place, box, options)
  local points = place(own.x, own.y)
  local line = own.line and { width = LINE_WIDTH, dashed = own.dashed, series = not options.halo }
  local dots = own.dots and dot_pen(own, math.max(#points, 1))
  if line and not dots and not own.rule and known_rows(points):sum():item() == 1 then
    dots = dot_pen(own, 1) -- a lone point has no line
  end
  for _, pen in ipairs(line and { line, dots or nil } or { dots or nil }) do
    local marked = own.rule and rule_points(own, points, box) or points
    pen.clip, pen.colour = box, own.colour
    if options.halo and own.colour ~= colours.WHITE then
      sheet:path(marked, util.merge(pen, { colour = colours.WHITE, width = pen.width + 1.2 }))
    end
    pen.colours = pen.dots and own.values and options.bar and options.bar:paint(own.values, colours.GREY) or nil
    sheet:path(marked, pen)
  end
end

---@param own table
---@return weft.LegendEntry?
function series.legend(own)
  local function swatch(sheet)
    if own.spread == "band" or own.colour == colours.WHITE then
      local shade = own.spread and { colour = own.colour, opacity = BAND_OPACITY } or { colour = colours.GREY }
      sheet:outline({ 0, -4, 18, 8 }, util.merge(shade, { width = 0 }))
    end
    if own.line then
      sheet:path({ { 0, 0 }, { 18, 0 } }, { colour = own.colour, width = LINE_WIDTH, dashed = own.dashed })
    end
    if own.dots then
      sheet:path({ { 9, 0 } }, { colour = own.colour, width = 4.5, dots = true })
    end
  end
  return own.label and { label = own.label, swatch = swatch }
end

return series
