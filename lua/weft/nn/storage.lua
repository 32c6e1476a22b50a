-- Model files: safetensors, with the architecture as JSON in the metadata. docs/files.md gives the format.
local check = require "weft.check"
local core = require "weft.native"
local encoding = require "weft.encoding"
local layer = require "weft.nn.layer"
local random = require "weft.random"
local sealed = require "weft.sealed"
local util = require "weft.util"

local storage = {}

local FORMAT = { name = "weft-model", version = 1, what = "model" }

---A model as its layers' options. Layers are numbered as they are finished, so one that is used twice stays one.
local function describe(model, tensors)
  local numbers, count = {}, 0
  return encoding.encode(model, tensors, function(value, encode_fields)
    if type(value) == "function" then
      check.fail "nn.save: a model file holds no code, but this model has a plain function; define it with nn.layer"
    elseif numbers[value] then
      return { ["$same"] = numbers[value] }
    elseif layer.is_layer(value) then
      local fields = encode_fields(util.merge(value.options, { ["$layer"] = value.definition.name }))
      count = count + 1
      numbers[value] = count
      return fields
    end
  end)
end

local MOST_LAYERS = 10000

---Counts a shared layer each time that it is used, since layers that share each other can double at every level.
local function count_layers(value, counts)
  local count = counts[value] or 0
  for _, item in pairs(type(value) == "table" and not counts[value] and value or {}) do
    count = count + count_layers(item, counts)
  end
  return count
end

local function rebuild(architecture, tensors)
  local built, counts = {}, {}
  return encoding.decode(architecture, tensors, function(fields)
    local name = fields["$layer"]
    if fields["$same"] then
      return built[fields["$same"]] or check.fail "its architecture is damaged"
    elseif not name then
      return fields
    elseif not layer.constructors[name] then
      check.fail("it uses the layer %s; define that with nn.layer before loading", check.describe(name))
    end
    fields["$layer"] = nil
    local count = 1 + count_layers(fields, counts)
    if count > MOST_LAYERS then
      check.fail("it has over %d layers", MOST_LAYERS)
    end
    local result = layer.constructors[name](fields)
    built[#built + 1], counts[result] = result, count
    return result
  end)
end

---Writes a model's architecture, tensors and `notes` as data.
---@param path string
---@param model weft.Layer
function storage.save(path, model)
  if not layer.is_layer(model) then
    check.fail("nn.save: expected a file name and a model, got %s", check.describe(model))
  elseif not check.value("nn.save", "the file name", path, "text"):find "%.safetensors$" then
    check.fail("nn.save: the name must end in .safetensors, got %s", path)
  end
  local tensors = model:state()
  local architecture = describe(model, tensors)
  -- A model that was edited after it was built would load as something else.
  check.within("nn.save: the model's options no longer describe it", storage.assemble, architecture, tensors, model)
  sealed.write(path, FORMAT, tensors, {
    architecture = architecture,
    notes = core.json_encode(model.notes or {}),
  })
end

local function layer_names(model)
  return table.concat(util.map(model:all_layers(), tostring), "\n")
end

---Builds a model from its description and its tensors, and leaves the default generator as it was.
---@param architecture string
---@param tensors table<string, weft.Tensor>
---@param original? weft.Layer which it must equal
---@return weft.Layer
function storage.assemble(architecture, tensors, original)
  local generator = random.default()
  local step = generator.step
  ---@type any
  local model = rebuild(architecture, tensors)
  generator.step = step
  if not layer.is_layer(model) then
    check.fail "its architecture is damaged"
  elseif original and layer_names(model) ~= layer_names(original) then
    check.fail "a layer was replaced after building; make a new model from the parts, as with nn.sequential"
  end
  local fields, own = model:plain_fields(), original and original:plain_fields()
  for _, path in ipairs(own and util.names(util.merge(fields, own)) or {}) do
    if own and check.describe(fields[path]) ~= check.describe(own[path]) then
      check.fail("the field %s was set after building; keep such a value in a tensor, an option or notes", path)
    end
  end
  local state = {}
  for name, tensor in pairs(tensors) do
    state[name] = name:sub(1, 1) ~= "$" and tensor or nil
  end
  return model
    :to(function(path)
      return state[path] and state[path]:dtype() or "f32"
    end)
    :set_state(state)
end

---Reads a model, in evaluation mode. Nothing in the file is run as code.
---@param path string
---@return weft.Layer
function storage.load(path)
  check.value("nn.load", "the file name", path, "text")
  local tensors, metadata = check.within("nn.load", sealed.read, path, FORMAT)
  local budget = 2 ^ 26 -- a wrong size must not fill the machine's memory before the shapes are compared
  for _, tensor in pairs(tensors) do
    budget = budget + 64 * tensor:size() + 4096
  end
  local architecture = metadata.architecture or "0"
  local model =
    check.within("nn.load: " .. path, core.with_memory_budget, budget, storage.assemble, architecture, tensors)
  local notes = core.json_decode(metadata.notes or "[]", path)
  model.notes = type(notes) == "table" and next(notes) and notes or nil
  return model:eval()
end

return storage
