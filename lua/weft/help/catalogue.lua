-- Everything that `weft` offers, found by walking its tables, with the annotations of its sources.
local annotations = require "weft.help.annotations"
local core = require "weft.native"
local files = require "weft.files"
local guard = require "weft.guard"
local layer = require "weft.nn.layer"
local sources = require "weft.help.sources"
local util = require "weft.util"
local weft = require "weft"

---A module, a function or a method.
---@class weft.DocEntry
---@field name string such as "weft.nn.dense" or "Tensor:sum"
---@field doc weft.Doc
---@field members? weft.DocEntry[] of a module
---@field class? weft.DocClass of a method
---@field is_method_too? boolean of tensors
---@field layer? weft.LayerDefinition what a layer's constructor builds

local catalogue = {
  ---@type table<string, weft.DocClass>
  classes = {},
  ---@type table<string, weft.DocItem>
  aliases = {},
  ---@type weft.DocEntry[]
  entries = {},
}
local by_path, docs, entry_of, entry_of_doc, methods_of = {}, {}, {}, {}, {}

local function plain_doc(text)
  return { text = text, parameters = {}, results = {} }
end

---The core's class is declared in several files.
local function add_class(class)
  local known = catalogue.classes[class.name]
  catalogue.classes[class.name] = known or class
  for _, field in ipairs(known and class.name == "weft.Core" and class.fields or {}) do
    table.insert(known.fields, field)
  end
end

local function add_file(path, module)
  local file = annotations.read(sources.read(path))
  by_path[path] = file
  for _, class in ipairs(file.classes) do
    add_class(class)
  end
  catalogue.aliases = util.merge(catalogue.aliases, file.aliases)
  if type(module) == "function" then
    local doc = file.by_name[""] or file.by_line[debug.getinfo(module, "S").linedefined] or plain_doc ""
    docs[module] = util.merge(doc, { text = doc.text == "" and file.summary or nil }) -- the file is the function
  elseif type(module) == "table" then
    docs[module] = plain_doc(file.summary)
    for name, doc in pairs(file.by_name) do
      local value = guard.original(rawget(module, name))
      if type(value) == "function" then
        docs[value] = docs[value] or doc
      end
    end
  end
end

---A class's fields, its parents' included.
---@param class weft.DocClass
---@return weft.DocItem[]
function catalogue.fields(class)
  local fields, seen = {}, {}
  local function add(items)
    for _, field in ipairs(items) do
      fields[#fields + 1], seen[field.name] = not seen[field.name] and field or nil, true
    end
  end
  add(class.fields)
  for _, parent in ipairs(class.parents) do
    add(catalogue.classes[parent] and catalogue.fields(catalogue.classes[parent]) or {})
  end
  return fields
end

---A field's note may end with its example, as "...; e.g. `x:sum(2)`".
local function field_doc(class_name, name)
  for _, field in ipairs(catalogue.classes[class_name] and catalogue.fields(catalogue.classes[class_name]) or {}) do
    if field.name == name then
      local text, example = field.note:match "^(.-);? ?e%.g%. `(.*)`$"
      text = (text or field.note):gsub("^%l", string.upper):gsub("([^.])$", "%1.")
      return util.merge(plain_doc(text), { type = field.type, example = example })
    end
  end
end

local function doc_at_definition(value)
  local where = debug.getinfo(value, "S")
  local path = where.source:match "^@(.*)"
  if path and not by_path[path] and files.kind(path) == "file" then
    by_path[path] = annotations.read(sources.read(path))
  end
  return by_path[path] and by_path[path].by_line[where.linedefined]
end

local function bare_doc(value)
  local doc, where = plain_doc "", debug.getinfo(value, "u")
  for position = 1, where.nparams + (where.isvararg and 1 or 0) do
    doc.parameters[position] = { name = debug.getlocal(value, position) or "...", type = "any", note = "" }
  end
  return doc
end

local function with_type_resolved(doc)
  local alias = doc.type and catalogue.aliases[doc.type]
  local parameters, results = annotations.of_function_type(alias and alias.type or doc.type or "")
  return parameters and util.merge(doc, { parameters = parameters, results = results }) or doc
end

---@return weft.LayerDefinition?
local function layer_definition(value)
  local position, name, definition = 0, "", nil
  while name and name ~= "definition" do
    position = position + 1
    name, definition = debug.getupvalue(value, position)
  end
  return type(definition) == "table" and layer.constructors[definition.name] == value and definition or nil
end

local function function_entry(name, value, declared)
  local own = docs[value] or doc_at_definition(value)
  local doc = declared and (declared.text ~= "" or not own) and declared or own or bare_doc(value)
  local entry = { name = name, doc = with_type_resolved(doc), layer = layer_definition(value) }
  if entry.layer then
    entry.doc = util.merge(doc, { parameters = {}, results = { { name = "", type = "weft.Layer", note = "" } } })
    local operation = doc.text == "" and entry_of[core.methods[name:match "[^.]*$"] or entry]
    entry.doc.text = operation and "A layer for this operation: " .. operation.doc.text:gsub("^%u", string.lower)
      or doc.text
  end
  return entry
end

local function add_entry(entry, value)
  table.insert(catalogue.entries, entry)
  entry_of[value] = entry_of[value] or entry
  return entry
end

local function add_tensor_methods()
  local class = catalogue.classes["weft.Tensor"]
  methods_of[class] = {}
  for _, name in ipairs(util.names(core.methods)) do
    local entry = function_entry("Tensor:" .. name, core.methods[name], field_doc(class.name, name))
    entry.class = class
    if type(weft[name]) == "function" then
      docs[guard.original(weft[name])] = entry.doc
    end
    entry.doc = util.merge(entry.doc, { parameters = { util.unpack(entry.doc.parameters, 2) } })
    table.insert(methods_of[class], add_entry(entry, core.methods[name]))
  end
end

---What `weft` takes from the core, or from the default generator, is described there.
local function borrowed_doc(name, value)
  if core[name] == value then
    return field_doc("weft.Core", name)
  end
  return guard.original(weft[name]) == value and catalogue.classes["weft.Generator"].methods[name] or nil
end

local function add_module(name, module)
  local entry = add_entry({ name = name, doc = docs[module] or plain_doc "", members = {} }, module)
  for _, key in ipairs(util.names(module)) do
    local value, member = guard.original(module[key]), nil
    if type(value) == "function" then
      member = add_entry(function_entry(name .. "." .. key, value, borrowed_doc(key, value)), value)
      member.is_method_too = module == weft and core.methods[key] ~= nil
      entry_of[value] = member.is_method_too and member or entry_of[value]
    elseif type(value) == "table" and docs[value] and not entry_of[value] then
      member = add_module(name .. "." .. key, value)
    end
    entry.members[#entry.members + 1] = member
  end
  return entry
end

---@param class weft.DocClass
---@return weft.DocEntry[]
function catalogue.methods(class)
  return methods_of[class] or {}
end

local function add_methods(class)
  methods_of[class] = {}
  for _, name in ipairs(util.names(class.methods)) do
    local doc = class.methods[name]
    entry_of_doc[doc] =
      { name = class.name:match "[^.]*$" .. ":" .. name, doc = with_type_resolved(doc), class = class }
    table.insert(methods_of[class], add_entry(entry_of_doc[doc], doc))
  end
end

---The classes and aliases that the annotations of these items name.
---@param items weft.DocItem[]
---@return string[]
function catalogue.types_in(items)
  local names, seen = {}, {}
  for _, item in ipairs(items) do
    for name in item.type:gmatch "weft%.[%w_]+" do
      local is_new = not seen[name] and (catalogue.classes[name] or catalogue.aliases[name])
      names[#names + 1], seen[name] = is_new and name or nil, true
    end
  end
  return names
end

---The public types, which a user can meet by way of `weft`, each with the function that first leads to it.
---@type table<string, weft.DocEntry>
catalogue.introduced_by = {}

local function add_types(items, origin)
  for _, name in ipairs(catalogue.types_in(items)) do
    local class = catalogue.classes[name]
    if not catalogue.introduced_by[name] then
      catalogue.introduced_by[name] = origin
      if class and not methods_of[class] then
        add_methods(class)
      end
      for _, field in ipairs(class and catalogue.fields(class) or { catalogue.aliases[name] }) do
        local is_callback = class and #catalogue.methods(class) > 0 and field.type:find "^fun"
        add_types({ not is_callback and field or nil }, origin) -- an object's own callbacks are its inner workings
      end
      for _, method in ipairs(class and methods_of[class] or {}) do
        add_types(method.doc.parameters, origin)
        add_types(method.doc.results, origin)
      end
    end
  end
end

---The entry of any function, the user's too, or of one of Weft's modules.
---@param value any
---@return weft.DocEntry?
function catalogue.entry(value)
  value = guard.original(value)
  if entry_of[value] or type(value) ~= "function" then
    return entry_of[value]
  end
  local entry = function_entry("function", value)
  entry.name = entry.layer and entry.layer.name or entry.name
  return entry_of_doc[doc_at_definition(value) or entry] or entry
end

for _, source in ipairs(sources.lua_files()) do
  add_file(source.path, source.module and package.loaded[source.module])
end
add_tensor_methods()
catalogue.root = add_module("weft", weft)
for _, side in ipairs { "results", "parameters" } do
  for _, entry in ipairs(util.merge(catalogue.entries)) do
    add_types(entry.doc[side], entry)
  end
end
for position = #catalogue.entries, 1, -1 do -- a type belongs best with the first function that returns it
  local entry = catalogue.entries[position]
  local result = not entry.class and entry.doc.results[1]
  if result and catalogue.introduced_by[result.type] and not catalogue.introduced_by[result.type].class then
    catalogue.introduced_by[result.type] = entry
  end
end

return catalogue
