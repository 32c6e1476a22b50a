-- A scale takes values to shares from 0 to 1, and chooses round ticks.
local core = require "weft.native"
local util = require "weft.util"

local scale = {}

---@class weft.Scale
---@field low number
---@field high number
---@field log? boolean
local Scale = {}
Scale.__index = Scale

---@param low number
---@param high number
---@param log? boolean
---@return weft.Scale
function scale.new(low, high, log)
  if high - low <= 1e-9 * math.abs(high) then
    local margin = low == 0 and 1 or math.abs(low) / 10
    low, high = low - margin, high + margin
  end
  return setmetatable({ low = low, high = high, log = log }, Scale)
end

---The scale that spans the values it can show.
---@param values weft.Tensor
---@param log? boolean
---@return weft.Scale
function scale.around(values, log)
  local shown = values:masked(log and values:is_finite():both(values:gt(0)) or values:is_finite())
  return #shown > 0 and scale.new(shown:min():item(), shown:max():item(), log) or scale.new(1, 10, log)
end

---@param values weft.Tensor|number
---@return weft.Tensor
function Scale:share(values)
  values = core.tensor(values, "f64")
  return self.log and (values / self.low):log() / math.log(self.high / self.low)
    or (values - self.low) / (self.high - self.low)
end

local function even_ticks(low, high, most)
  local power, step = 10 ^ math.floor(math.log((high - low) / most, 10)), nil
  for _, factor in ipairs { 10, 5, 2, 1 } do
    step = (high - low) / (factor * power) <= most + 1e-9 and factor * power or step
  end
  local ticks = {}
  for multiple = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    ticks[#ticks + 1] = multiple == 0 and 0 or multiple * step
  end
  return ticks
end

local function log_ticks(low, high, most)
  local decades, ticks = math.log(high, 10) - math.log(low, 10), {}
  local factors = 3 * decades <= most + 1 and { 1, 2, 5 } or { 1 }
  for exponent = math.floor(math.log(low, 10)), math.ceil(math.log(high, 10)), math.ceil(decades / most) do
    for _, factor in ipairs(factors) do
      local tick = factor * 10.0 ^ exponent
      ticks[#ticks + 1] = tick >= low * (1 - 1e-9) and tick <= high * (1 + 1e-9) and tick or nil
    end
  end
  return ticks
end

---Calls `visit(share, text)` for about `most` round values.
---@param most integer
---@param visit fun(share: number, text: string)
function Scale:each_tick(most, visit)
  local ticks = self.log and self.high > 5 * self.low and log_ticks or even_ticks
  for _, tick in ipairs(ticks(self.low, self.high, most)) do
    visit(self:share(tick):item(), (util.number_text(tick, 6):gsub("e%+?(%-?)0*", "e%1"):gsub("^%-", "−")))
  end
end

---Draws ticks and labels along the bottom and the left of `box`, with a grid in `grid_colour` if that is given.
---@param sheet weft.Sheet
---@param box number[]
---@param axes { x: weft.Scale, y: weft.Scale, y_down?: boolean, grid_colour?: integer }
---@param labels { title?: string, x_label?: string, y_label?: string }
function scale.draw_axes(sheet, box, axes, labels)
  local left, top, width, height = util.unpack(box)
  local grid = axes.grid_colour and { colour = axes.grid_colour }
  axes.x:each_tick(math.max(math.floor(width / 45), 2), function(share, text)
    local x = left + share * width
    sheet:path({ { x, grid and top or top + height }, { x, top + height + 3 } }, grid)
    sheet:text(text, x, top + height + 11, { size = 9 })
  end)
  axes.y:each_tick(math.max(math.floor(height / 25), 2), function(share, text)
    local y = top + (axes.y_down and share or 1 - share) * height
    sheet:path({ { left - 3, y }, { grid and left + width or left, y } }, grid)
    sheet:text(text, left - 5, y, { size = 9, align = 1 })
  end)
  sheet:text(labels.title or "", left + width / 2, top - 11, { size = 11 })
  sheet:text(labels.x_label or "", left + width / 2, top + height + 25)
  sheet:text(labels.y_label or "", 9, top + height / 2, { angle = 90 })
end

return scale
