-- Any value as text for the prompt: tables as the braces that would build them, cut to a readable size.
local core = require "weft.native"
local util = require "weft.util"

local DEEPEST, MOST_ITEMS, MOST_FIELDS, LONGEST_INNER_TEXT, SMALL_TENSOR = 3, 30, 60, 200, 6
local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["\r"] = "\\r", ['"'] = '\\"', ["\\"] = "\\\\" }

local function quoted(text)
  local shown = text:sub(1, LONGEST_INNER_TEXT):gsub('[%c"\\]', function(sign)
    return ESCAPES[sign] or ("\\%03d"):format(sign:byte())
  end)
  return '"' .. shown .. (#text > LONGEST_INNER_TEXT and ('"... (%s bytes)'):format(util.grouped(#text)) or '"')
end

local function has_own_text(value)
  local class = debug.getmetatable(value)
  return class ~= nil and rawget(class, "__tostring") ~= nil
end

---An object inside a table takes one line.
local function summary(value)
  local text = tostring(value)
  if core.is_tensor(value) then
    return text:find "\n" and value:size() <= SMALL_TENSOR and (text:gsub("%s+", " ")) or text:match "[^\n]*"
  end
  return (text:gsub("\n.*", " ..."))
end

local function other_keys(map, length)
  local keys = {}
  for key in next, map do
    if not (type(key) == "number" and key % 1 == 0 and key >= 1 and key <= length) then
      keys[#keys + 1] = key
    end
  end
  table.sort(keys, function(a, b)
    if type(a) ~= type(b) then
      return type(a) < type(b)
    end
    return type(a) == "number" and a < b or type(a) ~= "number" and tostring(a) < tostring(b)
  end)
  return keys
end

---Short list items share lines; everything else gets its own.
local function braces(parts, is_list, indent, width)
  local line = "{ " .. table.concat(parts, ", ") .. " }"
  if #parts == 0 or (#indent + #line <= width - 20 and not line:find "\n") then
    return #parts == 0 and "{}" or line
  end
  local lines = {}
  for _, part in ipairs(parts) do
    local last = lines[#lines]
    if last and is_list and not (last .. part):find "{" and #last + #part + 2 <= width then
      lines[#lines] = last .. " " .. part .. ","
    else
      lines[#lines + 1] = indent .. "  " .. part .. ","
    end
  end
  return "{\n" .. table.concat(lines, "\n") .. "\n" .. indent .. "}"
end

local function text_of(value, depth, open, width)
  if type(value) == "string" then
    return quoted(value)
  elseif type(value) == "number" then
    return value % 1 == 0 and math.abs(value) <= 2 ^ 53 and ("%.0f"):format(value) or util.number_text(value)
  elseif type(value) == "function" then
    return "<function>"
  elseif type(value) ~= "table" or has_own_text(value) then
    return depth == 0 and tostring(value) or summary(value)
  elseif open[value] or (depth >= DEEPEST and next(value) ~= nil) then
    return "{...}"
  end
  open[value] = true
  local parts, length = {}, 0
  while rawget(value, length + 1) ~= nil do
    length = length + 1
  end
  local keys = other_keys(value, length)
  local inner = #keys > MOST_ITEMS and DEEPEST or depth + 1 -- a module shows its names, and not what is in them
  local most = type(rawget(value, 1)) == "table" and math.floor(MOST_ITEMS / 3) or MOST_ITEMS
  for position = 1, math.min(length, most) do
    parts[position] = text_of(rawget(value, position), inner, open, width)
  end
  parts[#parts + 1] = length > most and ("... %s more"):format(util.grouped(length - most)) or nil
  for position = 1, math.min(#keys, MOST_FIELDS) do
    local key = keys[position]
    local name = type(key) == "string" and key:match "^[%a_][%w_]*$" or "[" .. text_of(key, DEEPEST, open, width) .. "]"
    parts[#parts + 1] = name .. " = " .. text_of(rawget(value, key), inner, open, width)
  end
  parts[#parts + 1] = #keys > MOST_FIELDS and ("... %s more"):format(util.grouped(#keys - MOST_FIELDS)) or nil
  open[value] = nil
  return braces(parts, #keys == 0, ("  "):rep(depth), width)
end

---@param value any
---@param width integer of the screen, in characters
---@return string
return function(value, width)
  local is_prose = type(value) == "string" and value:find "\n" and not value:find "[^%C\n\t]"
  return is_prose and value or text_of(value, 0, {}, width)
end
