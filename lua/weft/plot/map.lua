-- Heat maps and photographs, with contours, outlines and points over them.
local check = require "weft.check"
local colours = require "weft.plot.colours"
local contours = require "weft.plot.contours"
local core = require "weft.native"
local frame = require "weft.plot.frame"
local scale = require "weft.plot.scale"
local series = require "weft.plot.series"
local util = require "weft.util"

local ops = core.ops
local WHERE, OVERLAY_COLOURS = "plot.map", { "red", "black", "pink", "blue", "orange", "green" }
local CELLS_PER_POINT = 4 -- a finer map is averaged down to this, which is 288 to an inch

---@class weft.Overlay: weft.Series
---@field mask? weft.Tensor {rows, columns} over the whole map, at any resolution; its true part is outlined
---@field polygon? weft.Tensor|number[][] {corners, 2}, in the units of `extent`

---@class weft.MapOptions: weft.ColourOptions
---@field values? weft.Tensor|number[][] {rows, columns}, with row 1 at the top; or a photograph {rows, columns, 3}
---@field title? string
---@field extent? number[] the left, right, top and bottom edges; the numbers of the columns and rows by default
---@field x_label? string
---@field y_label? string
---@field contours? boolean|integer|number[] true, about how many, or their levels
---@field contour_values? weft.Tensor another map to take the contours from
---@field overlays? weft.Overlay[] masks, polygons, and series in the units of `extent`
---@field up_to? number leaves out higher values, as for the state of a fill at that time
---@field missing? string makes values that are not finite grey in place of white, and says what that means
---@field width? number of the map alone, in points; 195 by default
---@field height? number in proportion by default

local RULES = util.merge(frame.RULES, colours.RULES, {
  "values",
  values = "any",
  extent = "list?",
  contours = "any?",
  contour_values = "any?",
  overlays = { "list", {} },
  up_to = "number?",
  missing = "text?",
  width = { "positive", 195 },
  height = "positive?",
})

local function grid_of(name, given, may_be_photograph)
  local values = check.within(WHERE .. ": " .. name, core.tensor, given, "f64")
  values = values:rank() == 3 and values:size(3) == 1 and values:select(3, 1) or values
  local is_photograph = may_be_photograph and values:rank() == 3 and (values:size(3) == 3 or values:size(3) == 4)
  if values:size() == 0 or not (values:rank() == 2 or is_photograph) then
    check.fail("%s: %s must be {rows, columns}, got shape %s", WHERE, name, util.shape_text(values:shape()))
  end
  return values
end

---Averages the finite values of neighbouring cells, until there are at most `per_point` cells to a point.
local function coarsened(values, size, per_point)
  for axis = 1, 2 do
    local count, most = values:size(axis), math.ceil(per_point * size[3 - axis])
    if count > most then
      local cells, known = ((core.count_up(count):to "f64" + 0.5) * most / count):floor() + 1, values:is_finite()
      values = ops.where(known, values, 0):scatter_add(axis, cells, most)
        / known:to("f32"):scatter_add(axis, cells, most)
    end
  end
  return values
end

local function photograph(given, values, size)
  local highest = select(2, scale.limits(values)) or 0
  local dtype = core.is_tensor(given) and given:dtype()
  local white = dtype == "u16" and 65535 or (dtype == "u8" or highest > 1) and 255 or 1
  local channels = coarsened(values, size, CELLS_PER_POINT) * (255 / white)
  return colours.packed(ops.where(channels:is_finite(), channels, 255))
end

local function read_overlay(given, position, extent)
  local where = ("%s: overlay %d"):format(WHERE, position)
  local own, corners = util.merge(check.value(WHERE, "overlay " .. position, given, "table")), nil
  if own.mask then
    local mask = grid_of("a mask", own.mask)
    local edge = core.contour(mask:gt(0.5):to("f64"):pad(1, 1, 1):pad(2, 1, 1), 0.5) - 0.5
    local cell = { (extent[2] - extent[1]) / mask:size(2), (extent[4] - extent[3]) / mask:size(1) }
    corners = edge * cell + { extent[1], extent[3] }
  elseif own.polygon then
    corners = series.numbers(where, "polygon", own.polygon)
    if corners:rank() ~= 2 or corners:size(2) ~= 2 or #corners == 0 then
      check.fail("%s: polygon must be {corners, 2}, got shape %s", where, util.shape_text(corners:shape()))
    end
    corners = ops.concat { corners, corners:narrow(1, 1, 1) }
  end
  if corners then
    own.x, own.y, own.mask, own.polygon = corners:select(2, 1), corners:select(2, 2), nil, nil
  end
  local colour = OVERLAY_COLOURS[(position - 1) % #OVERLAY_COLOURS + 1]
  return series.read(where, own, { colour = colour, line = corners ~= nil or not own.dots })
end

local function contour_lines(options, values, bar, size)
  local source = options.contour_values and grid_of("contour_values", options.contour_values)
  if not source and not bar then
    check.fail("%s: a photograph has no contours; give contour_values", WHERE)
  end
  local levels = contours.levels(WHERE, options.contours or true, source and scale.around { source } or bar.scale)
  return contours.new(coarsened(source or values, size, 1), levels)
end

local function build(options)
  frame.check_size(WHERE, options)
  local values = grid_of("values", options.values, true)
  local extent = options.extent or { 0.5, values:size(2) + 0.5, 0.5, values:size(1) + 0.5 }
  local axes = {
    x = scale.given(WHERE, "extent's left and right", { extent[1], extent[2] }),
    y = scale.given(WHERE, "extent's top and bottom", { extent[4] or false, extent[3] }),
  }
  local aspect = (axes.y.high - axes.y.low) / (axes.x.high - axes.x.low)
  local size = { options.width, options.height or options.width * math.min(math.max(aspect, 0.25), 3) }
  local bar = values:rank() == 2 and colours.bar(WHERE, values, options) or nil
  values = options.up_to and ops.where(values:le(options.up_to), values, 0 / 0) or values
  local picture = bar
      and bar:paint(coarsened(values, size, CELLS_PER_POINT), options.missing and colours.GREY or colours.WHITE)
    or photograph(options.values, values, size)
  local lines = (options.contours or options.contour_values) and contour_lines(options, values, bar, size) or {}
  local legend = { options.missing and frame.patch(options.missing, colours.GREY) }
  local overlays = util.map(options.overlays, function(given, position)
    local own = read_overlay(given, position, extent)
    legend[#legend + 1] = series.legend(own)
    return own
  end)
  picture:keep()

  local function draw(sheet, box)
    sheet:image(picture, box)
    contours.draw(sheet, lines, box, function()
      for _, own in ipairs(overlays) do
        series.draw_spread(sheet, own, series.placer(axes, box), box)
        series.draw(sheet, own, series.placer(axes, box), box, { bar = bar, halo = true })
      end
    end)
  end
  local labels = { title = options.title, x_label = options.x_label, y_label = options.y_label }
  return frame.figure { size = size, x = axes.x, y = axes.y, bar = bar, legend = legend, labels = labels, draw = draw }
end

---A heat map with a colour bar, or a photograph: `plot.map { values, unit = "°C", contours = true }`.
---@param options weft.MapOptions|weft.Tensor
---@return weft.Figure
local function map(options)
  return core.scope(build, check.options(WHERE, core.is_tensor(options) and { options } or options, RULES))
end

return map
