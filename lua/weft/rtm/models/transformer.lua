-- The Transformer of Stieber et al. (2023): convolutions turn each frame into a token, a Transformer reduces the tokens
-- to one vector, and transposed convolutions draw the maps from that.
local check = require "weft.check"
local create = require "weft.create"
local frame_model = require "weft.rtm.models.frame_model"
local nn = require "weft.nn"

---Pooled convolutions, and then one whose window is all that is left of the frame.
local function embedding(options)
  local layers, channels, rows, columns = {}, 1, options.size[1], options.size[2]
  local lost = options.padded and 0 or options.kernel - 1
  for _, width in ipairs(options.encoder) do
    layers[#layers + 1] =
      nn.conv2d { channels, width, kernel = options.kernel, padding = options.padded and "same" or 0 }
    layers[#layers + 1] = nn.max_pool2d(2)
    layers[#layers + 1] = nn.relu()
    channels, rows, columns = width, math.floor((rows - lost) / 2), math.floor((columns - lost) / 2)
  end
  local window = options.padded and { rows, columns } or { 3, 3 }
  if rows < math.max(window[1], 1) or columns < math.max(window[2], 1) then
    check.fail(
      "rtm.transformer: frames of %d x %d pixels are too small for %d convolutions with pooling",
      options.size[2],
      options.size[1],
      #options.encoder
    )
  elseif options.padded then
    layers[#layers + 1] = nn.flatten()
    layers[#layers + 1] = nn.dense(rows * columns * channels, options.width)
  else
    layers[#layers + 1] = nn.conv2d { channels, options.width, kernel = 3 }
    layers[#layers + 1] = nn.max_pool2d { { rows - 2, columns - 2 } }
  end
  layers[#layers + 1] = nn.batch_norm(options.width)
  return nn.sequential(layers)
end

---The first transposed convolution has one pixel to read, so it is a dense layer. Each later one doubles the size.
local function drawing(options)
  local channels, growth = options.decoder[1], 2 ^ (#options.decoder - 1)
  local rows, columns = math.ceil(options.size[1] / growth), math.ceil(options.size[2] / growth)
  local layers = {
    nn.dense(options.width, rows * columns * channels),
    nn.reshape(rows, columns, channels),
    nn.batch_norm(channels),
    nn.leaky_relu(),
  }
  for position = 2, #options.decoder do
    local width = options.decoder[position]
    frame_model.add_block(layers, nn.conv_transpose2d { channels, width, kernel = 4, stride = 2, padding = 1 })
    channels = width
  end
  return nn.sequential(layers), channels
end

return frame_model.define {
  name = "rtm.transformer",
  options = {
    encoder = "list?", -- the channels of the convolutions over each frame
    padded = "flag?", -- whether those keep the edges of their images
    width = "count?",
    heads = "count?",
    layers = "count?", -- in the Transformer's encoder, and as many in its decoder
    feed_forward = "count?",
    dropout = "fraction?",
    norm_first = "flag?",
    decoder = "list?", -- the channels of the transposed convolutions
  },
  presets = {
    paper = {
      encoder = { 32, 64, 128, 256 },
      padded = false,
      width = 512,
      heads = 4,
      layers = 2,
      feed_forward = 1024,
      dropout = 0.1,
      norm_first = false,
      decoder = { 256, 128, 64, 32, 16, 16 },
      batch_size = 8,
    },
    compact = {
      frames = 8,
      encoder = { 16, 16 },
      padded = true,
      width = 128,
      heads = 4,
      layers = 1,
      feed_forward = 256,
      dropout = 0,
      norm_first = true,
      decoder = { 32, 32, 16 },
      rate = 2e-3,
      batch_size = 16,
    },
  },
  build = function(self, options)
    local stack = { options.width }
    for _, name in ipairs { "heads", "layers", "feed_forward", "dropout", "norm_first" } do
      stack[name] = options[name]
    end
    self.embed, self.positions = embedding(options), nn.positions()
    self.encoder, self.decoder = nn.transformer_encoder(stack), nn.transformer_decoder(stack)
    local channels
    self.draw, channels = drawing(options)
    return channels
  end,
  features = function(self, arrival)
    local options, count = self.options, #check.tensor("rtm.transformer", "arrival", arrival)
    local images, recorded = self:frames(arrival)
    local tokens = self.embed(images:permute(1, 4, 2, 3):reshape(-1, options.size[1], options.size[2], 1))
    local memory = self.encoder(self.positions(tokens:reshape(count, options.frames, -1)), { mask = recorded })
    local query = create.ones(count, 1, options.width)
    return self.draw(self.decoder(query, memory, { memory_mask = recorded }))
  end,
}
