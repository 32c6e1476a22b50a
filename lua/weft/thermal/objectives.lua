-- How each model trains: its loss, its optimiser and its batch size, as the options of weft.train.
local algorithm_one = require "weft.thermal.algorithm_one"
local check = require "weft.check"
local cluster = require "weft.cluster"
local losses = require "weft.thermal.losses"
local nn = require "weft.nn"
local optim = require "weft.optim"
local process = require "weft.thermal.process"
local random = require "weft.random"
local util = require "weft.util"

-- Eq. 10's weights, and the number of the paper's epochs that any run is stretched to.
local DATA_WEIGHT, L1_WEIGHT, PAPER_EPOCHS = 10, 1e-6, 30000
local WIDEST_AT_FULL_RATE = 1000
local VALIDATION_POINTS, VALIDATION_FRAMES = { supervised = 2048, initial = 512, boundary = 4096 }, 2

---Eq. 10 with Algorithm 1, on temperatures scaled to 0..1 and times to the 10 s of contact.
local function paper_objective(model, options, steps)
  local span = model.options.temperature[2] - model.options.temperature[1]
  -- Adam moves every weight by about the rate. After 51,200 inputs, that would switch a layer off in a few steps.
  local factors = {}
  for _, parameter in ipairs(model:parameters()) do
    factors[parameter] = math.min(1, WIDEST_AT_FULL_RATE / (parameter:rank() == 2 and #parameter or 1))
  end
  local optimizer = optim.adam(model:parameters(), { clip = 10, beta2 = 0.99, rate_factors = factors })
  local control = algorithm_one {
    threshold = (options.threshold / span) ^ 2,
    time_scale = math.ceil(PAPER_EPOCHS / steps),
    rate = options.rate,
  }
  control.physics_weight = options.tuning and (model.notes or {}).physics_weight or 0
  local state = { control = control }
  local function loss(probe)
    local errors = losses.data_errors(probe, { supervised = 512, initial = 512, boundary = 1024 })
    local supervised = nn.mse(errors.supervised / span, 0)
    local total = DATA_WEIGHT * (supervised + nn.mse(errors.initial / span, 0) + nn.mse(errors.boundary / span, 0))
    if options.flux then
      total = total + DATA_WEIGHT * control.physics_weight * nn.mse(losses.flux_errors(probe, 512) / span, 0)
    end
    if options.physics and control.physics_weight > 0 then
      total = total
        + control.physics_weight
          * process.DURATION
          / span
          * losses.collocation(probe, 1024, options.adaptive):abs():mean()
    end
    -- The paper's loss is over an epoch. A batch's is noisy, and each excursion would undo ten steps' growth of λ.
    local latest = cluster.part and cluster.sum(supervised:item() * cluster.part.weight) or supervised:item()
    state.smoothed = 0.9 * (state.smoothed or latest) + 0.1 * latest
    optimizer.rate = control.rate
    control:update(state.smoothed)
    model.notes = util.merge(model.notes, { physics_weight = options.physics and control.physics_weight or 0 })
    return total + L1_WEIGHT * nn.l1_norm(model)
  end
  return loss, optimizer, state
end

---Absolute errors, so that the few large ones at the mould's edge do not outweigh the rest.
local function local_objective(model, options, steps)
  local function loss(probe)
    local errors = losses.data_errors(probe, { supervised = 128, initial = 0, boundary = 256 })
    local total = nn.mae(errors.supervised, 0) + 2 * nn.mae(errors.boundary, 0)
    if options.physics then
      total = total + 0.3 * losses.collocation(probe, 128, options.adaptive):abs():mean()
    end
    return options.flux and total + 0.5 * losses.flux_errors(probe, 96):abs():mean() or total
  end
  return loss,
    optim.adam(
      model:parameters(),
      { rate = options.rate, beta2 = 0.99, steps = steps, schedule = optim.cosine { warmup = 0.03 } }
    )
end

local PLANS = {
  ["thermal.pinn_se"] = {
    objective = paper_objective,
    batch_size = 4,
    steps = 3000,
    rate = 1e-3,
    focus = 0,
    flux = false,
  },
  ["thermal.local_net"] = {
    objective = local_objective,
    batch_size = 8,
    steps = 3000,
    rate = 6e-3,
    focus = 0.7,
    flux = true,
  },
}

---@class weft.ObjectiveOptions
---@field model weft.Layer
---@field data weft.DataSet
---@field steps? integer rounded up to whole epochs; 3000 by default
---@field rate? number
---@field physics? boolean whether the heat equation is part of the loss; it is by default
---@field flux? boolean whether the faces' flux conditions are too; by default only for thermal.local_net
---@field adaptive? boolean sample the collocation points by their residual
---@field threshold? number Algorithm 1's thr0, as the RMS error at mid-height in °C
---@field tuning? boolean start gently, from a trained model
---@field validation? weft.DataSet
---@field checkpoint? string|weft.CheckpointFile
---@field progress? string|false

local RULES = {
  model = "table",
  data = "table",
  steps = "count?",
  rate = "positive?",
  physics = { "flag", true },
  flux = "flag?",
  adaptive = { "flag", false },
  threshold = { "positive", 5, unit = "°C" },
  tuning = { "flag", false },
  validation = "table?",
  checkpoint = "any?",
  progress = "any?",
}

---The options with which weft.train trains a model of temperatures. Each step shows it from 1 to 5 frames. The
---validation loss is the mean absolute error in °C, at the heights that training sees.
---@param options weft.ObjectiveOptions
---@return weft.TrainOptions
return function(options)
  options = check.options("thermal.training", options, RULES)
  local model = options.model
  local plan =
    PLANS[check.value("thermal.training", "model", model.definition and model.definition.name, { util.names(PLANS) })]
  local rate = options.tuning and plan.rate / 5 or plan.rate
  options = util.merge(
    { steps = plan.steps, rate = rate, flux = plan.flux and options.physics and not options.tuning },
    options
  )
  local batches = math.ceil(options.data:size() / (plan.batch_size * cluster.size))
  local epochs, generator = math.ceil(options.steps / batches), random.for_seed()
  local training_loss, optimizer, state = plan.objective(model, options, epochs * batches)

  local function loss(_, batch)
    if model.training then
      return training_loss(
        losses.probe(
          model,
          batch,
          generator:integer(1, #process.FRAME_TIMES),
          { generator = generator, focus = plan.focus }
        )
      )
    end
    local errors = losses.data_errors(
      losses.probe(model, batch, VALIDATION_FRAMES, { generator = random.generator(0), focus = 0 }),
      VALIDATION_POINTS
    )
    return (nn.mae(errors.supervised, 0) + 2 * nn.mae(errors.boundary, 0)) / 3
  end
  return {
    model = model,
    data = options.data,
    validation = options.validation,
    loss = loss,
    optimizer = optimizer,
    epochs = epochs,
    checkpoint = options.checkpoint,
    -- The terms never change, but a checkpoint of another loss must be refused.
    state = { generator = generator, objective = state, terms = { options.physics, options.flux, options.adaptive } },
    batch_size = plan.batch_size,
    progress = options.progress == nil and options.tuning and "fine-tuning" or options.progress,
  }
end
