-- Sequences of flow-front frames from arrival maps, as in section 2.4 of Stieber et al. (2023): one frame for each
-- equal step in the wetted share of the visible area. A run that stopped early is padded with its last frame.
local check = require "weft.check"
local core = require "weft.native"

local frames = {}

---For each pixel, the first of `count` frames in which it is wet; past the last if it is hidden or stays dry.
---@param arrival weft.Tensor {runs, rows, columns}
---@param count integer
---@return weft.Tensor first_frame
---@return weft.Tensor recorded {runs, count}, false for padding
function frames.first_wet(arrival, count)
  local firsts, lengths, shares = {}, {}, (core.count_up(count) + 1):to "f64"
  for run = 1, #arrival do
    local times = arrival[run]
    local wet, visible = times:masked(times:is_finite()):sort(), times:eq(times):sum():item()
    local positions = (shares * visible / count):ceil():minimum(#wet)
    firsts[run] = #wet > 0 and times:bucket(wet:take(1, positions)) or core.zeros(times:shape(), "i64") + (count + 1)
    lengths[run] = positions:lt(#wet):sum():item() + 1
  end
  return core.methods.stack(firsts), shares:le(core.tensor(lengths):unsqueeze(2))
end

---Arrival maps, or any other maps {runs, rows, columns}, sampled at another size without blending their values.
---@param maps weft.Tensor
---@param size integer[] rows and columns
---@return weft.Tensor
function frames.resized(maps, size)
  return maps:unsqueeze(4):resize(size, { mode = "nearest" }):squeeze(4)
end

---@class weft.FrontOptions
---@field count? integer 100 by default, which is one frame for each 1% of fill
---@field size? integer[] rows and columns of a frame; those of the arrival maps by default
---@field samples? integer a pixel is the wet share of samples x samples points; 1, the default, gives binary frames

---Frames of the flow front at equal steps of fill. Hidden areas show as dry.
---@param arrival weft.Tensor {runs, rows, columns}, in any unit of time
---@param options? weft.FrontOptions
---@return weft.Tensor frames {runs, rows, columns, count}, from 0 for dry to 1 for wet
---@return weft.Tensor recorded {runs, count}, false for the padding after a run's end
function frames.sample(arrival, options)
  options = check.options("rtm.frames", options, { count = { "count", 100 }, size = "pair?", samples = { "count", 1 } })
  if not core.is_tensor(arrival) or arrival:rank() ~= 3 or arrival:size() == 0 then
    check.fail("rtm.frames: expected arrival maps {runs, rows, columns}, got %s", check.describe(arrival))
  end
  local size, samples = options.size or { arrival:size(2), arrival:size(3) }, options.samples
  local first, recorded =
    frames.first_wet(frames.resized(arrival, { size[1] * samples, size[2] * samples }), options.count)
  -- Each point is counted in its first frame, and the sum over earlier frames then gives the wet share.
  local points = first:reshape(#first, size[1], samples, size[2], samples):transpose(3, 4):reshape(-1, samples ^ 2)
  local arrivals = (core.zeros({}, "f32") + samples ^ -2)
    :expand(points:shape())
    :scatter_add(2, points, options.count + 1)
  return arrivals:narrow(2, 1, options.count):cumsum(2):reshape(#first, size[1], size[2], options.count), recorded
end

return frames
