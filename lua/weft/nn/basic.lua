-- Dense layers, activations, normalisation and dropout.
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local define = require("weft.nn.layer").define
local jet = require "weft.jet"
local random = require "weft.random"
local util = require "weft.util"

local is_jet, ops = jet.is_jet, core.ops
local KEEP = { keep = true }
local basic = {}

---A parameter drawn from the default generator, uniform with variance 1 / `fan_in`.
---@param shape integer[]
---@param fan_in number
---@return weft.Tensor
function basic.weight(shape, fan_in)
  return ((random.default():rand(shape) * 2 - 1) * math.sqrt(3 / fan_in)):requires_grad(true)
end

---Acts on the last axis. Its weight is {inputs, outputs}.
basic.dense = define {
  name = "nn.dense",
  options = { "inputs", "outputs", inputs = "count", outputs = "count", bias = { "flag", true } },
  build = function(self, options)
    self.weight = basic.weight({ options.inputs, options.outputs }, options.inputs)
    self.bias = options.bias and create.zeros(options.outputs, { grad = true }) or nil
  end,
  forward = function(self, x)
    if not (core.is_tensor(x) or is_jet(x)) or x:rank() == 0 or x:size(-1) ~= self.options.inputs then
      check.fail("dense: expected %d values on the last axis, got %s", self.options.inputs, check.describe(x))
    end
    return x:matmul(self.weight, self.bias)
  end,
}

basic.ACTIVATIONS = { "identity", "relu", "leaky_relu", "elu", "gelu", "swish", "softplus", "sigmoid", "tanh", "sin" }
local ARGUMENTS = { leaky_relu = { "slope", slope = { "number", 0.01 } }, elu = { "alpha", alpha = { "number", 1 } } }

for _, name in ipairs(basic.ACTIVATIONS) do
  basic[name] = define {
    name = "nn." .. name,
    options = ARGUMENTS[name] or {},
    activation = name,
    forward = function(self, x)
      if is_jet(x) then
        jet.check_smooth(x, name)
      end
      return (is_jet(x) and x or ops)[name](x, self.options.slope or self.options.alpha)
    end,
  }
end

---Normalises each channel of the last axis. A frozen one uses its running statistics, and keeps them.
basic.batch_norm = define {
  name = "nn.batch_norm",
  options = { "channels", channels = "count", momentum = { "share", 0.1 }, epsilon = { "positive", 1e-5 } },
  build = function(self, options)
    self.scale, self.shift =
      create.ones(options.channels, { grad = true }), create.zeros(options.channels, { grad = true })
    self.mean, self.variance = create.zeros(options.channels), create.ones(options.channels)
  end,
  forward = function(self, x)
    return self:forward_into(nil, x)
  end,
  ---Applies an activation layer in the same pass over memory.
  forward_into = function(self, activation, x)
    return ops.batch_norm(x, self.scale, self.shift, self.mean, self.variance, {
      training = self.training and not self.frozen,
      momentum = self.options.momentum,
      epsilon = self.options.epsilon,
      activation = activation and activation.activation,
      slope = activation and (activation.options.slope or activation.options.alpha),
    })
  end,
}

---Normalises each position over the last axis.
basic.layer_norm = define {
  name = "nn.layer_norm",
  options = { "width", width = "count", epsilon = { "positive", 1e-5 } },
  build = function(self, options)
    self.scale, self.shift = create.ones(options.width, { grad = true }), create.zeros(options.width, { grad = true })
  end,
  forward = function(self, x)
    if not core.is_tensor(x) or x:rank() == 0 or x:size(-1) ~= self.options.width then
      check.fail("layer_norm: expected %d values on the last axis, got %s", self.options.width, check.describe(x))
    end
    local centred = x - x:mean(-1, KEEP)
    return centred / (centred:square():mean(-1, KEEP) + self.options.epsilon):sqrt() * self.scale + self.shift
  end,
}

---While training, zeroes each value with chance `rate`, and scales up the rest.
basic.dropout = define {
  name = "nn.dropout",
  options = { "rate", rate = { "fraction", 0.5 } },
  forward = function(self, x)
    check.tensor("dropout", "its input", x)
    local rate = self.options.rate
    if not self.training or rate == 0 then
      return x
    end
    return x * random.default():rand(x:shape()):ge(rate) / (1 - rate)
  end,
}

---Merges all axes but the first.
basic.flatten = define {
  name = "nn.flatten",
  options = {},
  forward = function(_, x)
    return check.tensor("flatten", "its input", x):flatten(2)
  end,
}

---Gives each sample the listed shape.
basic.reshape = define {
  name = "nn.reshape",
  options = { shape = "list" },
  listed = "shape",
  forward = function(self, x)
    check.tensor("reshape", "its input", x)
    return x:reshape(x:size(1), util.unpack(self.options.shape))
  end,
}

return basic
