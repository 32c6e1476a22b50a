-- Figures of fits to frames, of forecasts, and of what thermocouples resolve.
local core = require "weft.native"
local plot = require "weft.plot"
local scene = require "weft.thermal.scene"
local util = require "weft.util"

local ops = core.ops
local figures = {}

---A map of values on nodes from `origin` over `size`, in mm.
local function map(values, origin, size, options)
  local extent = {}
  for axis = 1, 2 do
    local half = size[axis] / (values:size(3 - axis) - 1) / 2
    extent[2 * axis - 1], extent[2 * axis] = 1e3 * (origin[axis] - half), 1e3 * (origin[axis] + size[axis] + half)
  end
  return plot.map(
    util.merge({ values = values, extent = extent, x_label = "x (mm)", y_label = "y (mm)", width = 130 }, options)
  )
end

local function outline_of(polygon)
  return { polygon = (core.tensor(polygon) * 1e3):totable(), colour = "black" }
end

local function finite_range(values)
  local known = values:masked(values:is_finite():both(values:gt(0)))
  return #known > 0 and known:max():gt(known:min()):item() and { known:min():item(), known:max():item() } or nil
end

---The contact map, its lower bound and the misfit, beside the truth of a stand-in.
---@param fit weft.FrameFit
---@param experiment weft.Experiment
---@return weft.Figure
function figures.contact(fit, experiment)
  local window, truth = scene.window_of(fit.scene), experiment.truth
  local function near_mould(values, options)
    return map(scene.cut(window, values), window.origin, window.size, options)
  end
  local style = { unit = "W/(m² K)", log = true, range = finite_range(fit.conductance) }
  local bounded = fit.saturated:any()
    and { { mask = scene.cut(window, fit.saturated), colour = "red", label = "at least this" } }
  local panels = {
    near_mould(fit.conductance, util.merge(style, { title = "Contact conductance", overlays = bounded or nil })),
    near_mould(fit.lower, util.merge(style, { title = "Lower bound" })),
    near_mould(fit.misfit, { title = "Misfit on the top surface", unit = "RMS (°C)" }),
  }
  panels[4] = truth and near_mould(truth.conductance, util.merge(style, { title = "Truth (synthetic)" }))
  return plot.panels(util.merge(panels, { columns = #panels }))
end

local function height_name(height)
  return ({ [0] = "Bottom", [0.5] = "Mid-plane", [1] = "Top" })[height] or ("z = %g H"):format(height)
end

---Adds the time left at each height, and the forecast under a slider.
---@param report weft.Report
---@param fit weft.FrameFit
---@param ahead weft.Forecast
---@param left weft.Tensor from thermal.time_left
function figures.add_forecast(report, fit, ahead, left)
  local horizon, overlays = ahead.times[#ahead.times] - ahead.times[1], { outline_of(fit.scene.polygon) }
  local function by_height(maps, options)
    local panels = util.map(ahead.heights, function(height, place)
      return map(
        maps[place],
        { 0, 0 },
        fit.scene.size,
        util.merge(options, { title = height_name(height), overlays = overlays })
      )
    end)
    return plot.panels(util.merge(panels, { columns = #panels }))
  end
  local style = { unit = "time left (s)", range = { 0, horizon }, missing = ("over %.0f s"):format(horizon) }
  report:figure(by_height(left, style), ("From %.1f s after the contact."):format(ahead.times[1]))
  local range, stride, shown = finite_range(ahead.temperature), math.ceil(#ahead.times / 10), {}
  for moment = 1, #ahead.times, stride do
    shown[#shown + 1] = ("%.1f s"):format(ahead.times[moment])
  end
  report:sequence {
    times = shown,
    draw = function(_, position)
      return by_height(ahead.temperature[(position - 1) * stride + 1], { unit = "°C", range = range })
    end,
  }
end

---Maps over a mould with its first `probes` thermocouples, on a scale from 0 to 1. Each is { title, values, probes }.
---@param layout weft.MouldLayout
---@param unit string
---@param maps { [1]: string, [2]: weft.Tensor, [3]: integer }[]
---@return weft.Figure
function figures.on_mould(layout, unit, maps)
  local places = core.tensor(layout.probes) * 1e3
  local panels = util.map(maps, function(given)
    local dots = {
      x = places:slice({ 1, given[3] }, 1),
      y = places:slice({ 1, given[3] }, 2),
      dots = true,
      line = false,
      colour = "red",
    }
    local options = { title = given[1], unit = unit, range = { 0, 1 }, overlays = { dots }, width = 110 }
    return map(ops.where(layout.covered, given[2], 0 / 0), { 0, 0 }, layout.size, options)
  end)
  return plot.panels(util.merge(panels, { columns = math.min(#panels, 4) }))
end

return figures
