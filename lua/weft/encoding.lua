-- Lua values as JSON beside named tensors, for model files, shards and checkpoints. docs/files.md gives the form.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local encoding = {}

local SPECIAL_NUMBERS = { inf = math.huge, ["-inf"] = -math.huge, nan = 0 / 0 }
local DATA_TYPES = { number = true, string = true, boolean = true }

---A copy of the data in `value`, without functions and without the tables that lead back to themselves.
---@param value any
---@param stand_in? fun(value: table): table? gives what to copy in place of a table
---@return any
function encoding.plain(value, stand_in)
  local open = {}
  local function copy(item)
    if type(item) ~= "table" or open[item] then
      return (DATA_TYPES[type(item)] or core.is_tensor(item) or nil) and item
    end
    local result = {}
    open[item] = true
    for key, field in pairs(stand_in and stand_in(item) or item) do
      result[key] = (type(key) == "string" or type(key) == "number" or nil) and copy(field)
    end
    open[item] = nil
    return result
  end
  return copy(value)
end

---@param value any
---@param tensors table<string, weft.Tensor> gains the tensors in `value`, as "$1", "$2" and so on
---@param special? fun(value: table|function, encode_fields: function): table? encodes values of its own
---@return string
function encoding.encode(value, tensors, special)
  local names, count = {}, 0
  local encode
  local function encode_fields(fields)
    local list, named = {}, {}
    while rawget(fields, #list + 1) ~= nil do
      list[#list + 1] = encode(fields[#list + 1])
    end
    local others = {}
    for key in pairs(fields) do
      others[#others + 1] = type(key) == "number" and not list[key] and list[key] ~= false and key or nil
    end
    table.sort(others)
    named["$sparse"] = others[1] and util.map(others, function(key)
      return { key, encode(fields[key]) }
    end)
    for _, name in ipairs(util.names(fields)) do
      named[name] = encode(fields[name])
    end
    named["$list"] = #list > 0 and next(named) and list or nil
    return next(named) and named or list
  end
  function encode(item)
    if core.is_tensor(item) then
      while not names[item] do
        count = count + 1
        names[item] = not tensors["$" .. count] and "$" .. count or nil
      end
      tensors[names[item]] = item
      return { ["$tensor"] = names[item] }
    elseif type(item) == "number" and not util.is_finite(item) then
      return { ["$number"] = util.number_text(item) }
    elseif DATA_TYPES[type(item)] then
      return item
    end
    return special and special(item, encode_fields)
      or type(item) == "table" and encode_fields(item)
      or check.fail("a file holds data only, and cannot hold %s", check.describe(item))
  end
  return core.json_encode(encode(value))
end

---@param text string
---@param tensors table<string, weft.Tensor>
---@param finish? fun(fields: table): any turns each table, once its fields are decoded, into its value
---@return any
function encoding.decode(text, tensors, finish)
  local function decode(value)
    if type(value) ~= "table" then
      return value
    elseif value["$tensor"] or value["$number"] then
      return tensors[value["$tensor"]] or SPECIAL_NUMBERS[value["$number"]] or check.fail "its description is damaged"
    end
    local fields = util.map(check.value("its description", "$list", value["$list"], { "table", value }), decode)
    for _, pair in ipairs(check.value("its description", "$sparse", value["$sparse"], { "list", {} })) do
      local key = check.value("its description", "a key", type(pair) == "table" and pair[1], "number")
      fields[key] = decode(pair[2])
    end
    for _, name in ipairs(util.names(value)) do
      if name ~= "$list" and name ~= "$sparse" then
        fields[name] = decode(value[name])
      end
    end
    return finish and finish(fields) or fields
  end
  return decode(core.json_decode(text, "its description"))
end

---The CRC-32 of named strings and tensors, as eight hexadecimal digits.
---@param texts table<string, string>
---@param tensors table<string, weft.Tensor>
---@return string
function encoding.checksum_parts(texts, tensors)
  local parts = {}
  for _, name in ipairs(util.names(texts)) do
    parts[#parts + 1] = ("%s=%s\n"):format(name, texts[name])
  end
  for _, name in ipairs(util.names(tensors)) do
    parts[#parts + 1] = ("%s:%s %s\n"):format(name, tensors[name]:dtype(), table.concat(tensors[name]:shape(), ","))
    parts[#parts + 1] = tensors[name]
  end
  return ("%08x"):format(core.checksum(parts))
end

---The checksum of any data.
---@param value any
---@return string
function encoding.checksum(value)
  local tensors = {}
  return encoding.checksum_parts({ value = encoding.encode(value, tensors) }, tensors)
end

---Names the first field in which two values that JSON can hold differ.
---@param stored any
---@param wanted any
---@param path? string
---@return string? # such as "rig.inlet.radius is 0.01 there, and 0.02 here"; nil if they are the same
function encoding.difference(stored, wanted, path)
  if type(stored) ~= "table" or type(wanted) ~= "table" then
    local there, here = check.describe(stored), check.describe(wanted)
    return stored ~= wanted
        and (stored == stored or wanted == wanted)
        and ("%s is %s there, and %s here"):format(path or "it", there, here)
      or nil
  end
  ---@type (string|integer)[]
  local keys = util.names(util.merge(stored, wanted))
  for position = 1, math.max(#stored, #wanted) do
    keys[#keys + 1] = position
  end
  for _, key in ipairs(keys) do
    local found = encoding.difference(stored[key], wanted[key], (path and path .. "." or "") .. key)
    if found then
      return found
    end
  end
  return nil
end

return encoding
