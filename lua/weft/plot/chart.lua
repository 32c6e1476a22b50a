-- Line charts and scatter plots.
local check = require "weft.check"
local colours = require "weft.plot.colours"
local core = require "weft.native"
local figure = require "weft.plot.figure"
local frame = require "weft.plot.frame"
local scale = require "weft.plot.scale"
local series = require "weft.plot.series"
local util = require "weft.util"

local chart = {}

local MARGINS, SMALLEST_SIDE, ROOM, MOST_COLUMNS = { 72, 64 }, 20, 0.04, 50

---@class weft.AxesOptions
---@field title? string
---@field x_label? string with its unit, as in "time (s)"
---@field y_label? string
---@field log_x? boolean
---@field log_y? boolean
---@field x_range? number[] from left to right; all the data by default
---@field y_range? number[] from bottom to top
---@field x_ticks? number[] round values by default
---@field width? number in points; about 400 by default
---@field height? number without the legend; 260 by default

---@class weft.ChartOptions: weft.AxesOptions, weft.Series
---@field [integer] weft.Series|weft.Tensor|number[] the series; or just y, or x and y
---@field diagonal? boolean gives both axes one range and draws y = x, to compare predictions with the truth
---@field unit? string the label of the colour bar, for series that have `values`
---@field range? number[] of that bar

chart.RULES = util.merge(frame.RULES, {
  log_x = "flag?",
  log_y = "flag?",
  x_range = "any?",
  y_range = "any?",
  x_ticks = "list?",
  width = { "positive", 400 },
  height = { "positive", 260 },
})
local RULES = util.merge(chart.RULES, { diagonal = "flag?", unit = "text?", range = "range?" })

---Whether a value is plain numbers, and not a table of options.
---@param value any
---@return boolean
function chart.is_numbers(value)
  return core.is_tensor(value) or type(value) == "table" and #util.names(value) == 0 and type(value[1]) ~= "userdata"
end

---Moves the options of a series out of `named`. Each series takes them as its defaults.
---@param named table
---@param rules table
---@return table
function chart.take_shared(named, rules)
  local shared = {}
  for name in pairs(rules) do
    shared[name], named[name] = named[name], nil
  end
  return shared
end

---A matrix of y is one series for each column, unless there is an x for each of its values.
local function by_column(where, given)
  local is_matrix = core.is_tensor(given.y) and given.y:rank() == 2 and given.y:size(1) > 1 and given.y:size(2) > 1
  if not is_matrix or (given.x and series.numbers(where, "x", given.x):size() == given.y:size()) then
    return { given }
  elseif given.y:size(2) > MOST_COLUMNS then
    check.fail("%s: y has %d columns, too many for a line each; try plot.map", where, given.y:size(2))
  end
  return util.map(core.count_up(given.y:size(2)):totable(), function(_, column)
    local own = util.merge(given, { label = ("%s %d"):format(given.label or "column", column) })
    for _, name in ipairs { "y", "error", "low", "high" } do
      own[name] = core.is_tensor(own[name]) and own[name]:rank() == 2 and own[name]:select(2, column) or own[name]
    end
    return own
  end)
end

---Names along x become 1, 2 and so on, in the order in which they first come.
local function numbered(x, names)
  return util.map(x, function(name)
    if not names[name] then
      names[#names + 1] = { #names + 1, tostring(name) }
      names[name] = #names
    end
    return names[name]
  end)
end

local function read_series(where, items, shared, joined)
  if #items <= 2 and chart.is_numbers(items[1]) and chart.is_numbers(items[#items]) then
    items = { { x = items[2] and items[1], y = items[#items] } }
  elseif #items == 0 then
    check.value(where, "the number of series", shared.y and 1 or 0, "count")
    items = { {} }
  end
  local list, names = {}, {}
  for position, item in ipairs(items) do
    local here = ("%s: series %d"):format(where, position)
    if chart.is_numbers(item) and (core.is_tensor(item) or #item > 0) or type(item) ~= "table" then
      check.fail("%s must be a table such as { x = time, y = values }, got %s", here, check.describe(item))
    end
    local given = util.merge(shared, item)
    given.x = type(given.x) == "table" and type(given.x[1]) == "string" and numbered(given.x, names) or given.x
    for _, own in ipairs(by_column(here, given)) do
      list[#list + 1] = series.read(here, own, { colour = #list + 1, line = joined })
    end
  end
  return list, names
end

local function gathered(list, fields)
  local tensors = {}
  for _, own in ipairs(list) do
    for _, field in ipairs(fields) do
      tensors[#tensors + 1] = own[field]
    end
  end
  return tensors
end

---The scale of one axis: the range that the user gave, or else `around`.
---@param where string
---@param options table
---@param axis "x"|"y"
---@param around weft.Scale
---@return weft.Scale
function chart.axis(where, options, axis, around)
  local range = options[axis .. "_range"]
  local own = range and scale.given(where, axis .. "_range", range, options["log_" .. axis]) or around
  own.chosen = axis == "x"
      and options.x_ticks
      and util.map(options.x_ticks, function(value)
        return { check.value(where, "each of x_ticks", value, "number"), scale.text(value) }
      end)
    or own.chosen
  return own
end

---@param where string
---@param options table
---@return number[] size of the box that holds the data
function chart.size(where, options)
  frame.check_size(where, options)
  return { math.max(options.width - MARGINS[1], SMALLEST_SIDE), math.max(options.height - MARGINS[2], SMALLEST_SIDE) }
end

---Adds a line to the legend for values that a log axis cannot show.
---@param legend weft.LegendEntry[]
---@param tensors weft.Tensor[]
function chart.note_hidden(legend, tensors)
  local count = 0
  for _, values in ipairs(tensors) do
    count = count + values:le(0):sum():item()
  end
  legend[#legend + 1] = count > 0 and { label = ("not shown: %s at or below 0"):format(util.grouped(count)) } or nil
end

local function axes_of(where, list, names, options)
  local all, has_marks = { "x", "y", "low", "high" }, false
  for _, own in ipairs(list) do
    has_marks = has_marks or own.dots or own.rule == "x" or own.spread == "bars"
  end
  local x = scale.around(gathered(list, options.diagonal and all or { "x" }), options.log_x)
  local y = scale.around(gathered(list, options.diagonal and all or { "y", "low", "high" }), options.log_y)
  x = #names > 0 and scale.new(0.5, #names + 0.5) or (has_marks or options.diagonal) and x:widened(ROOM) or x
  x.chosen = #names > 0 and names or nil
  return { x = chart.axis(where, options, "x", x), y = chart.axis(where, options, "y", y:widened(ROOM)) }
end

local function build(where, joined, given, second)
  local items, named = figure.split(where, (core.is_tensor(given) or second) and { given, second } or given)
  items = type(items[1]) == "number" and { items } or items
  local list, names = read_series(where, items, chart.take_shared(named, series.RULES), joined)
  local options = check.options(where, named, RULES)
  local axes, legend, is_empty = axes_of(where, list, names, options), {}, true
  for _, own in ipairs(list) do
    legend[#legend + 1] = series.legend(own)
    is_empty = is_empty and not own.rule and not own.x:is_finite():both(own.y:is_finite()):any()
  end
  chart.note_hidden(legend, gathered(list, { options.log_x and "x" or "", options.log_y and "y" or "" }))
  local shaded, size = gathered(list, { "values" }), chart.size(where, options)
  local bar = #shaded > 0 and colours.bar(where, core.ops.concat(shaded), options) or nil
  size[1] = options.diagonal and not named.width and size[2] or size[1]

  local function draw(sheet, box)
    local place = series.placer(axes, box)
    if options.diagonal then
      local ends = core.tensor({ axes.x.low, axes.x.high }, "f64")
      sheet:path(place(ends, ends), { colour = colours.GREY, clip = box })
    end
    for _, own in ipairs(list) do
      series.draw_spread(sheet, own, place, box)
    end
    for _, own in ipairs(list) do
      series.draw(sheet, own, place, box, { bar = bar })
    end
    sheet:text(is_empty and "no data" or "", box[1] + box[3] / 2, box[2] + box[4] / 2)
  end
  return frame.figure {
    size = size,
    x = axes.x,
    y = axes.y,
    grid = true,
    bar = bar,
    legend = legend,
    labels = options,
    draw = draw,
  }
end

---A line chart: `plot.lines(x, y)`, or `plot.lines { { x = t, y = a, label = "a" }, ..., x_label = "time (s)" }`.
---@param options weft.ChartOptions|weft.Tensor
---@param y? weft.Tensor|number[] when the first argument is x
---@return weft.Figure
function chart.lines(options, y)
  return build("plot.lines", true, options, y)
end

---A scatter plot. It takes what `plot.lines` does, but leaves the points unjoined.
---@param options weft.ChartOptions|weft.Tensor
---@param y? weft.Tensor|number[] when the first argument is x
---@return weft.Figure
function chart.scatter(options, y)
  return build("plot.scatter", false, options, y)
end

return chart
