-- Layers that chain other layers.
local basic = require "weft.nn.basic"
local check = require "weft.check"
local layer = require "weft.nn.layer"
local run_in_turn = require "weft.nn.chain"

local containers = {}

local function check_item(item, position)
  if not layer.is_layer(item) and type(item) ~= "function" then
    check.fail("nn.sequential: item %d must be a layer or a function, got %s", position, check.describe(item))
  end
  for name, constructor in pairs(layer.constructors) do
    if item == constructor then
      check.fail("nn.sequential: item %d is the constructor %s; call it, as in %s()", position, name, name)
    end
  end
  return item
end

---Applies layers, or plain functions, in turn. `model[2]` is its second.
containers.sequential = layer.define {
  name = "nn.sequential",
  options = { layers = "list" },
  listed = "layers",
  build = function(self, options)
    local position = 0
    for _ in pairs(options.layers) do -- counts the items, so that a nil among them is seen
      position = position + 1
      self[position] = check_item(options.layers[position], position)
    end
  end,
  forward = run_in_turn,
}

---Dense layers of the listed widths, with `activation` between them and none after the last.
containers.mlp = layer.define {
  name = "nn.mlp",
  options = { widths = "list", activation = { basic.ACTIVATIONS, "relu" } },
  listed = "widths",
  build = function(self, options)
    if #options.widths < 2 then
      check.fail "nn.mlp: list at least the input and output widths, as in nn.mlp { 2, 32, 1 }"
    end
    for position = 2, #options.widths do
      self[#self + 1] = position > 2 and basic[options.activation]() or nil
      self[#self + 1] = basic.dense(options.widths[position - 1], options.widths[position])
    end
  end,
  forward = run_in_turn,
}

return containers
