-- Safetensors files that state their format and its version, and carry a checksum of all that they hold.
local check = require "weft.check"
local core = require "weft.native"
local encoding = require "weft.encoding"
local util = require "weft.util"

local sealed = {}

---@class weft.Format
---@field name string
---@field version integer the one that is written, and the newest that is read
---@field what string as messages call such a file

---Fails unless `stated` names the format, in a version that this Weft reads.
---@param path string
---@param format weft.Format
---@param stated any a table with `format` and `version`
function sealed.check_format(path, format, stated)
  local version = type(stated) == "table" and stated.format == format.name and tonumber(stated.version)
  if not version then
    check.fail("%s holds no %s", path, format.what)
  elseif version > format.version then
    check.fail(
      "%s has %s format %s, and this Weft reads up to %d; upgrade Weft",
      path,
      format.what,
      stated.version,
      format.version
    )
  end
end

---@param path string
---@param format weft.Format
---@param tensors table<string, weft.Tensor>
---@param texts table<string, string>
function sealed.write(path, format, tensors, texts)
  local metadata = util.merge(texts, { format = format.name, version = tostring(format.version) })
  metadata.checksum = encoding.checksum_parts(metadata, tensors)
  local names = util.names(tensors)
  local values = util.map(names, function(name)
    return tensors[name]
  end)
  core.write_safetensors(path, names, values, metadata)
end

---A file without a checksum, as another program may write it, is taken on trust.
---@param path string
---@param format weft.Format
---@return table<string, weft.Tensor> tensors
---@return table<string, string> texts
function sealed.read(path, format)
  local tensors, metadata = core.read_safetensors(path)
  sealed.check_format(path, format, metadata)
  for name, text in pairs(metadata) do
    check.value(path, "metadata " .. name, text, "text")
  end
  local stated = metadata.checksum
  metadata.checksum = nil
  if stated and stated ~= encoding.checksum_parts(metadata, tensors) then
    check.fail("%s is damaged: what it holds does not match its checksum", path)
  end
  return tensors, metadata
end

return sealed
