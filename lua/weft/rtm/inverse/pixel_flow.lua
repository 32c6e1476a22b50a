-- rtm.fill on a rig's pixel grid, or on blocks of pixels, with a control volume for each and a gradient for its map.
local core = require "weft.native"
local fill = require "weft.rtm.fill"
local meshes = require "weft.mesh"

local ops = core.ops
local POINT_SOURCE_RADIUS = 0.2 -- of a cell: where radial flow has the pressure of a single inlet node (Peaceman)

---A distance from the inlet in which the pressure falls evenly at first. It is negative inside the inlet.
local function distance_from_inlet(rig, x, y, spacing)
  local inlet, plate = rig.inlet, rig.plate
  if not inlet.edge then
    local radius = ((x - inlet.x):square() + (y - inlet.y):square()):sqrt()
    return (radius:maximum(POINT_SOURCE_RADIUS * spacing) / inlet.radius):log()
  end
  local sides = { left = x + plate.width / 2, right = plate.width / 2 - x }
  sides.top, sides.bottom = y + plate.height / 2, plate.height / 2 - y
  return sides[inlet.edge]:expand(#y, x:size(2))
end

local function ends_of(values, axis)
  local count = values:size(axis) - 1
  return values:narrow(axis, 1, count), values:narrow(axis, 2, count)
end

---Factors for the links along an axis, which move the start of those out of the inlet to its true outline.
local function link_factors(distance, is_inlet, axis)
  local first, second = ends_of(distance, axis)
  local inner, outer = first:minimum(second), first:maximum(second)
  local leaves = ops.ne(ends_of(is_inlet, axis))
  return ops.where(leaves, (1 - inner / outer):clamp(0.01, 100), 1)
end

local function in_series(values, axis)
  local first, second = ends_of(values, axis)
  return 2 * first * second / (first + second)
end

---@class weft.PixelFlow
---@field blocks fun(values: weft.Tensor): weft.Tensor {rows, step, columns, step} from a map of pixels
---@field exposure fun(vf: weft.Tensor, kx: weft.Tensor, ky: weft.Tensor, channels?: weft.Tensor): weft.Tensor

---`exposure` takes maps of pixels. For each block it gives the time integral of pressure over viscosity at which the
---front passes. `channels` is a further permeability along lines of pixels, which blocks would otherwise break up.
---@param rig weft.Rig
---@param step integer pixels along the side of a block
---@return weft.PixelFlow
return function(rig, step)
  local pixel_rows, pixel_columns = rig:grid()
  local rows, columns = math.ceil(pixel_rows / step), math.ceil(pixel_columns / step)
  local spacing = step * rig.camera.pixel
  local mesh =
    meshes.grid { size = { (columns - 1) * spacing, (rows - 1) * spacing }, cells = { columns - 1, rows - 1 } }
  local function centres(count, pixels)
    return (core.count_up(count):to "f64" + 0.5) * spacing - pixels * rig.camera.pixel / 2
  end
  local x, y = centres(columns, pixel_columns):unsqueeze(1), centres(rows, pixel_rows):unsqueeze(2)
  local distance = distance_from_inlet(rig, x, y, spacing)
  local is_inlet = distance:le(distance:min():maximum(0) + 1e-12)
  local x_factors, y_factors = link_factors(distance, is_inlet, 2), link_factors(distance, is_inlet, 1)

  local function blocks(values)
    for axis, count in ipairs { rows * step, columns * step } do
      values = count == values:size(axis) and values
        or values:take(axis, (core.count_up(count) + 1):minimum(values:size(axis)))
    end
    return values:reshape(rows, step, columns, step)
  end

  -- A channel joins two blocks where it crosses from one into the other.
  local function crossings(channels, axis)
    local inner = 2 * axis
    local leaving = ends_of(blocks(channels):select(inner, step), inner - 1)
    local _, entering = ends_of(blocks(channels):select(inner, 1), inner - 1)
    return (2 * leaving * entering / (leaving + entering + 1e-40)):mean(4 - axis)
  end

  local function exposure(vf, kx, ky, channels)
    -- Within a block, pixels are in series along the flow and side by side across it.
    local along_x = in_series((1 / blocks(1 / kx):mean(4)):mean(2), 2) * x_factors
    local along_y = in_series((1 / blocks(1 / ky):mean(2)):mean(3), 1) * y_factors
    if channels then
      along_x, along_y = along_x + crossings(channels, 2), along_y + crossings(channels, 1)
    end
    -- Each triangle of a cell has one of its links along x, and one along y.
    local above, below = ends_of(along_x, 1)
    local left, right = ends_of(along_y, 2)
    local upper, lower = ends_of(blocks(vf):mean { 2, 4 }, 1)
    local upper_right, lower_left = select(2, ends_of(upper, 2)), ends_of(lower, 2)
    return fill({
      mesh = mesh,
      kx = core.methods.stack({ above, below }, 3):flatten(),
      ky = core.methods.stack({ right, left }, 3):flatten(),
      vf = core.methods.stack({ upper_right, lower_left }, 3):flatten(),
      thickness = 1,
      viscosity = 1,
      inlets = { { nodes = is_inlet:flatten(), pressure = 1 } },
    }).half_full:reshape(rows, columns)
  end
  return { blocks = blocks, exposure = exposure }
end
