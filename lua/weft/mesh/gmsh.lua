-- Gmsh's .msh text, versions 2.2 and 4.1. Physical points and curves become node sets, and surfaces triangle sets.

-- By element type. Higher orders list their corners first.
local CORNERS = { [2] = 3, [9] = 3, [20] = 3, [21] = 3, [3] = 4, [10] = 4, [16] = 4 }
local LOWER_DIMENSIONS = { [15] = 0, [1] = 1, [8] = 1, [26] = 1 }
local GROUP_KINDS = { [0] = "point", "curve", "surface" }

---The next line's numbers, of which there must be `least`.
local function numbers(draft, least)
  local values, line = {}, draft:next_line() or draft:fail "the file is cut off"
  local count = 0
  for word in line:gmatch "%S+" do
    count = count + 1
    values[count] = tonumber(word) or draft:number(word)
  end
  return count >= least and values or draft:fail("expected %d numbers, got %d", least, count)
end

local function add_element(draft, file, kind, id, values, first, groups)
  local dimension = CORNERS[kind] and 2 or LOWER_DIMENSIONS[kind]
  if dimension == 2 then
    -- Version 2 writes an element once for each of its groups, one after the other.
    local repeats = file.version < 3 and file.latest ~= nil and #file.latest == #values
    for place = first, #values do
      repeats = repeats and values[place] == file.latest[place]
    end
    if repeats then
      id = draft.elements.ids[#draft.elements.ids]
    else
      draft:add_element(id, values, first, CORNERS[kind])
    end
    file.latest = values
  end
  for _, group in ipairs(dimension and groups or {}) do
    local names, tag = file.names[dimension], math.abs(draft:integer(group))
    local name = names[tag] or (GROUP_KINDS[dimension] .. tag)
    if dimension == 2 then
      draft:add_to_set(draft.element_sets, name, id)
    else
      for place = first, #values do
        draft:add_to_set(draft.node_sets, name, draft:integer(values[place]))
      end
    end
  end
end

local sections = {}

function sections.MeshFormat(draft, file)
  file.version = numbers(draft, 3)[1]
  if math.floor(file.version) ~= 2 and file.version ~= 4.1 then
    draft:fail("Gmsh format %g is not read; save the mesh as version 4.1 or 2.2", file.version)
  end
end

function sections.PhysicalNames(draft, file)
  for _ = 1, numbers(draft, 1)[1] do
    local dimension, tag, name = (draft:next_line() or ""):match '^%s*([0-3])%s+(%d+)%s+"(.*)"'
    file.names[tonumber(dimension or draft:fail 'expected a dimension, a tag and a "name"')][tonumber(tag)] = name
  end
end

function sections.Entities(draft, file)
  for dimension, count in ipairs(numbers(draft, 4)) do
    local place = dimension == 1 and 5 or 8 -- of the number of groups, after a point or a box
    for _ = 1, count do
      local values, groups = numbers(draft, place), {}
      for group = 1, math.min(values[place], #values) do
        groups[group] = values[place + group]
      end
      file.groups[(dimension - 1) .. " " .. values[1]] = groups
    end
  end
end

function sections.Nodes(draft, file)
  for _ = 1, numbers(draft, 1)[1] do
    local values, ids = numbers(draft, 4), {}
    if file.version < 3 then
      draft:add_node(draft:integer(values[1]), values[2], values[3], values[4])
    else
      for node = 1, values[4] do
        ids[node] = draft:integer(numbers(draft, 1)[1])
      end
      for _, id in ipairs(ids) do
        local point = numbers(draft, 3)
        draft:add_node(id, point[1], point[2], point[3])
      end
    end
  end
end

function sections.Elements(draft, file)
  for _ = 1, numbers(draft, 1)[1] do
    local head = numbers(draft, 4)
    if file.version < 3 then
      local tags = math.max(draft:integer(head[3]), 0)
      add_element(
        draft,
        file,
        head[2],
        draft:integer(head[1]),
        head,
        4 + tags,
        { tags > 0 and head[4] ~= 0 and head[4] or nil }
      )
    else
      local groups = file.groups[head[1] .. " " .. head[2]] or {}
      for _ = 1, head[4] do
        local values = numbers(draft, 2)
        add_element(draft, file, head[3], draft:integer(values[1]), values, 2, groups)
      end
    end
  end
end

---@param draft weft.MeshDraft
return function(draft)
  local file = { names = { [0] = {}, {}, {}, {} }, groups = {} }
  for line in draft.next_line, draft do
    local name = line:match "^%s*%$(%w+)"
    if not name or (not file.version and name ~= "MeshFormat" and name ~= "Comments") then
      draft:fail("expected a Gmsh section such as %s", file.version and "$Nodes" or "$MeshFormat")
    elseif sections[name] then
      sections[name](draft, file)
    end
    repeat
      local ended = (draft:next_line() or draft:fail("the file is cut off in $%s", name)):find("$End" .. name, 1, true)
      if not ended and sections[name] then
        draft:fail("expected $End%s; the section holds more than its count says", name)
      end
    until ended
  end
end
