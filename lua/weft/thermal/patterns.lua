-- Training the VAEs that turn a few experiments into any number of temperature and contact patterns.
local check = require "weft.check"
local checkpoint = require "weft.checkpoint"
local contact = require "weft.thermal.contact"
local core = require "weft.native"
local encoding = require "weft.encoding"
local new_progress = require "weft.progress"
local optim = require "weft.optim"
local random = require "weft.random"
local sheets = require "weft.thermal.sheets"
local util = require "weft.util"
local vae = require "weft.thermal.vae"

local patterns = {}

local stack = core.methods.stack
local PRIOR_SHARE = 0.015
-- With very similar images the codes' first noise drowns their differences. Each collapse leads to a quieter start.
local FIRST_LOG_VARIANCES = { 0, -2, -4 }
local JUDGED_SAMPLES, LEAST_DIVERSITY, LARGEST_BATCH = 48, 0.25, 16

---The experiments' temperatures after heating, scaled to 0..1 for each material, and their contact qualities.
---@param experiments weft.Experiment[]
---@return { temperature: weft.Tensor, quality: weft.Tensor }
function patterns.images(experiments)
  local scaled = util.map(sheets.by_material(experiments), function(group)
    local heated = stack(util.map(group, sheets.heated))
    return (heated - heated:min()) / (heated:max() - heated:min()):maximum(1e-6)
  end)
  return {
    temperature = core.ops.concat(scaled),
    quality = stack(util.map(experiments, function(experiment)
      return (contact.quality(experiment))
    end)),
  }
end

---The RMS difference between each image of `a` and each of `b`.
local function distances(a, b)
  a, b = a:flatten(2):to "f64", b:flatten(2):to "f64"
  local squares = a:square():sum(2, { keep = true }) + b:square():sum(2) - 2 * a:matmul(b:transpose())
  return (squares:maximum(0) / a:size(2)):sqrt()
end

local function spread_of(images)
  return distances(images, images):sum():item() / math.max(#images * (#images - 1), 1)
end

---@class weft.Diversity
---@field diversity number the mean distance between samples: near 1 if they vary as the images do, and 0 if collapsed
---@field novelty number the mean distance from a sample to the nearest image: 0 for copies
---@field reconstruction number the mean distance from an image to its reconstruction

---How a VAE's samples vary. Each figure is a share of the mean distance between the training images.
---@param model weft.Layer
---@param images weft.Tensor
---@return weft.Diversity
function patterns.diversity(model, images)
  local samples, spread = model:sample(JUDGED_SAMPLES, 0), spread_of(images)
  return {
    diversity = spread_of(samples) / spread,
    novelty = distances(samples, images):min(2):mean():item() / spread,
    reconstruction = (model:predict(images) - images):square():mean({ 2, 3 }):sqrt():mean():item() / spread,
  }
end

---Each try has a checkpoint of its own.
local function file_of_try(given, try)
  local file = type(given) == "string" and { path = given } or given
  return try > 1 and file and util.merge(file, { path = ("%s.%d"):format(file.path, try) }) or file
end

local function train_once(images, try, options)
  local model, progress = vae.model { images:size(2), images:size(3) }, new_progress(options.progress, options.steps)
  model:shift_log_variance(FIRST_LOG_VARIANCES[try])
  local optimizer = optim.adam(
    model:parameters(),
    { rate = options.rate, beta2 = 0.99, steps = options.steps, schedule = optim.cosine { warmup = 0.1 } }
  )
  -- In proportion to what tells the images apart: strong enough that the codes fill the prior, too weak to merge them.
  local prior_weight = PRIOR_SHARE * spread_of(images) ^ 2 * images[1]:size()
  local loop = { model = model, optimizer = optimizer, step = 0 }
  local saved = checkpoint(file_of_try(options.checkpoint, try), loop, { images = encoding.checksum(images) })
  for step = loop.step + 1, options.steps do
    progress:update(
      step,
      ("loss %.4g"):format(core.scope(function()
        local batch = #images > LARGEST_BATCH
            and images:take(1, random.default():permutation(#images):slice { 1, LARGEST_BATCH })
          or images
        -- The prior comes in slowly, so that the codes carry the images before they are drawn towards it.
        return optimizer:minimize(model:loss(batch, prior_weight * math.min(2 * step / options.steps, 1)))
      end))
    )
    loop.step = step
    saved:update(step == options.steps)
  end
  model.notes = patterns.diversity(model, images)
  progress:finish(("diversity %.2f"):format(model.notes.diversity))
  model:eval()
  return model
end

---Trains a VAE on images {n, rows, columns} from 0 to 1. It is an error if the samples collapse onto one pattern.
---@param images weft.Tensor
---@param options? { steps?: integer, rate?: number, checkpoint?: any, progress?: string|false }
---@return weft.Layer model with its diversity in `notes`
function patterns.train(images, options)
  options = check.options("thermal.train_vae", options, {
    steps = { "count", 400 },
    rate = { "positive", 1e-3 },
    checkpoint = "any?",
    progress = { "any", "training a VAE" },
  })
  if not core.is_tensor(images) or images:rank() ~= 3 or #images < 2 or not images:ge(0):both(images:le(1)):all() then
    check.fail(
      "thermal.train_vae: expected at least 2 images {n, rows, columns} from 0 to 1, got %s",
      check.describe(images)
    )
  end
  local diversity
  for try in ipairs(FIRST_LOG_VARIANCES) do
    local model = train_once(images, try, options)
    diversity = model.notes.diversity
    if diversity >= LEAST_DIVERSITY or spread_of(images) <= 1e-3 then
      return model
    end
  end
  return check.fail(
    "thermal.train_vae: the samples collapsed, to %.0f%% of the images' diversity; train for more steps",
    100 * diversity
  )
end

return patterns
