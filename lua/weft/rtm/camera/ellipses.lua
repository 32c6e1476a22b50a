-- The fronts of a radial injection, as ellipses about the inlet.
local core = require "weft.native"
local filters = require "weft.rtm.camera.filters"
local util = require "weft.util"

local ops = core.ops
local ellipses = {}

local FRONTS, FEWEST_POINTS = 24, 24
local SMALLEST = 2.5 -- minor semi-axis, in inlet radii and in pixels

---@class weft.Ellipse
---@field major number semi-axis, in m
---@field minor number
---@field angle number of the major axis, in degrees from x towards y

---@class weft.Front: weft.Ellipse
---@field time number in s
---@field points weft.Tensor {n, 2}: where the front was seen, in m from the inlet
---@field weights weft.Tensor {n, 1}: near 0 for points that are far off the ellipse
---@field misfit number the RMS distance of all points from the ellipse, as a share of their distance from the inlet

---R² (2 ln(R / r) - 1) + r², which grows in proportion to the time integral of pressure around an inlet of radius r.
---@param radius weft.Tensor
---@param inlet number
---@return weft.Tensor
function ellipses.radial_growth(radius, inlet)
  return radius:square() * (2 * (radius / inlet):log() - 1) + inlet ^ 2
end

---The terms of A x² + B x y + C y² = 1.
---@param points weft.Tensor
---@return weft.Tensor
function ellipses.terms(points)
  local x, y = points:select(2, 1), points:select(2, 2)
  return core.methods.stack({ x * x, x * y, y * y }, 2)
end

---The ellipse with the coefficients A, B and C, or nil if they describe another curve.
---@param coefficients weft.Tensor
---@return weft.Ellipse?
function ellipses.from_coefficients(coefficients)
  local a, b, c = util.unpack(coefficients:flatten():totable())
  local mean, spread = (a + c) / 2, math.sqrt((a - c) ^ 2 + b ^ 2) / 2
  if mean > spread then
    local angle = math.deg(core.tensor(-b, "f64"):atan2(c - a):item()) / 2
    return { major = (mean - spread) ^ -0.5, minor = (mean + spread) ^ -0.5, angle = angle }
  end
end

---Where the front lies at `time`, between neighbours that are both visible.
local function points_at(arrival, rig, time)
  local x, y = rig:coordinates()
  local cells = core.contour(arrival, time)
  return cells:masked(cells:select(2, 1):is_finite()) * rig.camera.pixel
    + { x:get(1, 1) - rig.inlet.x, y:get(1, 1) - rig.inlet.y }
end

local function fit(points, time, pixel)
  local terms, ones = ellipses.terms(points), core.tensor(1, "f64"):expand(#points, 1)
  local solved, start = pcall(ops.solve, terms, ones)
  if not solved then
    return nil
  end
  local spread = pixel / points:square():sum(2):mean():sqrt():item()
  local coefficients, weights = filters.robust_fit(terms, ones, start, { least_spread = spread, steps = 5 })
  local ellipse = ellipses.from_coefficients(coefficients)
  local misfit = (terms:matmul(coefficients):abs():sqrt() - 1):square():mean():sqrt():item()
  return ellipse and util.merge(ellipse, { time = time, points = points, weights = weights, misfit = misfit })
end

---Fits the fronts from the inlet until one reaches the plate's edge, or until `latest`. Only measured pixels count.
---@param arrival weft.Tensor
---@param rig weft.Rig with a round inlet
---@param latest? number in s
---@return weft.Front[]
function ellipses.fit_fronts(arrival, rig, latest)
  local edge = ops.concat { arrival[1], arrival[-1], arrival:select(2, 1), arrival:select(2, -1) }
  latest = ops.where(edge:is_finite(), edge, math.huge):min():minimum(latest or math.huge):item()
  local seen = arrival:masked(arrival:lt(latest)):to("f64"):sort()
  local steps = #seen > 1 and seen:slice({ 2 }):gt(seen:slice { 1, -2 }):nonzero() or {}
  local fronts, smallest, previous = {}, SMALLEST * math.max(rig.inlet.radius, rig.camera.pixel), nil
  for number = 1, #steps > 0 and FRONTS or 0 do
    -- Even steps in radius. Halfway between two values is when the frame that parts them was taken.
    local step = steps[math.max(steps:le(#seen * (number / FRONTS) ^ 2):sum():item(), 1)]
    local time = (seen[step] + seen[step + 1]) / 2
    local front = step ~= previous
      and core.scope(function()
        local points = points_at(arrival, rig, time)
        return #points >= FEWEST_POINTS and fit(points, time, rig.camera.pixel)
      end)
    fronts[#fronts + 1], previous = front and front.minor >= smallest and front or nil, step
  end
  return fronts
end

---The mean of directions, in degrees from -90 to 90, where 180° apart is the same.
---@param angles weft.Tensor in degrees
---@param weights weft.Operand
---@return number
function ellipses.mean_angle(angles, weights)
  local doubled = angles * (math.pi / 90)
  return math.deg((doubled:sin() * weights):sum():atan2((doubled:cos() * weights):sum()):item()) / 2
end

---One field of each item, as a tensor.
---@param items table[]
---@param field string
---@return weft.Tensor
function ellipses.column(items, field)
  return core.tensor(
    util.map(items, function(item)
      return item[field]
    end),
    "f64"
  )
end

return ellipses
