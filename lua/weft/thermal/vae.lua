-- The CNN-VAE of Elaarabi et al. (Tables 3 and 4), which makes new patterns from a few measured ones.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local image_encoder = require "weft.thermal.image_encoder"
local nn = require "weft.nn"
local random = require "weft.random"

local vae = {}

local DECODED_AT_ONCE = 16

local function build(self, options)
  -- 161 pixels decode from 20 cells, and 91 x 59 from 12 x 8.
  local rows, columns = math.ceil((options.rows - 1) / 8), math.ceil((options.columns - 1) / 8)
  self.encoder = image_encoder({ options.rows, options.columns, 1 }, 32, 2 * options.latent)
  local layers, channels =
    { nn.dense(options.latent, rows * columns * 128), nn.swish(), nn.reshape(rows, columns, 128) }, 128
  for _, filters in ipairs { 128, 64, 32 } do
    layers[#layers + 1] = nn.upsample(2)
    layers[#layers + 1] = nn.conv2d { channels, filters, kernel = 3, padding = "same" }
    layers[#layers + 1] = nn.swish()
    channels = filters
  end
  layers[#layers + 1] = nn.conv2d { channels, 1, kernel = 3, padding = "same" }
  layers[#layers + 1] = nn.sigmoid()
  layers[#layers + 1] = nn.resize(options.rows, options.columns)
  self.decoder = nn.sequential(layers)
  -- Each cell has weights of its own. Their random start would show as blotches wherever the few images leave it alone.
  layers[1].weight:detach():set(layers[1].weight:detach() * 0.02)
end

local function encode(self, images)
  local options = self.options
  if
    not core.is_tensor(images)
    or images:rank() ~= 3
    or images:size(2) ~= options.rows
    or images:size(3) ~= options.columns
  then
    check.fail(
      "thermal.vae: expected images {n, %d, %d}, got %s",
      options.rows,
      options.columns,
      check.describe(images)
    )
  end
  local code = self.encoder(images:unsqueeze(4) - 0.5)
  return code:narrow(2, 1, options.latent), code:narrow(2, options.latent + 1, options.latent)
end

local function decode(self, codes)
  return self.decoder(codes):squeeze(4)
end

local function decode_many(self, codes)
  local parts = {}
  for first = 1, #codes, DECODED_AT_ONCE do
    parts[#parts + 1] =
      self:evaluating(decode, self, codes:slice { first, math.min(first + DECODED_AT_ONCE - 1, #codes) })
  end
  return core.ops.concat(parts)
end

---Images are {n, rows, columns}, from 0 to 1.
vae.model = nn.layer {
  name = "thermal.vae",
  options = { "rows", "columns", rows = "count", columns = "count", latent = { "count", 8 } },
  build = build,
  ---Gives the mean and the log variance of each image's code.
  encode = encode,
  decode = decode,
  forward = function(self, images)
    return decode(self, (encode(self, images)))
  end,
  ---The squared error of the reconstructions, plus `weight` (1 by default) times the codes' divergence from the prior.
  loss = function(self, images, weight)
    local mean, log_variance = encode(self, images)
    local codes = mean + random.default():randn(mean:shape()) * (log_variance / 2):exp()
    local divergence = (mean:square() + log_variance:exp() - 1 - log_variance):sum() / 2
    return (decode(self, codes) - images):square():sum() + (weight or 1) * divergence
  end,
  ---Adds `shift` to the log variance of every code.
  shift_log_variance = function(self, shift)
    local dense, latent = self.encoder[#self.encoder], self.options.latent
    local bias = dense[#dense].bias:detach():narrow(1, latent + 1, latent)
    bias:set(bias + shift)
  end,
  ---New images from the prior.
  sample = function(self, count, seed)
    return decode_many(
      self,
      random.for_seed(seed):randn(check.value("sample", "count", count, "count"), self.options.latent)
    )
  end,
  ---`count` images along the line between two images' codes.
  interpolate = function(self, first, last, count)
    local codes, share =
      self:evaluating(encode, self, core.methods.stack { first, last }), create.linspace(0, 1, count):unsqueeze(2)
    return decode_many(self, (1 - share) * codes[1] + share * codes[2])
  end,
}

return vae
