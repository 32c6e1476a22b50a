-- Layers over images {n, height, width, channels}.
local basic = require "weft.nn.basic"
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local define = require("weft.nn.layer").define

local ops = core.ops
local image = {}

local CONV_OPTIONS = {
  "inputs",
  "outputs",
  inputs = "count",
  outputs = "count",
  kernel = "pair",
  stride = { "pair", 1 },
  dilation = { "pair", 1 },
  padding = { "any", 0 },
  bias = { "flag", true },
}

---"same" keeps the size at stride 1, and divides it by the stride, rounding up, otherwise.
local function padding_of(name, options)
  if type(options.padding) ~= "string" then
    return options.padding
  elseif check.value(name, "padding", options.padding, { { "same", "valid" } }) == "valid" then
    return 0
  end
  local padding = {}
  for axis = 1, 2 do
    padding[axis] = (options.kernel[axis] - 1) * options.dilation[axis] / 2
    if padding[axis] % 1 ~= 0 then
      check.fail('%s: padding = "same" needs an odd kernel, got %d', name, options.kernel[axis])
    end
  end
  return padding
end

local function build_conv(self, options, first, last, fan_in)
  self.weight = basic.weight({ first, options.kernel[1], options.kernel[2], last }, fan_in)
  self.bias = options.bias and create.zeros(options.outputs, { grad = true }) or nil
  self.window =
    { stride = options.stride, dilation = options.dilation, padding = padding_of(self.definition.name, options) }
end

local function build_forward_conv(self, options)
  build_conv(self, options, options.outputs, options.inputs, options.inputs * options.kernel[1] * options.kernel[2])
end

local function convolve(operation, self, x, options)
  local window = self.window
  options.stride, options.dilation, options.padding = window.stride, window.dilation, window.padding
  options.bias = self.bias
  return operation(x, self.weight, options)
end

image.conv2d = define {
  name = "nn.conv2d",
  options = CONV_OPTIONS,
  build = build_forward_conv,
  forward = function(self, x)
    return convolve(ops.conv2d, self, x, {})
  end,
  ---The same after nn.upsample(2), without making the larger images.
  forward_doubled = function(self, x)
    return convolve(ops.conv2d, self, x, { upsample = true })
  end,
  ---The same before nn.max_pool2d(2), and with `rectify` before nn.relu() too, without keeping the larger images.
  forward_halved = function(self, x, rectify)
    return convolve(core.inner.conv_pool, self, x, { rectify = rectify })
  end,
}

local function with_bias(self, y)
  return self.bias and y + self.bias or y
end

---conv2d over `inputs` binary frames, given only the first frame in which each pixel is set: {n, height, width}.
image.arrival_conv2d = define {
  name = "nn.arrival_conv2d",
  options = CONV_OPTIONS,
  build = build_forward_conv,
  forward = function(self, first_frame)
    return with_bias(self, ops.arrival_conv2d(first_frame, self.weight, self.window))
  end,
}

---The adjoint of conv2d. Its weight is {inputs, height, width, outputs}.
---With "same" it multiplies the size by the stride.
image.conv_transpose2d = define {
  name = "nn.conv_transpose2d",
  options = CONV_OPTIONS,
  build = function(self, options)
    local taps = options.kernel[1] * options.kernel[2] / (options.stride[1] * options.stride[2])
    build_conv(self, options, options.inputs, options.outputs, options.inputs * math.max(taps, 1))
  end,
  forward = function(self, x)
    check.tensor("conv_transpose2d", "its input", x)
    local window, same = self.window, self.options.padding == "same" and x:rank() == 4
    return with_bias(
      self,
      ops.conv_transpose2d(x, self.weight, {
        stride = window.stride,
        dilation = window.dilation,
        padding = window.padding,
        size = same and { x:size(2) * window.stride[1], x:size(3) * window.stride[2] } or nil,
      })
    )
  end,
}

for _, name in ipairs { "max_pool2d", "avg_pool2d" } do
  image[name] = define {
    name = "nn." .. name,
    options = { "size", size = "pair", stride = "pair?", padding = { "any", 0 } },
    forward = function(self, x)
      return ops[name](x, self.options.size, { stride = self.options.stride, padding = self.options.padding })
    end,
  }
end

local MODES = { "nearest", "bilinear" }

---To a fixed { height, width }.
image.resize = define {
  name = "nn.resize",
  options = { "height", "width", height = "count", width = "count", mode = { MODES, "bilinear" } },
  forward = function(self, x)
    return ops.resize(x, { self.options.height, self.options.width }, { mode = self.options.mode })
  end,
}

---By a whole factor.
image.upsample = define {
  name = "nn.upsample",
  options = { "factor", factor = { "pair", 2 }, mode = { MODES, "nearest" } },
  doubles = function(self)
    return self.options.mode == "nearest" and self.options.factor[1] == 2 and self.options.factor[2] == 2
  end,
  forward = function(self, x)
    check.tensor("upsample", "its input", x)
    local factor = self.options.factor
    return ops.resize(x, { x:size(2) * factor[1], x:size(3) * factor[2] }, { mode = self.options.mode })
  end,
}

return image
