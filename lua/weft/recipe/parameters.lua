-- A recipe's parameters: from name=value on the command line to checked values, and their --help.
local check = require "weft.check"
local util = require "weft.util"

local parameters = {}

---What every recipe takes. All but `seed` say where and how it runs, and change no result.
local COMMON = {
  seed = { "integer", 1, help = "decides every random choice" },
  out = { "text?", help = "the output folder; a new one under weft-runs/ by default" },
  overwrite = { "flag", false, help = "replace the results of an earlier run in that folder" },
  threads = { "count?", help = "all cores by default" },
  campaigns = { "text?", help = "a folder in which simulations are kept for later runs" },
  shard = { "text?", help = "i/n makes the i-th of n shares of the simulations, and stops" },
  save_every = { "size", 20, unit = "s", help = "between checkpoints" },
}
local FLAGS = { ["true"] = true, yes = true, ["false"] = false, no = false }

---@param definition weft.RecipeDefinition
---@return table<string, weft.Rule>
function parameters.rules(definition)
  local rules = util.merge(COMMON, definition.parameters)
  for name, rule in pairs(rules) do
    rules[name] = type(rule) == "table" and rule or { rule }
    if type(rules[name][1]) ~= "table" then
      check.value("weft.recipe", ("the kind of parameter %s"):format(tostring(name)), rules[name][1], "text")
    end
  end
  return rules
end

---Whether the parameter belongs to the experiment, and not to the way that it is run.
---@param definition weft.RecipeDefinition
---@param name string
---@return boolean
function parameters.decides_result(definition, name)
  return name == "seed" or definition.parameters[name] ~= nil
end

---Whether commas are part of one value of this rule.
---@param rule weft.Rule
---@return boolean
function parameters.takes_commas(rule)
  local kind = rule[1]
  return type(kind) == "string" and (kind:find "list" or kind:find "range" or kind:find "pair") ~= nil
end

local function value_of(text, rule)
  local kind = rule[1]
  if type(kind) == "table" or kind:find "^text" then
    return text:find "^~/" and os.getenv "HOME" and os.getenv "HOME" .. text:sub(2) or text
  elseif FLAGS[text:lower()] ~= nil then
    return FLAGS[text:lower()]
  elseif not kind:find "list" and not (text:find "," and parameters.takes_commas(rule)) then
    return tonumber(text) or text
  end
  local items = {}
  for item in text:gmatch "[^,]+" do
    items[#items + 1] = tonumber(item) or item
  end
  return items
end

---A value as it would be typed.
---@param value any
---@return string
function parameters.text(value)
  if type(value) == "table" then
    return table.concat(util.map(value, parameters.text), ",")
  end
  return type(value) == "number" and util.number_text(value) or value ~= nil and tostring(value) or ""
end

---@param definition weft.RecipeDefinition
---@return string
function parameters.help(definition)
  local rules, lines = parameters.rules(definition), { definition.about or definition.name }
  for _, group in ipairs { { "Parameters, as name=value:", definition.parameters }, { "Of every recipe:", COMMON } } do
    lines[#lines + 1] = next(group[2]) and "\n" .. group[1] or nil
    for _, name in ipairs(util.names(group[2])) do
      local rule = rules[name]
      local kind, default = rule[1], rule[2]
      local required = default == nil and (type(kind) == "table" or not kind:find "%?$")
      lines[#lines + 1] = ("  %-22s %s%s%s%s"):format(
        name .. "=" .. parameters.text(default),
        rule.help or "",
        type(kind) == "table" and " (" .. table.concat(kind, ", ") .. ")" or "",
        rule.unit and ", in " .. rule.unit or "",
        required and "; required" or ""
      )
    end
  end
  return table.concat(lines, "\n")
end

---@param where string
---@param argument string
---@return string name
---@return string text
function parameters.split(where, argument)
  local name, text = tostring(argument):match "^%-?%-?([%w_]+)=(.+)$"
  if not name then
    check.fail_in_file("%s: expected name=value, got '%s'; --help lists the parameters", where, argument)
  end
  return name, text
end

---The texts of `name=value` arguments, by name.
---@param where string
---@param arguments string[]
---@return table<string, string>
function parameters.by_name(where, arguments)
  local texts = {}
  for _, argument in ipairs(arguments) do
    local name, text = parameters.split(where, argument)
    texts[name] = texts[name] and check.fail_in_file("%s: %s is given twice", where, name) or text
  end
  return texts
end

---The arguments that give these texts.
---@param texts table<string, string>
---@return string[]
function parameters.arguments(texts)
  return util.map(util.names(texts), function(name)
    return name .. "=" .. texts[name]
  end)
end

---Checked values, with the defaults filled in.
---@param definition weft.RecipeDefinition
---@param texts table<string, string>
---@return table
function parameters.read(definition, texts)
  local rules, given = parameters.rules(definition), {}
  for name, text in pairs(texts) do
    given[name] = value_of(text, rules[name] or { "text" })
  end
  local valid, values = pcall(check.options, definition.name, given, rules)
  return valid and values or check.fail_in_file("%s", check.without_place(values))
end

return parameters
