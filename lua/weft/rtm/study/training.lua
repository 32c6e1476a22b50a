-- How models of property maps are made, trained and fine-tuned, so that all recipes do it alike.
local check = require "weft.check"
local cluster = require "weft.cluster"
local evaluate = require "weft.rtm.evaluate"
local layer = require "weft.nn.layer"
local mirror = require "weft.rtm.mirror"
local models = require "weft.rtm.models"
local nn = require "weft.nn"
local optim = require "weft.optim"
local set = require "weft.data.set"
local train = require "weft.train"
local util = require "weft.util"

local training = {}

local TUNING_SHARE, RUNS_FOR_FULL_RATE = 0.1, 50

local function check_model(where, model)
  if not layer.is_layer(model) or not model.rig then
    check.fail("%s: expected a model of property maps, such as rtm.unet", where)
  end
end

---An untrained model of the kind and the size that a recipe's parameters name.
---@param parameters { model: string, preset?: string }
---@param rig weft.Rig
---@return weft.Layer
function training.new_model(parameters, rig)
  if parameters.model == "unet" and parameters.preset then
    check.fail_in_file "preset= sizes the paper's models, and unet has only one size; choose another model="
  end
  return models[parameters.model] { rig = rig, preset = parameters.preset }
end

---Loads the file `parameters.pretrained`. It must hold the model that the parameters name, trained only once: a
---fine-tuned one may have seen the runs that a study draws or scores.
---@param parameters { pretrained: string, model: string, preset?: string }
---@param rig weft.Rig
---@return weft.Layer
function training.load_pretrained(parameters, rig)
  local path = parameters.pretrained
  local model = nn.load(path)
  check_model(path, model)
  evaluate.check_rig(path, model, rig)
  local kind, preset = model.definition.name:gsub("^rtm%.", ""), model.options.preset
  local stages = model.notes and model.notes.trained_on or {}
  if kind ~= parameters.model or (preset or "compact") ~= (parameters.preset or "compact") then
    check.fail_in_file("%s holds another model; pass model=%s%s", path, kind, preset and " preset=" .. preset or "")
  elseif #stages > 1 then
    check.fail_in_file("%s has been fine-tuned already; use the pretrained.safetensors beside it", path)
  end
  return model
end

---AdamW with a cosine schedule, at the model's `rate`, or 0.001. Fine-tuning takes a tenth of that, and below 50
---runs less in proportion, since a few runs say more about their own noise than about the laboratory.
---@param model weft.Layer
---@param options? { tuning_runs?: integer } the number of runs, if the model is to be fine-tuned
---@return weft.Optimizer
function training.optimizer(model, options)
  check_model("rtm.optimizer", model)
  local runs = check.options("rtm.optimizer", options, { tuning_runs = "count?" }).tuning_runs
  return optim.adamw(model:parameters(), {
    rate = (model.rate or 1e-3) * (runs and TUNING_SHARE * math.min(runs / RUNS_FOR_FULL_RATE, 1) or 1),
    weight_decay = 0.05,
    schedule = optim.cosine { warmup = 0.05 },
  })
end

---Trains a model as rtm/sim_to_real does, and returns it. With `replay`, the simulations that it learnt from, this
---is fine-tuning. `steps`, in place of `epochs`, is rounded up to whole epochs. With a recipe's `run`, it
---resumes from a checkpoint that is named after `progress`.
---@param model weft.Layer
---@param runs weft.DataSet
---@param options { epochs?: integer, steps?: integer, run?: weft.Run, [string]: any } and those of weft.train
---@return weft.Layer
function training.fit(model, runs, options)
  check_model("rtm.fit", model)
  if not set.is_set(runs) or runs:size() == 0 or not runs:batch({ 1 }).region then
    check.fail "rtm.fit: expected labelled runs, from rtm.read_runs or rtm.campaign"
  end
  check.value("rtm.fit", "the options", options, "table")
  options = util.merge({
    model = model,
    loss = model.loss,
    data = runs,
    optimizer = training.optimizer(model, { tuning_runs = options.replay and runs:size() }),
    augment = not runs.info.mirrored and mirror.augmentation(model.rig) or nil,
    batch_size = model.batch_size or 8,
  }, options)
  if options.run then
    options.checkpoint, options.run = options.run:checkpoint(options.progress or "training"), nil
  end
  if options.steps then
    local steps = check.value("rtm.fit", "steps", options.steps, "whole")
    options.epochs, options.steps = math.ceil(steps / math.ceil(runs:size() / (options.batch_size * cluster.size))), nil
  end
  train(options)
  return model
end

return training
