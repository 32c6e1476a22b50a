-- A mesh while it is being read: the file's lines, and its nodes, elements and sets under the file's own ids.
local check = require "weft.check"
local core = require "weft.native"
local mesh = require "weft.mesh.mesh"
local util = require "weft.util"

local floor = math.floor
local MOST_RANGES, FARTHEST, RETURN = 5000000, 1e30, 13

---Runs of ids, as first, last and step. They are never written out, so that a huge range costs nothing.
---@alias weft.IdRanges integer[][]

---@class weft.MeshDraft
---@field path string
---@field line integer the number of the latest line
---@field unit? string the length unit that the file states
---@field node_sets table<string, weft.IdRanges>
---@field element_sets table<string, weft.IdRanges>
---@field nodes { ids: integer[], by_id: table<integer, integer>, xyz: number[] }
---@field elements { ids: integer[], by_id: table<integer, integer>, corners: integer[], lines: integer[] }
---@field package range_count integer
---@field package holders table<integer[], table> for a range in several sets, those sets
---@field package text string
---@field package offset integer
local Draft = {}
Draft.__index = Draft

---@param format string
---@param ... any
---@return any never
function Draft:fail(format, ...)
  return check.fail_in_file("%s%s: %s", self.path, self.line > 0 and ":" .. self.line or "", format:format(...))
end

---The next line that is not blank, or nil at the end.
---@return string?
function Draft:next_line()
  local text = self.text
  while self.offset <= #text do
    local ending = text:find("\n", self.offset, true) or #text + 1
    local line = text:sub(self.offset, ending - (text:byte(ending - 1) == RETURN and 2 or 1))
    self.offset, self.line = ending + 1, self.line + 1
    if line:find "%S" then
      return line
    end
  end
end

---@param text string?
---@return number
function Draft:number(text)
  local value = tonumber(text or "")
  if not value or value - value ~= 0 then
    self:fail("expected a number, got %s", text and text ~= "" and check.describe(text) or "none; is the file cut off?")
  end
  return value --[[@as number]]
end

---@param text string|number|nil
---@return integer
function Draft:integer(text)
  local value = tonumber(text or "") or self:number(text --[[@as string]])
  return value % 1 == 0 and value < 2 ^ 53 and value > -2 ^ 53 and floor(value)
    or self:fail("expected a whole number, got %s", util.number_text(value))
end

local function add_id(self, kind, list, id)
  if list.by_id[id] then
    self:fail("%s %d is defined twice", kind, id)
  end
  list.ids[#list.ids + 1] = id
  list.by_id[id] = #list.ids
end

---@param id integer
---@param x number
---@param y number
---@param z number
function Draft:add_node(id, x, y, z)
  add_id(self, "node", self.nodes, id)
  local size = math.abs(x) + math.abs(y) + math.abs(z)
  if size ~= size or size > FARTHEST then
    self:fail("node %d has a coordinate that is not a number, or is beyond %g", id, FARTHEST)
  end
  local xyz, last = self.nodes.xyz, 3 * #self.nodes.ids
  xyz[last - 2], xyz[last - 1], xyz[last] = x, y, z
end

---A shell element whose `count` corners are the fields from `first` on.
---@param id integer
---@param fields (string|number)[]
---@param first integer
---@param count integer 3 or 4
function Draft:add_element(id, fields, first, count)
  local elements = self.elements
  add_id(self, "element", elements, id)
  local corners, start = elements.corners, 4 * #elements.ids - 4
  for corner = 1, 4 do
    corners[start + corner] = self:integer(fields[first + (corner > count and count or corner) - 1])
  end
  elements.lines[#elements.ids] = self.line
end

local function add_range(self, set, range)
  if self.range_count >= MOST_RANGES then
    self:fail("the sets are over the limit of %s entries", util.grouped(MOST_RANGES))
  end
  self.range_count = self.range_count + 1
  set[#set + 1] = range
end

---Adds the ids from `first` to `last` to a set.
---@param sets table<string, weft.IdRanges>
---@param name string
---@param first integer
---@param last? integer
---@param step? integer
function Draft:add_to_set(sets, name, first, last, step)
  sets[name] = sets[name] or {}
  local latest = sets[name][#sets[name]]
  if step and step < 1 then
    self:fail("the step of a range must be positive, got %d", step)
  elseif latest and not last and latest[3] == 1 and latest[2] == first - 1 and not self.holders[latest] then
    latest[2] = first
  else
    add_range(self, sets[name], { first, last or first, step or 1 })
  end
end

---Adds what the set `other` holds now. No range is added twice, or sets that name each other would keep doubling.
---@param sets table<string, weft.IdRanges>
---@param name string
---@param other string
function Draft:add_set_to_set(sets, name, other)
  sets[name] = sets[name] or {}
  local set = sets[name]
  for _, range in ipairs(sets[other] or {}) do
    local holders = self.holders[range] or {}
    self.holders[range], holders[sets[other]] = holders, true
    if not holders[set] then
      holders[set] = true
      add_range(self, set, range)
    end
  end
end

---A mask over `list` of the ids in the ranges. Other ids, such as those of beams, are passed over.
local function mask_of(list, ranges)
  local positions = {}
  for _, range in ipairs(ranges) do
    local first, last, step = util.unpack(range)
    if (last - first) / step < #list.ids then
      for id = first, last, step do
        positions[#positions + 1] = list.by_id[id]
      end
    else
      for position, id in ipairs(list.ids) do
        positions[#positions + 1] = id >= first and id <= last and (id - first) % step == 0 and position or nil
      end
    end
  end
  return core.tensor(1):expand(#positions):scatter_add(1, core.tensor(positions, "i64"), #list.ids):gt(0)
end

local function sets_of(list, sets, sources)
  local masks = {}
  for name, ranges in pairs(sets) do
    local mask = mask_of(list, ranges):take(1, sources)
    masks[name] = mask:any() and mask or nil
  end
  return masks
end

local function corner_positions(self)
  local positions = {}
  for place, id in ipairs(self.elements.corners) do
    positions[place] = self.nodes.by_id[id]
    if not positions[place] then
      local element = math.ceil(place / 4)
      self.line = self.elements.lines[element]
      self:fail("element %d names node %d, which the file does not define", self.elements.ids[element], id)
    end
  end
  return core.tensor(positions, "i64")
end

---The mesh, in metres and without the nodes that no element uses. Triangles keep the file's order.
---@param metres number in one unit of the file
---@return weft.Mesh
function Draft:finish(metres)
  if #self.elements.ids == 0 then
    check.fail_in_file("%s has no triangles or quadrilaterals; Weft fills shell meshes, not solids", self.path)
  end
  local positions = corner_positions(self)
  local is_used = core.tensor(1):expand(#positions):scatter_add(1, positions, #self.nodes.ids):gt(0)
  local used, corners = is_used:nonzero(), is_used:to("i64"):cumsum():take(1, positions):reshape(-1, 4)
  local nodes = core.tensor(self.nodes.xyz, "f64"):reshape(-1, 3):take(1, used) * metres
  local is_quad = corners:select(2, 4):ne(corners:select(2, 3)):both(corners:select(2, 4):ne(corners:select(2, 1)))
  local pairs_of_triangles = corners:take(2, { 1, 2, 3, 1, 2, 3 })
  if is_quad:any() then
    pairs_of_triangles =
      core.ops.where(is_quad:unsqueeze(2), mesh.split_quads(nodes, corners):reshape(-1, 6), pairs_of_triangles)
  end
  local kept = is_quad:unsqueeze(2):pad(2, 1, 0, 1):flatten():nonzero()
  local sources = (core.count_up(#corners) + 1):unsqueeze(2):expand(#corners, 2):flatten():take(1, kept)
  local result = mesh.new {
    nodes = nodes,
    triangles = pairs_of_triangles:reshape(-1, 3):take(1, kept),
    node_sets = sets_of(self.nodes, self.node_sets, used),
    triangle_sets = sets_of(self.elements, self.element_sets, sources),
  }
  result.node_ids = core.tensor(self.nodes.ids, "i64"):take(1, used)
  result.element_ids = core.tensor(self.elements.ids, "i64"):take(1, sources)
  return result
end

---@param path string
---@param text string
---@return weft.MeshDraft
return function(path, text)
  return setmetatable({
    path = path,
    line = 0,
    range_count = 0,
    holders = {},
    text = text:find("\n", 1, true) and text or text:gsub("\r", "\n"),
    offset = 1,
    nodes = { ids = {}, by_id = {}, xyz = {} },
    elements = { ids = {}, by_id = {}, corners = {}, lines = {} },
    node_sets = {},
    element_sets = {},
  }, Draft)
end
