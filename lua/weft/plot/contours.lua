-- Contour lines over a map or a mesh, each with its level written on it.
local check = require "weft.check"
local core = require "weft.native"
local scale = require "weft.plot.scale"
local text = require "weft.plot.text"
local util = require "weft.util"

local contours = {}

local USUAL_COUNT, MOST_LEVELS, SIZE = 8, 100, 7
local PLACES = { 0.5, 0.3, 0.7, 0.4, 0.6, 0.2, 0.8, 0.1, 0.9 } -- along a line, where its label is tried

---@param where string
---@param given boolean|integer|number[]|weft.Tensor true, about how many, or the levels themselves
---@param span weft.Scale
---@return number[]
function contours.levels(where, given, span)
  if core.is_tensor(given) or type(given) == "table" then
    return util.map(check.within(where .. ": contours", core.tensor, given, "f64"):flatten():totable(), function(level)
      return check.value(where, "each level of contours", level, "number")
    end)
  end
  local count = given == true and USUAL_COUNT or check.value(where, "contours", given, "count")
  return span:round_values(math.min(count, MOST_LEVELS) + 1)
end

---The lines at one level, as shares of the width and the height of the grid's cells, from the top left.
---@param values weft.Tensor {rows, columns}
---@param level number
---@return weft.Tensor
function contours.trace(values, level)
  return (core.contour(values, level) + 0.5) / { values:size(2), values:size(1) }
end

---@param values weft.Tensor {rows, columns}
---@param levels number[]
---@return { level: number, shares: weft.Tensor }[]
function contours.new(values, levels)
  return util.map(levels, function(level)
    return { level = level, shares = core.scope(contours.trace, values, level):keep() }
  end)
end

local function longest_line(points)
  local ends = points:select(2, 1):is_nan():nonzero()
  local lengths = ends - ends:pad(1, 1, 0):slice { 1, -2 }
  local longest = lengths:argmax():item()
  return points:narrow(1, ends[longest] - lengths[longest] + 1, lengths[longest] - 1)
end

---A box for a label on the line, inside the picture and clear of the other labels.
local function label_box(line, width, box, taken)
  if (line:max(1) - line:min(1)):max():item() < 2.5 * width then
    return nil
  end
  for _, share in ipairs(PLACES) do
    local point = line[math.ceil(share * #line)]
    local x, y = point[1] - width / 2, point[2] - SIZE / 2 - 0.5
    local fits = x > box[1] and y > box[2] and x + width < box[1] + box[3] and y + SIZE + 1 < box[2] + box[4]
    for _, other in ipairs(taken) do
      fits = fits and (x > other[1] + other[3] + 2 or x + width + 2 < other[1] or math.abs(y - other[2]) > SIZE + 3)
    end
    if fits then
      return { x, y, width, SIZE + 1 }
    end
  end
end

---@param sheet weft.Sheet
---@param lines { level: number, shares: weft.Tensor }[]
---@param box number[]
---@param between fun() draws what lies over the lines, but under their labels
function contours.draw(sheet, lines, box, between)
  local labels = {}
  for _, line in ipairs(lines) do
    local points, label = line.shares * { box[3], box[4] } + { box[1], box[2] }, scale.text(line.level)
    sheet:path(points, { colour = 0xffffff, width = 1.3, opacity = 0.5, clip = box })
    sheet:path(points, { width = 0.5, clip = box })
    local place = #points > 0 and label_box(longest_line(points), text.width(label, SIZE) + 3, box, labels)
    labels[#labels + 1] = place and util.merge(place, { text = label }) or nil
  end
  between()
  for _, label in ipairs(labels) do
    sheet:outline(label, { colour = 0xffffff, width = 0, opacity = 0.85 })
    sheet:text(label.text, label[1] + label[3] / 2, label[2] + label[4] / 2, { size = SIZE })
  end
end

return contours
