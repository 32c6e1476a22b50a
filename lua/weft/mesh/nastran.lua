-- Nastran bulk data, in small, large and free fields, with HyperMesh's names for sets and components.
local util = require "weft.util"

local CORNERS = { CTRIA3 = 3, CTRIAR = 3, CTRIA6 = 3, CQUAD4 = 4, CQUADR = 4, CQUAD8 = 4 }
local HYPERMESH_KINDS = { ["1"] = "nodes", ["2"] = "elements" }

---An exponent may lack its E, as in -2.115-2, or have a D. A blank field is zero.
local function real(draft, text)
  text = text or ""
  return text == "" and 0 or tonumber(text) or draft:number((text:gsub("[dD]", "e"):gsub("([%d.])([+-]%d+)$", "%1e%2")))
end

---Adds a line's data fields to `fields`, and returns its first field: a card's name, or a continuation mark.
local function split(line, fields)
  if line:find("\t", 1, true) then
    line = line:gsub("([^\t]*)(\t?)", function(before, tab)
      return before .. (" "):rep(#tab * (8 - #before % 8))
    end)
  end
  local cells = line:find(",", 1, true) and (line .. ","):gmatch "([^,]*),"
  local name = (cells and cells() or line:sub(1, 8)):match "%S+" or ""
  local width, count = name:find("*", 1, true) and 16 or 8, #fields
  for start = 9, 72, width do
    count = count + 1
    local cell = cells and cells() or not cells and start <= #line and line:sub(start, start + width - 1)
    fields[count] = cell and cell:find "%S" and cell:match "^ *(.*%S)" or ""
  end
  return name
end

---Adds a list such as "1, 4 THRU 9 BY 2" to a set.
local function add_list(draft, sets, name, text)
  local words = {}
  for word in text:upper():gsub("THRU", " THRU "):gmatch "[^%s,]+" do
    words[#words + 1] = word
  end
  local place = 1
  while words[place] do
    local is_range = words[place + 1] == "THRU"
    local has_step = is_range and words[place + 3] == "BY"
    local last, step = is_range and draft:integer(words[place + 2]), has_step and draft:integer(words[place + 4])
    draft:add_to_set(sets, name, draft:integer(words[place]), last or nil, step or nil)
    place = place + (has_step and 5 or is_range and 3 or 1)
  end
end

local function read_card(draft, deck, name, fields)
  if name == "GRID" then
    if real(draft, fields[2]) ~= 0 then
      draft:fail("the node is in coordinate system %s; export the mesh in the basic system", fields[2])
    end
    draft:add_node(draft:integer(fields[1]), real(draft, fields[3]), real(draft, fields[4]), real(draft, fields[5]))
  elseif CORNERS[name] then
    local id = draft:integer(fields[1])
    draft:add_element(id, fields, 3, CORNERS[name])
    if real(draft, fields[2]) > 0 then
      draft:add_to_set(draft.element_sets, "property" .. fields[2], id)
    end
  elseif name == "SET1" or name == "SET3" or name == "SET" then
    local first = name == "SET1" and 2 or name == "SET3" and 3 or 4
    deck.kinds[fields[1]] = deck.kinds[fields[1]] or ({ GRID = "nodes", ELEM = "elements" })[fields[2]:upper()]
    deck.lists[fields[1]] = { line = draft.line, table.concat(fields, " ", first) }
  end
end

local function read_comment(draft, deck, line)
  local set, kind, name = line:match '^%$HMSET%s+(%d+)%s+(%d+)%s*"(.*)"'
  local component, title = line:match '^%$HMNAME COMP%s+(%d+)%s*"(.-)"'
  local moved = line:match "^%$HMMOVE%s+(%d+)"
  if set then
    deck.kinds[set], deck.names[set] = HYPERMESH_KINDS[kind], name
  elseif component then
    deck.component_names[component] = title
  elseif moved then
    deck.components[moved] = deck.components[moved] or { line = draft.line }
  elseif deck.moving and line:find "^%$%s+[%dT][%d%sTHRU]*$" then
    table.insert(deck.moving, (line:sub(9):gsub("........", "%0 ")))
    return
  end
  deck.moving = deck.components[moved or false]
end

local function holds_all(list, ranges)
  for _, range in ipairs(ranges) do
    if not (list.by_id[range[1]] and list.by_id[range[2]]) then
      return false
    end
  end
  return true
end

---A SET does not say whether it lists nodes or elements. Where both fit, it is offered under a name for each.
local function add_sets(draft, deck)
  for _, id in ipairs(util.names(deck.lists)) do
    local found, name, kind = {}, deck.names[id] or ("set" .. id), deck.kinds[id]
    draft.line = deck.lists[id].line
    local text = table.concat(deck.lists[id], " ")
    add_list(draft, found, name, text:upper():find "^%s*ALL%s*$" and "1 THRU 99999999" or text)
    local of_nodes, of_elements =
      holds_all(draft.nodes, found[name] or {}), holds_all(draft.elements, found[name] or {})
    kind = kind or (of_nodes ~= of_elements and (of_nodes and "nodes" or "elements"))
    if kind then
      (kind == "nodes" and draft.node_sets or draft.element_sets)[name] = found[name]
    else
      draft.node_sets[name .. "_nodes"], draft.element_sets[name .. "_elements"] = found[name], found[name]
    end
  end
  for _, id in ipairs(util.names(deck.components)) do
    draft.line = deck.components[id].line
    add_list(
      draft,
      draft.element_sets,
      deck.component_names[id] or ("component" .. id),
      table.concat(deck.components[id], " ")
    )
  end
end

---@param draft weft.MeshDraft
return function(draft)
  local deck = { lists = {}, kinds = {}, names = {}, components = {}, component_names = {} }
  local card, continued_list, needs_end
  local function finish_card()
    if card then
      local line = draft.line
      draft.line = card.line
      read_card(draft, deck, card.name, card)
      draft.line, card = line, nil
    end
  end
  for whole_line in draft.next_line, draft do
    local line = whole_line:sub(1, (whole_line:find("$", 1, true) or 0) - 1):upper()
    local start = line:match "%S+"
    local set, list = line:match "^%s*SET%s+(%d+)%s*=(.*)"
    if not start then
      read_comment(draft, deck, whole_line)
    elseif set or continued_list then
      continued_list = continued_list or { line = draft.line }
      if set then
        deck.lists[set] = continued_list
      end
      table.insert(continued_list, list or line)
      continued_list = (line:find ",%s*$" or line:find "THRU%s*$") and continued_list or nil
    elseif start == "INCLUDE" then
      draft:fail "INCLUDE is not followed; export the mesh as one file"
    elseif start == "BEGIN" or start == "ENDDATA" then
      needs_end = start == "BEGIN"
    elseif card and (line:find "^[+*,\t]" or line:sub(1, 8) == "        ") then
      split(line, card)
    else
      finish_card()
      card = { line = draft.line }
      card.name = split(line, card):gsub("%*$", "")
    end
  end
  finish_card()
  if needs_end then
    draft:fail "the file is cut off: it has BEGIN BULK but no ENDDATA"
  end
  add_sets(draft, deck)
end
