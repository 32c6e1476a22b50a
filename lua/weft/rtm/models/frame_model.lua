-- What the three models of Stieber et al. (2023) share. Each reads frames of the flow front and gives features, from
-- which one last convolution makes the scaled maps of Vf, kx and ky.
local core = require "weft.native"
local frames = require "weft.rtm.models.frames"
local layup = require "weft.rtm.layup"
local nn = require "weft.nn"
local read_rig = require("weft.rtm.rig").read
local simulate = require "weft.rtm.simulate"
local util = require "weft.util"

local SHARED_OPTIONS = {
  rig = "any?",
  preset = { { "compact", "paper" }, "compact" },
  frames = "count?",
  size = "pair?", -- of a frame
  samples = "count?", -- as in rtm.frames
  centred = "flag?", -- subtracts the frames of the nominal preform
  kernel = "count?",
  subpixels = "count?", -- the last convolution gives this many rows and columns for each pixel of its input
  huber = "size?", -- the error beyond which the loss grows linearly; 0 for the mean squared error
  patch_weight = "positive?", -- of a pixel in a patch, against one in the base fabric
  rate = "positive?",
  batch_size = "count?",
}

local SHARED_PRESETS = {
  paper = {
    frames = 100,
    size = { 111, 143 },
    samples = 1,
    centred = false,
    kernel = 5,
    subpixels = 1,
    huber = 0,
    patch_weight = 1,
    rate = 1e-4,
  },
  compact = {
    size = { 24, 32 },
    samples = 3,
    centred = true,
    kernel = 3,
    subpixels = 4,
    patch_weight = 3,
    batch_size = 8,
  },
}

local methods = {}

---@param arrival weft.Tensor
---@return weft.Tensor frames {runs, rows, columns, count}
---@return weft.Tensor recorded {runs, count}
function methods:frames(arrival)
  local options = self.options
  local images, recorded =
    frames.sample(arrival, { count = options.frames, size = options.size, samples = options.samples })
  return self.nominal and images - self.nominal or images, recorded
end

---The maps divided by the rig's scales, at the network's own resolution.
function methods:scaled(runs)
  local maps, factor = self.head(self:features(runs.arrival)), self.options.subpixels
  local count, rows, columns = util.unpack(maps:shape())
  return maps:reshape(count, rows, columns, factor, 3 * factor):transpose(3, 4):reshape(count, rows * factor, -1, 3)
end

function methods:forward(runs)
  return self:scaled(runs):resize({ self.rig:grid() }, { mode = "nearest" }) * self.rig.scoring.scale
end

function methods:loss(runs)
  local maps, delta = self:scaled(runs), self.options.huber
  local region = frames.resized(runs.region, { maps:size(2), maps:size(3) })
  local label = layup.look_up(region, runs.properties / self.rig.scoring.scale)
  local weight = (region:gt(0) * (self.options.patch_weight - 1) + 1):unsqueeze(4)
  return delta > 0 and nn.huber(maps, label, { delta = delta, weight = weight }) / delta
    or nn.mse(maps, label, { weight = weight })
end

local function build_head(self, channels, padding)
  local options = self.options
  local copies = options.subpixels * options.subpixels
  self.head = nn.conv2d { channels, 3 * copies, kernel = options.kernel, padding = padding }
  -- Training starts from the base fabric, which is most of every label.
  self.head.weight:detach():set(0)
  self.head.bias:detach():reshape(copies, 3):set(core.tensor(self.rig:nominal()) / self.rig.scoring.scale)
end

local frame_model = {}

---Appends a layer with its batch normalisation and leaky ReLU.
---@param layers weft.Layer[]
---@param convolution weft.Layer
function frame_model.add_block(layers, convolution)
  for _, layer in ipairs { convolution, nn.batch_norm(convolution.options.outputs), nn.leaky_relu() } do
    layers[#layers + 1] = layer
  end
end

---@class weft.FrameModelDefinition
---@field name string
---@field options table rules beyond the shared ones
---@field presets { paper: table, compact: table } the value of each option that is left out
---@field build fun(self: weft.Layer, options: table): integer, any? gives the head's input channels and padding
---@field features fun(self: weft.Layer, arrival: weft.Tensor): weft.Tensor

---@param definition weft.FrameModelDefinition
---@return fun(options?: table): weft.Layer
function frame_model.define(definition)
  return nn.layer(util.merge(methods, {
    name = definition.name,
    options = util.merge(SHARED_OPTIONS, definition.options),
    features = definition.features,
    build = function(self, options)
      -- The options end up complete, so that a model's file does not depend on the presets.
      local preset = util.merge(SHARED_PRESETS[options.preset], definition.presets[options.preset])
      for name, value in pairs(util.merge(preset, options)) do
        options[name] = value
      end
      options.rig = read_rig(options.rig)
      self.rig, self.rate, self.batch_size = options.rig, options.rate, options.batch_size
      if options.centred then
        local plain = simulate.layups { rig = self.rig, layups = { {} }, seed = 0, progress = false }
        self.nominal = self:frames(plain.arrival)
      end
      local channels, padding = definition.build(self, options)
      build_head(self, channels, padding or "same")
    end,
  }))
end

return frame_model
