-- Reads the LuaCATS annotations of one source file.
local annotations = {}

---A parameter, a result or a field.
---@class weft.DocItem
---@field name string
---@field optional? boolean
---@field type string
---@field note string

---@class weft.Doc
---@field text string
---@field example? string from a fenced block in the comment
---@field parameters weft.DocItem[]
---@field results weft.DocItem[]
---@field type? string where the annotation is a function type, and not a list of parameters
---@field method? { class: string, name: string }

---@class weft.DocClass
---@field name string
---@field text string
---@field parents string[]
---@field fields weft.DocItem[]
---@field methods table<string, weft.Doc>
---@field operators string[]

---A type at the start of the text, and the rest. A type has spaces only inside brackets and after `:`, `|` or `,`.
---@param text string
---@return string type
---@return string rest
function annotations.split_type(text)
  local position = 1
  while position <= #text do
    local group = text:match("^%b()", position)
      or text:match("^%b{}", position)
      or text:match("^%b<>", position)
      or text:match('^%b""', position)
    local is_space = text:sub(position, position) == " "
    if is_space and not text:find("^[:|,]", position - 1) and not text:find("^ |", position) then
      break
    end
    position = position + (group and #group or 1)
  end
  return text:sub(1, position - 1), (text:sub(position + 1):gsub("^# *", ""))
end

---Splits at the commas that are outside brackets.
local function split_list(text)
  local masked = text
  for _, pattern in ipairs { "%b()", "%b{}", "%b<>" } do
    masked = masked:gsub(pattern, function(group)
      return ("_"):rep(#group)
    end)
  end
  local parts = {}
  for first, last in masked:gmatch "()[^, ][^,]*()" do
    parts[#parts + 1] = text:sub(first, last - 1):gsub(" +$", "")
  end
  return parts
end

---The items of a list such as `x: number, keep?: boolean`.
---@param text string
---@return weft.DocItem[]
function annotations.typed_names(text)
  local items = {}
  for position, part in ipairs(split_list(text)) do
    local name, optional, kind = part:match "^([^:?]+)(%??):? *(.*)$"
    items[position] = { name = name, optional = optional == "?", type = kind ~= "" and kind or "any", note = "" }
  end
  return items
end

---The parameters and results of a type such as `fun(x: number): number`; nothing for any other type.
---@param kind string
---@return weft.DocItem[]? parameters
---@return weft.DocItem[]? results
function annotations.of_function_type(kind)
  local parameters, results = kind:match "^fun(%b()):? *(.*)$"
  if not parameters then
    return nil
  end
  local items = {}
  for position, result in ipairs(split_list(results)) do
    items[position] = { name = "", type = result, note = "" }
  end
  return annotations.typed_names(parameters:sub(2, -2)), items
end

local function item_of(text)
  local name, optional, rest = text:match "^([^ ?]+)(%??) *(.*)$"
  local kind, note = annotations.split_type(rest)
  return { name = name, optional = optional == "?", type = kind, note = note }
end

local function add_tag(file, doc, tag, rest)
  if tag == "param" then
    table.insert(doc.parameters, item_of(rest))
  elseif tag == "return" then
    local kind, note = annotations.split_type(rest)
    table.insert(doc.results, { name = "", type = kind, note = note })
  elseif tag == "type" then
    doc.type = annotations.split_type(rest)
  elseif tag == "alias" then
    local alias = item_of(rest)
    alias.note = alias.note == "" and doc.text or alias.note
    file.aliases[alias.name], doc.text = alias, ""
  elseif tag == "class" then
    local name, parents, note = rest:match "^([%w_.]+)(:?) *(.*)$"
    if parents == ":" then
      parents, note = annotations.split_type(note)
    end
    local text = doc.text == "" and note or doc.text
    doc.class = { name = name, text = text, parents = split_list(parents), fields = {}, methods = {}, operators = {} }
    table.insert(file.classes, doc.class)
  elseif (tag == "operator" or tag == "overload") and doc.class then
    table.insert(doc.class.operators, tag .. " " .. rest)
  elseif tag == "field" and doc.class and not (rest:find "^package " or rest:find "^private ") then
    local field = item_of(rest)
    field.note = field.note == "" and doc.pending or field.note
    table.insert(doc.class.fields, field)
  end
  doc.pending = ""
end

local function joined(text, line)
  return text == "" and line or text .. " " .. line
end

local function add_comment(file, doc, line)
  local tag, rest = line:match "^@(%a+) *(.*)$"
  if line:find "^```" then
    doc.fenced = not doc.fenced
  elseif doc.fenced then
    doc.example = (doc.example and doc.example .. "\n" or "") .. line
  elseif tag then
    add_tag(file, doc, tag, rest)
  elseif doc.class then
    doc.pending = joined(doc.pending, line) -- it describes the next field
  else
    doc.text = joined(doc.text, line:match "^ *(.*)")
  end
end

---Gives each of the function's parameters an item, in the order of its code.
local function match_parameters(doc, names)
  local described, parameters = {}, {}
  for _, item in ipairs(doc.parameters) do
    described[item.name] = item
  end
  for name in names:gmatch "[%w_.]+" do
    parameters[#parameters + 1] = described[name] or { name = name, type = "any", note = "" }
  end
  doc.parameters = parameters
end

local function attach(file, doc, code, number)
  local variable = code:match "^local ([%w_]+) ="
  if doc.class then
    file.class_of[variable or ""] = doc.class
    return
  end
  local head, names = code:match "^(.-function[ %w_.:]*)%(([%w_., ]*)%)"
  if head and not head:find "[({]" then
    match_parameters(doc, names)
    file.by_line[number] = doc
  end
  local owner, name = code:match "^function ([%w_]+)[.:]([%w_]+)"
  if not owner then
    owner, name = code:match "^ *([%w_]+)%.([%w_]+) ="
  end
  local class = owner and file.class_of[owner]
  if class and not name:find "^_" and (code:find "^function" or doc.type) then
    class.methods[name], doc.method = doc, { class = class.name, name = name }
  end
  name = name or code:match "^  ([%w_]+) =" or (code:find "^return " or variable == file.returned) and ""
  if name and (doc.text ~= "" or doc.type or #doc.results > 0) then
    file.by_name[name] = doc
  end
end

---@class weft.DocFile
---@field summary string its opening comment
---@field classes weft.DocClass[]
---@field aliases table<string, weft.DocItem>
---@field by_line table<integer, weft.Doc> for functions, by the line on which they start
---@field by_name table<string, weft.Doc> for the module's fields; "" stands for the module's own value

---@param text string
---@return weft.DocFile
function annotations.read(text)
  local file = { classes = {}, aliases = {}, by_line = {}, by_name = {}, class_of = {}, summary = "" }
  file.returned = text:sub(-80):match "\nreturn ([%w_]+)%s*$" or false
  local doc, number, in_opening = nil, 0, true
  for line in text:gmatch "([^\n]*)\n?" do
    number = number + 1
    in_opening = in_opening and line:find "^%-%- " ~= nil
    local comment = line:match "^ *%-%-%-(.-)\r?$"
    if in_opening then
      file.summary = joined(file.summary, line:sub(4))
    elseif comment or doc or line:find "^function " then
      doc = doc or { text = "", parameters = {}, results = {}, pending = "" }
      if comment then
        add_comment(file, doc, comment)
      else
        attach(file, doc, line, number)
        doc = nil
      end
    end
  end
  return file
end

return annotations
