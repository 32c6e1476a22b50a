-- Joins a fill to the tape, with the core's adjoint as its gradient rule.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"

-- The history is an argument so that the graph owns it: it is large, and goes when the graph does.
local times_and_pressures = autodiff.operation {
  name = "rtm.fill",
  forward = function(_, _, _, results)
    return core.ops.concat(results)
  end,
  gradient = function(grad, _, properties, history, with_angle)
    if properties:narrow(1, 1, 1):requires_grad() then -- this pass is being recorded
      check.fail "rtm.fill: there is no second gradient"
    end
    return core.fill_mesh_adjoint(history, grad, with_angle)
  end,
}

local without_gradient = autodiff.operation {
  name = "rtm.fill",
  forward = function(_, values)
    return values:clone()
  end,
  gradient = function(_, _, _, _, name)
    check.fail("rtm.fill: %s has no gradient; use arrival, half_full or pressures, or detach() it", name)
  end,
}

---Replaces the tensors of `fill` with ones that depend on `properties`.
---@param fill weft.FillResult
---@param properties weft.Tensor
---@param history weft.Tensor
---@param with_angle boolean
return function(fill, properties, history, with_angle)
  local nodes = #fill.arrival
  local results = { fill.arrival, fill.half_full, fill.pressures and fill.pressures:flatten() }
  local joined = times_and_pressures(properties, history, with_angle, results)
  fill.arrival, fill.half_full = joined:narrow(1, 1, nodes), joined:narrow(1, nodes + 1, nodes)
  fill.pressures = fill.pressures and joined:slice({ 2 * nodes + 1 }):reshape(fill.pressures:shape())
  fill.filled = without_gradient(properties, fill.filled, "filled")
  fill.peak_pressures = without_gradient(properties, fill.peak_pressures, "peak_pressures")
end
