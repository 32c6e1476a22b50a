-- A figure has a size in points, and draws itself on a sheet. It becomes PNG, SVG or PDF from the same marks.
local check = require "weft.check"
local core = require "weft.native"
local display = require "weft.plot.display"
local new_sheet = require "weft.plot.sheet"
local text = require "weft.plot.text"
local util = require "weft.util"

local figure = {}

local POINTS_PER_INCH, SCREEN_DPI, PRINT_SCALE, LONGEST_SIDE = 72, 144, 4, 16000
local HEADING = 24
local SVG_TEXT =
  '<text transform="translate(%.2f %.2f) rotate(%g)" y="%.2f" font-size="%.2f" text-anchor="%s">%s</text>\n'
local SVG_SHARP = '<svg style="image-rendering:optimizeSpeed;image-rendering:pixelated" ' -- or viewers blur the maps

---@class weft.Figure
---@field width number in points, of which 72 make an inch
---@field height number
---@field title? string
---@field draw fun(sheet: weft.Sheet)
---@field narrowed? fun(width: number): weft.Figure for panels: the same in rows that fit this width
---@field edges? number[] of a histogram's bins
---@field counts? number[][] in those bins, for each sample
local Figure = {}
Figure.__index = Figure

---@param width number
---@param height number
---@param title? string
---@param draw fun(sheet: weft.Sheet)
---@return weft.Figure
function figure.new(width, height, title, draw)
  return setmetatable({ width = math.ceil(width), height = math.ceil(height), title = title, draw = draw }, Figure)
end

---@param value any
---@return boolean
function figure.is_figure(value)
  return getmetatable(value) == Figure
end

---Returns a figure, and fails on anything else.
---@param where string
---@param name string
---@param value any
---@return weft.Figure
function figure.check(where, name, value)
  return figure.is_figure(value) and value
    or check.fail("%s: %s must be a figure from weft.plot, got %s", where, name, check.describe(value))
end

---@param self weft.Figure
---@return table[]
function figure.marks(self)
  local sheet = new_sheet()
  self.draw(sheet)
  return sheet.marks
end

---The scale, lowered if the picture would be too large to draw.
local function within_limit(self, scale)
  return math.min(scale, LONGEST_SIDE / (1 + math.max(self.width, self.height)))
end

---The figure as the bytes of a PNG file.
---@param options? { dpi?: number } pixels to an inch; 144 by default
---@return string
function Figure:png(options)
  local dpi = check.options("figure:png", options, { dpi = "positive?" }).dpi
  local scale = dpi and dpi / POINTS_PER_INCH or within_limit(self, SCREEN_DPI / POINTS_PER_INCH)
  return core.scope(function()
    return core.pixels_png(core.render(figure.marks(self), "pixels", self.width, self.height, scale))
  end)
end

local function svg_text(mark)
  return SVG_TEXT:format(
    mark.x,
    mark.y,
    0 - mark.angle,
    0.36 * mark.size,
    mark.size,
    mark.align == 0 and "start" or mark.align == 1 and "end" or "middle",
    text.escaped(mark.text)
  )
end

---The figure as the text of an SVG file, whose labels can be searched and edited.
---@return string
function Figure:svg()
  return core.scope(function()
    local shapes, labels = {}, {} -- cairo would turn the labels into outlines
    for _, mark in ipairs(figure.marks(self)) do
      table.insert(mark.text and labels or shapes, mark.text and svg_text(mark) or mark)
    end
    local drawing = core.render(shapes, "svg", self.width, self.height, within_limit(self, PRINT_SCALE))
    return drawing:gsub("<svg ", SVG_SHARP, 1):match "^(.*)</svg>"
      .. '<g font-family="DejaVu Sans, sans-serif" fill="#222">\n'
      .. table.concat(labels)
      .. "</g>\n</svg>\n"
  end)
end

---The figure as the bytes of a PDF file, with its font embedded.
---@return string
function Figure:pdf()
  return core.scope(function()
    return core.render(figure.marks(self), "pdf", self.width, self.height, within_limit(self, PRINT_SCALE))
  end)
end

---Writes the figure to a .png, .svg or .pdf file.
---@param path string
---@param options? { dpi?: number } for PNG: pixels to an inch; 144 by default
function Figure:save(path, options)
  local format = check.value("figure:save", "the file name", path, "text"):lower():match "%.(%a+)$"
  if format ~= "png" and format ~= "svg" and format ~= "pdf" then
    check.fail("figure:save: the name must end in .png, .svg or .pdf, got %s", path)
  end
  core.write_file(path, self[format](self, check.options("figure:save", options, { dpi = "positive?" })))
end

---Draws the figure in the terminal, or wherever `weft.plot.display` has sent figures.
function Figure:show()
  display.send(figure.check("figure:show", "what stands before the colon", self))
end

function Figure:__tostring()
  return ("figure%s, %d x %d points"):format(
    self.title and ' "' .. text.printable(self.title) .. '"' or "",
    self.width,
    self.height
  )
end

local function arrange(panels, columns, title)
  local rows, lefts, tops = math.ceil(#panels / columns), { 0 }, { title and HEADING or 0 }
  for column = 1, columns do
    lefts[column + 1] = lefts[column]
    for position = column, #panels, columns do
      lefts[column + 1] = math.max(lefts[column + 1], lefts[column] + panels[position].width)
    end
  end
  for position, panel in ipairs(panels) do
    local row = math.ceil(position / columns)
    tops[row + 1] = math.max(tops[row + 1] or 0, tops[row] + panel.height)
  end
  local width = lefts[columns + 1]
  local whole = figure.new(width, tops[rows + 1], title or panels[1].title, function(sheet)
    sheet:text(title or "", width / 2, HEADING / 2 + 2, { size = 13, room = width - 8 })
    for position, panel in ipairs(panels) do
      panel.draw(sheet:at(lefts[(position - 1) % columns + 1], tops[math.ceil(position / columns)]))
    end
  end)
  function whole.narrowed(room)
    return (width <= room or columns == 1) and whole or arrange(panels, columns - 1, title).narrowed(room)
  end
  return whole
end

---Splits a table into its list part and its named fields.
---@param where string
---@param options any
---@return any[]
---@return table
function figure.split(where, options)
  local named = util.merge(check.value(where, "its argument", options, "table"))
  return util.map(options, function(item, position)
    named[position] = nil
    return item
  end), named
end

---Lays figures out side by side, in rows of `columns`; by default in one row.
---@param options { [integer]: weft.Figure, columns?: integer, title?: string }
---@return weft.Figure
function figure.panels(options)
  local panels, named = figure.split("plot.panels", options)
  check.value("plot.panels", "the number of figures", #panels, "count")
  named = check.options("plot.panels", named, { columns = { "count", #panels }, title = "text?" })
  for position, panel in ipairs(panels) do
    figure.check("plot.panels", "panel " .. position, panel)
  end
  return arrange(panels, math.min(named.columns, #panels), named.title)
end

return figure
