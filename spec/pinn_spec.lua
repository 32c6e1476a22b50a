local support = require "spec.support"
local weft = require "weft"

local fails, near, nn, pinn, F64 = support.fails, support.near, weft.nn, weft.pinn, support.F64
local AXES = { "x", "y", "t" }

-- The same derivatives from gradients of gradients, for each output.
local function nested(model, points, alpha)
  points = weft.tensor(points, { grad = true })
  local output, by_name = model(points), {}
  for column = 1, output:size(2) do
    local first = weft.grad(output:select(2, column):sum(), points, { graph = true })
    local function second(axis, other)
      return weft.grad(first:select(2, axis):sum(), points, { graph = true }):select(2, other)
    end
    local xx = second(1, 1)
    for name, values in pairs {
      value = output:select(2, column),
      x = first:select(2, 1),
      xx = xx,
      xt = second(1, 3),
      drift = 2 * first:select(2, 2) - first:select(2, 3),
      heat = first:select(2, 3) - alpha * (xx + 3 * second(2, 2)),
    } do
      by_name[name] = by_name[name] or {}
      by_name[name][column] = values
    end
  end
  for name, columns in pairs(by_name) do
    by_name[name] = weft.stack(columns, 2)
  end
  return by_name
end

local function check_model(model, parameters)
  local points, alpha = weft.generator(1):rand(131, 3, F64) + 0.1, weft.generator(2):rand(131, F64)
  local wanted =
    { x = "x", xx = "xx", xt = "xt", drift = { y = 2, t = -1 }, heat = { t = 1, xx = -alpha, yy = -3 * alpha } }
  local gradients = {}
  local expected, found = nested(model, points, alpha), pinn.derivatives(model, points, wanted, AXES)
  for position, results in ipairs { expected, found } do
    local loss = 0
    for name, values in pairs(results) do
      near(expected[name], values, 1e-11, name)
      loss = values:sin():sum() + loss
    end
    gradients[position] = weft.grad(loss, parameters)
  end
  for position, gradient in ipairs(gradients[1]) do
    near(gradient, gradients[2][position], 1e-10)
  end
end

describe("jets", function()
  for _, activation in ipairs { "tanh", "swish", "gelu", "sin", "softplus", "sigmoid" } do
    it("agree with nested gradients to rounding, through " .. activation, function()
      weft.seed(1)
      local model = nn.mlp({ 3, 20, 37, 2, activation = activation }):to "f64"
      check_model(model, model:parameters())
    end)
  end

  it("agree through a user's own function, with constant features, products and wide layers", function()
    weft.seed(2)
    local parts = nn.sequential({
      pinn.fourier { 2, 5, scale = 1 },
      nn.sequential { nn.dense(10, 8), nn.tanh() },
      nn.mlp { 8, 300, 1, activation = "elu" },
    }):to "f64"
    local features = weft.randn(131, 4, { dtype = "f64", grad = true })
    local parameters = parts:parameters()
    table.insert(parameters, features)
    check_model(function(points)
      local x, y, t = pinn.columns(points)
      local hidden = parts[2](weft.concat({ parts[1](points:slice({}, { 1, 2 })), t, features }, 2))
      local mixed = parts[3](hidden) * x / (1 + y ^ 2) - 2 ^ t + features:narrow(2, 1, 1) * weft.sqrt(x)
      return weft.concat({ -mixed, hidden:exp():mean(2, { keep = true }) }, 2)
    end, parameters)
  end)

  it("come back in physical units", function()
    local field = pinn.field {
      { "x", 2, 6 },
      { "t", 0, 100 },
      output = { 10, 30 },
      net = function(points)
        local x, t = pinn.columns(points)
        return x * x + t
      end,
    }
    local u = pinn.derivatives(field, weft.tensor({ { 5, 75 } }, F64), { xx = "xx", t = "t" })
    near({ 27.5, 5, 0.2 }, { u.value:item(), u.xx:item(), u.t:item() })
    local edge = field:sample(500, { t = 100 })
    near(
      { 2, 6, 100 },
      { edge:select(2, 1):min():item(), edge:select(2, 1):max():item(), edge:select(2, 2):min():item() },
      0.02
    )
  end)

  it("refuse what they cannot carry", function()
    local points, model = weft.rand(4, 3), nn.dense(3, 1)
    fails('"xz" is not a first or second derivative', pinn.derivatives, model, points, { u = "xz" }, AXES)
    fails("needs a gradient", pinn.derivatives, model, points, { u = { xx = weft.ones(1, { grad = true }) } }, AXES)
    fails("softmax has no rule for jets", pinn.derivatives, function(x)
      return x:softmax()
    end, points, { u = "x" }, AXES)
    fails("relu has no second derivative", pinn.derivatives, nn.mlp { 3, 4, 1 }, points, { u = "xx" }, AXES)
    fails("cannot take a jet", pinn.derivatives, nn.batch_norm(3), points, { u = "x" }, AXES)
  end)
end)

describe("a fused chain of dense layers", function()
  it("gives the values and gradients of its layers one by one", function()
    weft.seed(1)
    for dtype, tolerance in pairs { f64 = 1e-12, f32 = 1e-4 } do
      local model, x =
        nn.mlp({ 5, 33, 16, 3, activation = "leaky_relu" }):to(dtype),
        weft.randn(7, 41, 5, { dtype = dtype, grad = true })
      local inputs, plain = model:parameters(), x
      table.insert(inputs, x)
      for _, layer in ipairs(model) do
        plain = layer(plain)
      end
      near(plain, model(x), tolerance)
      local expected = weft.grad(plain:sin():sum(), inputs)
      for position, gradient in ipairs(weft.grad(model(x):sin():sum(), inputs)) do
        near(expected[position], gradient, tolerance)
      end
    end
  end)
end)

describe("choosing points by residual", function()
  it("favours them as its formula says, and picks none twice", function()
    weft.seed(1)
    local chosen = pinn.choose_by_residual(weft.range(1, 1e5):le(1e4):to "f32", 1000)
    near(0.55, chosen:le(1e4):mean(), 0.05)
    assert.is_true(chosen:sort():slice({ 2 }):gt(chosen:sort():slice { 1, -2 }):all())
  end)
end)

describe("quasi-Newton optimisers", function()
  for _, name in ipairs { "lbfgs", "broyden" } do
    it(name .. " finds the minimum of Rosenbrock's function, and stops there", function()
      local a, b = weft.full({ 5 }, -1.2, { dtype = "f64", grad = true }), weft.ones(5, { dtype = "f64", grad = true })
      local optimizer = weft.optim[name] { a, b }
      local loss = optimizer:minimize(function()
        return ((100 * (b - a ^ 2) ^ 2 + (1 - a) ^ 2) * weft.range(1, 5)):sum()
      end, { steps = 2000 })
      near(weft.ones(10), weft.concat { a, b }, 1e-7)
      assert.is_true(loss < 1e-15 and optimizer.count < 500)
    end)

    it(name .. " steps back from where the loss is NaN, and keeps its best point after an error", function()
      local x, calls = weft.tensor({ 0.2 }, { dtype = "f64", grad = true }), 0
      local function loss()
        calls = calls + 1
        assert(calls ~= 1000, "stop")
        return (100 * x - x:log()):sum()
      end
      weft.optim[name]({ x }):minimize(loss)
      near(0.01, x, 1e-6)
      calls = 998
      x:detach():set(0.2)
      local optimizer = weft.optim[name] { x }
      fails("stop", optimizer.minimize, optimizer, loss)
      near(0.2, x)
    end)
  end
end)
