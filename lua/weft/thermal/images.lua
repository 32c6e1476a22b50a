-- Small operations on single images {rows, columns}, in which NaN marks a gap. Positions count pixels from 0.
local core = require "weft.native"
local create = require "weft.create"

local ops = core.ops
local images = {}

local function window_mean(image, radius)
  local rows, columns = image:size(1), image:size(2)
  local mean = image:reshape(1, rows, columns, 1):avg_pool2d(2 * radius + 1, { stride = 1, padding = radius })
  return mean:reshape(rows, columns)
end

---The mean of the known pixels within `radius`; NaN where there is none.
---@param image weft.Tensor
---@param radius integer
---@return weft.Tensor
function images.smooth(image, radius)
  local known = image:eq(image)
  return window_mean(ops.where(known, image, 0), radius) / window_mean(known:to(image:dtype()), radius)
end

---Blurs images {n, rows, columns} that have no gaps. Along each axis the blur's variance is 2/3 `weight` pixels².
---@param stack weft.Tensor
---@param weight number up to about 2
---@return weft.Tensor
function images.blur(stack, weight)
  for axis = 2, 3 do
    local count = stack:size(axis) - 1
    local steps = stack:narrow(axis, 2, count) - stack:narrow(axis, 1, count)
    stack = stack + (weight / 3) * (steps:pad(axis, 0, 1) - steps:pad(axis, 1, 0))
  end
  return stack
end

---Fills the gaps from their surroundings. An image with no known pixel stays as it is.
---@param image weft.Tensor
---@return weft.Tensor
function images.fill_gaps(image)
  local radius = 1
  while image:is_nan():any() and radius < 2 * math.max(image:size(1), image:size(2)) do
    image, radius = ops.where(image:is_nan(), images.smooth(image, radius), image), 2 * radius
  end
  return image
end

---Widens a mask by `radius` pixels.
---@param mask weft.Tensor
---@param radius integer
---@return weft.Tensor
function images.grow(mask, radius)
  return window_mean(mask:to "f32", radius):gt(0)
end

---Interpolates images {..., rows, columns} at positions `x` and `y`, which broadcast. Beyond the edge, it takes the
---edge.
---@param stack weft.Tensor
---@param x weft.Tensor
---@param y weft.Tensor
---@return weft.Tensor
function images.sample(stack, x, y)
  local rows, columns = stack:size(-2), stack:size(-1)
  x, y = x:clamp(0, columns - 1), y:clamp(0, rows - 1)
  local left, top, flat = x:floor():minimum(columns - 2), y:floor():minimum(rows - 2), stack:flatten(-2)
  local corner, shape = top * columns + left + 1, stack:shape()
  shape[#shape - 1], shape[#shape] = corner:size(1), corner:size(2)
  local function at(offset)
    return flat:take(-1, (corner + offset):flatten()):reshape(shape)
  end
  local across, down = (x - left):to(stack:dtype()), (y - top):to(stack:dtype())
  return (at(0) * (1 - across) + at(1) * across) * (1 - down)
    + (at(columns) * (1 - across) + at(columns + 1) * across) * down
end

---Evenly spaced positions from `first` to `last`, each { x, y }.
---@param first number[]
---@param last number[]
---@param size integer[] rows and columns
---@return weft.Tensor x {1, columns}
---@return weft.Tensor y {rows, 1}
function images.grid(first, last, size)
  local f64 = { dtype = "f64" }
  return create.linspace(first[1], last[1], size[2], f64):unsqueeze(1),
    create.linspace(first[2], last[2], size[1], f64):unsqueeze(2)
end

---Interpolates images {..., rows, columns} on other nodes from edge to edge.
---@param stack weft.Tensor
---@param size integer[] rows and columns
---@return weft.Tensor
function images.regrid(stack, size)
  return images.sample(stack, images.grid({ 0, 0 }, { stack:size(-1) - 1, stack:size(-2) - 1 }, size))
end

---The mean of the values that are not NaN.
---@param values weft.Tensor
---@return number
function images.known_mean(values)
  return values:masked(values:eq(values)):mean():item()
end

return images
