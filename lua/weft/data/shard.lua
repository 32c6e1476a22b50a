-- One file of a stored data set. A sample is read from it without loading the others.
local check = require "weft.check"
local core = require "weft.native"
local encoding = require "weft.encoding"
local sealed = require "weft.sealed"
local util = require "weft.util"

local shard = {}

local FORMAT = { name = "weft-shard", version = 1, what = "shard" }
local LISTS = "$lists"

---@class weft.Shard
---@field path string
---@field stamp string
---@field names string[] its fields
---@field entries table<string, { offset: integer, row_bytes: integer, shape: integer[], dtype: string }>

---The fields that are lists become one row of JSON for each sample, padded with spaces.
local function list_rows(lists, count, tensors)
  local rows, width = {}, 0
  for sample = 1, count do
    local items = {}
    for name, list in pairs(lists) do
      items[name] = list[sample]
    end
    rows[sample] = encoding.encode(items, tensors)
    width = math.max(width, #rows[sample])
  end
  local padded = util.map(rows, function(row)
    return row .. (" "):rep(width - #row)
  end)
  return core.bytes_to_tensor(table.concat(padded)):reshape(count, width)
end

---@param path string
---@param samples weft.DataSet
---@param identity string of the whole set, and of this shard's place in it
function shard.write(path, samples, identity)
  local tensors, lists = {}, {}
  for name, field in pairs(samples.fields) do
    (core.is_tensor(field) and tensors or lists)[name] = field
  end
  tensors[LISTS] = list_rows(lists, samples:size(), tensors)
  sealed.write(path, FORMAT, tensors, { identity = identity, fields = core.json_encode(util.names(samples.fields)) })
end

local function read_bytes(path, offset, count, dtype)
  local values = core.zeros({ count }, dtype)
  core.copy_mapped(path, { offset }, { values })
  return values
end

---Reads the whole file once, to check it, and notes where its tensors lie.
---@param path string
---@param identity string
---@param count integer the samples that it must hold
---@return weft.Shard
function shard.open(path, identity, count)
  local _, stamp = core.file_stamp(path)
  local tensors, texts = sealed.read(path, FORMAT)
  if texts.identity ~= identity or not tensors[LISTS] or #tensors[LISTS] ~= count then
    check.fail("%s belongs to another campaign, or to another place in this one", path)
  end
  local header_bytes = read_bytes(path, 0, 1, "i64"):item()
  local header, entries = core.json_decode(core.tensor_to_bytes(read_bytes(path, 8, header_bytes, "u8")), path), {}
  for name, tensor in pairs(tensors) do
    local span = header[name].data_offsets
    entries[name] = {
      offset = 8 + header_bytes + span[1],
      row_bytes = math.floor((span[2] - span[1]) / count),
      shape = tensor:shape(),
      dtype = tensor:dtype(),
    }
  end
  return { path = path, stamp = stamp, names = core.json_decode(texts.fields or "[]", path), entries = entries }
end

---Room for `count` samples of a field: a tensor, or an empty list.
---@param file weft.Shard
---@param name string
---@param count integer
---@return any
function shard.room(file, name, count)
  local entry = file.entries[name]
  return entry and core.zeros(util.merge(entry.shape, { count }), entry.dtype) or {}
end

local function tensors_of(file)
  return setmetatable({}, {
    __index = function(_, name)
      local entry = file.entries[name]
      local tensor = entry and core.zeros(entry.shape, entry.dtype)
      core.copy_mapped(file.path, { entry and entry.offset }, { tensor })
      return tensor
    end,
  })
end

---Copies `count` samples from the row `first` of the file to the place `place` of the batch's fields.
---@param file weft.Shard
---@param first integer
---@param count integer
---@param batch table<string, any>
---@param place integer
function shard.read(file, first, count, batch, place)
  if select(2, core.file_stamp(file.path)) ~= file.stamp then
    check.fail("%s was changed or removed while it was in use", file.path)
  end
  local offsets, targets, lists = {}, {}, {}
  local function want(name, target)
    local entry = file.entries[name]
    offsets[#offsets + 1], targets[#targets + 1] = entry.offset + (first - 1) * entry.row_bytes, target
    return target
  end
  for name, field in pairs(batch) do
    if core.is_tensor(field) then
      want(name, field:narrow(1, place, count))
    else
      lists[name] = field
    end
  end
  local rows = next(lists) and want(LISTS, shard.room(file, LISTS, count)) or {}
  core.copy_mapped(file.path, offsets, targets)
  for row = 1, #rows do
    local items = encoding.decode(core.tensor_to_bytes(rows[row]), tensors_of(file))
    for name, list in pairs(lists) do
      list[place + row - 1] = items[name]
    end
  end
end

return shard
