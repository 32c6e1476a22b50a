-- What every layer and model shares. A layer is a record of tensors and other layers, with a `forward` function.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local layer = {}

---@class weft.Layer
---@field definition weft.LayerDefinition
---@field options table what it was built with, defaults included
---@field training boolean
---@field frozen? boolean
---@field notes? table plain data that is saved with the model
---@field [string] any
---@overload fun(...): any
local Layer = {}

local OWN_FIELDS = { definition = true, options = true, notes = true }
local PLAIN_TYPES = { number = true, string = true, boolean = true }
local frozen_parameters = setmetatable({}, { __mode = "k" })

---Constructors by name, for loading.
---@type table<string, fun(...): weft.Layer>
layer.constructors = {}

---@param value any
---@return boolean
function layer.is_layer(value)
  local class = type(value) == "table" and getmetatable(value)
  return type(class) == "table" and class.__call == Layer.__call
end

---Calls `visit(value, path, holder, key)` for every value below `holder`, in a fixed order.
local function walk(holder, prefix, visit, open)
  open[holder] = true
  local keys = util.names(holder)
  for position = #holder, 1, -1 do
    table.insert(keys, 1, position)
  end
  for _, key in ipairs(keys) do
    local value = holder[key]
    if not (OWN_FIELDS[key] and layer.is_layer(holder)) and not open[value] then
      visit(value, prefix .. key, holder, key)
      if type(value) == "table" then
        walk(value, prefix .. key .. ".", visit, open)
      end
    end
  end
  open[holder] = nil
end

---Calls `visit(tensor, path, holder, key)` for each parameter and each other tensor, such as a running mean.
---@param visit fun(tensor: weft.Tensor, path: string, holder: table, key: string|integer)
function Layer:each_tensor(visit)
  check.value("each_tensor", "its argument", visit, "callable")
  walk(self, "", function(value, ...)
    return core.is_tensor(value) and visit(value, ...)
  end, {})
end

---The numbers, strings and booleans that it holds besides its mode, by path.
---@return table<string, any>
function Layer:plain_fields()
  local fields = {}
  walk(self, "", function(value, path, _, key)
    if PLAIN_TYPES[type(value)] and key ~= "training" and key ~= "frozen" then
      fields[path] = value
    end
  end, {})
  return fields
end

---This layer and all layers inside it.
---@return weft.Layer[]
function Layer:all_layers()
  local layers = { self }
  walk(self, "", function(value)
    layers[#layers + 1] = layer.is_layer(value) and value or nil
  end, {})
  return layers
end

---The tensors that training adjusts, frozen ones included.
---@return weft.Tensor[]
function Layer:parameters()
  local parameters, seen = {}, {}
  self:each_tensor(function(tensor)
    if (tensor:requires_grad() or frozen_parameters[tensor]) and not seen[tensor] then
      parameters[#parameters + 1], seen[tensor] = tensor, true
    end
  end)
  return parameters
end

---The number of values that training adjusts.
---@return integer
function Layer:parameter_count()
  local count = 0
  for _, parameter in ipairs(self:parameters()) do
    count = count + parameter:size()
  end
  return count
end

---A copy of every tensor, by path.
---@return table<string, weft.Tensor>
function Layer:state()
  local state = {}
  self:each_tensor(function(tensor, path)
    state[path] = core.tensor(tensor)
  end)
  return state
end

---Copies values in from a `state`. Nothing changes unless all names and shapes match.
---@param state table<string, weft.Tensor>
---@return self
function Layer:set_state(state)
  local unused = util.merge(check.value("set_state", "the state", state, "table"))
  self:each_tensor(function(tensor, path)
    local own, given =
      util.shape_text(tensor:shape()), util.shape_text(check.value("set_state", path, state[path], "tensor"):shape())
    if own ~= given then
      check.fail("set_state: %s has shape %s, but the model needs %s", path, given, own)
    end
    unused[path] = nil
  end)
  if next(unused) then
    check.fail("set_state: the model has no tensor %s", util.names(unused)[1])
  end
  autodiff.no_grad(self.each_tensor, self, function(tensor, path)
    tensor:set(state[path])
  end)
  return self
end

---Converts the model to f32 or f64. Make its optimiser afterwards.
---@param dtype any "f32" or "f64"; or a function that gives one for each tensor's path
---@return self
function Layer:to(dtype)
  local converted = {}
  self:each_tensor(function(tensor, path, holder, key)
    local wanted = type(dtype) == "function" and dtype(path) or dtype
    if
      tensor:dtype():sub(1, 1) == "f" and tensor:dtype() ~= check.value("to", "dtype", wanted, { { "f32", "f64" } })
    then
      converted[tensor] = converted[tensor] or core.tensor(tensor, wanted):requires_grad(tensor:requires_grad()):keep()
      holder[key], frozen_parameters[converted[tensor]] = converted[tensor], frozen_parameters[tensor]
    end
  end)
  return self
end

local function set_everywhere(model, field, value)
  for _, inner in ipairs(model:all_layers()) do
    inner[field] = value
  end
  return model
end

---Turns on dropout and batch statistics. A new model starts this way.
---@return self
function Layer:train()
  return set_everywhere(self, "training", true)
end

---Turns them off. A loaded or trained model starts this way.
---@return self
function Layer:eval()
  return set_everywhere(self, "training", false)
end

local function set_frozen(model, frozen)
  for _, parameter in ipairs(model:parameters()) do
    frozen_parameters[parameter:requires_grad(not frozen)] = frozen or nil
  end
  return set_everywhere(model, "frozen", frozen)
end

---Stops training from changing this layer, its running statistics included.
---@return self
function Layer:freeze()
  return set_frozen(self, true)
end

---Lets training change it again.
---@return self
function Layer:unfreeze()
  return set_frozen(self, false)
end

---Calls `action` with the model in evaluation mode and no gradients, and then restores each layer's mode.
---@param action function|weft.Layer
---@param ... any
---@return any ...
function Layer:evaluating(action, ...)
  local layers, modes = self:all_layers(), {}
  for position, inner in ipairs(layers) do
    modes[position], inner.training = inner.training, false
  end
  local results = util.pack(pcall(core.scope, autodiff.no_grad, action, ...))
  for position = #layers, 1, -1 do
    layers[position].training = modes[position]
  end
  if not results[1] then
    error(results[2], 0)
  end
  return util.unpack(results, 2, results.n)
end

---The model's answer, in evaluation mode and without gradients.
---@param ... any
---@return any ...
function Layer:predict(...)
  return self:evaluating(self, ...)
end

function Layer:__call(...)
  return self:forward(...)
end

---@class weft.LayerDefinition
---@field name string a model file finds the layer by this name
---@field options? table rules for its options, as { "first", "second", first = "count", bias = { "flag", true } }
---@field listed? string the option that takes the whole list part of the options
---@field build? fun(self: weft.Layer, options: table) sets the tensors and inner layers
---@field forward fun(self: weft.Layer, ...): any
---@field [string] any further methods

---Defines a kind of layer, and returns its constructor.
---@param definition weft.LayerDefinition
---@return fun(...): weft.Layer
function layer.define(definition)
  local name =
    check.value("nn.layer", "name", check.value("nn.layer", "the definition", definition, "table").name, "text")
  check.value("nn.layer", "forward", definition.forward, "callable")
  local class = util.merge(Layer --[[@as table]], definition, { __tostring = require "weft.nn.printing" })
  class.__index, class.options = class, nil

  local function construct(...)
    local given = ...
    if type(given) ~= "table" or getmetatable(given) or select("#", ...) > 1 then
      given = { ... }
    end
    if definition.listed and given[definition.listed] == nil then
      local named = { [definition.listed] = {} }
      for key, value in pairs(given) do
        (type(key) == "number" and named[definition.listed] or named)[key] = value
      end
      given = named
    end
    local options = definition.options and check.options(name, given, definition.options) or util.merge(given)
    local self = setmetatable({ definition = definition, options = options, training = true }, class)
    if definition.build then
      definition.build(self, options)
    end
    self:each_tensor(function(tensor, path)
      check.leaf(name, path, tensor)
    end)
    return core.keep(self)
  end
  layer.constructors[name] = construct
  return construct
end

return layer
