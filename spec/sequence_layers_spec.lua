local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, nn = support.fails, support.near, weft.nn

describe("layers over sequences", function()
  local recorded = weft.load "spec/fixtures/sequence_layers.safetensors"

  -- Gives the model PyTorch's weights, and compares its result and every gradient.
  local function compare(case, model, run)
    local state, inputs = {}, {}
    for name, tensor in pairs(recorded) do
      local path = name:match("^" .. case .. "/value/(.*)")
      if path == "source" or path == "target" then
        inputs[path] = weft.tensor(tensor, { grad = true })
      elseif path then
        state[path] = tensor
      end
    end
    local result = run(model:set_state(state), inputs)
    near(recorded[case .. "/result"], result, 1e-5)
    result:sin():sum():backward()
    model:each_tensor(function(tensor, path)
      inputs[path] = tensor
    end)
    for path, tensor in pairs(inputs) do
      near(recorded[case .. "/grad/" .. path], tensor.grad, 1e-4, path)
    end
  end

  for case, norm_first in pairs { norm_last = false, norm_first = true } do
    it("agree with PyTorch's masked Transformer, " .. case, function()
      local sizes = { 6, heads = 2, feed_forward = 5, dropout = 0, norm_first = norm_first }
      local pair =
        nn.sequential { nn.transformer_encoder(util.merge(sizes, { layers = 2 })), nn.transformer_decoder(sizes) }
      local mask = weft.range(1, 4):le { { 4 }, { 2 } }
      compare(case, pair, function(model, inputs)
        return model[2](inputs.target, model[1](inputs.source, { mask = mask }), { causal = true, memory_mask = mask })
      end)
    end)
  end

  it("agree with a ConvLSTM written in PyTorch", function()
    compare("conv_lstm", nn.conv_lstm { 2, 3, kernel = 3, dilation = 2, last = true }, function(model, inputs)
      return model(inputs.source)
    end)
  end)

  it("give the same ConvLSTM in f32, by Winograd's method, as in f64", function()
    local generator = weft.generator(1)
    for _, inputs in ipairs { 1, 16 } do
      local arrays = {
        generator:randn(3, 3, 21, 22, inputs),
        generator:randn(64, 3, 3, inputs + 16) / 10,
        generator:randn(64),
      }
      local results = {}
      for _, dtype in ipairs { "f64", "f32" } do
        local variables = util.map(arrays, function(array, position)
          return weft.tensor(array, { dtype = dtype, grad = position > 1 or inputs > 1 })
        end)
        local hidden = weft.conv_lstm(util.unpack(variables))
        assert.is_true(hidden:eq(weft.no_grad(weft.conv_lstm, util.unpack(variables))):all())
        hidden:sin():sum():backward()
        results[dtype] = { hidden, variables[2].grad, variables[3].grad, variables[1].grad }
      end
      for part, exact in ipairs(results.f64) do
        assert.near(0, ((results.f32[part] - exact):abs():max() / exact:abs():max()):item(), 1e-4)
      end
    end
  end)

  it("never let masked or later tokens change the result", function()
    local generator, encoder = weft.generator(2), nn.transformer_encoder { 8, heads = 2, layers = 2 }
    for length = 1, 5 do
      local tokens = generator:randn(3, 6, 8)
      local real, start = weft.range(1, 6):le(length):unsqueeze(1), tokens:narrow(2, 1, length)
      near(encoder:predict(start), encoder:predict(tokens, { mask = real }):narrow(2, 1, length), 1e-5)
      near(
        encoder:predict(start, { causal = true }),
        encoder:predict(tokens, { causal = true }):narrow(2, 1, length),
        1e-5
      )
    end
  end)

  it("take a mask for each query, and give the bias alone to one that may see nothing", function()
    local layer, tokens = nn.attention { 4, heads = 2 }, weft.randn(1, 3, 4, { grad = true })
    local own_key = weft.eye(3):gt(0):unsqueeze(1)
    near(layer.output(layer.value(tokens)), layer(tokens, { mask = own_key }), 1e-5)
    local blind = layer(tokens, { mask = weft.zeros(1, 3):gt(0) })
    near(weft.zeros(1, 3, 4), blind)
    near(weft.zeros(1, 3, 4), weft.grad(blind:sum(), tokens))
  end)

  it("add the positions of Vaswani et al.", function()
    near(
      { { 0, 1, 0, 1 }, { math.sin(1), math.cos(1), math.sin(0.01), math.cos(0.01) } },
      nn.positions()(weft.zeros(1, 2, 4)),
      1e-6
    )
  end)

  it("load from a file with the same answers", function()
    local path = support.folder() .. "/model.safetensors"
    local model = nn.sequential {
      nn.conv_lstm { 1, 2, kernel = 3 },
      nn.reshape(3, 8),
      nn.positions(),
      nn.transformer_encoder { 8, heads = 2 },
    }
    local frames = weft.rand(2, 3, 2, 2, 1)
    nn.save(path, model)
    assert.is_true(nn.load(path):predict(frames):eq(model:predict(frames)):all())
  end)

  it("name what is wrong with their input", function()
    local layer, tokens, lstm = nn.attention(4), weft.zeros(2, 3, 4), nn.conv_lstm { 1, 2, kernel = 3 }
    fails("3 heads cannot share a width of 4", nn.attention, { 4, heads = 3 })
    fails("expected tokens {n, steps, 4}, got a tensor of shape {3, 4}", layer, tokens[1])
    fails("expected a mask of shape {2, 3} or {2, 3, 3}, got {3, 3}", layer, tokens, { mask = weft.eye(3):gt(0) })
    fails("must be true where a key may be seen", layer, tokens, { mask = weft.zeros(2, 3) })
    fails("{ memory = memory }", layer, tokens, tokens)
    fails("the memory holds 1", layer, tokens, { memory = weft.zeros(1, 3, 4) })
    fails("expected a memory {n, steps, 4}, got nil", nn.transformer_decoder(4), tokens)
    fails("expected 5 values on the last axis", nn.layer_norm(5), tokens)
    fails("the kernel must be odd", nn.conv_lstm, { 1, 2, kernel = 4 })
    fails("expected frames {n, steps, height, width, channels}", lstm, weft.zeros(2, 4, 4, 1))
    fails("expected 1 input channel", lstm, weft.zeros(2, 3, 4, 4, 2))
  end)
end)
