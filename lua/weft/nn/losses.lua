-- Losses. Each is a mean; `weight` makes it a weighted one, and a mask as weight leaves values out, NaN included.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local util = require "weft.util"

local ops = core.ops
local losses = {}

---@class weft.LossOptions
---@field weight? weft.Tensor
---@field delta? number for nn.huber

---@alias weft.Loss fun(predicted: weft.Tensor, target: weft.Tensor|number, options?: weft.LossOptions): weft.Tensor

local function weighted_mean(values, weight)
  if not weight then
    return values:mean()
  end
  local total = cluster.total(weight:expand(values:shape()):sum())
  return cluster.total((values * weight):sum()) / ops.where(total:eq(0), 1, total)
end

local function define(name, each, rules)
  rules = util.merge(rules, { weight = "tensor?" })
  local defaults = check.options(name, nil, rules)
  return function(predicted, target, options)
    options = options == nil and defaults or check.options(name, options, rules)
    local shape = util.shape_text(check.value(name, "the prediction", predicted, "tensor"):shape())
    -- {n, 1} against {n} would broadcast to {n, n}, and train towards the mean without any error.
    if
      type(target) ~= "number" and shape ~= util.shape_text(check.value(name, "the target", target, "tensor"):shape())
    then
      check.fail("%s: the prediction has shape %s, but the target has %s", name, shape, util.shape_text(target:shape()))
    end
    if options.weight then
      local weight = check.within(name .. ": weight", ops.expand, options.weight, predicted:shape())
      target = ops.where(weight, target, core.zeros({}, predicted:dtype()))
    end
    return weighted_mean(each(predicted, target, options), options.weight)
  end
end

---The mean squared error.
---@type weft.Loss
losses.mse = define("nn.mse", function(predicted, target)
  return (predicted - target):square()
end)

---The mean absolute error.
---@type weft.Loss
losses.mae = define("nn.mae", function(predicted, target)
  return (predicted - target):abs()
end)

---Squared up to an error of `delta` (1 by default), and linear beyond it.
---@type weft.Loss
losses.huber = define("nn.huber", function(predicted, target, options)
  local size = (predicted - target):abs()
  local capped = size:minimum(options.delta)
  return capped * (size - capped / 2)
end, { delta = { "positive", 1 } })

---Takes logits, the values before a sigmoid, and targets from 0 to 1.
---@type weft.Loss
losses.binary_cross_entropy = define("nn.binary_cross_entropy", function(logits, target)
  return logits:softplus() - logits * target
end)

---Takes logits with the classes on the last axis, and class numbers from 1 in the shape of the other axes.
---@param logits weft.Tensor
---@param classes weft.Tensor
---@param options? { weight?: weft.Tensor }
---@return weft.Tensor
function losses.cross_entropy(logits, classes, options)
  options = check.options("nn.cross_entropy", options, { weight = "tensor?" })
  check.tensor("nn.cross_entropy", "logits", logits)
  check.tensor("nn.cross_entropy", "classes", classes)
  return check.within("nn.cross_entropy", function()
    return -weighted_mean(logits:log_softmax():take(-1, classes:unsqueeze(-1)):squeeze(-1), options.weight)
  end)
end

---The sum of the magnitudes of a model's parameters, as a penalty.
---@param model weft.Layer
---@return weft.Tensor
function losses.l1_norm(model)
  if type(model) ~= "table" or not model.parameters then
    check.fail("nn.l1_norm: expected a model, got %s", check.describe(model))
  end
  return core.methods
    .stack(util.map(model:parameters(), function(parameter)
      return parameter:abs():sum()
    end))
    :sum()
end

return losses
