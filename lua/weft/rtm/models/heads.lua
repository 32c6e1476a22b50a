-- The last layers of the paper's models. Each turns features into maps of Vf, kx and ky over the rig's scales, and has
-- a loss. Training starts from the nominal fabric, which is most of every label.
local cluster = require "weft.cluster"
local core = require "weft.native"
local frames = require "weft.rtm.models.frames"
local layup = require "weft.rtm.layup"
local nn = require "weft.nn"
local util = require "weft.util"

local OPTIONS = { channels = "count", kernel = "count", padding = "text", nominal = "list", grid = "pair" }
local HUBER_DELTA, PATCH_VALUE_WEIGHT, BASE_WEIGHT = 0.03, 30, 30
local RARE = -3 -- the logit of a patch before training

local function starting_at(bias, layer)
  layer.weight:detach():set(0)
  layer.bias:detach():set(bias)
  return layer
end

local function region_like(images, region)
  return frames.resized(region, { images:size(2), images:size(3) })
end

local heads = {}

---The paper's: one convolution gives the maps, under the mean squared error.
heads.maps = nn.layer {
  name = "rtm.maps_head",
  options = OPTIONS,
  build = function(self, options)
    local convolution = nn.conv2d { options.channels, 3, kernel = options.kernel, padding = options.padding }
    self.maps = starting_at(options.nominal, convolution)
  end,
  forward = function(self, features)
    return self.maps(features):resize(self.options.grid, { mode = "nearest" })
  end,
  loss = function(self, features, region, properties)
    local maps = self.maps(features)
    return nn.mse(maps, layup.look_up(region_like(maps, region), properties))
  end,
}

---Each pixel of the features gives the logits of 2 x 2 pixels.
local function logits_of(self, features)
  local logits = self.where(features)
  local count, rows, columns = util.unpack(logits:shape())
  return logits:reshape(count, rows, columns, 2, 2):transpose(3, 4):reshape(count, 2 * rows, 2 * columns, 1)
end

---Answers apart where the patches are, their values, and the base fabric's, as rtm.unet does. A squared error blurs
---an uncertain edge, and the blur counts as patch; this head has to choose.
heads.patches = nn.layer {
  name = "rtm.patches_head",
  options = OPTIONS,
  build = function(self, options)
    self.where = nn.conv2d { options.channels, 4, kernel = options.kernel, padding = "same" }
    self.where.bias:detach():set(RARE)
    self.patch = starting_at(options.nominal, nn.dense(options.channels, 3))
    self.base = starting_at(options.nominal, nn.dense(options.channels, 3))
  end,
  forward = function(self, features)
    local grid, base = self.options.grid, self.base(features:mean({ 2, 3 }, { keep = true }))
    return core.ops.where(logits_of(self, features):resize(grid):gt(0), self.patch(features):resize(grid), base)
  end,
  loss = function(self, features, region, properties)
    local logits, coarse = logits_of(self, features), region_like(features, region)
    local inside, chance = region_like(logits, region):gt(0):to("f32"):unsqueeze(4), logits:sigmoid()
    local overlap = (2 * cluster.total((chance * inside):sum()) + 1) / (cluster.total(chance:sum() + inside:sum()) + 1)
    local in_patches = { delta = HUBER_DELTA, weight = coarse:gt(0):unsqueeze(4) }
    return 5 * nn.binary_cross_entropy(logits, inside)
      + (1 - overlap)
      + PATCH_VALUE_WEIGHT * nn.huber(self.patch(features), layup.look_up(coarse, properties), in_patches)
      + BASE_WEIGHT * nn.huber(self.base(features:mean { 2, 3 }), properties:select(2, 1), { delta = HUBER_DELTA })
  end,
}

return heads
