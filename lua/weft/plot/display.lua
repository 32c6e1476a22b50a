-- Where shown figures go.
local check = require "weft.check"

local display = {}

local sink

---Sends every figure that is shown from now on to a function, such as one that adds it to a report.
---@param new_sink? fun(figure: weft.Figure) nil restores the terminal
---@return fun(figure: weft.Figure)? previous
function display.set(new_sink)
  local previous = sink
  sink = check.value("plot.display", "the sink", new_sink, "callable?")
  return previous
end

---@param figure weft.Figure
function display.send(figure)
  (sink or require("weft.plot.terminal").show)(figure)
end

return display
