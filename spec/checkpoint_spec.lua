local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local nn, optim, fails = weft.nn, weft.optim, support.fails

local function samples(count, seed)
  local x = weft.generator(seed):randn(count, 3)
  return weft.data.set { x = x, y = x:square():sum(2):unsqueeze(2) }
end

local function squared_error(model, batch)
  return nn.mse(model(batch.x), batch.y)
end

-- All that a step can depend on: dropout, batch statistics, augmentation, replay, a schedule, and outside state.
local function job(changes, stop_after)
  weft.seed(3)
  local model = nn.sequential { nn.dense(3, 8), nn.batch_norm(8), nn.swish(), nn.dropout(0.2), nn.dense(8, 1) }
  local state = { generator = weft.generator(9), calls = 0 }
  local history = weft.train(util.merge({
    model = model,
    data = samples(21, 1),
    replay = samples(40, 2),
    validation = samples(6, 3),
    augment = weft.data.noise { fields = { "x" }, deviation = 0.1 },
    optimizer = optim.adamw(model:parameters(), { rate = 0.05, schedule = optim.cosine {} }),
    epochs = 3,
    batch_size = 16,
    progress = false,
    state = state,
    loss = function(_, batch)
      state.calls = state.calls + 1
      assert(state.calls ~= stop_after, "power cut")
      return squared_error(model, batch) * state.generator:uniform(1, 2)
    end,
  }, changes))
  history.seconds, history.loss[1] = nil, nil
  local weights = {}
  for path, tensor in pairs(model:state()) do
    weights[path] = tensor:totable()
  end
  return { weights = weights, history = history, calls = state.calls, next_draw = weft.rand(1):item() }
end

describe("training with a checkpoint", function()
  it("ends exactly as without a break, wherever it was cut off", function()
    local expected, file = job {}, { path = support.folder() .. "/new/job.safetensors", every = 0 }
    for stop_after = 1, expected.calls, 2 do
      fails("power cut", job, { checkpoint = file }, stop_after)
    end
    assert.same(expected, job { checkpoint = file })
    assert.same(expected, job({ checkpoint = file }, 2)) -- a finished job takes no step
  end)

  it("refuses the checkpoint of another job, and a damaged one", function()
    local path = support.folder() .. "/job.safetensors"
    job { checkpoint = path, epochs = 1 }
    fails("epochs is 1 there, and 2 here", job, { checkpoint = path, epochs = 2 })
    fails("settings.data is", job, { checkpoint = path, epochs = 1, data = samples(21, 4) })
    local other = nn.sequential { nn.dense(3, 1) }
    fails("settings.layers", job, { checkpoint = path, epochs = 1, model = other, loss = squared_error })
    fails("start.generator is", job, { checkpoint = path, epochs = 1, seed = 4 })
    support.write(path, support.read(path):sub(1, -2) .. "?")
    fails(path .. " is damaged", job, { checkpoint = path, epochs = 1 })
  end)

  it("names the operation that made the loss NaN, and keeps the last good checkpoint", function()
    local path, state = support.folder() .. "/job.safetensors", { steps = 0 }
    local message = fails("the loss is nan at step 3: the first operation", job, {
      checkpoint = { path = path, every = 0 },
      validation = samples(1, 1),
      loss = function(model, batch)
        local masked = weft.where(batch.x:gt(0), batch.x:log(), 0):sum() * 0
        state.steps = state.steps + 1
        return (squared_error(model, batch) + masked + weft.tensor({ 3.5 - state.steps }):sqrt()):sum()
      end,
    })
    assert.matches("was sqrt of {1}, under .*checkpoint_spec.lua:%d+%. The last good checkpoint is", message)
    for _, tensor in pairs((weft.load(path))) do
      assert.is_true(tensor:is_finite():all())
    end
  end)
end)

describe("a batch with a gap", function()
  it("leaves the running statistics as they were", function()
    local norm = nn.batch_norm(1)
    norm(weft.tensor { { 1 }, { 0 / 0 } })
    assert.same({ 0, 1 }, { norm.mean:item(), norm.variance:item() })
  end)
end)

describe("weft.trace_nan", function()
  local weight = weft.tensor({ 0, 1 }, { grad = true })

  it("tells gaps in the data from faults in the gradient, and finds nothing in a sound loss", function()
    local gappy = weft.tensor { 1, 0 / 0 }
    local function cause(loss)
      return weft.trace_nan(function()
        return loss(weight + 0):exp():sum()
      end)
    end
    assert.matches(
      "came from the data or the weights into mul",
      cause(function(x)
        return x * gappy
      end)
    )
    assert.matches("whose gradient was not finite was sqrt", cause(weft.sqrt))
    assert.is_nil(cause(weft.tanh))
    assert.is_nil(weight.grad)
  end)
end)

describe("weft.checkpoint", function()
  it("leaves a tensor alone that the loop began with and then replaced", function()
    local path = support.folder() .. "/loop.safetensors"
    local function double(last)
      local first = weft.tensor { 3 }
      local loop = { step = 0, value = first, second = first }
      local checkpoint = weft.checkpoint(path, loop)
      for step = loop.step + 1, last do
        loop.step, loop.value = step, loop.value * 2
        loop.second = step == 1 and loop.value or loop.second
        checkpoint:update(true)
      end
      return { first:item(), loop.second:item(), loop.value:item() }
    end
    double(2)
    assert.same({ 3, 6, 24 }, double(3))
  end)

  it("resumes a plain loop with a quasi-Newton optimiser", function()
    local path = support.folder() .. "/fit.safetensors"
    local function fit(file, last)
      local point = weft.tensor({ -1.2, 1 }, { dtype = "f64", grad = true })
      local loop = { step = 0, optimizer = optim.lbfgs { point } }
      local checkpoint = weft.checkpoint(file, loop)
      while loop.step < last do
        loop.optimizer:minimize(function()
          local x, y = point:narrow(1, 1, 1), point:narrow(1, 2, 1)
          return ((1 - x):square() + 100 * (y - x:square()):square()):sum()
        end, { steps = 2 })
        loop.step = loop.step + 1
        checkpoint:update(true)
      end
      return point:totable(), checkpoint.resumed
    end
    fit(path, 5)
    assert.same({ fit(nil, 12), true }, { fit(path, 12) })
  end)
end)

describe("a model file", function()
  it("is refused by name if one weight is wrong", function()
    local path = support.folder() .. "/model.safetensors"
    nn.save(path, nn.dense(2, 2))
    support.write(path, support.read(path):sub(1, -3) .. "??")
    fails(path .. " is damaged", nn.load, path)
  end)
end)
