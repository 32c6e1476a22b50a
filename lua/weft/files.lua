-- Files of tensors, images, JSON and text. Every write is atomic: a failure leaves the earlier file whole.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local files = {}

local LARGEST_JSON = 64 * 2 ^ 20

---@param path string
---@return string
local function extension_of(path)
  return (path:match "%.([^./]*)$" or ""):lower()
end

---@param path string
---@return "file"|"folder"|nil
function files.kind(path)
  return core.path_kind(path)
end

---@param folder string
---@param name string
---@return string
function files.join(folder, name)
  return folder:gsub("/+$", "") .. "/" .. name
end

---The bytes of a text file, without a byte-order mark.
---@param path string
---@param limit integer in bytes
---@return string
function files.read_text(path, limit)
  return (core.read_file(path, limit):gsub("^\239\187\191", ""))
end

---@param path string
---@param text string
function files.write_text(path, text)
  core.write_file(path, text)
end

---@param path string
---@return any
function files.read_json(path)
  return core.json_decode(files.read_text(path, LARGEST_JSON), path)
end

---Numbers read back exactly; NaN and infinity become null.
---@param path string
---@param value any
function files.write_json(path, value)
  core.write_file(path, core.json_encode(value, true):gsub(":\t", ": "):gsub("\t", "  ") .. "\n")
end

---Writes named tensors to a safetensors file, one tensor to a .npy file, or a u8 or u16 image to a .png file.
---@param path string
---@param value weft.Tensor|table<string, weft.Tensor>
---@param metadata? table<string, string> for safetensors only
function files.save(path, value, metadata)
  local extension = extension_of(check.value("weft.save", "the file name", path, "text"))
  if extension == "npy" or extension == "png" then
    if metadata ~= nil then
      check.fail("weft.save: a .%s file cannot hold metadata; use .safetensors", extension)
    end
    check.value("weft.save", "what a ." .. extension .. " file holds", value, "tensor")
    if extension == "npy" then
      return check.within("weft.save", core.write_npy, path, value)
    end
    return check.within("weft.save", core.write_file, path, check.within("weft.save", core.encode_png, value))
  elseif extension ~= "safetensors" then
    check.fail("weft.save: the name must end in .safetensors, .npy or .png, got %s", path)
  elseif type(value) ~= "table" then
    check.fail("weft.save: a safetensors file holds named tensors, as in { x = x }, got %s", check.describe(value))
  end
  for name, tensor in pairs(value) do
    check.value("weft.save", "a tensor's name", name, "text")
    check.value("weft.save", name, tensor, "tensor")
  end
  for name, text in pairs(check.value("weft.save", "metadata", metadata, { "table", {} })) do
    check.value("weft.save", "metadata " .. check.value("weft.save", "a metadata name", name, "text"), text, "text")
  end
  local names = util.names(value)
  local tensors = util.map(names, function(name)
    return value[name]
  end)
  check.within("weft.save", core.write_safetensors, path, names, tensors, metadata and next(metadata) and metadata)
end

local READERS = { npy = core.read_npy, png = core.read_image, jpg = core.read_image, jpeg = core.read_image }

---Reads named tensors and their metadata from a safetensors file, one tensor from a .npy file, or an image
---{height, width, channels} from a PNG or JPEG file.
---@param path string
---@return any tensors
---@return table<string, string>? metadata
function files.load(path)
  local reader = READERS[extension_of(check.value("weft.load", "the file name", path, "text"))]
  return (reader or core.read_safetensors)(path)
end

return files
