-- Finds the argument of a call that is not what its annotation says.
local annotations = require "weft.help.annotations"
local catalogue = require "weft.help.catalogue"
local check = require "weft.check"
local core = require "weft.native"
local jet = require "weft.jet"
local util = require "weft.util"

local DEEPEST = 6

local function is_callable(value)
  return type(value) == "function" or type(value) == "table" and (getmetatable(value) or {}).__call ~= nil
end

local function is_whole(value)
  return type(value) == "number" and value % 1 == 0
end

local function is_tensor(value)
  return core.is_tensor(value) or jet.is_jet(value)
end

local TESTS = { ["function"] = is_callable, integer = is_whole, ["weft.Tensor"] = is_tensor }
local LUA_TYPES = { ["nil"] = true, boolean = true, number = true, string = true, table = true }

local function alternatives(kind)
  local masked, parts = kind, {}
  for _, group in ipairs { "%b()", "%b{}", "%b<>", '%b""' } do
    masked = masked:gsub(group, function(inside)
      return ("_"):rep(#inside)
    end)
  end
  for first, last in masked:gmatch "()[^| ][^|]*()" do
    parts[#parts + 1] = kind:sub(first, last - 1):gsub(" +$", "")
  end
  return kind:find "^fun%(" and { "function" } or parts
end

local function in_words(kind)
  local words = util.map(alternatives((kind:gsub("%?$", ""))), function(part)
    local name = part:find "%[%]$" and "list" or part:find "^[{t]" and "table" or part:gsub("^weft%.", "")
    name = name == "integer" and "whole number" or name == "Tensor" and "tensor" or name
    return name:find '^"' and name or (name:find "^[AEIOU]" and "an " or "a ") .. name
  end)
  return table.concat(words, " or ")
end

local find

local function find_in_items(items, values, prefix, depth)
  for position, item in ipairs(items) do
    local value = rawget(values, prefix == "" and position or item.name)
    local may_be_nil = item.optional or item.name == "..." or prefix ~= "" and getmetatable(values)
    local is_checked = not item.name:find "^%[" and not (value == nil and may_be_nil)
    local name = item.name == "..." and "argument " .. position or item.name
    local found = is_checked and find(item.type, value, prefix .. name, depth + 1)
    if found then
      return found
    end
  end
end

---Whether the value itself is of one plain type, and then what is wrong inside it.
local function compare(kind, value, path, depth)
  local class, alias, item = catalogue.classes[kind], catalogue.aliases[kind], kind:match "^(.*)%[%]$"
  if TESTS[kind] then
    return TESTS[kind](value)
  elseif LUA_TYPES[kind] or kind:find "^table<" or kind:find '^"' then
    return type(value) == kind:match "^%l*" or type(value) == "string" and kind == '"' .. value .. '"'
  elseif not item and (alias or kind:find "^%(") then
    local found = find(alias and alias.type or kind:sub(2, -2), value, path, depth + 1)
    return not found or found.path ~= path, found
  elseif not (item or class or kind:find "^{") then
    return true
  elseif type(value) ~= "table" or class and next(class.methods) and not getmetatable(value) then
    return false
  elseif not item then
    local fields = class and catalogue.fields(class) or annotations.typed_names(kind:sub(2, -2))
    return true, find_in_items(fields, value, path .. ".", depth)
  end
  for position = 1, #value do
    local found = find(item, value[position], ("%s[%d]"):format(path, position), depth + 1)
    if found then
      return true, found
    end
  end
  return true
end

function find(kind, value, path, depth)
  if depth > DEEPEST or value == nil and kind:find "%?$" then
    return nil
  end
  local inner
  for _, part in ipairs(alternatives((kind:gsub("%?$", "")))) do
    local fits, found = compare(part, value, path, depth)
    if fits and not found then
      return nil
    end
    inner = inner or fits and found
  end
  return inner or { path = path, kind = kind, value = value }
end

---@param action function
---@param arguments any[]
---@return string? what is wrong, as "rig must be a Rig, got nil"
return function(action, arguments)
  local parameters = assert(catalogue.entry(action)).doc.parameters
  if debug.getlocal(action, 1) == "self" then
    if type(arguments[1]) ~= "table" or not getmetatable(arguments[1]) then
      return "a method is called with a colon, as in object:method()"
    end
    arguments = parameters[1] and parameters[1].name == "self" and arguments or { util.unpack(arguments, 2, 6) }
  end
  local found = find_in_items(parameters, arguments, "", 0)
  return found and ("%s must be %s, got %s"):format(found.path, in_words(found.kind), check.describe(found.value))
end
