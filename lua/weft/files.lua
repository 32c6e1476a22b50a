-- Files of tensors, images, JSON and text. Every write is atomic: a failure leaves the earlier file whole.
local check = require "weft.check"
local core = require "weft.native"
local csv = require "weft.csv"
local util = require "weft.util"

local files = {}

local LARGEST_JSON = 64 * 2 ^ 20

---@param path string
---@return string
function files.extension(path)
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

---A key that sorts frame_2 before frame_10.
local function natural_key(name)
  return name:lower():gsub("0*(%d+)", function(digits)
    return ("%03d%s"):format(#digits, digits)
  end) .. "\1" .. name
end

---The names in a folder, without hidden ones, with numbers in their natural order.
---@param folder string
---@return string[]
function files.list(folder)
  local names, keys = core.list_folder(folder), {}
  for _, name in ipairs(names) do
    keys[name] = natural_key(name)
  end
  table.sort(names, function(a, b)
    return keys[a] < keys[b]
  end)
  return names
end

---The bytes of a text file, without a byte-order mark.
---@param path string
---@param limit integer in bytes
---@return string
function files.read_text(path, limit)
  local text = core.read_file(path, limit)
  if text:sub(1, 4096):find("\0", 1, true) then
    check.fail_in_file("%s is binary or UTF-16; save it as plain text in UTF-8", path)
  end
  return text:sub(1, 3) == "\239\187\191" and text:sub(4) or text
end

---@param path string
---@param text string
function files.write_text(path, text)
  core.write_file(path, text)
end

---The contents of a JSON file, as Lua values.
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
---A .csv file takes a tensor or named columns, and a .vtu file a mesh or a fill.
---@param path string
---@param value any
---@param metadata? table<string, string> for safetensors only
function files.save(path, value, metadata)
  local extension = files.extension(check.value("weft.save", "the file name", path, "text"))
  if metadata ~= nil and extension ~= "safetensors" then
    check.fail("weft.save: a .%s file cannot hold metadata; use .safetensors", extension)
  elseif extension == "csv" then
    return core.write_file(path, csv.encode(value))
  elseif extension == "vtu" then
    if type(value) ~= "table" or not (value.triangles or value.mesh) or not value.save then
      check.fail("weft.save: a .vtu file holds a mesh or a fill, got %s", check.describe(value))
    end
    return value:save(path)
  elseif extension == "npy" or extension == "png" then
    check.value("weft.save", "what a ." .. extension .. " file holds", value, "tensor")
    if extension == "npy" then
      return check.within("weft.save", core.write_npy, path, value)
    end
    return check.within("weft.save", core.write_file, path, check.within("weft.save", core.encode_png, value))
  elseif extension ~= "safetensors" then
    check.fail("weft.save: the name must end in .safetensors, .npy, .png, .csv or .vtu, got %s", path)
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
  local reader = READERS[files.extension(check.value("weft.load", "the file name", path, "text"))]
  return (reader or core.read_safetensors)(path)
end

return files
