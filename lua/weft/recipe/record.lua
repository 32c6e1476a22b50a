-- run.json: what a run was given, so that it can be resumed, repeated and compared.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local encoding = require "weft.encoding"
local files = require "weft.files"
local parameters = require "weft.recipe.parameters"
local sealed = require "weft.sealed"
local util = require "weft.util"
local version = require "weft.version"

local record = { FILE = "run.json", RECIPE = "recipe.lua" }

local FORMAT = { name = "weft-run", version = 1, what = "run" }
-- No reader looks deeper into a folder than this.
local DEEPEST = 4

---@class weft.RunRecord
---@field recipe string its name
---@field recipe_sha256? string absent for lines typed at a prompt
---@field arguments table<string, string> as typed
---@field parameters table with the defaults
---@field inputs table<string, { path: string, sha256: string }> by parameter
---@field modules? table<string, string> their hashes, by name
---@field weft string
---@field threads integer
---@field ranks integer
---@field finished boolean
---@field seconds? number

---Lines as sha256sum prints them. Folders of runs are passed over, since they change as recipes run.
local function list_hashes(folder, prefix, depth, lines)
  for _, name in ipairs(files.list(folder)) do
    local path = files.join(folder, name)
    if core.file_stamp(path) then
      lines[#lines + 1] = ("%s  %s%s\n"):format(core.hash_file(path), prefix, name)
    elseif files.kind(path) == "folder" and depth < DEEPEST and not files.kind(files.join(path, record.FILE)) then
      list_hashes(path, prefix .. name .. "/", depth + 1, lines)
    end
  end
  return lines
end

---The SHA-256 of a file, or of the list of those of a folder's files; nil if the path is neither.
---@param path string
---@return string?
function record.hash(path)
  if files.kind(path) == "folder" then
    return core.hash_text(table.concat(list_hashes(path, "", 1, {})))
  end
  return core.file_stamp(path) and core.hash_file(path) or nil
end

---The user's own Lua modules that the recipe has loaded so far, since they are part of the experiment.
local function module_hashes()
  local hashes = {}
  for _, name in ipairs(util.names(package.loaded)) do
    local path = not (name .. "."):find "^weft%." and package.searchpath(name, package.path)
    hashes[name] = path and record.hash(path) or nil
  end
  return hashes
end

---@param definition weft.RecipeDefinition
---@param texts table<string, string>
---@param values table
---@param source? string the recipe's text
---@return weft.RunRecord
function record.new(definition, texts, values, source)
  local own, arguments, inputs = {}, {}, {}
  for name, value in pairs(values) do
    if parameters.decides_result(definition, name) then
      own[name], arguments[name] = value, texts[name]
      local hash = type(value) == "string"
        and type(parameters.rules(definition)[name][1]) == "string"
        and record.hash(value)
      inputs[name] = hash and { path = core.absolute_path(value), sha256 = hash } or nil
    end
  end
  return {
    format = FORMAT.name,
    version = FORMAT.version,
    recipe = definition.name,
    recipe_sha256 = source and core.hash_text(source),
    arguments = arguments,
    parameters = own,
    inputs = inputs,
    modules = module_hashes(),
    weft = version,
    interpreter = rawget(_G, "jit") and "LuaJIT" or _VERSION,
    vector_code = core.simd,
    threads = core.threads(),
    ranks = cluster.size,
    started = os.date "!%Y-%m-%dT%H:%M:%SZ",
    finished = false,
  }
end

---@param folder string
---@return weft.RunRecord
function record.read(folder)
  local path = files.join(folder, record.FILE)
  if not files.kind(path) then
    check.fail_in_file("%s is not the folder of a run: it has no %s", folder, record.FILE)
  end
  local stored = files.read_json(path)
  sealed.check_format(path, FORMAT, stored)
  for name, rule in pairs {
    recipe = "text",
    arguments = "table",
    parameters = "table",
    inputs = "table",
    threads = "count",
  } do
    check.value(path, name, stored[name], rule)
  end
  return stored
end

local function experiment_of(run)
  local inputs = {}
  for name, input in pairs(run.inputs) do
    inputs[name] = type(input) == "table" and input.sha256
  end
  local experiment = {
    name = run.recipe,
    parameters = run.parameters,
    ["recipe's hash"] = run.recipe_sha256,
    ["hash of"] = inputs,
    modules = run.modules,
  }
  return core.json_decode(core.json_encode(experiment), record.FILE)
end

---The first difference between two experiments; nil if one may resume the other.
---@param stored weft.RunRecord
---@param wanted weft.RunRecord
---@return string?
function record.difference(stored, wanted)
  local there, here = experiment_of(stored), experiment_of(wanted)
  return encoding.difference(there.parameters, here.parameters) or encoding.difference(there, here)
end

---Every value in a run's metrics, by its path. A list's items are numbered from 1.
---@param folder string
---@return table<string, number|string|boolean>
function record.metrics(folder)
  local flat = {}
  local function add(value, path)
    if type(value) ~= "table" then
      flat[path] = value
      return
    end
    for key, item in pairs(value) do
      add(item, path == "" and tostring(key) or path .. "." .. key)
    end
  end
  add(util.merge(check.value(folder, "metrics.json", files.read_json(files.join(folder, "metrics.json")), "table")), "")
  return flat
end

return record
