-- The picture with which a user checks what was made of some footage.
local core = require "weft.native"
local plot = require "weft.plot"
local util = require "weft.util"
local view = require "weft.rtm.camera.view"

local WIDTH, STEPS = 250, 16 -- of a panel in points, and along each side of the outline
local SEEN, COMPLETED = "#00b4ff", "#ffd000"

local function overview_panel(footage)
  local lens, outline = footage.view.lens, {}
  for side, from in ipairs(view.UNIT_SQUARE) do
    local to = view.UNIT_SQUARE[side % 4 + 1]
    for step = 0, STEPS - 1 do
      local share = step / STEPS
      outline[#outline + 1] =
        footage.view:seen(from[1] + (to[1] - from[1]) * share, from[2] + (to[2] - from[2]) * share)
    end
  end
  return plot.map {
    footage.overview,
    title = "First frame (dot: the map's top left)",
    extent = { 0, lens.width, 0, lens.height },
    width = WIDTH,
    overlays = {
      { polygon = outline, colour = SEEN },
      { x = { outline[1][1] }, y = { outline[1][2] }, dots = true, size = 7, colour = SEEN },
    },
  }
end

---The front at `time` as two lines: where it was seen, and where it was completed.
local function front_lines(footage, time, extent)
  local rows, columns = util.unpack(footage.arrival:shape())
  local points = core.contour(footage.completed_arrival:minimum(2 * footage.times[-1]):to "f64", time + 1e-4)
  local cells = core.ops.where(points:is_finite(), points, 0):round():to "i64"
  local is_completed = footage.completed:flatten():take(1, cells:select(2, 2) * columns + cells:select(2, 1) + 1)
  local x = extent[1] + (points:select(2, 1) + 0.5) * ((extent[2] - extent[1]) / columns)
  local y = extent[3] + (points:select(2, 2) + 0.5) * ((extent[4] - extent[3]) / rows)
  return #points > 0
      and { { x = x, y = y, colour = COMPLETED }, { x = x, y = core.ops.where(is_completed, 0 / 0, y), colour = SEEN } }
    or {}
end

local function build(footage)
  local plate, lens = footage.rig and footage.rig.plate, footage.view.lens
  local extent = plate and { -500 * plate.width, 500 * plate.width, -500 * plate.height, 500 * plate.height }
    or { 0, lens.width, 0, lens.height }
  local panels = { overview_panel(footage), columns = 3 }
  local function add(values, options)
    panels[#panels + 1] = plot.map(util.merge({ values, extent = extent, width = WIDTH }, options))
  end
  for _, still in ipairs(footage.stills) do
    add(still.colours, { title = ("%.4g s"):format(still.time), overlays = front_lines(footage, still.time, extent) })
  end
  local labels = { unit = "s", x_label = plate and "mm" or "pixels", missing = "hidden or dry", width = 0.8 * WIDTH }
  add(footage.arrival, util.merge(labels, { title = "Measured arrival" }))
  add(footage.completed_arrival, util.merge(labels, { title = "With the hidden front completed", missing = "dry" }))
  return plot.panels(panels)
end

---@param footage weft.Footage
---@return weft.Figure
return function(footage)
  return core.scope(build, footage)
end
