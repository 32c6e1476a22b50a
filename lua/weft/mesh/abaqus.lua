-- Abaqus and CalculiX input files: nodes, shell, membrane and plane elements, and their sets.

local UNITS = { M = "m", MM = "mm", IN = "in" }
-- What comes before the number of nodes in a type's name.
local SURFACE_TYPES = { "S", "STRI", "DS", "M3D", "R3D", "SFM3D", "CPS", "CPE", "DC2D" }
local CORNERS = { ["3"] = 3, ["6"] = 3, ["4"] = 4, ["8"] = 4, ["9"] = 4 }

local function fields_of(line)
  local fields = {}
  for field in line:gmatch "([^,]*),?" do
    fields[#fields + 1] = field:find '[^%s"]' and field:match '^[%s"]*(.*[^%s"])' or ""
  end
  while fields[#fields] == "" do
    fields[#fields] = nil
  end
  return fields
end

local spellings = setmetatable({}, { __mode = "k" })

---The name under which a set is already known, since letter case does not count.
local function spelling(sets, name)
  local known, key = spellings[sets] or {}, name:lower()
  spellings[sets], known[key] = known, sets[known[key]] and known[key] or name
  return known[key]
end

local function set_reader(draft, sets, name, is_generated)
  name = spelling(sets, name or draft:fail "the set has no name")
  sets[name] = sets[name] or {}
  return function(fields)
    if is_generated then
      return draft:add_to_set(
        sets,
        name,
        draft:integer(fields[1]),
        draft:integer(fields[2]),
        draft:integer(fields[3] or 1)
      )
    end
    for _, field in ipairs(fields) do
      local member = field:match "^.*%.(.*)$" or field -- without an instance's name
      if tonumber(member) then
        draft:add_to_set(sets, name, draft:integer(member))
      else
        draft:add_set_to_set(sets, name, spelling(sets, member))
      end
    end
  end
end

-- Each takes a keyword's parameters, and returns the reader of its data lines.
local keywords = {}

function keywords.NODE(draft, parameters)
  if (parameters.SYSTEM or "R"):upper() ~= "R" then
    draft:fail "only rectangular coordinates are read"
  end
  local set, width = parameters.NSET and spelling(draft.node_sets, parameters.NSET), nil
  return function(fields)
    local id = draft:integer(fields[1])
    width = width or math.min(#fields, 4)
    draft:add_node(
      id,
      draft:number(fields[2]),
      draft:number(fields[3]),
      draft:number(fields[4] or width < 4 and "0" or nil)
    )
    if set then
      draft:add_to_set(draft.node_sets, set, id)
    end
  end
end

function keywords.ELEMENT(draft, parameters)
  local kind, corners = (parameters.TYPE or draft:fail "the elements have no TYPE"):upper(), nil
  for _, start in ipairs(SURFACE_TYPES) do
    corners = corners or CORNERS[kind:match("^" .. start .. "(%d)")]
  end
  local set = parameters.ELSET and spelling(draft.element_sets, parameters.ELSET)
  return corners
    and function(fields)
      local id = draft:integer(fields[1])
      draft:add_element(id, fields, 2, corners)
      if set then
        draft:add_to_set(draft.element_sets, set, id)
      end
    end
end

function keywords.NSET(draft, parameters)
  return set_reader(draft, draft.node_sets, parameters.NSET, parameters.GENERATE)
end

function keywords.ELSET(draft, parameters)
  return set_reader(draft, draft.element_sets, parameters.ELSET, parameters.GENERATE)
end

function keywords.HEADING(draft)
  return function(fields)
    draft.unit = draft.unit or UNITS[table.concat(fields, ","):match "Unit system: (%u+)_"]
  end
end

local FLATTEN = "write the input file without parts and assemblies"

function keywords.INSTANCE(draft, _, seen)
  if seen.INSTANCE then
    draft:fail("the model has several instances; %s", FLATTEN)
  end
  return function()
    draft:fail("the instance is moved or turned; %s", FLATTEN)
  end
end

function keywords.PART(draft, _, seen)
  return seen.PART and draft:fail("the model has several parts; %s", FLATTEN)
end

---@param draft weft.MeshDraft
return function(draft)
  local read_data, seen = nil, {}
  for line in draft.next_line, draft do
    if line:find "^%s*%*[^*]" then
      local fields, parameters = fields_of(line), {}
      for place = 2, #fields do
        local name, value = fields[place]:match '^([^=%s]*)%s*=?%s*"?(.*)$'
        parameters[name:upper()] = value
      end
      local keyword = (fields[1] or ""):sub(2):upper()
      if keyword == "INCLUDE" or (keywords[keyword] and parameters.INPUT) then
        draft:fail "other files are not included; export the mesh as one file"
      end
      read_data = keywords[keyword] and keywords[keyword](draft, parameters, seen)
      seen[keyword] = true
    elseif read_data and not line:find "^%s*%*" then
      read_data(fields_of(line))
    end
  end
end
