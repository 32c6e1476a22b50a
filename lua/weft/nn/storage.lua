-- Model files: safetensors, with the architecture as JSON in the metadata. docs/files.md gives the format.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local layer = require "weft.nn.layer"
local random = require "weft.random"
local util = require "weft.util"

local storage = {}

local FORMAT, VERSION = "weft-model", 1

---Options as plain data. Layers are numbered as they are finished, so one that is used twice stays one.
local function describe(value, numbers, tensors)
  if core.is_tensor(value) then
    numbers.tensors = numbers.tensors + 1
    tensors["$" .. numbers.tensors] = value
    return { ["$tensor"] = "$" .. numbers.tensors }
  elseif type(value) == "function" then
    check.fail "nn.save: a model file holds no code, but this model has a plain function; define it with nn.layer"
  elseif type(value) == "number" and not util.is_finite(value) then
    return { ["$number"] = util.number_text(value) }
  elseif type(value) ~= "table" then
    return value
  elseif numbers[value] then
    return { ["$same"] = numbers[value] }
  end
  local is_layer = layer.is_layer(value)
  local fields = is_layer and value.options or value
  local list = util.map(fields, function(item)
    return describe(item, numbers, tensors)
  end)
  local named = {}
  for _, name in ipairs(util.names(fields)) do
    named[name] = describe(fields[name], numbers, tensors)
  end
  if is_layer then
    numbers.layers = numbers.layers + 1
    numbers[value], named["$layer"] = numbers.layers, value.definition.name
  end
  named["$list"] = #list > 0 and next(named) and list or nil
  return next(named) and named or list
end

local SPECIAL_NUMBERS = { inf = math.huge, ["-inf"] = -math.huge, nan = 0 / 0 }

local function rebuild(value, built, tensors)
  if type(value) ~= "table" then
    return value
  elseif value["$tensor"] or value["$same"] or value["$number"] then
    return tensors[value["$tensor"]]
      or built[value["$same"]]
      or SPECIAL_NUMBERS[value["$number"]]
      or check.fail "its architecture is damaged"
  end
  local fields = util.map(value["$list"] or value, function(item)
    return rebuild(item, built, tensors)
  end)
  for _, name in ipairs(util.names(value)) do
    if name:sub(1, 1) ~= "$" then
      fields[name] = rebuild(value[name], built, tensors)
    end
  end
  local name = value["$layer"]
  if not name then
    return fields
  elseif not layer.constructors[name] then
    check.fail("it uses the layer %s; define that with nn.layer before loading", check.describe(name))
  end
  local result = layer.constructors[name](fields)
  built[#built + 1] = result
  return result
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
  local architecture = core.json_encode(describe(model, { layers = 0, tensors = 0 }, tensors))
  -- A model that was edited after it was built would load as something else.
  check.within("nn.save: the model's options no longer describe it", storage.assemble, architecture, tensors, model)
  files.save(path, tensors, {
    format = FORMAT,
    version = tostring(VERSION),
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
  local model = rebuild(core.json_decode(architecture, "architecture"), {}, tensors)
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
  local tensors, metadata = core.read_safetensors(check.value("nn.load", "the file name", path, "text"))
  local version = tonumber(metadata.version)
  if metadata.format ~= FORMAT or type(metadata.architecture) ~= "string" or not version then
    check.fail("nn.load: %s holds tensors but no model; read it with weft.load", path)
  elseif version > VERSION then
    check.fail(
      "nn.load: %s has model format %s, and this Weft reads up to %d; upgrade Weft",
      path,
      metadata.version,
      VERSION
    )
  end
  local model = check.within("nn.load: " .. path, storage.assemble, metadata.architecture, tensors)
  local notes = core.json_decode(metadata.notes or "[]", path)
  model.notes = type(notes) == "table" and next(notes) and notes or nil
  return model:eval()
end

return storage
