-- Separates wet from dry in straightened, evenly lit frames. Nothing is assumed about the resin's colour: a pixel is
-- wet once it has changed for good, and the front lies where that change is half of the change just behind it.
local core = require "weft.native"
local filters = require "weft.rtm.camera.filters"
local util = require "weft.util"

local ops = core.ops
local wetness = {}

local HUE_WEIGHT = 2 -- shadows and glare change the brightness, but hardly the hue
local LEAST_CHANGE, NOISE_MARGIN = 0.04, 6
local UNDECIDED, DRY = 0.4, 0.25 -- wet shares
local FOREIGN = 0.3 -- the change that sets a thin part of the rig apart from the fabric around it
local WIDEST_BAR, LEAST_REGION = 0.05, 0.02 -- as shares of the longer side, and of the wet area

---A function that says how far colours are from `reference`, relative to its brightness. That grows in proportion to
---the wet share of a pixel.
local function change_from(reference)
  local brightness = reference:square():sum(3):sqrt() + 1e-6
  local hue, scale = reference / brightness:unsqueeze(3), brightness + 0.1 * brightness:mean()
  return function(colours)
    local step = colours - reference
    local along = (step * hue):sum(3):square()
    return (along + HUE_WEIGHT ^ 2 * (step:square():sum(3) - along):relu()):sqrt() / scale
  end
end

---The pixels that the resin has clearly reached by the last frame; nil if there are none.
local function clearly_wet(frames, hidden)
  local change_of = change_from(frames[1])
  local noise, final = change_of(frames[2]):quantile(0.25):item(), change_of(frames[#frames])
  local changed = final:gt(math.max(LEAST_CHANGE, NOISE_MARGIN * noise)):both(hidden:eq(0))
  if changed:sum():item() < 0.005 * changed:size() then
    return nil
  end
  local wet = changed:both(final:gt(0.3 * final:masked(changed):quantile(0.9)))
  return wet, final:masked(wet)
end

---The dry preform. Where resin already surrounds the inlet in the first frame, the smooth background stands in.
local function dry_look(frames, wet, scene)
  if not scene.inlet then
    return frames[1]
  end
  local wet_look = scene.background * (frames[#frames] / scene.background):masked(wet):median(1)
  local looks_wet = (frames[1] - wet_look):square():sum(3):lt((frames[1] - scene.background):square():sum(3))
  local rim = filters.widen(scene.inlet, 2):gt(filters.widen(scene.inlet, 1)):both(scene.hidden:eq(0))
  if looks_wet:both(rim):sum():item() <= 0.8 * rim:sum():item() then
    return frames[1]
  end
  local pool = filters.regions_with(looks_wet:either(scene.hidden), rim, 1):both(scene.hidden:eq(0))
  return ops.where(filters.widen(pool, 1):gt(0):unsqueeze(3), scene.background, frames[1])
end

---The frame from which each pixel mostly looks wet, which a passing hand or later glare does not move.
local function first_wet(shares)
  local shape = shares[1]:shape()
  local first, votes, best =
    core.zeros(shape, "i64"):set(#shares + 1), core.zeros(shape, "f32"), core.zeros(shape, "f32")
  for frame = #shares, 1, -1 do
    core.scope(function()
      votes:set(votes + ops.where(shares[frame]:gt(0.5), 1, ops.where(shares[frame]:lt(DRY), -1, -0.1)))
      first:set(ops.where(votes:gt(best), frame, first))
      best:set(best:maximum(votes))
    end)
  end
  return first
end

---What never turned wet because something covers it: thin parts unlike the fabric, and their rims and the plate's.
local function covered(first, count, dry, hidden)
  local grey, never = dry:mean(3), first:gt(count)
  local reach = math.ceil(WIDEST_BAR * math.max(util.unpack(grey:shape())))
  local fabric = filters.running_median(filters.running_median(grey, 2, reach), 1, reach)
  hidden = hidden:either(never:both((grey - fabric):abs():gt(FOREIGN * fabric)))
  local rims = filters.widen(hidden, 1):slice({ 2, -2 }, { 2, -2 }):pad(1, 1, 1, 1):pad(2, 1, 1, 1)
  local long_wet = first:le(0.8 * count):both(hidden:eq(0))
  return hidden:either(never:both(rims:gt(0)):both(filters.widen(long_wet, 1):gt(0)))
end

---@class weft.Scene
---@field hidden weft.Tensor what the rig is known to hide
---@field inlet? weft.Tensor its pixels
---@field background weft.Tensor the first frame's, without detail

---@class weft.Wetting
---@field shares weft.Tensor {frames, rows, columns}, about 0 where dry and 1 where wet
---@field first weft.Tensor the frame in which each pixel turns wet; 0 if it is hidden, and beyond the last if never

---Nil if no resin can be seen to spread.
---@param frames weft.Tensor[] each {rows, columns, 3}
---@param scene weft.Scene
---@return weft.Wetting?
function wetness.track(frames, scene)
  local wet, contrasts = clearly_wet(frames, scene.hidden)
  if not (wet and contrasts) then
    return nil
  end
  local dry, weak, typical = dry_look(frames, wet, scene), contrasts:quantile(0.1), contrasts:median()
  local shares, change_of = core.zeros({ #frames, wet:size(1), wet:size(2) }, "f32"), change_from(dry)
  local usual_step = (frames[#frames] - frames[1]):masked(wet):mean(1)
  for number, frame in ipairs(frames) do
    core.scope(function()
      local change = change_of(frame)
      local share = change / filters.widen(change, 2):maximum(weak):minimum(typical)
      -- A change against the resin's usual one is glare, which says neither wet nor dry.
      shares[number] = ops.where(((frame - dry) * usual_step):sum(3):gt(0), share, share:minimum(UNDECIDED))
    end)
  end
  local first = first_wet(shares)
  first = scene.inlet and ops.where(scene.inlet, 1, first) or first
  local hidden = covered(first, #frames, dry, scene.hidden)
  wet = first:le(#frames):both(hidden:eq(0))
  local body = filters.regions_with(wet:either(hidden), wet, LEAST_REGION * wet:sum():item())
  return { shares = shares, first = ops.where(hidden, 0, ops.where(body, first, #frames + 1)) }
end

return wetness
