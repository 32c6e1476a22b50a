-- The ConvLSTM of Stieber et al. (2023): recurrent layers read the frames in turn, and the last hidden state goes
-- through a transposed convolution and two convolutions.
local frame_model = require "weft.rtm.models.frame_model"
local nn = require "weft.nn"

return frame_model.define {
  name = "rtm.convlstm",
  options = {
    widths = "list?", -- of the recurrent layers
    dilation = "count?",
    decoder_width = "count?",
    decoder_kernel = "count?",
    decoder_stride = "count?",
    padded = "flag?", -- whether the decoder keeps the edges of its images
  },
  presets = {
    paper = {
      widths = { 32, 32 },
      dilation = 2,
      decoder_width = 8,
      decoder_kernel = 13,
      decoder_stride = 2,
      padded = false,
      batch_size = 2,
    },
    compact = {
      frames = 6,
      widths = { 16 },
      dilation = 1,
      decoder_width = 32,
      decoder_kernel = 3,
      decoder_stride = 1,
      padded = true,
      rate = 1e-2,
    },
  },
  build = function(self, options)
    local layers, channels, padding = {}, 1, options.padded and "same" or "valid"
    for position, width in ipairs(options.widths) do
      local last = position == #options.widths
      layers[position] =
        nn.conv_lstm { channels, width, kernel = options.kernel, dilation = options.dilation, last = last }
      channels = width
    end
    local width, stride = options.decoder_width, options.decoder_stride
    frame_model.add_block(
      layers,
      nn.conv_transpose2d { channels, width, kernel = options.kernel, stride = stride, padding = padding }
    )
    frame_model.add_block(
      layers,
      nn.conv2d { width, width, kernel = options.decoder_kernel, stride = stride, padding = padding }
    )
    self.net = nn.sequential(layers)
    return width, padding
  end,
  features = function(self, arrival)
    return self.net(self:frames(arrival):permute(1, 4, 2, 3):unsqueeze(5))
  end,
}
