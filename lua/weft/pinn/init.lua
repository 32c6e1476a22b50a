-- Physics-informed networks: fields in physical units, their derivatives, and points at which to hold a PDE.
local check = require "weft.check"
local core = require "weft.native"
local jet = require "weft.jet"
local nn = require "weft.nn"
local random = require "weft.random"
local util = require "weft.util"

local pinn = { derivatives = require "weft.pinn.derivatives" }

---A network over named axes in physical units: `pinn.field { { "x", 0, 0.6 }, { "t", 0, 60 }, net = ..., output = { 0,
---100 } }`. It maps each axis to -1..1 for `net`, and -1..1 from `net` to the range `output`.
pinn.field = nn.layer {
  name = "pinn.field",
  options = { axes = "list", net = "callable", output = { "range", { -1, 1 } } },
  listed = "axes",
  build = function(self, options)
    self.net, self.axes, self.middle, self.reach = options.net, {}, {}, {}
    for position, given in ipairs(options.axes) do
      local axis = check.options(
        "pinn.field: axis " .. position,
        given,
        { "name", "low", "high", name = "text", low = "number", high = "number" }
      )
      self.axes[position], self.middle[position] = axis.name, (axis.low + axis.high) / 2
      self.reach[position] = check.value(
        "pinn.field",
        "the length of axis " .. axis.name,
        axis.high - axis.low,
        "positive"
      ) / 2
    end
  end,
  forward = function(self, points)
    local low, high = self.options.output[1], self.options.output[2]
    return self.net((check.tensor("pinn.field", "points", points) - self.middle) / self.reach) * ((high - low) / 2)
      + (high + low) / 2
  end,
  ---`count` random points of the domain, in the model's type. `fixed` pins axes, as { x = 0 } does for an edge.
  sample = function(self, count, fixed)
    local parameter = self:parameters()[1]
    local points = random.default():rand(count, #self.axes, { dtype = parameter and parameter:dtype() })
    points = (2 * points - 1) * self.reach + self.middle
    for name in pairs(check.value("sample", "fixed", fixed, { "table", {} })) do
      check.value("sample", "axis", name, { self.axes })
    end
    for position, name in ipairs(self.axes) do
      points = fixed and fixed[name] and points:set({}, position, fixed[name]) or points
    end
    return points
  end,
}

---Random Fourier features, cos(x W / scale + b), with fixed W and b.
pinn.fourier = nn.layer {
  name = "pinn.fourier",
  options = { "inputs", "outputs", inputs = "count", outputs = "count", scale = { "positive", 0.1 } },
  build = function(self, options)
    self.frequency = random.default():randn(options.inputs, options.outputs) / options.scale
    self.phase = random.default():rand(options.outputs) * (2 * math.pi)
  end,
  forward = function(self, x)
    return check.tensor("pinn.fourier", "its input", x):matmul(self.frequency, self.phase):cos()
  end,
}

---The columns of points or of a jet, each as {n, 1}: `local x, t = pinn.columns(points)`.
---@param points weft.Tensor|weft.Jet
---@return any ...
function pinn.columns(points)
  local columns = {}
  for position = 1, check.tensor("pinn.columns", "points", points):size(2) do
    columns[position] = points:narrow(2, position, 1)
  end
  return util.unpack(columns)
end

---The values of a jet without their derivatives; a tensor as it is.
---@param x weft.Tensor|weft.Jet
---@return weft.Tensor
function pinn.value(x)
  return jet.is_jet(x) and x:value() or x --[[@as weft.Tensor]]
end

---Picks `count` candidates, none twice, with a chance in proportion to |residual| / its mean + `floor` (Wu et al.,
---2023).
---@param residuals weft.Tensor one for each candidate, along the last axis; {n, 1} counts as {n}
---@param count integer
---@param options? { floor?: number } 1 by default, which spreads half of the points evenly
---@return weft.Tensor positions
function pinn.choose_by_residual(residuals, count, options)
  options = check.options("pinn.choose_by_residual", options, { floor = { "size", 1 } })
  check.tensor("pinn.choose_by_residual", "residuals", residuals)
  local size = (residuals:rank() == 2 and residuals:size(2) == 1 and residuals:squeeze(2) or residuals):detach():abs()
  if check.value("pinn.choose_by_residual", "count", count, "count") > size:size(-1) then
    check.fail("pinn.choose_by_residual: cannot pick %d of %d candidates", count, size:size(-1))
  end
  local mean = size:mean(-1, { keep = true })
  local weights = core.ops.where(mean:gt(0), size / mean + options.floor, 1)
  -- The first to ring of exponential clocks, each with its weight as its rate.
  return (-(-random.default():rand(size:shape())):log1p() / weights):argsort(-1):narrow(-1, 1, count)
end

return pinn
