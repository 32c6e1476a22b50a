-- The CNN of Stieber et al. (2023): four convolutions, which take the frames as channels.
local frame_model = require "weft.rtm.models.frame_model"
local frames = require "weft.rtm.models.frames"
local nn = require "weft.nn"

---Binary frames need not be made: the first convolution reads each pixel's first wet frame, with the same result.
local function is_binary(options)
  return options.samples == 1 and not options.centred
end

return frame_model.define {
  name = "rtm.cnn",
  options = { widths = "list?" },
  presets = {
    paper = { widths = { 64, 32, 16 }, batch_size = 8 },
    compact = { frames = 32, widths = { 32, 32, 32 }, rate = 1e-2 },
  },
  build = function(self, options)
    local layers, channels = {}, options.frames
    for position, width in ipairs(options.widths) do
      local convolution = position == 1 and is_binary(options) and nn.arrival_conv2d or nn.conv2d
      frame_model.add_block(layers, convolution { channels, width, kernel = options.kernel, padding = "same" })
      channels = width
    end
    self.net = nn.sequential(layers)
    return channels
  end,
  features = function(self, arrival)
    local options = self.options
    if is_binary(options) then
      return self.net((frames.first_wet(frames.resized(arrival, options.size), options.frames)))
    end
    return self.net((self:frames(arrival)))
  end,
}
