-- Completes the front where the rig hides it.
local core = require "weft.native"
local ellipses = require "weft.rtm.camera.ellipses"

local ops = core.ops
local FEWEST_FRONTS, HALVINGS = 4, 18

---Fits time as a parabola of a semi-axis, and returns its inverse; nil if the front does not slow down.
local function axis_model(fronts, field)
  local lengths = ellipses.column(fronts, field)
  local terms = core.methods.stack({ lengths * 0 + 1, lengths, lengths:square() }, 2)
  local solved, c = pcall(ops.solve, terms, ellipses.column(fronts, "time"):unsqueeze(2))
  c = solved and c:flatten():totable()
  return c
      and c[3] > 0
      and function(time)
        return (((c[2] ^ 2 + 4 * c[3] * (time - c[1])):relu():sqrt() - c[2]) / (2 * c[3])):maximum(1e-9)
      end
    or nil
end

---The square root of the time at which the modelled ellipse reaches each pixel, up to twice `latest`; or nil.
local function elliptical_depth(arrival, rig, latest)
  local fronts = rig and rig.inlet.radius and ellipses.fit_fronts(arrival, rig) or {}
  local major = #fronts >= FEWEST_FRONTS and axis_model(fronts, "major")
  local minor = major and axis_model(fronts, "minor")
  if not (major and minor) then
    return nil
  end
  local angle = math.rad(ellipses.mean_angle(ellipses.column(fronts, "angle"), ellipses.column(fronts, "time")))
  local x, y = rig:coordinates()
  x, y = (x - rig.inlet.x):to "f32", (y - rig.inlet.y):to "f32"
  local along, across = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
  local depth = along * 0 + latest
  for halving = 1, HALVINGS do
    depth = core.scope(function()
      local outside = ((along / major(depth:square())):square() + (across / minor(depth:square())):square()):gt(1)
      return depth + (outside * 2 - 1) * (latest / 2 ^ halving)
    end)
  end
  return depth
end

---The ellipses give the front's shape under a bar. Their error on both sides of it is interpolated and added, so
---that the completed front joins the visible one where a patch or the plate's edge has bent it.
---@param arrival weft.Tensor with NaN for hidden
---@param rig? weft.Rig
---@return weft.Tensor completed_arrival
---@return weft.Tensor completed true where it is not a measurement
return function(arrival, rig)
  local hidden, depth = arrival:is_nan(), arrival:sqrt()
  local latest = ops.where(depth:is_finite(), depth, 0):max():item()
  local model = hidden:any() and elliptical_depth(arrival, rig, latest) or 0
  local filled = (core.bridge_gaps(depth - model) + model):relu()
  return ops.where(hidden, ops.where(filled:gt(latest), math.huge, filled:square()), arrival), hidden
end
