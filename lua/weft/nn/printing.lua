-- A layer prints as the code that builds it.
local check = require "weft.check"
local util = require "weft.util"

local WIDTH = 100

local function braces(parts, indent)
  local line = "{ " .. table.concat(parts, ", ") .. " }"
  if #line + #indent <= WIDTH and not line:find "\n" then
    return #parts == 0 and "{}" or line
  end
  return "{\n  " .. indent .. table.concat(parts, ",\n  " .. indent) .. ",\n" .. indent .. "}"
end

local code_of

local function layer_code(layer, indent)
  local definition, parts, shown = layer.definition, {}, {}
  local rules = definition.options or {}
  local function value_code(name, value)
    local kind = type(rules[name]) == "table" and rules[name][1] or rules[name]
    local is_square = (kind == "pair" or kind == "pair?") and value[1] == value[2]
    return code_of(is_square and value[1] or value, indent .. "  ")
  end
  for _, item in ipairs(definition.listed and layer.options[definition.listed] or layer.options) do
    parts[#parts + 1] = code_of(item, indent .. "  ")
  end
  for _, name in ipairs(rules) do
    parts[#parts + 1], shown[name] = value_code(name, layer.options[name]), true
  end
  for _, name in ipairs(util.names(layer.options)) do
    local text = value_code(name, layer.options[name])
    local default = type(rules[name]) == "table" and code_of(rules[name][2], "")
    if not shown[name] and name ~= definition.listed and text ~= default then
      parts[#parts + 1] = name .. " = " .. text
    end
  end
  return definition.name .. (#parts == 0 and "()" or " " .. braces(parts, indent))
end

function code_of(value, indent)
  if type(value) ~= "table" then
    return check.describe(value)
  elseif rawget(value, "definition") then
    return layer_code(value, indent)
  elseif (getmetatable(value) or {}).__tostring then
    return "<" .. tostring(value) .. ">"
  end
  local parts = util.map(value, function(item)
    return code_of(item, indent .. "  ")
  end)
  for _, name in ipairs(util.names(value)) do
    parts[#parts + 1] = name .. " = " .. code_of(value[name], indent .. "  ")
  end
  return braces(parts, indent)
end

---@param layer weft.Layer
---@return string
return function(layer)
  local count = layer:parameter_count()
  return layer_code(layer, "") .. (count > 0 and " -- " .. util.grouped(count) .. " parameters" or "")
end
