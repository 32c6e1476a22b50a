-- Layers over sequences: of images {n, steps, height, width, channels}, or of vectors {n, steps, width}.
local basic = require "weft.nn.basic"
local check = require "weft.check"
local containers = require "weft.nn.containers"
local core = require "weft.native"
local create = require "weft.create"
local define = require("weft.nn.layer").define
local util = require "weft.util"

local ops = core.ops
local sequence = {}

---An LSTM whose gates are one convolution of the frame and the hidden state, which both start at zero.
---It gives the hidden state after each step or, with `last`, only the final one.
sequence.conv_lstm = define {
  name = "nn.conv_lstm",
  options = {
    "inputs",
    "outputs",
    inputs = "count",
    outputs = "count",
    kernel = "pair",
    dilation = { "pair", 1 },
    last = { "flag", false },
  },
  build = function(self, options)
    local rows, columns, width = options.kernel[1], options.kernel[2], options.outputs
    if rows % 2 == 0 or columns % 2 == 0 then
      check.fail("nn.conv_lstm: the kernel must be odd, got %d x %d", rows, columns)
    end
    local channels = options.inputs + width
    self.weight = basic.weight({ 4 * width, rows, columns, channels }, rows * columns * channels)
    self.bias = create.zeros(4 * width)
    self.bias:set({ width + 1, 2 * width }, 1) -- the forget gate starts open, so that early frames get a gradient
    self.bias:requires_grad(true)
  end,
  forward = function(self, frames)
    local hidden = ops.conv_lstm(frames, self.weight, self.bias, { dilation = self.options.dilation })
    return self.options.last and hidden:select(2, -1) or hidden
  end,
}

local function check_tokens(where, name, tokens, width)
  if not core.is_tensor(tokens) or tokens:rank() ~= 3 or tokens:size(3) ~= (width or tokens:size(3)) then
    check.fail("%s: expected %s {n, steps, %s}, got %s", where, name, width or "width", check.describe(tokens))
  end
end

---Adds sines and cosines of each step's position, with wavelengths from 2π to 2π x `longest` steps.
sequence.positions = define {
  name = "nn.positions",
  options = { longest = { "positive", 10000 } },
  forward = function(self, tokens)
    check_tokens("positions", "tokens", tokens)
    local steps, channels = core.count_up(tokens:size(2)):to "f64", core.count_up(tokens:size(3)):to "f64"
    local pair = (channels / 2):floor()
    local angles = steps:unsqueeze(2) / self.options.longest ^ (2 * pair / #channels)
    return tokens + ops.where(channels:eq(2 * pair), angles:sin(), angles:cos()):to(tokens:dtype())
  end,
}

---Which keys each query may look at, to broadcast over {n, heads, queries, keys}; nil for all.
local function allowed_keys(options, count, queries, keys)
  local mask = options.mask
  if mask then
    local shape = mask:shape()
    if
      not (#shape == 2 or (#shape == 3 and shape[2] == queries))
      or (shape[1] ~= count and shape[1] ~= 1)
      or shape[#shape] ~= keys
    then
      local per_key, per_pair = util.shape_text { count, keys }, util.shape_text { count, queries, keys }
      check.fail("attention: expected a mask of shape %s or %s, got %s", per_key, per_pair, util.shape_text(shape))
    elseif mask:dtype() ~= "bool" then
      check.fail("attention: the mask must be true where a key may be seen, as from x:gt(0); got %s", mask:dtype())
    end
    mask = mask:reshape(shape[1], 1, #shape == 3 and queries or 1, keys)
  end
  local earlier = options.causal and core.count_up(keys):le(core.count_up(queries):unsqueeze(2))
  return mask and earlier and mask:both(earlier) or mask or earlier
end

local MASKS = { mask = "tensor?", causal = "flag?" }
local ATTENTION_CALL = util.merge(MASKS, { memory = "tensor?" })
local BARRED = -1e30 -- finite, so that a query with no key to see gives no NaN

---Multi-head attention. Call it as `layer(tokens, { memory =, mask =, causal = })`. Without `memory`, the tokens
---attend to themselves. `mask` is {n, keys} or {n, queries, keys}, and true where a key may be seen.
sequence.attention = define {
  name = "nn.attention",
  options = { "width", width = "count", heads = { "count", 1 }, dropout = { "fraction", 0 } },
  build = function(self, options)
    if options.width % options.heads ~= 0 then
      check.fail("nn.attention: %d heads cannot share a width of %d equally", options.heads, options.width)
    end
    for _, name in ipairs { "query", "key", "value", "output" } do
      self[name] = basic.dense(options.width, options.width)
    end
    self.dropout = basic.dropout(options.dropout)
  end,
  forward = function(self, tokens, options)
    if core.is_tensor(options) then
      check.fail "attention: name the second argument, as in layer(tokens, { memory = memory })"
    end
    options = check.options("attention", options, ATTENTION_CALL)
    local memory, width, heads = options.memory or tokens, self.options.width, self.options.heads
    check_tokens("attention", "tokens", tokens, width)
    check_tokens("attention", "a memory", memory, width)
    if #memory ~= #tokens then
      check.fail("attention: the tokens hold %d sequences, but the memory holds %d", #tokens, #memory)
    end
    local function by_head(x)
      return x:reshape(#x, x:size(2), heads, width / heads):transpose(2, 3)
    end
    local scores = by_head(self.query(tokens) * math.sqrt(heads / width)):matmul(by_head(self.key(memory)):transpose())
    local allowed = allowed_keys(options, #tokens, tokens:size(2), memory:size(2))
    local weights = allowed and ops.where(allowed, scores, BARRED):softmax() * allowed or scores:softmax()
    return self.output(
      self.dropout(weights):matmul(by_head(self.value(memory))):transpose(2, 3):reshape(tokens:shape())
    )
  end,
}

local STACK_OPTIONS = {
  "width",
  width = "count",
  heads = { "count", 1 },
  layers = { "count", 1 },
  feed_forward = "count?",
  activation = { basic.ACTIVATIONS, "relu" },
  dropout = { "fraction", 0.1 },
  norm_first = { "flag", false },
}

---Each block lists its attention layers and then its feed-forward network, with one normalisation for each.
local function stack_builder(attentions)
  return function(self, options)
    local width = options.width
    options.feed_forward = options.feed_forward or (4 * width)
    for position = 1, options.layers do
      local block = { norms = {} }
      for part = 1, attentions do
        block[part] = sequence.attention { width, heads = options.heads, dropout = options.dropout }
      end
      block[attentions + 1] = containers.sequential {
        basic.dense(width, options.feed_forward),
        basic[options.activation](),
        basic.dropout(options.dropout),
        basic.dense(options.feed_forward, width),
      }
      for part = 1, #block do
        block.norms[part] = basic.layer_norm(width)
      end
      self[position] = block
    end
    self.dropout, self.norm = basic.dropout(options.dropout), basic.layer_norm(width)
  end
end

---`calls` holds the options of each attention layer of a block.
local function run_stack(self, x, calls)
  for _, block in ipairs(self) do
    for position, part in ipairs(block) do
      local norm = block.norms[position]
      if self.options.norm_first then
        x = x + self.dropout(part(norm(x), calls[position]))
      else
        x = norm(x + self.dropout(part(x, calls[position])))
      end
    end
  end
  return self.norm(x)
end

---Blocks of self-attention, and a last normalisation. Call it as `layer(tokens, { mask =, causal = })`.
sequence.transformer_encoder = define {
  name = "nn.transformer_encoder",
  options = STACK_OPTIONS,
  build = stack_builder(1),
  forward = function(self, tokens, options)
    check_tokens("transformer_encoder", "tokens", tokens, self.options.width)
    return run_stack(self, tokens, { check.options("transformer_encoder", options, MASKS) })
  end,
}

local DECODER_CALL = util.merge(MASKS, { memory_mask = "tensor?" })

---The same, with attention to a memory in each block: `layer(tokens, memory, { mask =, causal =, memory_mask = })`.
sequence.transformer_decoder = define {
  name = "nn.transformer_decoder",
  options = STACK_OPTIONS,
  build = stack_builder(2),
  forward = function(self, tokens, memory, options)
    check_tokens("transformer_decoder", "tokens", tokens, self.options.width)
    check_tokens("transformer_decoder", "a memory", memory, self.options.width)
    options = check.options("transformer_decoder", options, DECODER_CALL)
    return run_stack(self, tokens, {
      { mask = options.mask, causal = options.causal },
      { mask = options.memory_mask, memory = memory },
    })
  end,
}

return sequence
