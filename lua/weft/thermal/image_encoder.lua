-- The encoder that both VAEs and PINN-SE share: three convolutions with pooling, then four dense layers.
local check = require "weft.check"
local nn = require "weft.nn"

---@param size integer[] rows, columns and channels of the images
---@param width integer of the dense layers
---@param outputs integer
---@return weft.Layer
return function(size, width, outputs)
  if math.min(size[1], size[2]) < 8 then
    check.fail("images of %d x %d pixels are too small to encode; each side needs 8", size[2], size[1])
  end
  local layers, channels = {}, size[3]
  for _, filters in ipairs { 32, 64, 128 } do
    layers[#layers + 1] = nn.conv2d { channels, filters, kernel = 3, padding = "same" }
    layers[#layers + 1] = nn.swish()
    layers[#layers + 1] = nn.max_pool2d(2)
    channels = filters
  end
  local flat = math.floor(size[1] / 8) * math.floor(size[2] / 8) * channels
  layers[#layers + 1] = nn.flatten()
  layers[#layers + 1] = nn.mlp { flat, width, width, width, width, outputs, activation = "swish" }
  return nn.sequential(layers)
end
