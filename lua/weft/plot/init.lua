-- Figures. Each can be saved as a PNG file or put into a report.
require "weft.tensor"
local lines = require "weft.plot.lines"

local plot = {
  lines = lines,
  map = require "weft.plot.map",
  mesh = require "weft.plot.mesh",
  panels = require("weft.plot.figure").panels,
  display = require("weft.plot.display").set,
}

---Draws a figure in the terminal, or wherever `weft.plot.display` has sent figures.
---@param figure weft.Figure
function plot.show(figure)
  require("weft.plot.figure").check("plot.show", "its argument", figure):show()
end

---The loss curves of a training run.
---@param history weft.History
---@param options? { title?: string }
---@return weft.Figure
function plot.history(history, options)
  local chart = { title = options and options.title, x_label = "epoch", y_label = "loss", log_y = true }
  for _, curve in ipairs { { "training", history.loss }, { "validation", history.validation_loss } } do
    chart[#chart + 1] = #curve[2] > 0 and { x = history.epoch, y = curve[2], label = curve[1] } or nil
    for _, loss in ipairs(curve[2]) do
      chart.log_y = chart.log_y and (loss > 0 or loss ~= loss)
    end
  end
  return lines(chart)
end

return plot
