-- The share of each node's cell that a polygon covers.
local check = require "weft.check"
local core = require "weft.native"
local quantity = require "weft.thermal.quantity"

local polygon = {}

local MOST_CORNERS, LARGEST_SIDE = 2000, 16384

local function turn(a, b, c)
  return (b[1] - a[1]) * (c[2] - a[2]) - (b[2] - a[2]) * (c[1] - a[1])
end

local function read_corners(where, given)
  local corners, area = quantity.points(where, "polygon", given, 2, "{ x, y }"), 0
  if #corners < 3 or #corners > MOST_CORNERS then
    check.fail("%s: a polygon must have from 3 to %d corners, got %d", where, MOST_CORNERS, #corners)
  end
  for i, a in ipairs(corners) do
    local b = corners[i % #corners + 1]
    area = area + turn(corners[1], a, b)
    for j = i + 2, #corners do
      local c, d = corners[j], corners[j % #corners + 1]
      -- Rounding must not make edges along one line cross.
      local noise = -1e-24 * (((b[1] - a[1]) ^ 2 + (b[2] - a[2]) ^ 2) + ((d[1] - c[1]) ^ 2 + (d[2] - c[2]) ^ 2)) ^ 2
      if turn(a, b, c) * turn(a, b, d) < noise and turn(c, d, a) * turn(c, d, b) < noise then
        check.fail("%s: edges %d and %d of the polygon cross; list its corners in order around it", where, i, j)
      end
    end
  end
  if area == 0 then
    check.fail("%s: the polygon has no area", where)
  end
  return corners
end

-- Nodes lie from edge to edge, so the outer cells are half as wide.
local function cell_borders(length, count)
  local borders = { 0, [count + 1] = length }
  for i = 2, count do
    borders[i] = (i - 1.5) * length / (count - 1)
  end
  return borders
end

local function add_crossings(shares, borders, from, to)
  local low, high = math.min(from, to), math.max(from, to)
  for i = quantity.locate(borders, low), quantity.locate(borders, high) do
    if borders[i] > low and borders[i] < high then
      shares[#shares + 1] = (borders[i] - from) / (to - from)
    end
  end
end

---As `coverage`, for callers that have checked the sheet.
---@param where string
---@param given any
---@param size number[]
---@param nodes integer[]
---@return weft.Tensor
function polygon.cover(where, given, size, nodes)
  local corners, rows, columns = read_corners(where, given), nodes[1], nodes[2]
  local xs, ys = cell_borders(size[1], columns), cell_borders(size[2], rows)
  -- Each piece of an edge within one cell adds its signed height to all that lies right of it in that row.
  local cells, changes = { 1 }, { 0 }
  for i, a in ipairs(corners) do
    local b, shares = corners[i % #corners + 1], { 0, 1 }
    add_crossings(shares, xs, a[1], b[1])
    add_crossings(shares, ys, a[2], b[2])
    table.sort(shares)
    for piece = 2, #shares do
      local middle = (shares[piece - 1] + shares[piece]) / 2
      local x, y = math.max(a[1] + middle * (b[1] - a[1]), 0), a[2] + middle * (b[2] - a[2])
      if x < size[1] and y >= 0 and y < size[2] then
        local row, column, n = quantity.locate(ys, y), quantity.locate(xs, x), #cells
        local height = (shares[piece] - shares[piece - 1]) * (b[2] - a[2]) / (ys[row + 1] - ys[row])
        local left = (x - xs[column]) / (xs[column + 1] - xs[column])
        cells[n + 1], changes[n + 1] = (row - 1) * (columns + 1) + column, height * (1 - left)
        cells[n + 2], changes[n + 2] = cells[n + 1] + 1, height * left
      end
    end
  end
  local steps = core.tensor(changes, "f64"):scatter_add(1, core.tensor(cells, "i64"), rows * (columns + 1))
  local shares = steps:reshape(rows, columns + 1):cumsum(2):narrow(2, 1, columns):abs()
  -- Rounding to a power of two makes cells that are wholly inside or outside exactly 1 or 0.
  return ((shares * 2 ^ 36):round() / 2 ^ 36):minimum(1)
end

---@param where string
---@param nodes any
---@return integer[]
function polygon.read_nodes(where, nodes)
  nodes = check.value(where, "nodes", nodes, "pair")
  if math.max(nodes[1], nodes[2]) > LARGEST_SIDE then
    check.fail("%s: the plane can have at most %d nodes a side, got %s", where, LARGEST_SIDE, check.describe(nodes))
  end
  return { math.floor(nodes[1]), math.floor(nodes[2]) }
end

---@param where string
---@param size any
---@return number[]
function polygon.read_size(where, size)
  size = quantity.list(where, "size", check.value(where, "size", size, "any"), { "positive", unit = "m" })
  if #size < 2 or #size > 3 then
    check.fail("%s: size must be { x, y } or { x, y, thickness }, got %s (m)", where, check.describe(size))
  end
  return size
end

---The share of each node's cell that lies inside a polygon.
---@param corners number[][]|weft.Tensor { x, y } in m from the sheet's corner; x runs along columns and y along rows
---@param size number[] { x, y } of the sheet, in m
---@param nodes integer[] { ny, nx }
---@param options? { dtype?: "f32"|"f64" } f32 by default
---@return weft.Tensor {ny, nx}
function polygon.coverage(corners, size, nodes, options)
  local where = "thermal.coverage"
  options = check.options(where, options, { dtype = { { "f32", "f64" }, "f32" } })
  return polygon
    .cover(where, corners, polygon.read_size(where, size), polygon.read_nodes(where, nodes))
    :to(options.dtype)
end

return polygon
