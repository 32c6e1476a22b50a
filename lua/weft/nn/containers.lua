-- Layers that chain other layers.
local basic = require "weft.nn.basic"
local check = require "weft.check"
local layer = require "weft.nn.layer"

local containers = {}

local function fail_in(position, inner, message)
  local name, options =
    layer.is_layer(inner) and inner.definition.name:gsub("^nn%.", "") or "function",
    layer.is_layer(inner) and inner.options or {}
  local sizes = options.inputs and options.outputs and (" %s -> %s"):format(options.inputs, options.outputs) or ""
  if type(message) == "string" then
    message = message:gsub(name:gsub("%p", "%%%0") .. ": ", "", 1)
  end
  check.within(("layer %d (%s%s)"):format(position, name, sizes), error, message, 0)
end

local function run_in_turn(self, x)
  local position = 1
  while position <= #self do
    local inner, following = self[position], self[position + 1]
    local fuses = type(inner) == "table"
      and inner.forward_into
      and type(following) == "table"
      and following.definition.activation
    local ok, result
    if fuses then
      ok, result = pcall(inner.forward_into, inner, following, x)
    else
      ok, result = pcall(inner, x)
    end
    if not ok then
      fail_in(position, inner, result)
    end
    x, position = result, position + (fuses and 2 or 1)
  end
  return x
end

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
