-- Completion of variables, fields, methods, option names and file names. It never calls the user's functions.
local core = require "weft.native"
local files = require "weft.files"
local source = require "weft.repl.source"
local util = require "weft.util"

local complete = {}

local KEYWORDS =
  "and break do else elseif end false for function if in local nil not or repeat return then true until while"
local LONGEST_CHAIN = 20

---The tables in which a value's fields are found, nearest first.
local function tables_of(value)
  local tables = {}
  value = core.is_tensor(value) and core.methods or value
  while value ~= nil and #tables < LONGEST_CHAIN do
    tables[#tables + 1] = type(value) == "table" and value or nil
    local parent = rawget(debug.getmetatable(value) or {}, "__index")
    value = type(parent) == "table" and parent or nil
  end
  return tables
end

local function field_of(value, key)
  if core.is_tensor(value) and (key == "grad" or type(key) == "number") then
    return value -- which has the same methods
  end
  for _, holder in ipairs(tables_of(value)) do
    if rawget(holder, key) ~= nil then
      return rawget(holder, key)
    end
  end
end

---The value of the path, such as `runs[2].mesh`, with which the text ends.
---@param text string
---@param workspace table
---@return any
function complete.value_before(text, workspace)
  local callee = text:match "^(.-) ?%b()$" or text:match "^(.-) ?%b{}$"
  if callee then -- a call is not made, but any tensor can stand for one that it would return
    local action = complete.value_before(callee, workspace)
    local gives_tensor = type(action) == "function" and require("weft.help").signature(action):find "%-> Tensor$"
    return gives_tensor and core.tensor(0) or nil
  end
  local holder, key = text:match "^(.*[^.])[.:]([%a_][%w_]*)$"
  if not holder then
    holder, key = text:match "^(.+)%[(%d+)%]$"
  end
  if holder then
    return field_of(complete.value_before(holder, workspace), tonumber(key) or key)
  end
  return field_of(workspace, text:match "[%w_]*$")
end

local function fields_of(value, only_methods)
  local names = { grad = core.is_tensor(value) and not only_methods or nil }
  for _, holder in ipairs(tables_of(value)) do
    for name, field in next, holder do
      if type(name) == "string" and name:find "^%a[%w_]*$" and (not only_methods or type(field) == "function") then
        names[name] = true
      end
    end
  end
  return names
end

local function paths_in(folder)
  local names = {}
  local listed, entries = pcall(files.list, folder == "" and "." or folder)
  for _, name in ipairs(listed and entries or {}) do
    names[name .. (files.kind(folder .. name) == "folder" and "/" or "")] = true
  end
  return names
end

---The brackets that are still open, as { sign, position }, and the text of a string that is.
local function still_open(text)
  local brackets = {}
  local token, first, last = source.token(text, 1)
  while token do
    if last > #text then
      return brackets, token:sub(2)
    elseif token == "(" or token == "{" then
      brackets[#brackets + 1] = { token, first }
    elseif token == ")" or token == "}" then
      brackets[#brackets] = nil
    end
    token, first, last = source.token(text, last + 1)
  end
  return brackets
end

---The function whose arguments the text ends in.
---@param text string
---@param workspace table
---@return any
function complete.callee(text, workspace)
  local brackets = still_open(text)
  local inner, outer = brackets[#brackets], brackets[#brackets - 1]
  local call = inner and text:sub(1, inner[2] - 1):find "[(,]%s*$" and outer and outer[1] == "(" and outer or inner
  return call and complete.value_before(text:sub(1, call[2] - 1):match "^(.-)%s*$", workspace)
end

local function candidates(text, workspace)
  local brackets, open_string = still_open(text)
  if open_string then
    local folder, start = open_string:match "^(.-)([^/]*)$"
    return start, paths_in(folder)
  end
  local start = text:match "[%w_]*$"
  local before = text:sub(1, #text - #start)
  if before:find "[.:]$" and not before:find "%.%.$" then
    return start, fields_of(complete.value_before(before:sub(1, -2), workspace), before:find ":$")
  end
  local in_braces = #brackets > 0 and brackets[#brackets][1] == "{" and before:find "[{,]%s*$"
  local callee, options = in_braces and complete.callee(before, workspace), {}
  for _, name in ipairs(type(callee) == "function" and require("weft.help").option_names(callee) or {}) do
    options[name .. " = "] = name:sub(1, #start) == start or nil
  end
  if next(options) then
    return start, options
  end
  local names = fields_of(workspace)
  for keyword in KEYWORDS:gmatch "%S+" do
    names[keyword] = true
  end
  return start, names
end

---@param text string what stands before the cursor
---@param workspace table
---@return string[] matches sorted
---@return string start the end of the text, with which they all start
function complete.matches(text, workspace)
  local start, names = candidates(text, workspace)
  local matches = {}
  for _, name in ipairs(util.names(names)) do
    matches[#matches + 1] = name:sub(1, #start) == start and name or nil
  end
  return matches, start
end

return complete
