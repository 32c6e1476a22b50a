-- Predicting maps for whole sets of runs, and scoring them.
local check = require "weft.check"
local core = require "weft.native"
local layup = require "weft.rtm.layup"
local metrics = require "weft.metrics"
local set = require "weft.data.set"
local util = require "weft.util"

local evaluate = {}

local BATCH_SIZE, WINDOW_MARGIN = 16, 0.02
evaluate.CHANNELS = { "vf", "kx", "ky" }

---Fails unless the model was trained for a rig with this plate, inlet and fabric law.
---@param where string
---@param model weft.Layer
---@param rig weft.Rig
function evaluate.check_rig(where, model, rig)
  for _, part in ipairs { "plate", "inlet", "fabric" } do
    local function layout_of(whole)
      return core.json_encode(util.merge(whole[part], { pressure = false, cavity = false }))
    end
    if layout_of(rig) ~= layout_of(model.rig) then
      check.fail(
        "%s: the runs' rig has another %s than the one that the model was trained for; "
          .. "train a model for it with rtm/sim_to_real rig=FILE",
        where,
        part
      )
    end
  end
end

local function check_runs(where, model, runs)
  if type(model) ~= "table" or not model.rig then
    check.fail("%s: expected a model of property maps, such as rtm.unet", where)
  elseif not set.is_set(runs) or runs:size() == 0 or not runs:batch({ 1 }).arrival then
    check.fail("%s: expected runs, from rtm.read_runs or rtm.campaign", where)
  end
  local rows, columns = model.rig:grid()
  local arrival = runs:batch({ 1 }).arrival -- a stored set stays on disk
  if arrival:size(2) ~= rows or arrival:size(3) ~= columns then
    check.fail(
      "%s: the runs are %d x %d pixels, but the model is for the rig %s",
      where,
      arrival:size(3),
      arrival:size(2),
      tostring(model.rig)
    )
  end
  if runs.info.rig then
    evaluate.check_rig(where, model, runs.info.rig)
  end
end

---Joins what `action` returns for each batch, name by name.
local function over_batches(runs, action)
  local parts = {}
  for batch in runs:batches { size = BATCH_SIZE } do
    for name, part in pairs(core.scope(action, batch)) do
      parts[name] = parts[name] or {}
      table.insert(parts[name], part)
    end
  end
  for name, list in pairs(parts) do
    parts[name] = core.ops.concat(list)
  end
  return parts
end

---Maps {runs, rows, columns, 3} of Vf, kx and ky in SI units. Vf is inferred through the rig's fabric law.
---@param model weft.Layer
---@param runs weft.DataSet
---@return weft.Tensor
function evaluate.predict(model, runs)
  check_runs("rtm.predict", model, runs)
  return model:evaluating(over_batches, runs, function(batch)
    return { maps = model(batch) }
  end).maps
end

---The rig's windows or, without any, those of the labels' histogram.
local function windows_for(rig, runs)
  if rig.scoring.windows then
    return rig.scoring.windows
  end
  local bases = runs.properties:narrow(2, 1, 1):unsqueeze(2) / rig.scoring.scale
  return metrics.windows(bases, { margin = WINDOW_MARGIN })
end

---Fails if a run to be scored is also among those that the model learns from, whatever its name there.
---@param test weft.DataSet
---@param train weft.DataSet
function evaluate.check_held_out(test, train)
  local function fingerprints(runs)
    local times = runs.arrival:flatten(2)
    return (core.ops.where(times:is_finite(), times, 0) * core.count_up(times:size(2))):sum(2)
  end
  local known = fingerprints(train)
  for position, fingerprint in ipairs(fingerprints(test):totable()) do
    for _, twin in ipairs(known:eq(fingerprint):nonzero():totable()) do
      if not (test.arrival[position] - train.arrival[twin]):abs():gt(0):any() then
        check.fail_in_file(
          "test run %s is the same as training run %s, so it is not held out",
          test.name[position],
          train.name[twin]
        )
      end
    end
  end
end

---The median of each channel over the labels' patches; nil without any.
---@param runs weft.DataSet
---@return number[]?
function evaluate.typical_patch(runs)
  local has_patch = runs.region:max({ 2, 3 }):gt(0)
  return has_patch:any() and runs.properties:select(2, 2):masked(has_patch):median(1):totable() or nil
end

local function by_channel(score)
  local named = { mean = score.mean }
  for channel, name in ipairs(evaluate.CHANNELS) do
    named[name] = score.channels[channel]
  end
  return named
end

---@alias weft.ChannelScores { mean: number, vf: number, kx: number, ky: number }

---@class weft.Evaluation
---@field runs integer
---@field origin string whether the runs are measured or synthetic
---@field held_out boolean false if they are mirror images of the training runs
---@field iou weft.ChannelScores
---@field accuracy weft.ChannelScores
---@field patch_error weft.ChannelScores the median relative error inside the labelled patches
---@field no_patch { iou: weft.ChannelScores, accuracy: weft.ChannelScores } for the nominal fabric everywhere
---@field constant_guess? { patch_error: weft.ChannelScores } for giving every patch the values `guess`
---@field iou_by_run number[]

---Scores a model on labelled runs as the paper does, beside answers that need no model.
---@param model weft.Layer
---@param runs weft.DataSet
---@param options? { guess?: number[] } Vf, kx and ky; by default those of the typical patch among these runs
---@return weft.Evaluation
function evaluate.score(model, runs, options)
  options = check.options("rtm.evaluate", options, { guess = "list?" })
  check_runs("rtm.evaluate", model, runs)
  layup.maps(runs:batch { 1 }) -- fails without labels
  local rig = model.rig
  local scale, windows, guess =
    rig.scoring.scale, { windows = windows_for(rig, runs) }, options.guess or evaluate.typical_patch(runs)
  local scores = model:evaluating(over_batches, runs, function(batch)
    local predicted, label = model(batch) / scale, layup.look_up(batch.region, batch.properties / scale)
    local function everywhere(values)
      return (core.tensor(values) / scale):expand(label:shape())
    end
    return {
      iou = metrics.iou(predicted, label, windows).runs,
      accuracy = metrics.accuracy(predicted, label).runs,
      patch_error = metrics.patch_error(predicted, label, windows).runs,
      no_patch_iou = metrics.iou(everywhere(rig:nominal()), label, windows).runs,
      no_patch_accuracy = metrics.accuracy(everywhere(rig:nominal()), label).runs,
      guess_error = guess and metrics.patch_error(everywhere(guess), label, windows).runs,
    }
  end)
  local function combined(name)
    return by_channel(metrics.combine(scores[name], name:find "error" and "median" or "mean"))
  end
  return {
    runs = runs:size(),
    origin = runs.info.origin,
    held_out = not runs.info.mirrored,
    iou = combined "iou",
    accuracy = combined "accuracy",
    patch_error = combined "patch_error",
    no_patch = { iou = combined "no_patch_iou", accuracy = combined "no_patch_accuracy" },
    constant_guess = guess and { patch_error = combined "guess_error" },
    iou_by_run = metrics.combine(scores.iou:transpose()).channels,
  }
end

return evaluate
