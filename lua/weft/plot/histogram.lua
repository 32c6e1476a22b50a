-- Histograms.
local chart = require "weft.plot.chart"
local check = require "weft.check"
local colours = require "weft.plot.colours"
local core = require "weft.native"
local create = require "weft.create"
local figure = require "weft.plot.figure"
local frame = require "weft.plot.frame"
local scale = require "weft.plot.scale"
local series = require "weft.plot.series"
local util = require "weft.util"

local WHERE, F64, MOST_BINS, MOST_DEFAULT_BINS = "plot.histogram", { dtype = "f64" }, 10000, 100
local SAMPLE_RULES = { "values", values = "any", label = "text?", colour = "any?" }
local RULES = util.merge(chart.RULES, { bins = "any?", share = "flag?" })

---@class weft.Sample
---@field values weft.Tensor|number[]
---@field label? string
---@field colour? integer|string

---@class weft.HistogramOptions: weft.AxesOptions
---@field [integer] weft.Tensor|number[]|weft.Sample
---@field values? weft.Tensor|number[] a single sample
---@field bins? integer|number[] a count, or the edges; round edges that suit the number of values by default
---@field share? boolean the share of each sample in a bin, in place of the count

local function read_samples(items, shared)
  items = type(items[1]) == "number" and { items } or #items == 0 and { shared } or items
  return util.map(items, function(item, position)
    local where = ("%s: sample %d"):format(WHERE, position)
    item = (core.is_tensor(item) or type(item) == "table" and type(item[1]) == "number") and { item } or item
    local sample = check.options(where, chart.is_numbers(item) and #item == 0 and { item } or item, SAMPLE_RULES)
    sample.values = series.numbers(where, "values", sample.values):flatten()
    sample.label, sample.colour = sample.label or shared.label, sample.colour or shared.colour
    sample.colour = colours.pick(where, sample.colour or position)
    return sample
  end)
end

local function edges_of(all, options)
  if core.is_tensor(options.bins) or type(options.bins) == "table" then
    local edges = series.numbers(WHERE, "bins", options.bins):flatten()
    if #edges < 2 or not (edges:is_finite():all() and edges:slice({ 2, -1 }):gt(edges:slice { 1, -2 }):all()) then
      check.fail("%s: the edges of the bins must be two or more rising numbers", WHERE)
    end
    return edges
  end
  local span, count = chart.axis(WHERE, options, "x", scale.around({ all }, options.log_x)), options.bins
  local usual = math.min(math.ceil(3 * (#all) ^ (1 / 3)) + 2, MOST_DEFAULT_BINS) -- near Rice's rule, once rounded
  if check.value(WHERE, "bins", count, "count?") and count > MOST_BINS then
    check.fail("%s: bins must be at most %d, got %s", WHERE, MOST_BINS, check.describe(count))
  elseif count or options.log_x then
    local shares = create.linspace(0, 1, (count or usual) + 1, F64)
    local edges = options.log_x and (math.log(span.low) * (1 - shares) + math.log(span.high) * shares):exp()
      or span.low + (span.high - span.low) * shares
    edges[1], edges[-1] = span.low, span.high
    return edges
  end
  local step, shift = scale.round_step(span.high - span.low, usual), 0
  if step <= 1 and #all > 0 and all:floor():lt(all):sum():item() == 0 then -- whole numbers get a bin each
    step, shift = 1, 0.5
  end
  local first, last = math.floor(span.low / step + shift), math.ceil(span.high / step + shift)
  local edges = (create.linspace(first, last, last - first + 1, F64) - shift) * step
  edges[1], edges[-1] = math.min(edges[1], span.low), math.max(edges[-1], span.high)
  return edges
end

---A bin holds its left edge, and the last also its right one.
local function counts_of(values, edges)
  local inside = values:masked(values:ge(edges[1]):both(values:le(edges[-1])))
  local bins = (#edges + 1 - inside:neg():bucket(edges:neg():flip(1))):clamp(1, #edges - 1)
  return core.tensor(1, "f64"):expand(#inside):scatter_add(1, bins, #edges - 1), #values - #inside
end

local function twice(values)
  return values:unsqueeze(2):expand(#values, 2):flatten()
end

---A histogram of one sample, or of several over the same bins. The figure's `edges` and `counts` hold its numbers.
---@param options weft.HistogramOptions|weft.Tensor
---@return weft.Figure
local function histogram(options)
  local items, named = figure.split(WHERE, core.is_tensor(options) and { options } or options)
  local samples = read_samples(items, chart.take_shared(named, { values = 1, label = 1, colour = 1 }))
  local given = check.options(WHERE, named, RULES)
  local all = core.ops.concat(util.map(samples, function(sample)
    return sample.values
  end))
  local edges, legend, heights, left_out = edges_of(all, given):keep(), {}, {}, 0
  local counts = util.map(samples, function(sample, position)
    local own, outside = counts_of(sample.values, edges)
    heights[position], left_out = (own / (given.share and math.max(#sample.values, 1) or 1)):keep(), left_out + outside
    legend[#legend + 1] = sample.label and frame.patch(sample.label, sample.colour)
    return own:totable()
  end)
  legend[#legend + 1] = left_out > 0
      and { label = ("not shown: %s missing or outside the bins"):format(util.grouped(left_out)) }
    or nil
  local low, high = scale.limits(core.ops.concat(heights), true)
  local up = given.log_y and scale.new((low or 1) / 2, 1.5 * (high or 1), true) or scale.new(0, 1.05 * (high or 1))
  local across = scale.around({ edges }, given.log_x):widened(0.02)
  local axes = { x = chart.axis(WHERE, given, "x", across), y = chart.axis(WHERE, given, "y", up) }
  given.y_label = given.y_label or given.share and "share" or "count"

  local function draw(sheet, box)
    for position, sample in ipairs(samples) do
      local steps = series.placer(axes, box)(twice(edges), twice(heights[position]):pad(1, 1, 1), true)
      sheet:path(steps, { colour = sample.colour, width = 0, opacity = #samples > 1 and 0.3 or 0.55, clip = box })
      sheet:path(steps, { colour = sample.colour, width = 1, clip = box })
    end
  end
  local drawn = frame.figure {
    size = chart.size(WHERE, given),
    x = axes.x,
    y = axes.y,
    grid = true,
    legend = legend,
    labels = given,
    draw = draw,
  }
  drawn.edges, drawn.counts = edges:totable(), counts
  return drawn
end

return histogram
