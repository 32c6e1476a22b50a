local support = require "spec.support"
local weft = require "weft"

local fails, near, nn = support.fails, support.near, weft.nn

local function encoder()
  return nn.sequential {
    nn.conv2d { 1, 4, kernel = 3, padding = "same" },
    nn.batch_norm(4),
    nn.swish(),
    nn.max_pool2d(2),
    nn.conv_transpose2d { 4, 2, kernel = 3, stride = 2, padding = "same" },
    nn.avg_pool2d(2),
    nn.upsample(2),
    nn.resize(3, 3),
    nn.flatten(),
    nn.dropout(0.2),
    nn.mlp { 18, 8, 2, activation = "tanh" },
    nn.reshape(2, 1),
  }
end

local gate = nn.layer {
  name = "spec.gate",
  options = { "width", width = "count", inner = "any?", offset = "any?" },
  build = function(self, options)
    self.weight, self.inner = weft.randn(options.width, { grad = true }), options.inner
  end,
  forward = function(self, x)
    return (self.inner and self.inner(x) or x) * self.weight:sigmoid() + (self.options.offset or 0)
  end,
}

describe("layers", function()
  it("compose, and give every parameter a gradient", function()
    local model = encoder()
    local y = model(weft.rand(5, 8, 8, 1))
    assert.same({ 5, 2, 1 }, y:shape())
    y:square():sum():backward()
    assert.equal(40 + 8 + 74 + 152 + 18, model:parameter_count())
    for _, parameter in ipairs(model:parameters()) do
      assert.same(parameter:shape(), parameter.grad:shape())
    end
  end)

  it("give the same when a convolution, its pooling and a ReLU run as one, a few images at a time", function()
    local generator = weft.generator(1)
    for _, case in ipairs { { 1, 16, 3 }, { 16, 32, 3 }, { 3, 21, 5 } } do
      local conv, pool, relu =
        nn.conv2d { case[1], case[2], kernel = case[3], padding = 1 }, nn.max_pool2d(2), nn.relu()
      local x = generator:randn(7, 61, 85, case[1]):requires_grad(true)
      local function results(y)
        return { y, support.unpack(weft.grad(y:sin():sum(), { x, conv.weight, conv.bias })) }
      end
      local apart = results(relu(pool(conv(x))))
      for _, order in ipairs { { conv, pool, relu }, { conv, relu, pool } } do
        for part, joined in ipairs(results(nn.sequential(order)(x))) do
          assert.near(0, ((joined - apart[part]):abs():max() / apart[part]:abs():max()):item(), 1e-4)
        end
      end
    end
    local first = nn.sequential { nn.conv2d { 1, 2, kernel = 1 }, nn.max_pool2d(2), nn.relu() }
    assert.is_true(first(weft.tensor({ 1, 0 / 0, -1, 2 }):reshape(1, 2, 2, 1)):is_nan():all())
    fails("layer 1 (conv2d 1 -> 2): expected 1 input channel", first, weft.zeros(1, 2, 2, 3))
  end)

  it("give the same when dense layers run as one, at widths that barely enter their last vector", function()
    local generator = weft.generator(2)
    for _, points in ipairs { 96, 131 } do
      local model = nn.mlp { 4, 100, 20, 35, 36, 1, activation = "tanh" }
      local x = generator:randn(points, 4):requires_grad(true)
      local variables, y = { x, support.unpack(model:parameters()) }, x
      for _, layer in ipairs(model) do
        y = layer(y)
      end
      near(y, model(x), 1e-5)
      local apart = weft.grad(y:sin():sum(), variables)
      for position, joined in ipairs(weft.grad(model(x):sin():sum(), variables)) do
        near(apart[position], joined, 1e-4)
      end
    end
  end)

  it("print as the code that builds them", function()
    local model = encoder()
    assert.matches('nn.conv2d { 1, 4, kernel = 3, padding = "same" },\n', tostring(model), 1, true)
    assert.equal(tostring(model), tostring(load("return " .. tostring(model), "printed", "t", { nn = nn })()))
  end)

  it("name the layer that fails", function()
    fails(
      "layer 1 (conv2d 1 -> 4): expected 1 input channel, got shape {8, 16, 16, 3}",
      encoder(),
      weft.zeros(8, 16, 16, 3)
    )
    fails("layer 1 (dense 3 -> 2): expected 3 values on the last axis", nn.mlp { 3, 2 }, weft.zeros(4, 5))
    fails("call it, as in nn.relu()", nn.sequential, { nn.relu })
    fails("did you mean 'kernel'?", nn.conv2d, { 1, 2, kernel_size = 3 })
    fails("needs an odd kernel", nn.conv2d, { 1, 2, kernel = 4, padding = "same" })
  end)

  it("give the same with batch normalisation fused to its activation", function()
    local x, norm = weft.randn(6, 5, 3), nn.batch_norm(3)
    near(norm(x):leaky_relu(0.2), nn.sequential { norm, nn.leaky_relu(0.2) }(x), 1e-6)
  end)

  it("track running statistics only while training and not frozen", function()
    local norm, x = nn.batch_norm { 1, momentum = 0.5 }, weft.tensor { { 1001 }, { 1003 } }
    near({ -1, 1 }, norm(x), 1e-4)
    near({ 501, 1.5 }, { norm.mean:item(), norm.variance:item() })
    near(500 / math.sqrt(1.5), norm:predict(x)[1], 1e-4)
    norm:freeze()(x)
    assert.same({ 501, true }, { norm.mean:item(), norm.training })
  end)

  it("drop values only while training, and keep the mean", function()
    local dropout, x = nn.dropout(0.25), weft.ones(1e5)
    near({ 1, 0.25 }, { dropout(x):mean():item(), dropout(x):eq(0):mean():item() }, 0.01)
    assert.is_true(dropout:predict(x):eq(1):all())
  end)

  it("refuse a parameter that training could not change", function()
    local scaled = nn.layer {
      name = "spec.scaled",
      forward = print,
      build = function(self)
        self.weight = weft.ones(2, { grad = true }) * 0.1
      end,
    }
    fails("weight was computed from a tensor with grad = true", scaled)
    fails("parameter 1 was computed from", weft.optim.adam, { weft.ones(2, { grad = true }) * 0.1 })
  end)

  it("stay as they are while frozen", function()
    local model = nn.mlp { 2, 3, 1 }
    local optimizer, before = weft.optim.adamw(model:parameters()), model:state()
    model[1]:freeze()
    optimizer:minimize(model(weft.ones(4, 2)):sum())
    assert.same(before["1.weight"]:totable(), model[1].weight:totable())
    assert.is_not.same(before["3.bias"]:totable(), model[3].bias:totable())
    assert.is_true(model:unfreeze()[1].weight:requires_grad())
  end)
end)

describe("losses", function()
  local predicted, target = weft.tensor({ 0, 3 }, support.F64), weft.tensor { 0.5, 0 }

  it("have their textbook values", function()
    near(4.625, nn.mse(predicted, target))
    near(1.75, nn.mae(predicted, target))
    near((0.125 + 2.5) / 2, nn.huber(predicted, target))
    near((math.log(2) + math.log(1 + math.exp(3))) / 2, nn.binary_cross_entropy(predicted, target))
    near(math.log(1 + math.exp(3)), nn.cross_entropy(predicted:unsqueeze(1), weft.tensor { 1 }))
  end)

  it("leave out masked values, even NaN", function()
    local x, gappy = weft.tensor({ 1, 2 }, { grad = true }), weft.tensor { 4, 0 / 0 }
    local loss = nn.mse(x, gappy, { weight = gappy:is_finite() })
    near({ 9, -6, 0 }, { loss:item(), weft.grad(loss, x):totable() })
  end)

  it("refuse shapes that would broadcast", function()
    fails("the prediction has shape {2, 1}, but the target has {2}", nn.mse, predicted:unsqueeze(2), target)
    fails(
      "weight: expand: shape {2} does not broadcast to {2, 1}",
      nn.mse,
      predicted:unsqueeze(2),
      0,
      { weight = target }
    )
  end)
end)

describe("model files", function()
  local function reloaded(model)
    local path = support.folder() .. "/model.safetensors"
    nn.save(path, model)
    return nn.load(path), path
  end

  it("restore a model with one line, in evaluation mode, without drawing random numbers", function()
    local model, x = encoder():to "f64", weft.rand(3, 8, 8, 1)
    model(x)
    model.notes = { scale = { 0.1, 2.5e-10 } }
    weft.seed(1)
    local copy = reloaded(model)
    assert.equal(weft.generator(1):rand({}):item(), weft.rand({}):item())
    assert.same(model:predict(x):totable(), copy(x):totable())
    assert.same(model.notes, copy.notes)
  end)

  it("keep users' own layers, tensors among their options, and shared layers", function()
    local shared = nn.dense(2, 2)
    local model, x =
      nn.sequential { shared, gate { 2, inner = shared, offset = weft.tensor { 1, 2 } } }, weft.rand(3, 2)
    local copy = reloaded(model)
    assert.same(model(x):totable(), copy(x):totable())
    assert.equal(copy[1], copy[2].inner)
  end)

  it("refuse what they could not restore", function()
    fails("holds no code", reloaded, nn.sequential { weft.exp })
    local edited = nn.mlp { 2, 3, 1 }
    edited[2] = nn.tanh()
    fails("a layer was replaced", reloaded, edited)
    local changed = gate(2)
    changed.mean = 5
    fails("the field mean was set after building", reloaded, changed)
  end)

  it("refuse an architecture that is far larger than its file", function()
    local path, doubling = support.folder() .. "/a.safetensors", '{"$layer":"nn.relu"}'
    local function load(architecture)
      weft.save(path, {}, { format = "weft-model", version = "1", architecture = architecture })
      nn.load(path)
    end
    for level = 1, 40 do
      doubling = ('{"$layer":"nn.sequential","$list":[%s,{"$same":%d}]}'):format(doubling, level)
    end
    support.fails("over 10000 layers", load, doubling)
    support.fails("out of memory", load, '{"$layer":"nn.dense","inputs":30000,"outputs":30000}')
  end)

  it("name an unknown layer, a newer format and a file without a model", function()
    local _, path = reloaded(gate(2))
    local tensors, metadata = weft.load(path)
    metadata.checksum = nil
    local function load_with(changes)
      weft.save(path, tensors, require("weft.util").merge(metadata, changes))
      return nn.load(path)
    end
    fails('uses the layer "os.exit"', load_with, { architecture = '{"$layer": "os.exit"}' })
    fails("upgrade Weft", load_with, { version = "2" })
    fails("holds no model", load_with, { format = "pt" })
    fails(
      "weight has shape {2}, but the model needs {3}",
      load_with,
      { architecture = '{"$layer": "spec.gate", "width": 3}' }
    )
  end)
end)
