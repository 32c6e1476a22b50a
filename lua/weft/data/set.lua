-- A data set: named fields that share their first axis. A field is a tensor or a list, in memory or read on demand.
local check = require "weft.check"
local core = require "weft.native"
local encoding = require "weft.encoding"
local random = require "weft.random"
local util = require "weft.util"

local set = {}

---@class weft.DataSet
---@field fields table<string, weft.Tensor|any[]> each is also a field of the set itself
---@field info table facts about the whole set, which its parts inherit
---@field package loaded table<string, weft.Tensor|any[]>
---@field package source weft.DataSource|false
---@field [string] any
local DataSet = {}

---Where the fields that are not in memory come from.
---@class weft.DataSource
---@field count integer
---@field names string[]
---@field identity string the same for the same samples
---@field read fun(positions: integer[], names: string[]): table<string, any>

local RESERVED = { fields = true, info = true, loaded = true, source = true }

local function every_position(count)
  return (core.count_up(count) + 1):totable()
end

---The source's fields that are not in memory; only `wanted`, if that is given.
local function unloaded(data, wanted)
  local names = {}
  for _, name in ipairs(data.source and data.source.names or {}) do
    names[#names + 1] = not data.loaded[name] and (wanted or name) == name and name or nil
  end
  return names
end

local function field_names(data)
  local names = util.merge(data.loaded)
  for _, name in ipairs(unloaded(data)) do
    names[name] = true
  end
  return util.names(names)
end

---Asking for a whole field brings it into memory.
function DataSet:__index(key)
  if DataSet[key] or type(key) ~= "string" then
    return DataSet[key]
  end
  local names = unloaded(self, key ~= "fields" and key or nil)
  for name, field in pairs(#names > 0 and self.source.read(every_position(self:size()), names) or {}) do
    self.loaded[name] = core.keep(field)
  end
  return key == "fields" and self.loaded or self.loaded[key]
end

function DataSet.__newindex(_, key)
  check.fail("data set: cannot set %s; make a new set with :with { %s = ... }", check.describe(key), tostring(key))
end

---A data set of tensors and lists, each with one item for each sample.
---@param fields table<string, weft.Tensor|any[]>
---@param info? table
---@return weft.DataSet
function set.new(fields, info)
  local names = util.names(check.value("data.set", "its argument", fields, "table"))
  if #names == 0 or #fields > 0 then
    check.fail "data.set: expected named fields, as in { x = x, y = y }"
  end
  for _, name in ipairs(names) do
    local field = fields[name]
    if type(field) ~= "table" and not (core.is_tensor(field) and field:rank() > 0) then
      check.fail(
        "data.set: %s must be a tensor or a list with one item per sample, got %s",
        name,
        check.describe(field)
      )
    elseif #field ~= #fields[names[1]] then
      check.fail("data.set: %s has %d samples, but %s has %d", name, #field, names[1], #fields[names[1]])
    elseif DataSet[name] or RESERVED[name] then
      check.fail("data.set: a field cannot be named %s", name)
    end
  end
  return setmetatable({ loaded = util.merge(fields), source = false, info = info or {} }, DataSet)
end

---A set whose batches are read when they are needed.
---@param source weft.DataSource
---@param info? table
---@param loaded? table<string, weft.Tensor|any[]> fields that are in memory
---@return weft.DataSet
function set.streamed(source, info, loaded)
  return setmetatable({ loaded = loaded or {}, source = source, info = info or {} }, DataSet)
end

---A text that differs between sets of different samples.
---@param data weft.DataSet
---@return string
function set.identity(data)
  return encoding.checksum(encoding.plain { data.loaded, data.source and data.source.identity })
end

---@param value any
---@return boolean
function set.is_set(value)
  return getmetatable(value) == DataSet
end

---The number of samples.
---@return integer
function DataSet:size()
  return self.source and self.source.count or #select(2, next(self.loaded))
end

---The same samples, with fields added or replaced.
---@param fields table<string, weft.Tensor|any[]>
---@return weft.DataSet
function DataSet:with(fields)
  local changed = set.new(util.merge(self.loaded, check.value("with", "its argument", fields, "table")), self.info)
  if self.source and changed:size() ~= self:size() then
    check.fail("with: the fields have %d samples, but the set has %d", changed:size(), self:size())
  end
  changed.source = self.source
  return changed
end

local function take(fields, positions)
  local batch = {}
  for name, field in pairs(fields) do
    batch[name] = core.is_tensor(field) and field:take(1, core.tensor(positions, "i64"))
      or util.map(positions, function(position)
        return field[position]
      end)
  end
  return batch
end

local function checked_positions(data, positions)
  local count = data:size()
  positions = core.is_tensor(positions) and positions:rank() == 1 and positions:totable() or positions
  return util.map(check.value("data set", "the positions", positions, "list"), function(position)
    if math.abs(check.value("data set", "a position", position, "integer")) > count or position == 0 then
      check.fail("data set: there is no sample %d among %d", position, count)
    end
    return math.floor(position < 0 and count + 1 + position or position)
  end)
end

---The samples at `positions`, as a plain table of fields.
---@param positions integer[]|weft.Tensor
---@return table<string, any>
function DataSet:batch(positions)
  positions = checked_positions(self, positions)
  local names = unloaded(self)
  return util.merge(take(self.loaded, positions), #names > 0 and self.source.read(positions, names) or nil)
end

---The samples at `positions`, as a set. Those of a stored set stay on disk.
---@param positions integer[]|weft.Tensor
---@return weft.DataSet
function DataSet:subset(positions)
  local chosen, whole = checked_positions(self, positions), self.source
  local source = whole
    and util.merge(whole, {
      count = #chosen,
      identity = encoding.checksum { whole.identity, core.tensor(chosen, "i64") },
      read = function(places, names)
        return whole.read(take({ chosen }, places)[1], names)
      end,
    })
  return source and set.streamed(source, self.info, take(self.loaded, chosen))
    or set.new(take(self.loaded, chosen), self.info)
end

---`count` samples at random, none twice; all of them if there are no more.
---@param count integer
---@param options? { seed?: integer }
---@return weft.DataSet
function DataSet:sample(count, options)
  local generator = random.for_seed(check.options("sample", options, { seed = "integer?" }).seed)
  count = math.min(check.value("sample", "count", count, "whole"), self:size())
  return self:subset(generator:permutation(self:size()):narrow(1, 1, count))
end

---Iterates over batches: `for batch in set:batches { size = 8, shuffle = true } do`. The last may be smaller.
---With `even`, their sizes differ by at most one, so that none is too small for batch statistics.
---`skip` leaves out the first batches, for a loop that resumes.
---@param options { size: integer, shuffle?: boolean, even?: boolean, seed?: integer, skip?: integer }
---@return fun(): table<string, any>?, integer?
function DataSet:batches(options)
  options = check.options(
    "batches",
    options,
    { size = "count", shuffle = "flag?", even = "flag?", seed = "integer?", skip = { "whole", 0 } }
  )
  local total = self:size()
  local order =
    core.keep(options.shuffle and random.for_seed(options.seed):permutation(total) or core.count_up(total) + 1)
  local count, number = math.ceil(total / options.size), options.skip
  local function samples_in(batches)
    return options.even and math.floor(total * batches / count) or math.min(batches * options.size, total)
  end
  return function()
    if number >= count then
      return nil
    end
    number = number + 1
    local first, last = samples_in(number - 1) + 1, samples_in(number)
    return self:batch(order:slice { first, last }), last - first + 1
  end
end

---Splits at random into parts of the listed shares, none of them empty: `train, test = set:split { 0.8, 0.2 }`.
---Samples with the same value in the field `by` stay together.
---@param options { [integer]: number, seed?: integer, by?: string }
---@return weft.DataSet ...
function DataSet:split(options)
  local shares, named, total = {}, util.merge(check.value("split", "its argument", options, "table")), 0
  for position, share in ipairs(options) do
    shares[position], named[position] = check.value("split", "a share", share, "positive"), nil
    total = total + share
  end
  named = check.options("split", named, { seed = "integer?", by = "text?" })
  if math.abs(total - 1) > 1e-6 then
    check.fail("split: the shares must add up to 1, got %s", util.number_text(total))
  end
  local keys = named.by and self[check.value("split", "field", named.by, { field_names(self) })]
  local groups, by_key = {}, {}
  for position = 1, self:size() do
    local key = keys and tostring(keys[position]) or position
    if not by_key[key] then
      by_key[key] = {}
      groups[#groups + 1] = by_key[key]
    end
    table.insert(by_key[key], position)
  end
  if #groups < #shares then
    check.fail("split: cannot make %d parts from %d", #shares, #groups)
  end

  local order, done, reached = random.for_seed(named.seed):permutation(#groups):totable(), 0, 0
  return util.unpack(util.map(shares, function(share, part)
    reached = reached + share
    local positions, last =
      {}, math.min(math.max(math.floor(reached * #groups + 0.5), done + 1), #groups - #shares + part)
    for place = done + 1, last do
      for _, position in ipairs(groups[order[place]]) do
        positions[#positions + 1] = position
      end
    end
    done = last
    table.sort(positions)
    return self:subset(positions)
  end))
end

function DataSet:__tostring()
  local lines =
    { ("data set of %d samples%s"):format(self:size(), self.info.origin and " (" .. self.info.origin .. ")" or "") }
  for _, name in ipairs(field_names(self)) do
    local field = self.loaded[name]
    lines[#lines + 1] = ("  %s: %s"):format(
      name,
      core.is_tensor(field) and field:dtype() .. " " .. util.shape_text(field:shape()) or field and "list" or "on disk"
    )
  end
  return table.concat(lines, "\n")
end

---What a whole may be called, from the `origin` of each of its parts.
---@param parts { origin: string }[]
---@return string
function set.origin_of(parts)
  local origins = {}
  for _, part in ipairs(check.value("data.origin_of", "the parts", parts, "list")) do
    check.fields("data.origin_of", "a part", part, { origin = "text" })
    origins[part.origin] = true
  end
  local names = util.names(origins)
  return #names == 1 and names[1] or "partly " .. table.concat(names, ", partly ")
end

local function joined(batches)
  local fields = {}
  for name, field in pairs(batches[1]) do
    local parts = util.map(batches, function(batch)
      return batch[name]
    end)
    fields[name] = core.is_tensor(field) and check.within("data.concat: " .. name, core.ops.concat, parts) or {}
    for _, list in ipairs(core.is_tensor(field) and {} or parts) do
      for _, item in ipairs(list) do
        table.insert(fields[name], item)
      end
    end
  end
  return fields
end

local function joined_source(sets)
  local starts = { 0 }
  for number, part in ipairs(sets) do
    starts[number + 1] = starts[number] + part:size()
  end
  local function read(positions)
    local batches, order, done = {}, {}, 0
    for number, part in ipairs(sets) do
      local own = {}
      for place, position in ipairs(positions) do
        if position > starts[number] and position <= starts[number + 1] then
          own[#own + 1], order[place], done = position - starts[number], done + 1, done + 1
        end
      end
      batches[#batches + 1] = (#own > 0 or #positions == 0) and part:batch(own) or nil
    end
    return take(joined(batches), order)
  end
  return {
    count = starts[#starts],
    names = field_names(sets[1]),
    identity = encoding.checksum(util.map(sets, set.identity)),
    read = function(positions, names)
      local all, wanted = read(positions), {}
      for _, name in ipairs(names) do
        wanted[name] = all[name]
      end
      return wanted
    end,
  }
end

---Joins sets that have the same fields. It keeps the facts of `info` on which all agree.
---@param sets weft.DataSet[]
---@return weft.DataSet
function set.concat(sets)
  local first, is_streamed = check.value("data.concat", "its argument", sets, "list")[1], false
  for position = 1, math.max(#sets, 1) do
    local part = sets[position]
    if not set.is_set(part) or table.concat(field_names(part), " ") ~= table.concat(field_names(first), " ") then
      check.fail "data.concat: expected a list of data sets that have the same fields"
    end
    is_streamed = is_streamed or #unloaded(part) > 0
  end
  local info = util.merge(first.info)
  for _, part in ipairs(sets) do
    for key, value in pairs(info) do
      info[key] = part.info[key] == value and value or nil
    end
  end
  return is_streamed and set.streamed(joined_source { util.unpack(sets) }, info)
    or set.new(
      joined(util.map(sets, function(part)
        return part.loaded
      end)),
      info
    )
end

return set
