-- Scores of predicted maps against labels, both {runs, height, width, channels} and scaled to about 0 to 1.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local metrics = {}

---@class weft.Score
---@field mean number over the channels
---@field channels number[]
---@field runs weft.Tensor {runs, channels}; NaN where a run has nothing to score

---Summarises the values that are not NaN.
---@param values weft.Tensor
---@param summary "mean"|"median"
---@return number
local function summarise(values, summary)
  local known = values:masked(values:eq(values))
  return known:size() > 0 and known[summary](known):item() or 0 / 0
end

---Combines scores by run, such as those of several batches.
---@param runs weft.Tensor {runs, channels}
---@param summary? "mean"|"median" over the runs; the mean by default
---@return weft.Score
function metrics.combine(runs, summary)
  local channels = {}
  for channel = 1, runs:size(2) do
    channels[channel] = summarise(runs:select(2, channel), summary or "mean")
  end
  return { mean = summarise(core.tensor(channels, "f64"), "mean"), channels = channels, runs = runs }
end

---The share of values within `tolerance` (0.03 by default) of the label.
---@param predicted weft.Tensor
---@param label weft.Tensor
---@param options? { tolerance?: number }
---@return weft.Score
function metrics.accuracy(predicted, label, options)
  options = check.options("metrics.accuracy", options, { tolerance = { "size", 0.03 } })
  return metrics.combine(core.inner.accuracy(predicted, label, options.tolerance))
end

---For each channel, the range { low, high } of the base fabric: it spans the fullest bins of every run's histogram.
---@param label weft.Tensor
---@param options? { bins?: integer, margin?: number } 100 bins over 0 to 1; `margin` widens each end
---@return number[][]
function metrics.windows(label, options)
  options = check.options("metrics.windows", options, { bins = { "count", 100 }, margin = { "size", 0 } })
  local windows = core.inner.base_windows(label, options.bins)
  local highs = windows:select(3, 2):max(1)
  return util.map(windows:select(3, 1):min(1):totable(), function(low, channel)
    return { low - options.margin, highs[channel] + options.margin }
  end)
end

local function windowed(name, summary)
  return function(predicted, label, options)
    options = check.options("metrics." .. name, options, { windows = "any?" })
    return metrics.combine(core.inner[name](predicted, label, options.windows or metrics.windows(label)), summary)
  end
end

---Intersection over union of the pixels outside each channel's window, by run and then averaged. A run with no
---patch in either map is left out. Without `windows`, they are found from the labels.
---@type fun(predicted: weft.Tensor, label: weft.Tensor, options?: { windows?: number[][] }): weft.Score
metrics.iou = windowed("iou", "mean")

---The relative error inside the labels' patches: the median over each run's pixels, then over the runs.
---@type fun(predicted: weft.Tensor, label: weft.Tensor, options?: { windows?: number[][] }): weft.Score
metrics.patch_error = windowed("patch_error", "median")

---The mean, the median and the 90th percentile of the absolute error along the last axis, which becomes those three.
---Percentiles are values that occur, with no interpolation. A truth of NaN is left out.
---@param predicted weft.Tensor
---@param truth weft.Tensor
---@param options? { percent?: boolean } the error as a percentage of the truth
---@return weft.Tensor
function metrics.errors(predicted, truth, options)
  options = check.options("metrics.errors", options, { percent = { "flag", false } })
  return check.within("metrics.errors", core.inner.error_summary, predicted, truth, options.percent)
end

return metrics
