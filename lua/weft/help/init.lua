-- help(anything), the reference, and definitions for editors, all from the annotations in the library's sources.
local catalogue = require "weft.help.catalogue"
local check = require "weft.check"
local core = require "weft.native"
local describe = require "weft.help.describe"
local layer = require "weft.nn.layer"
local pages = require "weft.help.pages"
local screen_width = require "weft.repl.width"
local util = require "weft.util"

local help = {}

local FEWEST_SHARED_FIELDS = 2
local LUA_LIBRARIES = { "_G", "string", "table", "math", "io", "os", "coroutine" }

local INTRODUCTION = [[
help(weft.rtm.fill)   a function: its parameters, units and an example
help(weft.nn)         a module: what is in it; help(weft) lists them all
help(x)               a tensor, a model or a result: its fields and methods
help "viscosity"      anything by its name, or all that mentions a word
show(x)               draws a tensor, a mesh or a fill

Lua in brief: lists are { 1, 2, 3 } and count from 1; options are f { size = 3 };
methods take a colon, as x:mean(); "not equal" is ~=; comments start with --.
A value is shown unless its line ends with a semicolon, and the last one is `ans`.]]

---The class whose methods the object has, or else the one that has most of its fields and requires no other.
local function class_of(object)
  local methods = rawget(debug.getmetatable(object) or {}, "__index")
  for _, name in ipairs(type(methods) == "table" and util.names(methods) or {}) do
    local entry = type(methods[name]) == "function" and catalogue.entry(methods[name])
    if entry and entry.class then
      return entry.class.name
    end
  end
  local best, most = nil, FEWEST_SHARED_FIELDS - 1
  for _, name in ipairs(type(object) == "table" and util.names(catalogue.introduced_by) or {}) do
    local shared = 0
    for _, field in ipairs(catalogue.classes[name] and catalogue.fields(catalogue.classes[name]) or {}) do
      local is_required = not field.optional and not field.type:find "%?$"
      shared = shared + (rawget(object, field.name) ~= nil and 1 or is_required and -math.huge or 0)
    end
    if shared > most and 2 * shared > #util.names(object) then
      best, most = name, shared
    end
  end
  return best
end

local function mentions(entry, word)
  local texts = { entry.name, entry.doc.text }
  for _, items in ipairs { describe.parameters(entry), describe.options(entry) } do
    for _, item in ipairs(items) do
      texts[#texts + 1] = item.name .. " " .. item.note
    end
  end
  return table.concat(texts, " "):lower():find(word:lower(), 1, true) ~= nil
end

local function text_about_name(name, width)
  local kind = "weft." .. name:gsub("^weft%.", "")
  if catalogue.introduced_by[kind] then
    return pages.type(kind, width)
  end
  local named, related = {}, {}
  for _, entry in ipairs(catalogue.entries) do
    if entry.name == name or entry.name == kind then
      return pages.entry(entry, width)
    end
    named[#named + 1] = entry.name:match "[%w_]*$" == name and entry or nil
    related[#related + 1] = mentions(entry, name) and entry or nil
  end
  if #named == 1 then
    return pages.entry(named[1], width)
  elseif #related == 0 then
    return ("Nothing in Weft mentions %s."):format(check.describe(name))
  end
  return pages.list(("These mention %s:"):format(check.describe(name)), related, width)
end

local function lua_name_of(value)
  for _, library in ipairs(LUA_LIBRARIES) do
    local holder = package.loaded[library]
    for _, name in ipairs(util.names(holder)) do
      if rawequal(holder[name], value) and (type(value) == "table" or debug.getinfo(value, "S").what == "C") then
        return library == "_G" and name or library .. "." .. name
      end
    end
  end
end

---What `help` says about a value, or about a name.
---@param value any
---@return string
function help.text(value)
  local width = screen_width()
  local lua_name = (type(value) == "function" or type(value) == "table") and lua_name_of(value)
  if lua_name then
    local anchor = type(value) == "function" and "#pdf-" .. lua_name or "#6"
    return ("%s is part of Lua: https://www.lua.org/manual/5.4/manual.html%s"):format(lua_name, anchor)
  elseif type(value) == "string" then
    return text_about_name(value, width)
  elseif core.is_tensor(value) then
    return pages.type("weft.Tensor", width)
  elseif layer.is_layer(value) then
    local constructor = catalogue.entry(layer.constructors[value.definition.name]) --[[@as weft.DocEntry]]
    return pages.entry(constructor, width) .. "\n\n" .. pages.type("weft.Layer", width)
  end
  local entry = value ~= nil and catalogue.entry(value)
  local class = not entry and class_of(value)
  if entry or class then
    return entry and pages.entry(entry, width) or pages.type(class --[[@as string]], width)
  end
  return value == nil and 'That is nil. Check its spelling, or search, as with help "viscosity".'
    or ("That is a plain %s. Type it alone to see it."):format(type(value))
end

---Prints help about a value or a name, or without one, about itself.
---@param ... any
function help.show(...)
  print(select("#", ...) == 0 and INTRODUCTION or help.text((...)))
end

---@param action function
---@return string
function help.signature(action)
  local lua_name = lua_name_of(action)
  return lua_name and "function " .. lua_name or describe.signature(catalogue.entry(action) --[[@as weft.DocEntry]])
end

---@param action function
---@return string[]
function help.option_names(action)
  return util.map(describe.options(catalogue.entry(action) --[[@as weft.DocEntry]]), function(option)
    return option.name
  end)
end

---The whole reference, as Markdown.
---@return string
function help.reference()
  return require("weft.help.reference").whole()
end

---Writes the reference into a folder, with one page for each module.
---@param folder string
function help.write_reference(folder)
  require("weft.help.reference").write(folder)
end

---A definitions file from which lua-language-server completes and checks programs that use Weft.
---@return string
function help.definitions()
  return require "weft.help.definitions"()
end

return help
