-- When the injection started, and when the front passed each pixel between two frames.
local core = require "weft.native"
local ellipses = require "weft.rtm.camera.ellipses"

local timing = {}

local EARLY_FRAMES, EARLY_SHARE, TRIALS = 4, 0.2, 2000
local SPECKS = 0.002 -- a smaller share of the map is no front yet
local LONGEST_LAG = 5 -- in s; a rising pressure delays the front by up to this much

---The start that best makes the early fronts grow as Darcy's law says, from `earliest` to the first of `times`.
local function extrapolated(areas, times, earliest, options)
  local rig = options.rig
  local size = areas * rig.camera.pixel ^ 2
  local growth = rig.inlet.radius and ellipses.radial_growth((size / math.pi):sqrt(), rig.inlet.radius) or size:square()
  local starts = earliest + (times[1] - earliest) / TRIALS * core.count_up(TRIALS):to "f64"
  local elapsed = times - starts:unsqueeze(2)
  local drive = options.pressure and options.pressure:integral(elapsed) or elapsed
  local agreement = (drive * growth):sum(2):square() / (drive:square():sum(2) + 1e-300)
  return starts[agreement:argmax():item()]
end

---The start of the injection on the frames' clock, and how it is known.
---@param first weft.Tensor as in weft.Wetting
---@param times weft.Tensor
---@param options { rig?: weft.Rig, pressure?: weft.PressureCurve, zero?: number } `zero` is the time of frame number 0
---@return number start the last frame's time, if there are too few frames of the flow
---@return string how
function timing.start(first, times, options)
  local count, rig = #times, options.rig
  local ones = core.tensor(1, "f64"):expand(first:size())
  local areas = ones:scatter_add(1, first:flatten() + 1, count + 2):slice({ 2, -2 }):cumsum()
  local inlet = rig and rig:inlet_pixels():ge(0.5):sum():item() or 0
  local at_rest, begun =
    areas:le(1.4 * inlet):sum():item(), areas:le(1.4 * inlet + SPECKS * first:size()):sum():item() + 1
  if begun >= count then
    return times[count], "the last frame"
  elseif not rig then
    return times[math.max(begun - 1, 1)], "the last frame without resin"
  end
  local last = math.min(areas:lt(EARLY_SHARE * first:size()):sum():item(), begun + EARLY_FRAMES - 1)
  local early = { begun, math.max(last, begun + 1) }
  local earliest = at_rest > 0 and times[at_rest] or 2 * times[1] - times[count]
  local start = extrapolated(areas:slice(early), times:slice(early), earliest, options)
  -- Cameras are often started by the valve, and then the frames date the start better than the fronts do.
  local trigger = at_rest == 1 and times[1] or at_rest == 0 and options.zero
  if trigger and trigger < times[begun] and math.abs(start - trigger) < LONGEST_LAG and not options.pressure then
    return trigger, at_rest == 1 and "the first frame" or "when frame 0 was due"
  end
  return start, "extrapolated from the first fronts"
end

---Arrival times in s, with NaN for hidden and infinity for dry.
---@param wetting weft.Wetting
---@param times weft.Tensor from the start of the injection
---@param inlet? weft.Tensor the share of each pixel that is wet at the start
---@return weft.Tensor
function timing.arrival(wetting, times, inlet)
  local before, first = times:le(0):sum():item(), wetting.first
  local shares, later = wetting.shares, { before + 1, -1 }
  local at_start = inlet or shares[math.max(before, 1)] * math.min(before, 1)
  local renumbered = (first - before):maximum(inlet and 1 or 0) + 1
  renumbered = core.ops.where(first:eq(0), 0, inlet and core.ops.where(inlet:ge(0.5), 1, renumbered) or renumbered)
  -- A front advances about evenly with the square root of time.
  local clock = times:slice(later):sqrt():pad(1, 1, 0)
  return core
    .time_fronts(core.ops.concat { at_start:to("f32"):unsqueeze(1), shares:slice(later) }, renumbered, clock)
    :square()
end

return timing
