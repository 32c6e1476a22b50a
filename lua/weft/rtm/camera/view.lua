-- Where a flat preform lies in a picture, and the picture straightened onto it.
-- Positions are { x, y } in pixels from the picture's top left corner.
local core = require "weft.native"
local util = require "weft.util"

local view = {}

view.UNIT_SQUARE = { { 0, 0 }, { 1, 0 }, { 1, 1 }, { 0, 1 } }

---A camera's picture size and radial distortion.
---@class weft.Lens
---@field width integer
---@field height integer
---@field distortion number[] k1 and k2

---@class weft.View
---@field lens weft.Lens
---@field corners number[][] top left, top right, bottom right and bottom left, as an ideal lens would show them
---@field package numbers number[] the homography from the unit square, and the distortion
local View = {}
View.__index = View

---A point moved from the picture's centre by the lens's stretch at `place`, raised to `power`.
local function stretched(lens, point, place, power)
  local x, y = lens.width / 2, lens.height / 2
  local square = ((place[1] - x) ^ 2 + (place[2] - y) ^ 2) / (x ^ 2 + y ^ 2)
  local factor = (1 + square * (lens.distortion[1] + square * lens.distortion[2])) ^ power
  return { x + (point[1] - x) * factor, y + (point[2] - y) * factor }
end

---Where an ideal lens would show a point of the picture.
---@param lens weft.Lens
---@param point number[]
---@return number[]
function view.undistorted(lens, point)
  local ideal = point
  for _ = 1, 50 do
    ideal = stretched(lens, point, ideal, -1)
  end
  return ideal
end

---@param lens weft.Lens
---@param corners number[][] as an ideal lens would show them
---@return weft.View
function view.new(lens, corners)
  local equations, sides = {}, {}
  for number, corner in ipairs(corners) do
    local u, v = util.unpack(view.UNIT_SQUARE[number])
    equations[2 * number - 1] = { u, v, 1, 0, 0, 0, -u * corner[1], -v * corner[1] }
    equations[2 * number] = { 0, 0, 0, u, v, 1, -u * corner[2], -v * corner[2] }
    sides[2 * number - 1], sides[2 * number] = { corner[1] }, { corner[2] }
  end
  local numbers = core.tensor(equations, "f64"):solve(sides):flatten():totable()
  numbers[9], numbers[10], numbers[11] = 1, lens.distortion[1], lens.distortion[2]
  return setmetatable({ lens = lens, corners = corners, numbers = numbers }, View)
end

---The whole picture, as it was taken.
---@param lens weft.Lens
---@return weft.View
function view.whole(lens)
  return view.new(
    util.merge(lens, { distortion = { 0, 0 } }),
    { { 0, 0 }, { lens.width, 0 }, { lens.width, lens.height }, { 0, lens.height } }
  )
end

---Where an ideal lens would show the point at the shares u of the width and v of the height.
---@param u number
---@param v number
---@return number[]
function View:ideal(u, v)
  local h = self.numbers
  local scale = h[7] * u + h[8] * v + 1
  return { (h[1] * u + h[2] * v + h[3]) / scale, (h[4] * u + h[5] * v + h[6]) / scale }
end

---Where the picture shows that point.
---@param u number
---@param v number
---@return number[]
function View:seen(u, v)
  local point = self:ideal(u, v)
  return stretched(self.lens, point, point, 1)
end

---The view of a quadrilateral whose corners are given as shares of this one.
---@param corners number[][]
---@return weft.View
function View:part(corners)
  return view.new(
    self.lens,
    util.map(corners, function(corner)
      return self:ideal(corner[1], corner[2])
    end)
  )
end

---The mean lengths of the top and bottom, and of the left and right side, in pixels.
---@return number width
---@return number height
function View:size()
  local function side(from, to)
    local a, b = self.corners[from], self.corners[to]
    return math.sqrt((a[1] - b[1]) ^ 2 + (a[2] - b[2]) ^ 2)
  end
  return (side(1, 2) + side(3, 4)) / 2, (side(2, 3) + side(4, 1)) / 2
end

---The picture's mean colour over each cell of a grid: {rows, columns, 3}, from 0 to 1.
---@param picture weft.Tensor
---@param rows integer
---@param columns integer
---@return weft.Tensor
function View:rectify(picture, rows, columns)
  return core.rectify(picture, core.tensor(self.numbers, "f64"), rows, columns)
end

return view
