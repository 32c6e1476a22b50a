-- The training helper: epochs of batches, with validation, selection of the best model and a progress bar.
local check = require "weft.check"
local core = require "weft.native"
local layer = require "weft.nn.layer"
local new_progress = require "weft.progress"
local optim = require "weft.optim"
local random = require "weft.random"
local set = require "weft.data.set"
local util = require "weft.util"

---@class weft.TrainOptions
---@field model weft.Layer
---@field data weft.DataSet
---@field replay? weft.DataSet earlier data; each epoch takes in a random part, so that fine-tuning does not forget it
---@field loss fun(model: weft.Layer, batch: table): weft.Tensor
---@field epochs integer
---@field batch_size? integer 32 by default
---@field optimizer? weft.Optimizer Adam by default
---@field augment? weft.Augmentation|weft.Augmentation[]
---@field validation? weft.DataSet with it, the model ends at its best epoch, which may be the start
---@field score? fun(model: weft.Layer, validation: weft.DataSet): number higher is better; by default, a low loss
---@field patience? integer stop after this many epochs without a better model
---@field progress? string|false the bar's label, or false for none
---@field seed? integer for the order and the augmentation

---@class weft.History
---@field epoch integer[] 0 is the model before training
---@field loss number[] the mean over each epoch; NaN for epoch 0
---@field validation_loss number[]
---@field score number[]
---@field best_epoch integer
---@field seconds number

local REPLAY_SHARE, FEWEST_REPLAYED = 1 / 3, 32

local RULES = {
  model = "table",
  data = "table",
  replay = "table?",
  loss = "callable",
  epochs = "whole",
  batch_size = { "count", 32 },
  optimizer = "table?",
  augment = "any?",
  validation = "table?",
  score = "callable?",
  patience = "count?",
  progress = { "any", "training" },
  seed = "integer?",
}

local function check_set(name, value)
  if not set.is_set(value) or value:size() == 0 then
    check.fail("weft.train: %s must be a data set with samples in it, from weft.data.set", name)
  end
  return value
end

---The mean of `action(batch)` over the samples. Each batch's tensors are freed as soon as it is done.
local function mean_over(next_batch, action)
  local sum, count = 0, 0
  local function one_batch()
    local batch, size = next_batch()
    if batch then
      sum, count = sum + size * action(batch), count + size
    end
    return batch ~= nil
  end
  repeat
  until not core.scope(one_batch)
  return sum / count
end

---Adds the validation results to `history`, and returns the model's merit.
local function validate(options, history)
  local model, validation, place = options.model, options.validation, #history.epoch
  history.validation_loss[place] = model:evaluating(
    mean_over,
    validation:batches { size = options.batch_size },
    function(batch)
      return options.loss(model, batch):item()
    end
  )
  if options.score then
    local score = model:evaluating(options.score, model, validation)
    history.score[place] = score ~= score and score or check.value("weft.train", "the score", score, "number")
  end
  local merit = history.score[place]
  return merit == merit and merit or -history.validation_loss[place]
end

local function run_epochs(options, history, best)
  local model, optimizer, generator = options.model, options.optimizer, random.for_seed(options.seed)
  local augmentations = type(options.augment) == "function" and { options.augment } or options.augment or {}
  local function samples()
    local data, replay = options.data, options.replay
    local count = math.max(math.ceil(REPLAY_SHARE * data:size()), FEWEST_REPLAYED)
    return replay and set.concat { data, replay:sample(count, { seed = generator:next_key() }) } or data
  end
  local steps, done, note = options.epochs * math.ceil(samples():size() / options.batch_size), 0, ""
  if not optimizer.steps then
    optimizer.start, optimizer.steps = optimizer.count, steps
  end
  local progress = new_progress(options.progress, steps)

  local function train_on(batch)
    for _, augment in ipairs(augmentations) do
      batch = augment(batch, generator)
    end
    local loss = optimizer:minimize(options.loss(model, batch))
    done = done + 1
    progress:update(done, ("loss %.4g%s"):format(loss, note))
    return loss
  end

  for epoch = 0, options.epochs do
    local loss = 0 / 0
    if epoch > 0 then
      model:train()
      loss = mean_over(
        samples():batches { size = options.batch_size, shuffle = true, even = true, seed = generator:next_key() },
        train_on
      )
    end
    history.epoch[epoch + 1], history.loss[epoch + 1] = epoch, loss
    local merit = options.validation and validate(options, history)
    if not merit or merit > best.merit then
      history.best_epoch, best.merit, best.state = epoch, merit, merit and model:state()
    end
    note = merit and ("  validation %.4g"):format(history.score[epoch + 1] or history.validation_loss[epoch + 1]) or ""
    if options.patience and epoch - history.best_epoch >= options.patience then
      break
    end
  end
  progress:finish(options.validation and ("kept epoch %d of %d"):format(history.best_epoch, #history.epoch - 1))
end

---The model's file then says what it has learnt from.
local function note_training(options, history)
  local model, samples = options.model, options.data
  if history.best_epoch > 0 and samples.info.origin then
    model.notes = util.merge(model.notes)
    model.notes.trained_on = util.merge(model.notes.trained_on)
    table.insert(model.notes.trained_on, ("%d samples (%s)"):format(samples:size(), samples.info.origin))
  end
end

---Trains the model, and leaves it in evaluation mode.
---@param options weft.TrainOptions
---@return weft.History
return function(options)
  options = check.options("weft.train", options, RULES)
  if not layer.is_layer(options.model) then
    check.fail "weft.train: model must be a layer, such as nn.sequential { ... }"
  elseif options.validation then
    check_set("validation", options.validation)
  elseif options.score or options.patience then
    check.fail "weft.train: score and patience need a validation set"
  end
  check_set("data", options.data)
  check_set("replay", options.replay or options.data)
  options.optimizer = options.optimizer or optim.adam(options.model:parameters())
  local started, best = core.clock(), { merit = -math.huge }
  local history = { epoch = {}, loss = {}, validation_loss = {}, score = {}, best_epoch = 0 }
  local planned = options.optimizer.steps
  local finished, failure = pcall(run_epochs, options, history, best)
  options.optimizer.steps = planned -- a later call starts the schedule again
  options.model:eval()
  if best.state then
    options.model:set_state(best.state)
  end
  note_training(options, history)
  if not finished then
    error(failure, 0)
  end
  return util.merge(history, { seconds = core.clock() - started })
end
