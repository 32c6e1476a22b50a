-- What the three models of Stieber et al. (2023) share. Each reads frames of the flow front and gives features, from
-- which a head makes the maps of Vf, kx and ky.
local check = require "weft.check"
local core = require "weft.native"
local frames = require "weft.rtm.models.frames"
local heads = require "weft.rtm.models.heads"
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
  head = "text?", -- "maps" or "patches"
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
    head = "maps",
    rate = 1e-4,
  },
  compact = {
    size = { 24, 32 },
    samples = 3,
    centred = true,
    kernel = 3,
    head = "patches",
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

function methods:forward(runs)
  check.fields(self.definition.name, "runs", runs, { arrival = "tensor" })
  return self.head(self:features(runs.arrival)) * self.rig.scoring.scale
end

function methods:loss(runs)
  check.fields(self.definition.name, "runs", runs, { arrival = "tensor", region = "tensor", properties = "tensor" })
  return self.head:loss(self:features(runs.arrival), runs.region, runs.properties / self.rig.scoring.scale)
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
      self.head = heads[check.value(definition.name, "head", options.head, { util.names(heads) })] {
        channels = channels,
        kernel = options.kernel,
        padding = padding or "same",
        nominal = (core.tensor(self.rig:nominal()) / self.rig.scoring.scale):totable(),
        grid = { self.rig:grid() },
      }
    end,
  }))
end

return frame_model
