local support = require "spec.support"
local weft = require "weft"

local fails, near, optim = support.fails, support.near, weft.optim

-- Five steps on x⁴ / 4 from 1.5, beside `rule(x, gradient, step)` written out for one number.
local function check_steps(name, options, rule)
  local x, expected = weft.full({ 37 }, 1.5, { dtype = "f64", grad = true }), 1.5
  local optimizer = optim[name]({ x }, options)
  for step = 1, 5 do
    optimizer:minimize((x ^ 4 / 4):sum())
    expected = rule(expected, expected ^ 3, step)
  end
  near(weft.full({ 37 }, expected, support.F64), x)
end

local function adam_rule(penalty, decay)
  local mean, square = 0, 0
  return function(x, gradient, step)
    gradient = gradient + penalty * x
    mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient ^ 2
    return x * (1 - 0.1 * decay) - 0.1 * mean / (1 - 0.9 ^ step) / (math.sqrt(square / (1 - 0.999 ^ step)) + 1e-8)
  end
end

describe("optimisers", function()
  for _, nesterov in ipairs { false, true } do
    it("SGD follows its formula, with nesterov = " .. tostring(nesterov), function()
      local velocity = 0
      check_steps("sgd", { rate = 0.05, momentum = 0.8, nesterov = nesterov }, function(x, gradient)
        velocity = 0.8 * velocity + gradient
        return x - 0.05 * (nesterov and gradient + 0.8 * velocity or velocity)
      end)
    end)
  end

  it("Adam and AdamW follow theirs", function()
    check_steps("adam", { rate = 0.1, weight_decay = 0.3 }, adam_rule(0.3, 0))
    check_steps("adamw", { rate = 0.1, weight_decay = 0.3 }, adam_rule(0, 0.3))
  end)

  it("clip the norm of all gradients together", function()
    local x, y = weft.zeros(1, { grad = true }), weft.zeros(1, { grad = true })
    optim.sgd({ x, y }, { rate = 1, clip = 1 }):minimize(30 * x + 40 * y)
    near({ -0.6, -0.8 }, { x:item(), y:item() }, 1e-6)
  end)

  it("scale the rate of chosen parameters", function()
    local x, y = weft.zeros(1, { grad = true }), weft.zeros(1, { grad = true })
    optim.sgd({ x, y }, { rate = 1, rate_factors = { [y] = 0.25 } }):minimize(x + y)
    near({ -1, -0.25 }, { x:item(), y:item() })
  end)

  it("follow a schedule", function()
    check_steps("sgd", { rate = 0.1, steps = 5, schedule = optim.linear() }, function(x, gradient, step)
      return x - 0.1 * (1 - (step - 0.5) / 5) * gradient
    end)
    local cosine = optim.cosine { warmup = 0.2, final = 0.1 }
    near({ 0.5, 1, 0.55, 0.1 }, { cosine(0.1), cosine(0.2), cosine(0.6), cosine(1) })
    near({ 0.1, 0.25 }, { optim.exponential()(0.5), optim.steps { at = { 0.3, 0.6, 0.9 }, factor = 0.5 }(0.7) })
  end)

  it("refuse a step that would destroy the model or do nothing", function()
    local x = weft.zeros(1, { grad = true })
    local optimizer = optim.adam { x }
    fails("the loss is nan", optimizer.minimize, optimizer, x / 0)
    fails("the gradient of parameter 1 is not finite", optimizer.minimize, optimizer, x:sqrt())
    fails("none of its parameters has a gradient", optimizer.minimize, optimizer, weft.ones(1, { grad = true }))
    fails("model:parameters()", optim.adam, weft.nn.dense(1, 1))
    assert.equal(0, x:item())
  end)

  it("search finds the minimum of one number, past a local one", function()
    near(7, (optim.search(function(x)
      return math.min((x - 7) ^ 2, 1 + (x - 2) ^ 2)
    end, { range = { 0.1, 30 }, log = true })), 1e-4)
    fails("an end of the range", optim.search, math.exp, { range = { 0, 1 } })
  end)
end)
