-- From a camera's frames to the working square of the sheet: emissivity, the sheet's corners, and masks.
local check = require "weft.check"
local core = require "weft.native"
local images = require "weft.thermal.images"
local util = require "weft.util"

local ops = core.ops
local camera = {}

local KELVIN, SECOND_RADIATION_CONSTANT = 273.15, 1.438777e-2
local LEAST_CONTRAST, FEWEST_SATURATED = 10, 30

---Temperatures that a camera set to one emissivity reported, as they are at another, by Planck's law at one wavelength.
---@param frames weft.Tensor
---@param setting { camera: number, sheet: number, wavelength: number, reflected: number }
---@return weft.Tensor
function camera.correct_emissivity(frames, setting)
  local scale = SECOND_RADIATION_CONSTANT / setting.wavelength
  local function radiance(celsius)
    return 1 / ((scale / (celsius + KELVIN)):exp() - 1)
  end
  local reflected = radiance(core.tensor(setting.reflected, "f64"))
  local emitted = (radiance(frames:to "f64") - reflected) * (setting.camera / setting.sheet) + reflected
  return (scale / (1 / emitted):log1p() - KELVIN):to(frames:dtype())
end

---Marks clipped pixels as gaps. Without a stated `limit`, a highest value that many pixels share is taken for one.
---@param frames weft.Tensor
---@param limit? number
---@return weft.Tensor
function camera.mask_saturated(frames, limit)
  local known = ops.where(frames:is_nan(), -math.huge, frames)
  local highest = known:max()
  local sharing = known:eq(highest):sum():item()
  limit = limit or (sharing >= FEWEST_SATURATED and highest:item())
  return limit and ops.where(frames:ge(limit), 0 / 0, frames) or frames
end

---The temperature that parts the sheet from what is around it.
local function threshold_of(name, frame)
  local known = frame:masked(frame:eq(frame))
  local cold, hot = known:quantile(0.02):item(), known:quantile(0.9):item()
  if hot - cold <= LEAST_CONTRAST then
    check.fail("%s: no hot sheet stands out from its surroundings; give its corners", name)
  end
  return cold + 0.4 * (hot - cold)
end

---The line column = slope * row + offset along the left edge of `hot`. Medians pass over clamps that cover part of it.
local function left_edge(name, hot)
  local rows = hot:sum(2):gt(0.5 * hot:sum(2):max()):nonzero()
  local half = math.floor(0.4 * #rows)
  rows = rows:narrow(1, math.floor(0.1 * #rows) + 1, 2 * half)
  local columns = hot:take(1, rows):argmax(2):to "f64" - 1.5
  if half < 4 or columns:median():item() < 0 then
    check.fail("%s: the sheet's edges are not all in view; give its corners", name)
  end
  rows = rows:to "f64" - 1
  local slope = ((columns:slice { half + 1 } - columns:slice { 1, half }) / (rows:slice { half + 1 } - rows:slice {
    1,
    half,
  })):median()
  return slope:item(), (columns - slope * rows):median():item()
end

---The sheet's corners { x, y } in pixels from 0: top left, top right, bottom right and bottom left.
---@param name string
---@param frame weft.Tensor
---@return number[][]
function camera.find_corners(name, frame)
  local hot = frame:is_nan():either(frame:gt(threshold_of(name, frame)))
  local function edges(mask)
    local slope, offset = left_edge(name, mask:flip(2))
    return { left_edge(name, mask) }, { -slope, mask:size(2) - 1 - offset }
  end
  local left, right = edges(hot)
  local top, bottom = edges(hot:transpose())
  return util.map({ { left, top }, { right, top }, { right, bottom }, { left, bottom } }, function(pair)
    local side, across = pair[1], pair[2]
    local x = (side[1] * across[2] + side[2]) / (1 - side[1] * across[1])
    return { x, across[1] * x + across[2] }
  end)
end

---The perspective map that takes four points to four others, as a function of x and y.
---@param from number[][]
---@param to number[][]
---@return fun(x: weft.Tensor, y: weft.Tensor): weft.Tensor, weft.Tensor
function camera.perspective(from, to)
  local rows, sides = {}, {}
  for corner = 1, 4 do
    local x, y, u, v = from[corner][1], from[corner][2], to[corner][1], to[corner][2]
    rows[2 * corner - 1], sides[2 * corner - 1] = { x, y, 1, 0, 0, 0, -x * u, -y * u }, u
    rows[2 * corner], sides[2 * corner] = { 0, 0, 0, x, y, 1, -x * v, -y * v }, v
  end
  local m = core.tensor(rows, "f64"):solve(core.tensor(sides, "f64")):totable()
  return function(x, y)
    local depth = m[7] * x + m[8] * y + 1
    return (m[1] * x + m[2] * y + m[3]) / depth, (m[4] * x + m[5] * y + m[6]) / depth
  end
end

---@param size number[] of the sheet, in m
---@return number[][] corners in the order of `find_corners`
function camera.outline(size)
  return { { 0, 0 }, { size[1], 0 }, { size[1], size[2] }, { 0, size[2] } }
end

---Crops frames to the square in the middle of the sheet, and masks what never gets hot there, such as clamps.
---@param name string
---@param frames weft.Tensor
---@param setup { corners: number[][], sheet_size: number[], square: number, grid: integer, masks: number[][] }
---@return weft.Tensor
function camera.crop(name, frames, setup)
  local sheet, square = setup.sheet_size, setup.square
  local first = { (sheet[1] - square) / 2, (sheet[2] - square) / 2 }
  local x, y = images.grid(first, { first[1] + square, first[2] + square }, { setup.grid, setup.grid })
  local column, row = check.within(name .. ": corners", camera.perspective, camera.outline(sheet), setup.corners)(x, y)
  local unseen =
    column:lt(-0.5):either(column:gt(frames:size(3) - 0.5)):either(row:lt(-0.5)):either(row:gt(frames:size(2) - 0.5))
  local cropped = images.sample(frames, column, row)
  local hottest = ops.where(cropped:is_nan(), math.huge, cropped):max(1)
  local clean = hottest:masked(hottest:is_finite())
  if #clean == 0 then
    check.fail(
      "%s: every pixel of the sheet is saturated or missing in some frame; leave out those frames or, if the camera "
        .. "did not clip them, give a higher saturation",
      name
    )
  end
  local typical, coldest = clean:median():item(), ops.where(frames:is_nan(), math.huge, frames):min():item()
  local masked = images.grow(hottest:lt((typical + math.min(coldest, 30)) / 2), 2):either(unseen)
  for _, box in ipairs(setup.masks) do
    masked = masked:either(
      (x - first[1])
        :ge(box[1])
        :both((x - first[1]):le(box[3]))
        :both((y - first[2]):ge(box[2]))
        :both((y - first[2]):le(box[4]))
    )
  end
  return ops.where(masked, 0 / 0, cropped)
end

return camera
