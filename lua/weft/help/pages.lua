-- Help as text for a terminal or a notebook.
local catalogue = require "weft.help.catalogue"
local describe = require "weft.help.describe"
local util = require "weft.util"

local pages = {}

local WIDEST_ALIGNED_TYPE, DEEPEST_TYPE = 24, 2

local function length(text)
  return #text:gsub("[\128-\191]", "")
end

local function padded(text, width)
  return text .. (" "):rep(width - length(text))
end

---Appends `start` and then the words of the text, going on under them where they do not fit.
local function add_wrapped(page, start, text)
  local indent = (" "):rep(math.min(length(start), math.floor(page.width / 2)))
  local line, has_words = start, length(start) > #indent
  for word in text:gmatch "%S+" do
    if has_words and length(line) + length(word) > page.width then
      page[#page + 1], line = line:gsub(" +$", ""), indent
    end
    line, has_words = line .. word .. " ", true
  end
  page[#page + 1] = line:gsub(" +$", "")
end

local function add_paragraph(page, text)
  if text ~= "" then
    page[#page + 1] = ""
    add_wrapped(page, "", text)
  end
end

local function add_items(page, title, items)
  local name_width, type_width = 0, 0
  for _, item in ipairs(items) do
    local width = length(describe.short(item.type))
    name_width = math.max(name_width, #describe.item_name(item))
    type_width = math.max(type_width, width <= WIDEST_ALIGNED_TYPE and width or 0)
  end
  add_paragraph(page, #items > 0 and title or "")
  for _, item in ipairs(items) do
    local name = name_width > 0 and padded(describe.item_name(item), name_width) .. "  " or ""
    add_wrapped(page, "  " .. name .. padded(describe.short(item.type), type_width) .. "  ", item.note)
  end
end

---Spells out the option tables and aliases that the items name, so that their units are on the page.
local function add_types(page, items, depth)
  for _, name in ipairs(depth <= DEEPEST_TYPE and catalogue.types_in(items) or {}) do
    local alias, class = catalogue.aliases[name], catalogue.classes[name]
    if not page.seen[name] then
      page.seen[name] = true
      if describe.is_record(name) then
        add_items(page, describe.short(name) .. ": " .. class.text, catalogue.fields(class))
        add_types(page, catalogue.fields(class), depth + 1)
      elseif alias then
        local note = alias.note ~= "" and ": " .. alias.note or ""
        add_paragraph(page, describe.short(name .. " is " .. alias.type) .. note)
      end
    end
  end
end

local function is_shared(entry)
  local ending, count = ":" .. entry.name:match "[%w_]*$", 0
  for _, other in ipairs(catalogue.entries) do
    count = count + (other.name:sub(-#ending) == ending and 1 or 0)
  end
  return count > 1
end

---@param entry weft.DocEntry
---@return string? code
---@return string? origin
function pages.example(entry)
  if entry.doc.example or not entry.name:find "[.:]" then
    return entry.doc.example
  end
  return require "weft.help.examples"(entry, is_shared(entry))
end

local function add_function(page, entry)
  add_wrapped(page, "", describe.signature(entry))
  add_paragraph(page, entry.doc.text)
  local parameters, results = describe.parameters(entry), entry.doc.results
  add_items(page, entry.layer and "Options:" or "Parameters:", parameters)
  add_types(page, parameters, 1)
  add_items(page, "Returns:", (#results > 1 or #results == 1 and results[1].note ~= "") and results or {})
  add_types(page, results, DEEPEST_TYPE)
  for _, name in ipairs(catalogue.types_in(results)) do
    if catalogue.classes[name] and not describe.is_record(name) and name ~= "weft.Tensor" and not entry.class then
      add_paragraph(page, ('help "%s" lists the fields and methods of the result.'):format(describe.short(name)))
    end
  end
  local example, origin = pages.example(entry)
  if example then
    add_paragraph(page, origin and "Example, from " .. origin .. ":" or "Example:")
    page[#page + 1] = "  " .. example:gsub("\n", "\n  ")
  end
end

local function first_sentence(text)
  return text:match "^(.-%.) %u" or text
end

---@param page table
---@param title string
---@param entries weft.DocEntry[]
---@param name_of fun(entry: weft.DocEntry): string
local function add_summaries(page, title, entries, name_of)
  local width = 0
  for _, entry in ipairs(entries) do
    width = math.max(width, #name_of(entry))
  end
  add_paragraph(page, #entries > 0 and title or "")
  for _, entry in ipairs(entries) do
    add_wrapped(page, "  " .. padded(name_of(entry), width) .. "  ", first_sentence(entry.doc.text))
  end
end

local function own_name(entry)
  return entry.name:match "[%w_]*$"
end

local function add_module(page, entry)
  add_wrapped(page, entry.name .. ": ", entry.doc.text)
  local modules, functions, shared = {}, {}, {}
  for _, member in ipairs(entry.members) do
    table.insert(member.members and modules or member.is_method_too and shared or functions, member)
  end
  add_summaries(page, "Modules:", modules, own_name)
  add_summaries(page, "Functions:", functions, own_name)
  if #shared > 0 then
    add_paragraph(page, "Operations, which are also methods of tensors:")
    add_wrapped(page, "  ", table.concat(util.map(shared, own_name), " "))
  end
end

local function add_class(page, class)
  add_wrapped(page, describe.short(class.name) .. (class.text ~= "" and ": " or ""), class.text)
  local fields = describe.fields(class)
  add_items(page, "Fields:", fields)
  add_types(page, fields, DEEPEST_TYPE)
  add_summaries(page, "Methods:", catalogue.methods(class), own_name)
end

local function new_page(width)
  return { width = width - 1, seen = { ["weft.Operand"] = true } }
end

---@param entry weft.DocEntry
---@param width integer
---@return string
function pages.entry(entry, width)
  local page = new_page(width);
  (entry.members and add_module or add_function)(page, entry)
  return table.concat(page, "\n")
end

---@param name string of a class or an alias
---@param width integer
---@return string
function pages.type(name, width)
  local page = { width = width - 1, seen = {} }
  if catalogue.classes[name] then
    add_class(page, catalogue.classes[name])
  else
    add_types(page, { { type = name } }, 1)
  end
  return (table.concat(page, "\n"):gsub("^\n", ""))
end

---@param title string
---@param entries weft.DocEntry[]
---@param width integer
---@return string
function pages.list(title, entries, width)
  local page = new_page(width)
  add_summaries(page, title, entries, function(entry)
    return entry.name
  end)
  return table.concat(page, "\n", 2)
end

return pages
