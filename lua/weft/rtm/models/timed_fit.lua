-- Training for a set time in place of a set number of epochs, to compare models that differ in speed.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local layer = require "weft.nn.layer"
local mirror = require "weft.rtm.mirror"
local new_progress = require "weft.progress"
local random = require "weft.random"
local set = require "weft.data.set"

local RULES = { seconds = { "positive", unit = "s" }, optimizer = "table", progress = { "any", "training" } }
local FIRST_SHARE = 1e-3 -- a warm-up has a rate of 0 at the very start

---Trains a model of property maps on mirrored runs until the time is up, and gives the epochs that fitted into it.
---The time is the processor's, divided by the threads, so other programs do not take from it. The optimiser's
---schedule runs over that time. Unlike any other training, the result depends on the machine as well as on the seed.
---@param model weft.Layer
---@param runs weft.DataSet
---@param options { seconds: number, optimizer: weft.Optimizer, progress?: string|false }
---@return number epochs
return function(model, runs, options)
  options = check.options("rtm.fit_for", options, RULES)
  if not layer.is_layer(model) or not model.rig or not set.is_set(runs) or runs:size() == 0 then
    check.fail "rtm.fit_for: expected a model of property maps, such as rtm.unet, and at least one run"
  end
  local optimizer, generator, progress = options.optimizer, random.default(), new_progress(options.progress, 1)
  local flip, schedule, steps = mirror.augmentation(model.rig), optimizer.schedule, optimizer.steps
  local start, seen, done = os.clock(), 0, 0
  local function step(next_batch)
    local batch, size = next_batch()
    if batch then
      cluster.share(runs.info.mirrored and batch or flip(batch, generator), size, function(part)
        optimizer:minimize(model:loss(part))
      end)
      generator.step = cluster.agree(generator.step)
      seen, done = seen + size, cluster.agree((os.clock() - start) / core.threads() / options.seconds)
      progress:update(done)
    end
    return batch and done < 1
  end

  optimizer.steps, optimizer.schedule =
    math.huge, schedule and function()
      return schedule(math.max(done, FIRST_SHARE))
    end
  model:train()
  cluster.agree_on(model)
  local finished, failure = pcall(function()
    while done < 1 do
      local next_batch = runs:batches { size = (model.batch_size or 8) * cluster.size, shuffle = true, even = true }
      repeat
      until not core.scope(step, next_batch)
    end
  end)
  optimizer.steps, optimizer.schedule = steps, schedule
  model:eval()
  if not finished then
    error(failure, 0)
  end
  progress:finish(("%.1f epochs"):format(seen / runs:size()))
  return seen / runs:size()
end
