-- The reference, as Markdown: one page for each module, with the types that its functions lead to.
local catalogue = require "weft.help.catalogue"
local core = require "weft.native"
local describe = require "weft.help.describe"
local files = require "weft.files"
local util = require "weft.util"

local reference = {}

local NOTICE = "<!-- Generated from the annotations in lua/; docs/repl.md gives the command. -->"
local LONGEST_PAGE = 480

local function cell(text)
  return (text:gsub("|", "\\|"))
end

local function code(text)
  return "`" .. cell(describe.short(text)) .. "`"
end

local function function_table(entries)
  local lines = { "| Call | Meaning |", "|---|---|" }
  for _, entry in ipairs(entries) do
    local parts = { entry.doc.text ~= "" and cell(entry.doc.text) or nil }
    for _, item in ipairs(describe.parameters(entry)) do
      local says_something = item.note ~= "" or not (item.type == "any" or item.type == "weft.Operand")
      parts[#parts + 1] = says_something
          and code(item.name .. ": " .. item.type) .. (" " .. cell(item.note)):gsub(" $", "")
        or nil
    end
    for _, result in ipairs(entry.doc.results) do
      parts[#parts + 1] = result.note ~= "" and code("-> " .. result.type) .. " " .. cell(result.note) or nil
    end
    lines[#lines + 1] = ("| %s | %s |"):format(code(describe.signature(entry)), table.concat(parts, "<br>"))
  end
  return table.concat(lines, "\n")
end

local function type_section(name)
  local class, alias = catalogue.classes[name], catalogue.aliases[name]
  local parts = { "## " .. describe.short(name) }
  if not class then
    parts[2] = ("`%s` %s"):format(describe.short(alias.type), alias.note):gsub(" $", "")
    return table.concat(parts, "\n\n")
  end
  parts[2] = class.text ~= "" and class.text or nil
  local rows = util.map(describe.fields(class), function(field)
    return ("| %s | %s | %s |"):format(code(describe.item_name(field)), code(field.type), cell(field.note))
  end)
  parts[#parts + 1] = #rows > 0 and "| Field | Type | Meaning |\n|---|---|---|\n" .. table.concat(rows, "\n") or nil
  parts[#parts + 1] = #catalogue.methods(class) > 0 and function_table(catalogue.methods(class)) or nil
  return table.concat(parts, "\n\n")
end

local function add_functions(sections, module, is_top)
  local functions = {}
  for _, member in ipairs(module.members) do
    functions[#functions + 1] = not member.members and not member.is_method_too and member or nil
  end
  sections[#sections + 1] = (is_top and "# " or "## ") .. module.name .. "\n\n" .. module.doc.text
  sections[#sections + 1] = #functions > 0 and function_table(functions) or nil
  for _, member in ipairs(module ~= catalogue.root and module.members or {}) do
    if member.members then
      add_functions(sections, member, false)
    end
  end
end

---A module's page, or several if it is long.
local function add_pages(pages, module, home_of)
  local name, sections = module.name:match "[^.]*$", {}
  add_functions(sections, module, true)
  for _, kind in ipairs(util.names(catalogue.introduced_by)) do
    sections[#sections + 1] = home_of(kind) == module and type_section(kind) or nil
  end
  local page, count = { name = name, about = module.doc.text, lines = 0 }, 1
  pages[#pages + 1] = page
  for _, section in ipairs(sections) do
    local lines = select(2, section:gsub("\n", "")) + 2
    if page.lines + lines > LONGEST_PAGE then
      count = count + 1
      local about = ("Its types from %s on."):format(section:match "^## (%S+)" or "here")
      page = { "# " .. module.name .. ", continued", name = name .. "-" .. count, about = about, lines = 0 }
      pages[#pages + 1] = page
    end
    page[#page + 1], page.lines = section, page.lines + lines
  end
end

local function all_pages()
  local modules, by_name, pages = { catalogue.root }, {}, {}
  for _, member in ipairs(catalogue.root.members) do
    if member.members then
      modules[#modules + 1], by_name[member.name] = member, member
    end
  end
  local function home_of(kind)
    return by_name[catalogue.introduced_by[kind].name:match "^weft%.[^.]*"] or catalogue.root
  end
  for _, module in ipairs(modules) do
    add_pages(pages, module, home_of)
  end
  return pages
end

---@return string
function reference.whole()
  return table.concat(
    util.map(all_pages(), function(page)
      return table.concat(page, "\n\n") .. "\n"
    end),
    "\n"
  )
end

---@param folder string
function reference.write(folder)
  local index = {
    NOTICE,
    "# Reference",
    "",
    "A `?` marks what may be left out. Most methods of a tensor are also functions, as `x:exp()` and `weft.exp(x)`.",
    "",
    "| Page | Subject |",
    "|---|---|",
  }
  core.make_folder(folder)
  for _, page in ipairs(all_pages()) do
    files.write_text(files.join(folder, page.name .. ".md"), NOTICE .. "\n" .. table.concat(page, "\n\n") .. "\n")
    index[#index + 1] = ("| [%s](%s.md) | %s |"):format(page.name, page.name, cell(page.about))
  end
  files.write_text(files.join(folder, "README.md"), table.concat(index, "\n") .. "\n")
end

return reference
