-- What help and the reference both say about a function: its signature, and the items that it takes.
local annotations = require "weft.help.annotations"
local catalogue = require "weft.help.catalogue"
local check = require "weft.check"
local util = require "weft.util"

local describe = {}

---A type without the library's prefix.
---@param kind string
---@return string
function describe.short(kind)
  return (kind:gsub("weft%.(%u)", "%1"))
end

---@param item weft.DocItem
---@return string
function describe.item_name(item)
  return item.name .. (item.optional and "?" or "")
end

---A layer's options, from the rules that check them.
local function layer_options(definition)
  local rules, items, seen = definition.options or {}, {}, {}
  for _, names in ipairs { rules, util.names(rules) } do
    for _, name in ipairs(names) do
      local rule = type(rules[name]) == "table" and rules[name] or { rules[name] }
      local kind = type(rule[1]) == "table" and '"' .. table.concat(rule[1], '"|"') .. '"' or rule[1]
      local notes = { rule.help }
      notes[#notes + 1] = rule.unit and "in " .. rule.unit or nil
      notes[#notes + 1] = rule[2] ~= nil and check.describe(rule[2]):gsub("^a table$", "{}") .. " by default" or nil
      notes[#notes + 1] = name == definition.listed and "the list itself, without a name" or nil
      items[#items + 1] = not seen[name]
          and {
            name = name,
            optional = rule[2] ~= nil or kind:find "%?$" ~= nil,
            type = kind:gsub("%?$", ""),
            note = table.concat(notes, "; "),
          }
        or nil
      seen[name] = true
    end
  end
  return items
end

---@param entry weft.DocEntry
---@return weft.DocItem[]
function describe.parameters(entry)
  return entry.layer and layer_options(entry.layer) or entry.doc.parameters
end

---@param entry weft.DocEntry
---@return string
function describe.signature(entry)
  local names = util.map(describe.parameters(entry), describe.item_name)
  local results = util.map(entry.doc.results, function(result)
    return describe.short(result.type)
  end)
  local call = "(" .. table.concat(names, ", ") .. ")"
  if entry.layer and #names > 0 then
    for position = #entry.layer.options + 1, #names do
      local name = names[position]:gsub("%?$", "")
      names[position] = name == entry.layer.listed and "..." or name .. " ="
    end
    call = " { " .. table.concat(names, ", ") .. " }"
  end
  return entry.name .. call .. (#results > 0 and " -> " .. table.concat(results, ", ") or "")
end

---Whether users write tables of this class themselves, or get them as plain results.
---@param name string
---@return boolean
function describe.is_record(name)
  return catalogue.classes[name] ~= nil and #catalogue.methods(catalogue.classes[name]) == 0
end

---The fields of a class that are not its methods.
---@param class weft.DocClass
---@return weft.DocItem[]
function describe.fields(class)
  local is_method, fields = {}, {}
  for _, method in ipairs(catalogue.methods(class)) do
    is_method[method.name:match "[^:]*$"] = true
  end
  for _, field in ipairs(catalogue.fields(class)) do
    fields[#fields + 1] = not is_method[field.name] and not field.name:find "^%[string" and field or nil
  end
  return fields
end

---The named options that a function takes, in whichever of its arguments.
---@param entry weft.DocEntry
---@return weft.DocItem[]
function describe.options(entry)
  if entry.layer then
    return layer_options(entry.layer)
  end
  local options = {}
  for _, parameter in ipairs(entry.doc.parameters) do
    local inline, class = parameter.type:match "^{ (.*) }$", parameter.type:match "(weft%.[%w_]+)$"
    local items = inline and annotations.typed_names(inline)
      or describe.is_record(class) and catalogue.fields(catalogue.classes[class])
    for _, item in ipairs(items or {}) do
      options[#options + 1] = item.name:find "^[%a_]" and item or nil
    end
  end
  return options
end

return describe
