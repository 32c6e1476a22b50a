-- Errors that point at the user's line, and the checking of named options.
local core = require "weft.native"
local util = require "weft.util"

local check = {}

---@param format string
---@param ... any
---@return any never
function check.fail(format, ...)
  error(core.caller() .. format:format(...), 0)
end

---Fails with a message that starts with a file's name, and so needs no other place.
---@param format string
---@param ... any
---@return any never
function check.fail_in_file(format, ...)
  error(format:format(...), 0)
end

---An error message without the "file:line: " before it.
---@param message any
---@return string
function check.without_place(message)
  return (tostring(message):gsub("^[^\n]-:%d+: ", "", 1))
end

local LUA_FAULTS = {
  "attempt to ",
  "bad argument",
  "bad 'for'",
  "'for' [%a ]+ must be",
  "'for' step is zero",
  "calling '[^']*' on bad self",
  "index is nil",
  "index is NaN",
  "has no integer representation",
  "invalid %a+ .*in table for 'concat'",
  "invalid conversion",
  "invalid option",
  "invalid order function",
  "invalid replacement value",
  "invalid use of '%%'",
  "invalid capture",
  "malformed pattern",
  "pattern too complex",
  "stack overflow",
  "too many results",
  "not enough memory",
  "resulting string too large",
  "assertion failed!",
  "'__tostring' must return",
}

---The words which show that an error is one of Lua's own, and not a message written for a user.
---@param message any
---@return string?
function check.lua_fault(message)
  for _, pattern in ipairs(type(message) == "string" and LUA_FAULTS or {}) do
    if message:find(pattern) then
      return message:match(pattern)
    end
  end
end

local function rethrow(context, ok, ...)
  if ok then
    return ...
  end
  local message = ...
  if type(message) ~= "string" then
    error(message, 0)
  end
  local place = message:match "^[^\n]-:%d+: " or check.lua_fault(message) and "" or core.caller()
  error(place .. tostring(context) .. ": " .. check.without_place(message), 0)
end

---Calls `action`, and puts `context` before the message of any error.
---@param context any
---@param action any a function or a layer
---@param ... any
---@return any ...
function check.within(context, action, ...)
  return rethrow(context, pcall(action, ...))
end

---A value as a message shows it.
---@param value any
---@return string
function check.describe(value)
  if type(value) == "number" then
    return util.number_text(value)
  elseif type(value) == "string" then
    return '"' .. value:sub(1, 60) .. '"'
  elseif core.is_tensor(value) then
    local is_alive, shape = pcall(value.shape, value)
    return is_alive and "a tensor of shape " .. util.shape_text(shape) or "a tensor that was freed"
  elseif type(value) == "table" and #value > 0 and #value < 5 and type(value[1]) == "number" then
    return util.shape_text(util.map(value, check.describe))
  end
  return (value == nil or type(value) == "boolean") and tostring(value) or "a " .. type(value)
end

local function number_where(holds)
  return function(value)
    return util.is_finite(value) and holds(value)
  end
end

local function of_type(name)
  return function(value)
    return type(value) == name
  end
end

local is_count = number_where(function(value)
  return value >= 1 and value % 1 == 0 and value <= 2 ^ 53
end)

local function is_range(value)
  return type(value) == "table"
    and #value == 2
    and util.is_finite(value[1])
    and util.is_finite(value[2])
    and value[1] <= value[2]
end

local function is_tensor_or_jet(value)
  return core.is_tensor(value) or type(value) == "table" and (getmetatable(value) or {}).is_jet ~= nil
end

---@type table<string, { [1]: string, [2]: fun(value: any): boolean }>
local KINDS = {
  any = {
    "given",
    function(value)
      return value ~= nil
    end,
  },
  number = { "a finite number", util.is_finite },
  positive = { "positive", number_where(function(value)
    return value > 0
  end) },
  size = { "zero or more", number_where(function(value)
    return value >= 0
  end) },
  share = { "from 0 to 1", number_where(function(value)
    return value >= 0 and value <= 1
  end) },
  fraction = { "at least 0 and below 1", number_where(function(value)
    return value >= 0 and value < 1
  end) },
  permeability = {
    "a permeability above 0 and below 1e-4 m², such as 96e-12",
    number_where(function(value)
      return value > 0 and value < 1e-4
    end),
  },
  integer = {
    "a whole number",
    number_where(function(value)
      return value % 1 == 0 and math.abs(value) <= 2 ^ 53
    end),
  },
  whole = {
    "a whole number, zero or more",
    function(value)
      return value == 0 or is_count(value)
    end,
  },
  count = { "a whole number, 1 or more", is_count },
  pair = {
    "a whole number or { rows, columns }",
    function(value)
      return is_count(value) or (type(value) == "table" and #value == 2 and is_count(value[1]) and is_count(value[2]))
    end,
  },
  range = {
    "a number or a range { low, high }",
    function(value)
      return util.is_finite(value) or is_range(value)
    end,
  },
  positive_range = {
    "a positive number or range { low, high }",
    function(value)
      return (util.is_finite(value) and value > 0) or (is_range(value) and value[1] > 0)
    end,
  },
  flag = { "true or false", of_type "boolean" },
  text = { "a string", of_type "string" },
  table = { "a table", of_type "table" },
  list = {
    "a list",
    function(value)
      return type(value) == "table" and (#value > 0 or next(value) == nil)
    end,
  },
  tensor = { "a tensor", core.is_tensor },
  callable = {
    "a function",
    function(value)
      return type(value) == "function" or (type(value) == "table" and (getmetatable(value) or {}).__call ~= nil)
    end,
  },
}

---@class weft.Rule
---@field [1] string|string[] a kind, with "?" if it may be nil; or the allowed strings
---@field [2]? any the default
---@field unit? string
---@field help? string

---Fails with the nearest known name.
---@param where string
---@param what string
---@param name string
---@param known string[]
---@return any never
function check.unknown(where, what, name, known)
  return check.within(where, core.refuse_unknown, what, name, known)
end

---Returns the value, or the rule's default for nil. A single number becomes a range or a pair where one is asked for.
---@param where string
---@param name string
---@param value any
---@param rule weft.Rule|string
---@return any
function check.value(where, name, value, rule)
  rule = type(rule) == "table" and rule or { rule }
  local kind = rule[1]
  if type(kind) ~= "string" and type(kind) ~= "table" then
    check.fail(
      '%s: the rule for %s must be like "positive" or { "positive", 1 }, got %s',
      where,
      name,
      check.describe(kind)
    )
  end
  if value == nil then
    value = rule[2]
  end
  if type(kind) == "table" then
    for _, choice in ipairs(kind) do
      if value == choice then
        return value
      end
    end
    return check.unknown(where, name, check.value(where, name, value, "text"), kind)
  end
  local base, optional = kind:match "^([%w_]+)(%??)$"
  if value == nil and optional == "?" then
    return nil
  end
  local wanted = KINDS[base] or check.unknown(where, "kind of option", kind, util.names(KINDS))
  if not wanted[2](value) then
    local unit = rule.unit and " (" .. rule.unit .. ")" or ""
    if value == nil then
      check.fail("%s: %s%s is missing", where, name, unit)
    end
    check.fail("%s: %s must be %s, got %s%s", where, name, wanted[1], check.describe(value), unit)
  end
  if base == "count" or base == "whole" or base == "integer" then
    return math.floor(value)
  end
  return type(value) == "number" and (base == "pair" or base:find "range") and { value, value } or value
end

---Returns `value` if it is a tensor or a jet. It costs little, for functions that run at every step.
---@generic T
---@param where string
---@param name string
---@param value T
---@return T
function check.tensor(where, name, value)
  if not is_tensor_or_jet(value) then
    check.fail("%s: %s must be a tensor, got %s", where, name, check.describe(value))
  end
  return value
end

---Fails unless `record`, such as a batch, is a table that has these fields.
---@param where string
---@param name string
---@param record any
---@param fields table<string, string> the kind of each field, as for options
function check.fields(where, name, record, fields)
  check.value(where, name, record, "table")
  for _, field in ipairs(util.names(fields)) do
    check.value(where, name .. "." .. field, record[field], fields[field])
  end
end

---Fails if `tensor` needs a gradient, but is the result of an operation, which no optimiser can change.
---@param where string
---@param name string
---@param tensor weft.Tensor
function check.leaf(where, name, tensor)
  if core.is_computed(tensor) then
    check.fail(
      "%s: %s was computed from a tensor with grad = true; compute it first, then call :requires_grad(true)",
      where,
      name
    )
  end
end

---Checks a table of options, and returns a copy with the defaults filled in.
---@param where string the function's name, for messages
---@param given table?
---@param rules table<string|integer, weft.Rule|string> by name; its list part names the options that may go by position
---@return table
function check.options(where, given, rules)
  if given ~= nil and type(given) ~= "table" then
    check.fail("%s: expected a table of options, got %s", where, check.describe(given))
  end
  local named, names = {}, util.names(rules)
  for key, value in pairs(given or {}) do
    local name = type(key) == "string" and key
      or rules[key]
      or check.fail("%s: %s needs a name; the options are %s", where, check.describe(value), table.concat(names, ", "))
    if named[name] ~= nil then
      check.fail("%s: %s is given twice", where, name)
    end
    named[name] = value
  end
  for _, name in ipairs(util.names(named)) do
    if rules[name] == nil then
      check.unknown(where, "option", name, names)
    end
  end
  for _, name in ipairs(names) do
    named[name] = check.value(where, name, named[name], rules[name])
  end
  return named
end

return check
