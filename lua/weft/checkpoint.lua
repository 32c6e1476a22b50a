-- Checkpoints: all the data that a loop changes, saved now and then, and put back when the same loop starts again.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local encoding = require "weft.encoding"
local layer = require "weft.nn.layer"
local random = require "weft.random"
local sealed = require "weft.sealed"
local util = require "weft.util"

local FORMAT = { name = "weft-checkpoint", version = 1, what = "checkpoint" }

---@class weft.CheckpointFile
---@field path string
---@field every? number seconds between saves; 20 by default

---@class weft.Checkpoint
---@field path? string
---@field resumed boolean whether the state came from the file
---@field saved boolean whether the file exists
---@field package every number
---@field package due number
---@field package state table
---@field package originals table<string, any>
---@field package settings string
local Checkpoint = {}
Checkpoint.__index = Checkpoint

local function model_data(value)
  if not layer.is_layer(value) then
    return nil
  end
  local tensors = {}
  value:each_tensor(function(tensor, path)
    tensors[path] = tensor
  end)
  return { tensors = tensors, notes = value.notes }
end

local function snapshot(state)
  return encoding.plain({ state = state, generator = random.default() }, model_data)
end

---The tensors and tables in the state, by their paths.
local function objects_in(holder, prefix, objects, open)
  open[holder] = true
  for key, value in pairs(holder) do
    local path = prefix .. "/" .. tostring(key)
    if core.is_tensor(value) or type(value) == "table" and not open[value] then
      objects[path] = value
      if type(value) == "table" and not layer.is_layer(value) then
        objects_in(value, path, objects, open)
      end
    end
  end
  open[holder] = nil
  return objects
end

---The paths at which the loop has put another tensor or table than the one that it began with.
local function replaced_paths(checkpoint)
  local replaced = {}
  for path, object in pairs(objects_in(checkpoint.state, "", {}, {})) do
    replaced[path] = checkpoint.originals[path] and not rawequal(checkpoint.originals[path], object) or nil
  end
  return replaced
end

---What the loop changed in place is restored in place, so that all that refers to it sees the saved values. What the
---loop replaced is replaced, since the first object may be in use elsewhere.
local function restore(target, saved, prefix, replaced, open)
  if layer.is_layer(target) then
    target:set_state(saved.tensors).notes = saved.notes
    return
  end
  open[target] = true
  for key, value in pairs(target) do
    if saved[key] == nil and not open[value] and encoding.plain({ [key] = value })[key] ~= nil then
      target[key] = nil
    end
  end
  for key, value in pairs(saved) do
    local present, path = target[key], prefix .. "/" .. key
    if type(present) == "table" and type(value) == "table" and (getmetatable(present) or not replaced[path]) then
      restore(present, value, path, replaced, open)
    elseif not (core.is_tensor(present) and core.is_tensor(value)) then
      target[key] = core.keep(value)
    elseif replaced[path] then
      target[key] = value:requires_grad(present:requires_grad()):keep()
    elseif not core.is_computed(present) and not present:eq(value):all() then
      present:set(value)
    end
  end
  open[target] = nil
end

---Saves the state if enough time has passed. Call it between steps.
---@param now? boolean save in any case
function Checkpoint:update(now)
  if self.path and (now or core.clock() >= self.due) then
    if cluster.rank == 1 then
      local tensors = {}
      local state = encoding.encode(util.merge(snapshot(self.state), { replaced = replaced_paths(self) }), tensors)
      sealed.write(self.path, FORMAT, tensors, { state = state, settings = self.settings })
    end
    self.saved, self.due = true, core.clock() + self.every
  end
end

local function resume(checkpoint)
  local path = checkpoint.path
  local tensors, texts = sealed.read(path, FORMAT)
  local difference =
    encoding.difference(core.json_decode(texts.settings or "0", path), core.json_decode(checkpoint.settings, path))
  if difference then
    check.fail("%s is the checkpoint of another job: %s. Remove it, or name another file", path, difference)
  end
  local saved = check.within(path, encoding.decode, texts.state or "[]", tensors)
  check.within(path, autodiff.no_grad, restore, checkpoint.state, saved.state, "", saved.replaced or {}, {})
  restore(random.default(), saved.generator, "", {}, {})
end

---Puts `state` back as the file holds it, if the file exists. The state may hold models, optimisers, generators,
---tensors and plain data; the default generator is always saved. A file that began from another state is refused.
---@param file? string|weft.CheckpointFile without one, nothing is saved
---@param state table as it is before the first step
---@param settings? table other data that must be the same for the file to apply
---@return weft.Checkpoint
return function(file, state, settings)
  check.value("weft.checkpoint", "the state", state, "table")
  local checkpoint = setmetatable({ resumed = false, saved = false }, Checkpoint)
  if file == nil then
    return checkpoint
  end
  file = check.options(
    "weft.checkpoint",
    type(file) == "string" and { path = file } or file,
    { path = "text", every = { "size", 20, unit = "s" } }
  )
  local start = {}
  for name, part in pairs(snapshot(state).state) do
    start[tostring(name)] = encoding.checksum(part)
  end
  checkpoint.path, checkpoint.state, checkpoint.originals = file.path, state, objects_in(state, "", {}, {})
  checkpoint.every, checkpoint.due = file.every, core.clock() + file.every
  checkpoint.settings = encoding.encode(encoding.plain { settings = settings, start = start }, {})
  core.make_folder(file.path:match "^(.+)/" or ".")
  -- No rank may save before all have looked.
  local found = cluster.sum(core.path_kind(file.path) and 1 or 0)
  if found > 0 then
    resume(checkpoint)
    cluster.sum(0)
    checkpoint.resumed, checkpoint.saved = true, true
  end
  return checkpoint
end
