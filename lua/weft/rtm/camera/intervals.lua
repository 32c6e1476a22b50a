-- Straight lines and 95% confidence intervals.
local intervals = {}

-- The largest errors of log permeability and of the angle on ideal injections, which more data does not reduce.
intervals.METHOD_BIAS = { k = 0.01, angle = 0.1 }
local STUDENT = { 12.706, 4.303, 3.182, 2.776, 2.571 }

---Student's factor for a two-sided 95% interval.
---@param freedom integer
---@return number
function intervals.factor(freedom)
  return STUDENT[freedom] or 1.96 + 2.372 / freedom + 2.823 / freedom ^ 2 + 2.556 / freedom ^ 3
end

---The half width of the interval of a sample's mean; nil for one value.
---@param values weft.Tensor
---@return number?
function intervals.of_mean(values)
  return #values > 1 and intervals.factor(#values - 1) * values:std():item() / math.sqrt(#values) or nil
end

---@class weft.Line
---@field slope number
---@field intercept number
---@field r_squared number
---@field margin? number the half width of the slope's interval, from three points on

---The least-squares line.
---@param x weft.Tensor
---@param y weft.Tensor
---@return weft.Line
function intervals.line(x, y)
  local dx, dy = x - x:mean(), y - y:mean()
  local spread = dx:square():sum():item()
  local slope = (dx * dy):sum():item() / spread
  local unexplained = (dy - slope * dx):square():sum():item()
  return {
    slope = slope,
    intercept = (y:mean() - slope * x:mean()):item(),
    r_squared = 1 - unexplained / dy:square():sum():item(),
    margin = #x > 2 and intervals.factor(#x - 2) * math.sqrt(unexplained / (#x - 2) / spread) or nil,
  }
end

return intervals
