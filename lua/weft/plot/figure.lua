-- A figure has a size in points, and draws itself as a list of marks that the core renders.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local figure = {}

figure.INK, figure.FAINT = 0x222222, 0xe2e2e2
local PIXELS_PER_POINT = 2

---Collects marks, shifted to where their figure stands.
---@class weft.Sheet
---@field marks table[]
---@field x number
---@field y number
local Sheet = {}
Sheet.__index = Sheet

---@param box number[] x, y, width and height
---@return number[]
function Sheet:shifted(box)
  return { box[1] + self.x, box[2] + self.y, box[3], box[4] }
end

---@param points weft.Tensor|number[][]
---@param style? { colour?: integer, width?: number, dashed?: boolean, clip?: number[] } a width of 0 fills the outline
function Sheet:path(points, style)
  local mark = util.merge(
    { colour = figure.INK, width = 0.8 },
    style,
    { points = core.tensor(points, "f64") + { self.x, self.y } }
  )
  mark.clip = mark.clip and self:shifted(mark.clip)
  table.insert(self.marks, mark)
end

---@param box number[]
function Sheet:outline(box)
  local left, top, right, bottom = box[1], box[2], box[1] + box[3], box[2] + box[4]
  self:path { { left, top }, { right, top }, { right, bottom }, { left, bottom }, { left, top } }
end

-- cairo refuses bytes that are not UTF-8, such as a degree sign from an old Windows file.
local function printable(text)
  return (
    text:gsub("[^\128-\191]?[\128-\191]*", function(piece)
      local lead = piece:byte() or 0
      local length = lead < 0x80 and 1
        or lead < 0xc2 and 0
        or lead < 0xe0 and 2
        or lead < 0xf0 and 3
        or lead < 0xf5 and 4
        or 0
      return #piece ~= length and piece:gsub("[\128-\255]", "?") or nil
    end)
  )
end

---@param text string
---@param x number
---@param y number
---@param style? { align?: number, angle?: number, size?: number } `align` goes from 0, the left end, to 1
function Sheet:text(text, x, y, style)
  local place = { text = printable(text), x = x + self.x, y = y + self.y }
  table.insert(self.marks, util.merge({ align = 0.5, angle = 0, size = 10, colour = figure.INK }, style, place))
end

---@param colours weft.Tensor {rows, columns} of 0xRRGGBB
---@param box number[]
function Sheet:image(colours, box)
  table.insert(self.marks, { colours = colours, box = self:shifted(box) })
  self:outline(box)
end

---@class weft.Figure
---@field width number
---@field height number
---@field title? string
---@field draw fun(sheet: weft.Sheet)
local Figure = {}
Figure.__index = Figure

---@param width number
---@param height number
---@param title? string
---@param draw fun(sheet: weft.Sheet)
---@return weft.Figure
function figure.new(width, height, title, draw)
  return setmetatable({ width = width, height = height, title = title, draw = draw }, Figure)
end

---The bytes of a PNG file.
---@return string
function Figure:png()
  return core.scope(function()
    local sheet = setmetatable({ marks = {}, x = 0, y = 0 }, Sheet)
    self.draw(sheet)
    return core.render_png(sheet.marks, self.width, self.height, PIXELS_PER_POINT)
  end)
end

---@param path string
function Figure:save(path)
  if not check.value("save", "the file name", path, "text"):lower():find "%.png$" then
    check.fail("save: the name must end in .png, got %s", path)
  end
  core.write_file(path, self:png())
end

---Lays figures out in rows of `columns`; by default in one row.
---@param options { [integer]: weft.Figure, columns?: integer }
---@return weft.Figure
function figure.panels(options)
  local columns, width, height = check.value("plot.panels", "columns", options.columns, { "count", #options }), 0, 0
  for _, panel in ipairs(options) do
    width, height = math.max(width, panel.width), math.max(height, panel.height)
  end
  return figure.new(columns * width, math.ceil(#options / columns) * height, options[1].title, function(sheet)
    for position, panel in ipairs(options) do
      local x, y = (position - 1) % columns * width, math.floor((position - 1) / columns) * height
      panel.draw(setmetatable({ marks = sheet.marks, x = sheet.x + x, y = sheet.y + y }, Sheet))
    end
  end)
end

return figure
