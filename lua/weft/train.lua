-- The training helper: epochs of batches, with validation, selection of the best model and a progress bar.
local check = require "weft.check"
local checkpoint = require "weft.checkpoint"
local cluster = require "weft.cluster"
local core = require "weft.native"
local encoding = require "weft.encoding"
local layer = require "weft.nn.layer"
local new_progress = require "weft.progress"
local optim = require "weft.optim"
local random = require "weft.random"
local set = require "weft.data.set"
local trace_nan = require "weft.trace_nan"
local util = require "weft.util"

---@class weft.TrainOptions
---@field model weft.Layer
---@field data weft.DataSet
---@field replay? weft.DataSet earlier data; each epoch takes in a random part, so that fine-tuning does not forget it
---@field loss fun(model: weft.Layer, batch: table): weft.Tensor
---@field epochs integer
---@field batch_size? integer for each MPI rank; 32 by default
---@field optimizer? weft.Optimizer Adam by default
---@field augment? weft.Augmentation|weft.Augmentation[]
---@field validation? weft.DataSet with it, the model ends at its best epoch, which may be the start
---@field score? fun(model: weft.Layer, validation: weft.DataSet): number higher is better; by default, a low loss
---@field patience? integer stop after this many epochs without a better model
---@field progress? string|false the bar's label, or false for none
---@field seed? integer for the order and the augmentation
---@field checkpoint? string|weft.CheckpointFile saved as training goes on; the same call resumes from it
---@field state? table what the loss itself changes between steps, such as generators, for the checkpoint

---@class weft.History
---@field epoch integer[] 0 is the model before training
---@field loss number[] the mean over each epoch; NaN for epoch 0
---@field validation_loss number[]
---@field score number[]
---@field best_epoch integer
---@field seconds number

local SCHEDULE_SAMPLES = { 0.001, 0.1, 0.5, 0.9 }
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
  checkpoint = "any?",
  state = { "table", {} },
}

local function check_set(name, value)
  if not set.is_set(value) or value:size() == 0 then
    check.fail("weft.train: %s must be a data set with samples in it, from weft.data.set", name)
  end
  return value
end

local function replayed_count(options)
  local wanted = math.max(math.ceil(REPLAY_SHARE * options.data:size()), FEWEST_REPLAYED)
  return options.replay and math.min(wanted, options.replay:size()) or 0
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

---One step on one batch, which the ranks share. If it is not finite, the batch runs again to find out why.
local function train_on(options, batch, size)
  local model, generator = options.model, random.default()
  local drawn = { [generator] = generator.step }
  for _, held in pairs(options.state) do
    drawn[held] = random.is_generator(held) and held.step or nil
  end
  local stepped, outcome = pcall(cluster.share, batch, size, function(part)
    return options.optimizer:minimize(options.loss(model, part))
  end)
  if stepped then
    generator.step = cluster.agree(generator.step)
    return outcome
  end
  local fault = tostring(outcome):match "minimize: (the loss is %S+ at step %d+);"
    or tostring(outcome):match "optimizer: (the gradient of parameter %d+ is not finite)"
  if not fault then
    error(outcome, 0)
  end
  for used, step in pairs(drawn) do
    used.step = step
  end
  local kept = options.checkpoint.saved and ". The last good checkpoint is " .. options.checkpoint.path or ""
  check.fail("weft.train: %s: %s%s", fault, trace_nan(options.loss, model, batch) or "the cause did not repeat", kept)
end

---Runs what is left of the epoch `loop.epoch`, and returns its mean loss.
local function run_epoch(options, loop, show)
  local data, generator = options.data, loop.generator
  local at = loop.within_epoch
    or { replay_key = options.replay and generator:next_key(), order_key = generator:next_key(), batches = 0, sum = 0 }
  if options.replay then
    data = set.concat { data, options.replay:sample(replayed_count(options), { seed = at.replay_key }) }
  end
  local next_batch = data:batches {
    size = options.batch_size * cluster.size,
    shuffle = true,
    even = true,
    seed = at.order_key,
    skip = at.batches,
  }
  local function one_step()
    local batch, size = next_batch()
    for _, augment in ipairs(batch and options.augment or {}) do
      batch = augment(batch, generator)
    end
    return batch and train_on(options, batch, size), size
  end
  options.model:train()
  loop.within_epoch = at
  for loss, size in core.scope, one_step do
    at.batches, at.sum, loop.steps = at.batches + 1, at.sum + size * loss, loop.steps + 1
    show(loss)
    options.checkpoint:update()
  end
  loop.within_epoch = nil
  return at.sum / data:size()
end

local function run_epochs(options, loop, steps)
  local history, best, resumed_at, note = loop.history, loop.best, loop.steps, ""
  local progress = new_progress(options.progress, steps - resumed_at)
  local function show(loss)
    progress:update(loop.steps - resumed_at, ("loss %.4g%s"):format(loss, note))
  end
  while not loop.finished do
    local epoch = loop.epoch
    local loss = epoch > 0 and run_epoch(options, loop, show) or 0 / 0
    history.epoch[epoch + 1], history.loss[epoch + 1] = epoch, loss
    local merit = options.validation and cluster.agree(validate(options, history))
    if not merit or merit > best.merit then
      history.best_epoch, best.merit, best.state = epoch, merit, merit and options.model:state()
    end
    note = merit and ("  validation %.4g"):format(history.score[epoch + 1] or history.validation_loss[epoch + 1]) or ""
    loop.epoch = epoch + 1
    loop.finished = epoch == options.epochs or epoch - history.best_epoch >= (options.patience or math.huge)
    options.checkpoint:update(loop.finished or epoch == 0)
  end
  local kept = options.validation and ("kept epoch %d of %d"):format(history.best_epoch, #history.epoch - 1)
  progress:finish(options.checkpoint.resumed and ("resumed at step %d  %s"):format(resumed_at, kept or "") or kept)
end

local function describe_layers(model)
  return util.map(model:all_layers(), function(inner)
    local options = encoding.plain(inner.options, function(value)
      return layer.is_layer(value) and {} or nil
    end)
    return inner.definition.name .. " " .. encoding.checksum { options, inner.frozen }
  end)
end

---All that training changes, as a checkpoint holds it.
local function open_loop(options)
  local loop = {
    model = options.model,
    optimizer = options.optimizer,
    state = options.state,
    generator = random.for_seed(options.seed),
    history = { epoch = {}, loss = {}, validation_loss = {}, score = {}, best_epoch = 0 },
    best = { merit = -math.huge },
    epoch = 0,
    steps = 0,
  }
  local settings =
    { epochs = options.epochs, batch_size = options.batch_size * cluster.size, patience = options.patience }
  for _, name in ipairs(options.checkpoint and { "data", "replay", "validation" } or {}) do
    settings[name] = options[name] and set.identity(options[name])
  end
  if options.checkpoint then
    settings.layers, settings.schedule =
      describe_layers(options.model), options.optimizer.schedule and util.map(SCHEDULE_SAMPLES, function(share)
        return options.optimizer.schedule(share)
      end)
  end
  options.checkpoint = check.within("weft.train", checkpoint, options.checkpoint, loop, settings)
  return loop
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
  options.augment = type(options.augment) == "function" and { options.augment } or options.augment or {}
  cluster.agree_on(options.model)
  local started, optimizer, planned = core.clock(), options.optimizer, options.optimizer.steps
  local samples = options.data:size() + replayed_count(options)
  local steps = options.epochs * math.ceil(samples / (options.batch_size * cluster.size))
  local loop = open_loop(options)
  if not optimizer.steps then
    optimizer.start, optimizer.steps = optimizer.count, steps
  end
  local history, best = loop.history, loop.best
  local finished, failure = pcall(run_epochs, options, loop, steps)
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
