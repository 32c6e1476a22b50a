local support = require "spec.support"
local weft = require "weft"

local fails, near = support.fails, support.near

local function variable(values)
  return weft.tensor(values, { dtype = "f64", grad = true })
end

describe("autodiff", function()
  it("adds to grad until that is cleared", function()
    local x = variable { 1, 2 }
    for _ = 1, 2 do
      (x * x + x):sum():backward()
    end
    near({ 6, 10 }, x.grad)
    x.grad = nil
    assert.is_nil(x.grad)
  end)

  it("gives each leaf its own gradient", function()
    local x, y, seed = variable { 1, 2 }, variable { 3, 4 }, weft.tensor({ 5, 6 }, support.F64);
    (x + y):backward { seed = seed }
    x.grad:set(0)
    near({ 5, 6, 5, 6 }, { y.grad:totable(), seed:totable() })
  end)

  it("differentiates gradients, down to zero", function()
    local x = variable(2)
    local value = x ^ 3
    for _, expected in ipairs { 12, 12, 6, 0, 0 } do
      value = weft.grad(value, x, { graph = true })
      near(expected, value)
    end
    assert.is_nil(x.grad)
  end)

  it("trains on a loss that holds a gradient", function()
    local w, x = variable(3), variable { 1, 2 }
    weft.grad((w * x ^ 2):sum(), x, { graph = true }):square():sum():backward()
    near(8 * 3 * 5, w.grad)
  end)

  it("frees the graph unless asked to keep it", function()
    local x = variable(2)
    local y = x:exp()
    y:backward { keep = true }
    y:backward()
    near(2 * math.exp(2), x.grad)
    fails("freed by an earlier backward pass", y.backward, y)
    fails("freed by an earlier backward pass", weft.grad, y * 2, x)
  end)

  it("records nothing under no_grad, and recovers from an error there", function()
    local x = variable(2)
    local y = weft.no_grad(weft.mul, x, 2)
    fails("does not depend on any tensor", y.backward, y)
    fails("stop", weft.no_grad, error, "stop")
    assert.is_true((x * 2):requires_grad())
  end)

  it("refuses every in-place change that would make a gradient wrong", function()
    local x, data = variable { 1, 2 }, weft.tensor { 3, 4 }
    fails("cannot carry a gradient", x.set, x, 0)
    fails("cannot carry a gradient", data.set, data, x)
    local product = (x * data):sum()
    data:slice({ 1, 1 }):set(9)
    fails("changed in place after mul used it", product.backward, product)

    local doubled = x * 2
    doubled:detach():set(0)
    fails("the result of mul was changed in place", doubled.sum, doubled)

    local stale = x:square():sum()
    weft.optim.sgd({ x }):minimize(x:sum())
    fails("changed in place", stale.backward, stale)
  end)

  it("lets a view of a parameter serve many steps", function()
    local x = variable { 1, 2, 3 }
    local tail, optimizer = x:slice { 2 }, weft.optim.sgd({ x }, { rate = 0.25 })
    for _ = 1, 2 do
      optimizer:minimize(tail:square():sum())
    end
    near({ 1, 0.5, 0.75 }, x)
  end)

  it("handles a chain of 100,000 operations", function()
    local x = variable(0)
    for _, differentiates in ipairs { true, false } do
      weft.scope(function()
        local y = x
        for _ = 1, 1e5 do
          y = y + x
        end
        return differentiates and y:backward()
      end)
    end
    near(1e5 + 1, x.grad)
  end)
end)

describe("weft.operation", function()
  local power = weft.operation {
    name = "power",
    forward = function(x, exponent, scale)
      return x:detach():map(function(value)
        return value ^ exponent
      end) * scale
    end,
    gradient = function(grad, result, x, exponent, scale)
      return grad * exponent * result / x, nil, (grad * result / scale):sum()
    end,
  }

  it("takes part in a graph, with plain arguments between tensors", function()
    local x, scale = variable { 1, 2 }, variable(5)
    power(x * 2, 3, scale):sum():backward()
    near({ 120, 480, 72 }, { x.grad:totable(), scale.grad:item() })
  end)

  it("has second gradients", function()
    local x = variable(2)
    near(12, weft.grad(weft.grad(power(x, 3, variable(1)), x, { graph = true }), x))
  end)

  it("keeps its calls for as long as a graph needs them", function()
    local x, one = variable(1), weft.tensor(1)
    local y = x
    for _ = 1, 300 do
      y = power(y, 1, one)
    end
    near(1, weft.grad(y, x))
  end)

  it("names a gradient that is missing or misshapen, and leaves grad alone", function()
    local x = variable { 1, 2 }
    for message, gradient in pairs {
      ["returned nothing for argument 1"] = function() end,
      ["gradient 1 has shape {}"] = weft.ones({}).sum,
    } do
      local broken = weft.operation {
        name = "broken",
        forward = weft.exp,
        gradient = function(grad)
          return gradient(grad)
        end,
      }
      local loss = broken(x):sum() + x:sum()
      fails(message, loss.backward, loss)
    end
    assert.is_nil(x.grad)
  end)
end)
