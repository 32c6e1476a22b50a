-- One LuaCATS file that declares all of `weft`. An editor cannot infer it, since modules are merged as they load.
local catalogue = require "weft.help.catalogue"
local describe = require "weft.help.describe"
local util = require "weft.util"

local function add(lines, ...)
  lines[#lines + 1] = table.concat({ ... }, " "):gsub(" +$", "")
end

local function add_text(lines, text)
  lines[#lines + 1] = ""
  lines[#lines + 1] = text ~= "" and "---" .. text or nil
end

---Types that users never meet are not declared.
local function public(kind)
  return (
    kind:gsub("ffi%.cdata%*", "any"):gsub("weft%.[%w_]+", function(name)
      return not catalogue.introduced_by[name] and "any" or nil
    end)
  )
end

local function add_function(lines, entry, name)
  local parameters = entry.layer and { { name = "...", type = "any", note = "" } } or entry.doc.parameters
  add_text(lines, entry.layer and entry.doc.text .. " `" .. describe.signature(entry) .. "`" or entry.doc.text)
  for _, item in ipairs(parameters) do
    add(lines, "---@param", describe.item_name(item), public(item.type), item.note)
  end
  for _, item in ipairs(entry.doc.results) do
    add(lines, "---@return", public(item.type), item.note ~= "" and "# " .. item.note or "")
  end
  local names = util.map(parameters, function(item)
    return item.name
  end)
  add(lines, ("function %s(%s) end"):format(name, table.concat(names, ", ")))
end

local function add_class(lines, class)
  add_text(lines, class.text)
  add(lines, "---@class", class.name)
  local fields = #catalogue.methods(class) > 0 and describe.fields(class) or catalogue.fields(class)
  for _, field in ipairs(fields) do
    add(lines, "---@field", describe.item_name(field), public(field.type), field.note)
  end
  if class.name == "weft.Layer" then
    add(lines, "---@field [string] any")
  end
  for _, operator in ipairs(class.operators) do
    add(lines, "---@" .. public(operator))
  end
  if #catalogue.methods(class) > 0 then
    add(lines, "local", describe.short(class.name), "= {}")
  end
  for _, method in ipairs(catalogue.methods(class)) do
    add_function(lines, method, method.name)
  end
end

local function add_module(lines, module)
  add_text(lines, module.doc.text)
  add(lines, module == catalogue.root and "local weft = { version = '' }" or module.name .. " = {}")
  for _, member in ipairs(module.members) do
    if member.members then
      add_module(lines, member)
    else
      add_function(lines, member, member.name)
    end
  end
end

---@return string
return function()
  local lines = { "---@meta weft" }
  for _, name in ipairs(util.names(catalogue.introduced_by)) do
    local class, alias = catalogue.classes[name], catalogue.aliases[name]
    if class then
      add_class(lines, class)
    else
      add_text(lines, alias.note)
      add(lines, "---@alias", name, public(alias.type))
    end
  end
  add_module(lines, catalogue.root)
  return table.concat(lines, "\n") .. "\n\nreturn weft\n"
end
