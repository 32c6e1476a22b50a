-- A sheet collects the marks of a figure, in points from the top left, for the core to render.
local core = require "weft.native"
local texts = require "weft.plot.text"
local util = require "weft.util"

local INK, SMALLEST_TEXT = 0x222222, 6

---@class weft.Sheet
---@field marks table[]
---@field x number
---@field y number
local Sheet = {}
Sheet.__index = Sheet

---A sheet over the same marks, with its corner moved.
---@param x number
---@param y number
---@return weft.Sheet
function Sheet:at(x, y)
  return setmetatable({ marks = self.marks, x = self.x + x, y = self.y + y }, Sheet)
end

---@param box number[] x, y, width and height
---@return number[]
function Sheet:shifted(box)
  return { box[1] + self.x, box[2] + self.y, box[3], box[4] }
end

---@class weft.Pen
---@field colour? integer
---@field opacity? number
---@field width? number 0 fills the outline
---@field dashed? boolean
---@field series? boolean points in one column of pixels may be drawn as their extremes
---@field dots? boolean a dot of this width at each point, in place of the line
---@field colours? weft.Tensor of each dot
---@field clip? number[]

---@param points weft.Tensor|number[][] a point that is not finite breaks the line
---@param pen? weft.Pen
function Sheet:path(points, pen)
  local place = { points = core.tensor(points, "f64") + { self.x, self.y } }
  local mark = util.merge({ colour = INK, width = 0.8, opacity = 1 }, pen, place)
  mark.clip = mark.clip and self:shifted(mark.clip)
  table.insert(self.marks, mark)
end

---@param box number[]
---@param pen? weft.Pen
function Sheet:outline(box, pen)
  local left, top, right, bottom = box[1], box[2], box[1] + box[3], box[2] + box[4]
  self:path({ { left, top }, { right, top }, { right, bottom }, { left, bottom }, { left, top } }, pen)
end

---@class weft.Lettering
---@field align? number from 0, the left end, to 1
---@field angle? number
---@field size? number
---@field room? number longer text is made smaller, and then loses its middle

---@param text string
---@param x number
---@param y number
---@param style? weft.Lettering
function Sheet:text(text, x, y, style)
  local place = { text = texts.printable(text), x = x + self.x, y = y + self.y }
  local mark = util.merge({ align = 0.5, angle = 0, size = 10, colour = INK }, style, place)
  if text ~= "" then
    if mark.room then
      mark.text, mark.size = texts.fitted(mark.text, mark.size, SMALLEST_TEXT, mark.room)
    end
    table.insert(self.marks, mark)
  end
end

---@param colours weft.Tensor {rows, columns} of 0xRRGGBB
---@param box number[]
function Sheet:image(colours, box)
  table.insert(self.marks, { colours = colours, box = self:shifted(box) })
end

---@return weft.Sheet
return function()
  return setmetatable({ marks = {}, x = 0, y = 0 }, Sheet)
end
