-- Figures. Each can be shown, saved as PNG, SVG or PDF, or put into a report.
require "weft.tensor"
local chart = require "weft.plot.chart"
local check = require "weft.check"
local core = require "weft.native"
local figure = require "weft.plot.figure"
local meshes = require "weft.mesh"
local scale = require "weft.plot.scale"
local util = require "weft.util"

local plot = {
  lines = chart.lines,
  scatter = chart.scatter,
  histogram = require "weft.plot.histogram",
  map = require "weft.plot.map",
  mesh = require "weft.plot.mesh",
  panels = figure.panels,
  display = require("weft.plot.display").set,
}

local MOST_LINES, MOST_FRAMES = 7, 6

---The loss curves of a training run.
---@param history weft.History
---@param options? { title?: string }
---@return weft.Figure
function plot.history(history, options)
  check.value("plot.history", "history.loss", check.value("plot.history", "the history", history, "table").loss, "list")
  local curves = check.options("plot.history", options, { title = "text?" })
  curves.x_label, curves.y_label, curves.log_y = "epoch", "loss", true
  for _, curve in ipairs { { "training", history.loss }, { "validation", history.validation_loss or {} } } do
    curves[#curves + 1] = #curve[2] > 0 and { x = history.epoch, y = curve[2], label = curve[1] } or nil
    for _, loss in ipairs(curve[2]) do
      curves.log_y = curves.log_y and (loss > 0 or loss ~= loss)
    end
  end
  curves[1] = curves[1] or { y = {} }
  return plot.lines(curves)
end

local function is_photograph(values)
  if values:rank() ~= 3 or (values:size(3) ~= 3 and values:size(3) ~= 4) then
    return false
  end
  return values:dtype() == "u8" or values:dtype() == "u16"
end

---Some frames, evenly spaced and on one scale; or each channel, on its own.
local function slices(values)
  local by_channel = values:rank() == 3 and values:size(3) <= 4 and values:size(1) > 4
  local axis, panels = by_channel and 3 or 1, { columns = 3 }
  local count, low, high = values:size(axis), scale.limits(values:to "f64")
  for position = 1, math.min(count, MOST_FRAMES) do
    local number = 1 + math.floor((position - 1) * (count - 1) / (math.min(count, MOST_FRAMES) - 1) + 0.5)
    panels[position] = plot.map {
      values:select(axis, number),
      title = ("%s %d of %d"):format(by_channel and "channel" or "frame", number, count),
      range = not by_channel and low and { low, high } or nil,
    }
  end
  return plot.panels(panels)
end

local function tensor_figure(values)
  local shape = {}
  for _, length in ipairs(values:shape()) do
    shape[#shape + 1] = length ~= 1 and length or nil
  end
  values = values:size() == 0 and core.tensor {} or values:reshape(#shape > 0 and shape or { 1 })
  local rank = values:rank()
  if rank == 1 or (rank == 2 and shape[2] <= MOST_LINES and shape[1] > 2 * shape[2]) then
    return plot.lines { y = values }
  elseif rank == 2 or is_photograph(values) then
    return plot.map { values, width = 280 }
  elseif rank == 3 or is_photograph(values[1]) then
    return slices(values)
  end
  return check.fail("plot.show: cannot draw shape %s; pick a part of it, as in x[1]", util.shape_text(shape))
end

local function figure_of(value, second)
  if figure.is_figure(value) then
    return value
  elseif meshes.is_mesh(value) then
    return plot.mesh { value, values = second }
  elseif second ~= nil then
    return plot.lines(value, second)
  elseif chart.is_numbers(value) then
    return tensor_figure(core.is_tensor(value) and value or check.within("plot.show", core.tensor, value, "f64"))
  elseif type(value) == "table" and type(value.figure) == "function" then
    return value:figure()
  elseif type(value) == "table" and value.epoch and value.loss then
    return plot.history(value)
  end
  return check.fail(
    "plot.show: expected a figure, a tensor, a list of numbers or a mesh, got %s",
    check.describe(value)
  )
end

---Draws a figure in the terminal, or wherever `plot.display` has sent figures. Anything else gets the figure that suits
---it: a line for a vector, a heat map for a matrix, panels for frames, and its own picture for a mesh or a fill.
---@param value weft.Figure|weft.Tensor|weft.Mesh|table
---@param second? weft.Tensor|number[] y after x, or the values on a mesh
function plot.show(value, second)
  figure_of(value, second):show()
end

return plot
