-- What surrounds the data in a figure: its title, axes, colour bar and legend, with margins that fit their text.
local check = require "weft.check"
local figure = require "weft.plot.figure"
local text = require "weft.plot.text"
local util = require "weft.util"

local frame = {}

frame.RULES = { title = "text?", x_label = "text?", y_label = "text?" }
local LEFT, RIGHT, TOP, BOTTOM, LEGEND_ROW, SWATCH = 48, 14, 26, 36, 14, 18
local SMALL, GRID, LONGEST_SIDE = 9, 0xe2e2e2, 4000

---@class weft.LegendEntry
---@field label string
---@field swatch? fun(sheet: weft.Sheet) draws a sample from x = 0 to 18, around y = 0

---@class weft.PlotFrame
---@field size number[] of the box that holds the data
---@field x? weft.Scale without scales, there are no axes
---@field y? weft.Scale from the bottom up
---@field grid? boolean
---@field bar? weft.ColourBar
---@field legend weft.LegendEntry[]
---@field labels { title?: string, x_label?: string, y_label?: string }
---@field draw fun(sheet: weft.Sheet, box: number[])

local function widest(ticks)
  local width = 0
  for _, tick in ipairs(ticks) do
    width = math.max(width, text.width(tick.text, SMALL))
  end
  return width
end

local function ticks_across(scale, width)
  local most = math.max(math.floor(width / 36), 2)
  while most > 2 and (widest(scale:ticks(most)) + 8) * (#scale:ticks(most) - 1) > width do
    most = most - 1
  end
  return scale:ticks(most)
end

local function draw_axes(sheet, box, across, up, has_grid)
  local left, top, width, height = util.unpack(box)
  local grid, room = has_grid and { colour = GRID } or nil, 1.2 * width / math.max(#across, 1)
  for _, tick in ipairs(across) do
    local x = left + tick.share * width
    sheet:path({ { x, grid and top or top + height }, { x, top + height + 3 } }, grid)
    sheet:text(tick.text, x, top + height + 11, { size = SMALL, room = across.named and room / 1.25 or nil })
  end
  for _, tick in ipairs(up) do
    local y = top + (1 - tick.share) * height
    sheet:path({ { left - 3, y }, { grid and left + width or left, y } }, grid)
    sheet:text(tick.text, left - 5, y, { size = SMALL, align = 1 })
  end
end

---The place of each entry under the axes, and the height of them all.
local function lay_out_legend(entries, left, width)
  local x, y = math.huge, 0
  local places = util.map(entries, function(entry)
    local length = (entry.swatch and SWATCH + 4 or 0) + text.width(entry.label, SMALL)
    if x + length > width - 2 then
      x, y = math.max(math.min(left, width - 2 - length), 4), y + LEGEND_ROW
    end
    local place = { x, y - LEGEND_ROW / 2 }
    x = x + length + 12
    return place
  end)
  return places, y + 4
end

---Refuses a size that was not meant in points, before any memory is spent on it.
---@param where string
---@param options { width: number, height?: number }
function frame.check_size(where, options)
  for _, name in ipairs { "width", "height" } do
    local side = options[name] or LONGEST_SIDE
    if side < 10 or side > LONGEST_SIDE then
      check.fail("%s: %s must be from 10 to %d points (72 to an inch), got %g", where, name, LONGEST_SIDE, side)
    end
  end
end

---@param options weft.PlotFrame
---@return weft.Figure
function frame.figure(options)
  local labels, bar, width, height = options.labels, options.bar, options.size[1], options.size[2]
  local across = options.x and ticks_across(options.x, width) or {}
  local up = options.y and options.y:ticks(math.max(math.floor(height / 25), 2)) or {}
  local bar_ticks = bar and bar.scale:ticks(math.min(math.max(math.floor(height / 18), 2), 7)) or {}
  across.named = options.x and options.x.chosen ~= nil
  local box = { math.ceil(math.max(LEFT, widest(up) + 24)), TOP, width, height }
  local overhang = across.named and 0 or widest { across[#across] } / 2 + 2
  local whole = box[1] + width + math.max(bar and 44 + math.max(widest(bar_ticks), 22) or RIGHT, overhang)
  local places, legend_height = lay_out_legend(options.legend, box[1], whole)
  local middle, bottom = { box[1] + width / 2, TOP + height / 2 }, TOP + height + BOTTOM
  local room = { 2 * math.min(middle[1], whole - middle[1]) - 4, height + 2 * TOP - 4 }

  return figure.new(whole, bottom + legend_height, labels.title, function(sheet)
    draw_axes(sheet, box, across, up, options.grid)
    options.draw(sheet, box)
    sheet:outline(box)
    sheet:text(labels.title or "", middle[1], TOP - 11, { size = 11, room = room[1] })
    sheet:text(labels.x_label or "", middle[1], TOP + height + 25, { room = room[1] })
    sheet:text(labels.y_label or "", box[1] - widest(up) - 15, middle[2], { angle = 90, room = room[2] })
    if bar then
      local edge = bar:draw(sheet, box, bar_ticks)
      sheet:text(bar.unit or "", edge + widest(bar_ticks) + 14, middle[2], { angle = 90, room = room[2] })
    end
    for position, entry in ipairs(options.legend) do
      local x, y = places[position][1], bottom + places[position][2]
      if entry.swatch then
        entry.swatch(sheet:at(x, y))
        x = x + SWATCH + 4
      end
      sheet:text(entry.label, x, y, { align = 0, size = SMALL, room = whole - x })
    end
  end)
end

---An entry whose sample is a patch of colour.
---@param label string
---@param colour integer
---@return weft.LegendEntry
function frame.patch(label, colour)
  return {
    label = label,
    swatch = function(sheet)
      sheet:outline({ 4, -4, SWATCH - 4, 8 }, { colour = colour, width = 0 })
    end,
  }
end

return frame
