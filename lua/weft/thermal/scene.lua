-- One sheet on one mould, in full detail. The mould disturbs only its surroundings, and a conducting one needs many
-- steps, so it is simulated on a window around it.
local core = require "weft.native"
local process = require "weft.thermal.process"
local simulate = require "weft.thermal.simulate"
local util = require "weft.util"

local scene = {}

-- In m. Within RIM of a window's edge, the heat that would have crossed that edge is missed.
local MARGIN, RIM = 11e-3, 5e-3

---@class weft.StampingScene
---@field size number[] { x, y } in m
---@field material weft.Material
---@field thickness number
---@field start number the time of `initial`
---@field initial weft.Tensor the surfaces, {ny, nx}
---@field core_excess number how much hotter the mid-plane starts, in K
---@field film number of the air, in W/(m² K)
---@field contact_time number
---@field polygon number[][]
---@field conductance? weft.Tensor {ny, nx}, in W/(m² K); without it the sheet stays in the air
---@field mould_temperature number
---@field mould? table as thermal.simulate takes it; without it the mould keeps its temperature

---@class weft.MouldWindow
---@field rows integer[] the first and the last
---@field columns integer[]
---@field origin number[] { x, y } of its first node
---@field size number[]

---@param whole weft.StampingScene
---@return weft.MouldWindow
function scene.window_of(whole)
  local first, last = process.bounds(whole.polygon)
  local window = { origin = {}, size = {} }
  for axis, name in ipairs { "columns", "rows" } do
    local gaps = whole.initial:size(3 - axis) - 1
    local spacing = whole.size[axis] / gaps
    local low = math.max(0, math.floor((first[axis] - MARGIN) / spacing))
    local high = math.min(gaps, math.ceil((last[axis] + MARGIN) / spacing))
    window[name], window.origin[axis], window.size[axis] = { low + 1, high + 1 }, low * spacing, (high - low) * spacing
  end
  return window
end

---@param window weft.MouldWindow
---@param stack weft.Tensor {..., ny, nx}
---@return weft.Tensor view
function scene.cut(window, stack)
  local rows, columns = window.rows, window.columns
  return stack:narrow(-2, rows[1], rows[2] - rows[1] + 1):narrow(-1, columns[1], columns[2] - columns[1] + 1)
end

---Where a run on the window holds for the whole sheet.
---@param part weft.StampingScene
---@return weft.Tensor mask
function scene.inner(part)
  local function inside(axis)
    local count = part.initial:size(3 - axis)
    local place = core.count_up(count):to "f64" * (part.size[axis] / (count - 1))
    return place:ge(RIM):both(place:le(part.size[axis] - RIM))
  end
  return inside(1):both(inside(2):unsqueeze(2))
end

---Points { x, y, ... } moved by `offset`.
---@param points number[][]
---@param offset number[]
---@return number[][]
function scene.moved(points, offset)
  return util.map(points, function(point)
    return { point[1] + offset[1], point[2] + offset[2], point[3] }
  end)
end

---@param whole weft.StampingScene
---@param window weft.MouldWindow
---@return weft.StampingScene
function scene.part(whole, window)
  local back = { -window.origin[1], -window.origin[2] }
  local probes = whole.mould and whole.mould.probes
  return util.merge(whole, {
    size = window.size,
    initial = scene.cut(window, whole.initial),
    conductance = whole.conductance and scene.cut(window, whole.conductance),
    polygon = scene.moved(whole.polygon, back),
    mould = probes and util.merge(whole.mould, { probes = scene.moved(probes, back) }),
  })
end

local function parabola(excess)
  local points = {}
  for i = 0, 64 do
    points[i + 1] = { i / 64, 4 * excess * (i / 64) * (1 - i / 64) }
  end
  return points
end

---Simulates all of a scene at once.
---@param given weft.StampingScene
---@param times number[] ascending, from its start on
---@param heights number[]
---@return weft.HeatResult
function scene.run(given, times, heights)
  local air = { h = given.film, temperature = process.AIR.temperature }
  local contact = given.conductance
    and { h = given.conductance, temperature = given.mould_temperature, polygon = given.polygon, elsewhere = air }
  return simulate {
    size = { given.size[1], given.size[2], given.thickness },
    material = given.material,
    initial = given.initial,
    profile = given.core_excess ~= 0 and parabola(given.core_excess) or nil,
    stages = {
      { duration = given.contact_time - given.start, top = air, bottom = air },
      {
        duration = math.max(times[#times] - given.contact_time, 1e-3),
        top = air,
        bottom = contact and util.merge(contact, { mould = given.mould }) or air,
      },
    },
    times = core.tensor(times, "f64") - given.start,
    heights = heights,
    on_warning = "ignore",
  }
end

---The free sheet, plus what the mould changes in its window.
---@param whole weft.StampingScene
---@param times number[]
---@param heights number[]
---@return { temperature: weft.Tensor, probes?: weft.Tensor }
function scene.simulate(whole, times, heights)
  local window = scene.window_of(whole)
  local function free(given)
    return scene.run(util.merge(given, { conductance = false }), times, heights).temperature
  end
  local part, temperature = scene.part(whole, window), free(whole)
  local touched, patch = scene.run(part, times, heights), scene.cut(window, temperature)
  patch:set(patch + touched.temperature - free(part))
  return { temperature = temperature, probes = touched.probes }
end

return scene
