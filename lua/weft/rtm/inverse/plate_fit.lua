-- A plate fitted to a pressure log: its map, the map's intervals, and their picture.
local check = require "weft.check"
local core = require "weft.native"
local plot = require "weft.plot"
local random = require "weft.random"
local util = require "weft.util"

local DRAWS, NORMAL_95TH = 600, 1.644854

---@class weft.PlateFit
---@field preform weft.PlatePreform the most probable one
---@field uniform_mobility number of the best uniform plate, in m²/(Pa s)
---@field fill_time number of that plate, in s; the fit uses the log up to then
---@field posterior weft.Posterior
---@field package plate weft.LinePlate
---@field package log weft.PressureLog
local Fit = {}
Fit.__index = Fit

---@class weft.Interval
---@field low weft.Tensor
---@field high weft.Tensor
---@field deviation weft.Tensor of the logarithm

---90% intervals for the `mobility` of each cell and for the `gaps`.
---@param options? { prior?: boolean, seed?: integer } `prior` gives those of the prior, about the same centre
---@return { mobility: weft.Interval, gaps: weft.Interval }
function Fit:intervals(options)
  options = check.options("intervals", options, { prior = "flag?", seed = "integer?" })
  local generator, found, logs = random.for_seed(options.seed), self.posterior, { mobility = {}, gaps = {} }
  for draw = 1, DRAWS do
    logs.mobility[draw], logs.gaps[draw] = core.scope(function()
      local preform = self.plate:preform(options.prior and found:draw_prior(generator) or found:draw(generator), 1)
      return preform.mobility:log(), preform.gaps:log()
    end)
  end
  local intervals = {}
  for name, list in pairs(logs) do
    local deviation = core.methods.stack(list):std(1)
    local factor = (deviation * NORMAL_95TH):exp()
    intervals[name] = { low = self.preform[name] / factor, high = self.preform[name] * factor, deviation = deviation }
  end
  return intervals
end

---The map, its uncertainty, and the race tracking along both edges.
---@param intervals { mobility: weft.Interval, gaps: weft.Interval }
---@return weft.Figure
function Fit:figure(intervals)
  local length, width = 1e3 * self.plate.size[1], 1e3 * self.plate.size[2]
  local frame = { extent = { 0, length, 0, width }, x_label = "x (mm)", y_label = "y (mm)" }
  frame.overlays =
    { { x = self.log.positions:select(2, 1) * 1e3, y = self.log.positions:select(2, 2) * 1e3, dots = true } }
  local panels = {
    plot.map(util.merge(frame, { self.preform.mobility, title = "Mobility", unit = "m²/(Pa s)", log = true })),
    plot.map(util.merge(frame, {
      intervals.mobility.high / self.preform.mobility,
      title = "90% interval",
      unit = "factor either way",
    })),
  }
  local columns = self.plate.cells[1]
  local x = (core.count_up(columns) + 0.5) * (length / columns)
  for side, y in ipairs { 0, width } do
    local function millimetres(gaps)
      return gaps[side] * (1e3 / self.uniform_mobility)
    end
    panels[2 + side] = plot.lines {
      {
        x = x,
        y = millimetres(self.preform.gaps),
        low = millimetres(intervals.gaps.low),
        high = millimetres(intervals.gaps.high),
      },
      title = ("Race tracking at y = %g mm"):format(y),
      x_label = "x (mm)",
      y_label = "as a width of fabric (mm)",
      log_y = true,
    }
  end
  return plot.panels(util.merge(panels, { columns = 2 }))
end

---@return weft.PlateFit
return function(plate, log, posterior, mobility, fill_time)
  return setmetatable({
    plate = plate,
    log = log,
    posterior = posterior,
    preform = plate:preform(posterior.values, mobility),
    uniform_mobility = mobility,
    fill_time = fill_time,
  }, Fit)
end
