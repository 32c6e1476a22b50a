-- The CNN of Stieber et al. (2023): four convolutions over frames of the flow front, one frame for each equal step in
-- the visible wetted area. The first convolution reads the frames from their arrival index, with the same result.
local core = require "weft.native"
local layup = require "weft.rtm.layup"
local nn = require "weft.nn"
local read_rig = require("weft.rtm.rig").read

---For each pixel, the first of `count` frames in which it is wet; past the last if it is hidden or stays dry.
---@param arrival weft.Tensor {runs, rows, columns}
---@param count integer
---@return weft.Tensor
local function first_frames(arrival, count)
  local frames = {}
  for run = 1, #arrival do
    local times = arrival[run]
    local wet, visible = times:masked(times:is_finite()):sort(), times:eq(times):sum():item()
    -- Once the run has ended, its last frame is repeated as padding.
    local positions = ((core.count_up(count) + 1):to "f64" * visible / count):ceil():minimum(#wet)
    frames[run] = #wet > 0 and times:bucket(wet:take(1, positions)) or core.zeros(times:shape(), "i64") + (count + 1)
  end
  return core.methods.stack(frames)
end

return nn.layer {
  name = "rtm.cnn",
  options = { rig = "any?", frames = { "count", 100 }, widths = { "list", { 64, 32, 16 } }, kernel = { "count", 5 } },
  build = function(self, options)
    options.rig = read_rig(options.rig)
    self.rig = options.rig
    local layers, inputs = {}, options.frames
    for position, width in ipairs(options.widths) do
      layers[#layers + 1] = (position == 1 and nn.arrival_conv2d or nn.conv2d) {
        inputs,
        width,
        kernel = options.kernel,
        padding = "same",
      }
      layers[#layers + 1] = nn.batch_norm(width)
      layers[#layers + 1] = nn.leaky_relu()
      inputs = width
    end
    layers[#layers + 1] = nn.conv2d { inputs, 3, kernel = options.kernel, padding = "same" }
    self.net = nn.sequential(layers)
    -- Training starts from the base fabric, which is most of every label.
    layers[#layers].weight:detach():set(0)
    layers[#layers].bias:detach():set(core.tensor(self.rig:nominal()) / self.rig.scoring.scale)
  end,
  scaled = function(self, runs)
    return self.net(first_frames(runs.arrival, self.options.frames))
  end,
  forward = function(self, runs)
    return self:scaled(runs) * self.rig.scoring.scale
  end,
  loss = function(self, runs)
    return nn.mse(self:scaled(runs), layup.look_up(runs.region, runs.properties / self.rig.scoring.scale))
  end,
}
