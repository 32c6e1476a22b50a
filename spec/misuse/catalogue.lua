-- Finds the public functions: those in the `weft` table, the methods of the objects met, and the arguments with which
-- the examples in the manual call them.
local core = require "weft.native"
local files = require "weft.files"
local guard = require "weft.guard"
local util = require "weft.util"
local weft = require "weft"

---@class Entry
---@field name string
---@field action function
---@field object? table for a method
---@field example? table the arguments of a call that makes sense

local catalogue = { entries = {} }
local by_action, seen = {}, {}
local LAYERS_OWN = { build = true, forward_into = true } -- which only a layer itself calls
local LIBRARY = debug.getinfo(util.merge, "S").source:gsub("util%.lua$", "")

local function add(name, action, object)
  if not by_action[action] then
    by_action[action] = { name = name, action = action, object = object }
    table.insert(catalogue.entries, by_action[action])
  end
end

local function add_module(module, prefix)
  seen[module] = true
  for _, name in ipairs(util.names(module)) do
    local value = module[name]
    if type(value) == "function" then
      add(prefix .. name, value)
    elseif type(value) == "table" and not seen[value] then
      add_module(value, prefix .. name .. ".")
    end
  end
end

---Adds the methods of a value, if it is an object of a new class.
function catalogue.meet(value)
  local class = type(value) == "table" and getmetatable(value)
  if type(class) ~= "table" or seen[class] then
    return
  end
  seen[class] = true
  local methods = type(class.__index) == "table" and class.__index or class
  for _, name in ipairs(util.names(methods)) do
    local source = type(methods[name]) == "function" and debug.getinfo(guard.original(methods[name]), "S").source or ""
    if source:sub(1, #LIBRARY) == LIBRARY and not (name:find "^_" or LAYERS_OWN[name]) then
      add(source:sub(#LIBRARY + 1, -5) .. ":" .. name, methods[name], core.keep(value))
    end
  end
end

---Copies plain tables, and shares objects and tensors.
function catalogue.copy(value, depth)
  if type(value) ~= "table" or getmetatable(value) or depth == 0 then
    return value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = catalogue.copy(item, (depth or 6) - 1)
  end
  return copy
end

local function arguments_at(level, frame)
  local arguments = { n = frame.nparams }
  for position = 1, frame.nparams do
    arguments[position] = select(2, debug.getlocal(level, position))
  end
  while frame.isvararg and debug.getlocal(level, frame.nparams - arguments.n - 1) do
    arguments[arguments.n + 1] = select(2, debug.getlocal(level, frame.nparams - arguments.n - 1))
    arguments.n = arguments.n + 1
  end
  return arguments
end

local function note_call()
  local action = debug.getinfo(2, "f").func
  local entry, caller = by_action[action], debug.getinfo(3, "S")
  local is_from_page = caller and caller.source:find "%.md$"
  if entry and entry.example or not (is_from_page or entry and not entry.object) then
    return
  end
  local frame = debug.getinfo(2, "Su")
  local arguments = frame.what == "Lua" and arguments_at(3, frame)
  catalogue.meet(arguments and arguments[1])
  -- The library's own functions, given as arguments, are not public.
  if arguments and by_action[action] and (is_from_page or type(arguments[1]) ~= "function") then
    by_action[action].example = core.keep(catalogue.copy(arguments))
  end
end

---Runs the whole programs in a folder of pages, and notes the first call of each function, and of each method that
---the pages themselves call.
function catalogue.learn_from(folder)
  for _, page in ipairs(files.list(folder)) do
    local text = page:find "%.md$" and files.read_text(files.join(folder, page), 2 ^ 24) or ""
    for example in text:gmatch '```lua\n(local weft = require "weft"\n.-)```' do
      debug.sethook(note_call, "c")
      pcall(assert(load(example, "=" .. page))) -- spec/docs_spec.lua checks that they work
      debug.sethook()
    end
  end
end

add_module(weft, "weft.")
for _, name in ipairs(util.names(core.methods)) do
  add("tensor:" .. name, core.methods[name], weft.ones(2, 3))
end

return catalogue
