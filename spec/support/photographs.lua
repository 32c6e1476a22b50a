-- Renders photographs of a simulated injection, by tracing each picture's pixels back onto the plate.
local util = require "weft.util"
local weft = require "weft"

local photographs = {}

local DEFAULTS = {
  size = { 240, 180 },
  cover = 0.8, -- the plate's share of the picture's width
  turn = 0,
  shift = { 0, 0 },
  tilt = 0, -- perspective
  distortion = 0,
  dry = { 200, 200, 185 },
  wet = { 150, 60, 55 },
  surround = { 90, 90, 95 },
  bar = { 35, 35, 35 },
  vignette = 0.25,
  flicker = 0.05,
  noise = 2,
  seed = 1,
}

-- Each picture pixel's place on the plate, in m, and in the picture, in half diagonals.
local function places(rig, look, x, y)
  local width, height = look.size[1], look.size[2]
  local half = math.sqrt(width ^ 2 + height ^ 2) / 2
  local seen_x, seen_y = (x - width / 2) / half, (y - height / 2) / half
  local stretch = 1
  for _ = 1, 12 do
    stretch = 1 + look.distortion * (seen_x ^ 2 + seen_y ^ 2) / stretch ^ 2
  end
  local u, v = seen_x / stretch - look.shift[1], seen_y / stretch - look.shift[2]
  local scale = half * rig.plate.width / (look.cover * width) / (1 + look.tilt * v)
  local cosine, sine = math.cos(math.rad(look.turn)), math.sin(math.rad(look.turn))
  return (u * cosine + v * sine) * scale, (v * cosine - u * sine) * scale, seen_x, seen_y
end

-- The place on the plate, in m, that a point of the picture shows.
function photographs.plate_point(rig, look, point)
  local x, y = places(rig, util.merge(DEFAULTS, look), point[1], point[2])
  return { x, y }
end

-- Returns a function of time that gives a picture. `arrival` covers the whole plate, at any resolution.
function photographs.camera(rig, arrival, look)
  look = util.merge(DEFAULTS, look)
  local generator, columns, rows = weft.generator(look.seed), 2 * look.size[1], 2 * look.size[2]
  local x, y, seen_x, seen_y =
    places(rig, look, (weft.range(1, columns) - 0.5) / 2, ((weft.range(1, rows) - 0.5) / 2):unsqueeze(2))
  local fine = arrival:sqrt():reshape(1, arrival:size(1), -1, 1):resize { 6 * arrival:size(1), 6 * arrival:size(2) }
  local function index(along, length, count)
    return ((along / length + 0.5) * count):floor():clamp(0, count - 1):to "i64"
  end
  local pixel = index(y, rig.plate.height, fine:size(2)) * fine:size(3) + index(x, rig.plate.width, fine:size(3)) + 1
  local on_plate, on_bar = x:abs():lt(rig.plate.width / 2):both(y:abs():lt(rig.plate.height / 2)), x:gt(math.huge)
  for _, box in ipairs(look.bars or rig.camera.hidden) do
    on_bar = on_bar:either((x - box.x):abs():lt(box.width / 2):both((y - box.y):abs():lt(box.height / 2)))
  end
  local wet_at =
    weft.where(on_plate:both(on_bar:eq(0)), fine:flatten():take(1, pixel:flatten()):reshape(rows, columns), math.huge)
  local function halved(values)
    return values:to("f32"):reshape(1, rows, columns, -1):avg_pool2d(2)[1]
  end
  local weave = halved(1 + 0.04 * on_plate * ((x + y) * 900):sin())
  local dry =
    halved(weft.where(on_bar:unsqueeze(3), look.bar, weft.where(on_plate:unsqueeze(3), look.dry, look.surround)))
  local across = halved(seen_x + 0 * seen_y)
  local lamp = halved(1 - look.vignette * ((seen_x - 0.2) ^ 2 + seen_y ^ 2))
  return function(time)
    local colours = dry + halved(wet_at:square():le(time)) * (weft.tensor(look.wet) - look.dry)
    local gain = 1 + look.flicker * (generator:normal() + across * generator:normal() + generator:randn(3) / 4)
    return (colours * weave * lamp * gain + look.noise * generator:randn(dry:shape())):round():to "u8"
  end
end

-- Saves frameK.png, taken at K * interval + delay, for each K of `numbers`.
function photographs.save(folder, camera, series)
  require("weft.native").make_folder(folder)
  for _, number in ipairs(series.numbers) do
    weft.scope(function()
      weft.save(("%s/frame%d.png"):format(folder, number), camera(number * series.interval + (series.delay or 0)))
    end)
  end
  return folder
end

return photographs
