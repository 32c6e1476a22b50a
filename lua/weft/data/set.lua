-- A data set: named fields that share their first axis. A field is a tensor or a list.
local check = require "weft.check"
local core = require "weft.native"
local random = require "weft.random"
local util = require "weft.util"

local set = {}

---@class weft.DataSet
---@field fields table<string, weft.Tensor|any[]> each is also a field of the set itself
---@field info table facts about the whole set, which its parts inherit
---@field [string] any
local DataSet = {}

function DataSet:__index(key)
  return DataSet[key] or rawget(self, "fields")[key]
end

function DataSet.__newindex(_, key)
  check.fail("data set: cannot set %s; make a new set with :with { %s = ... }", check.describe(key), tostring(key))
end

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
    elseif DataSet[name] or name == "fields" or name == "info" then
      check.fail("data.set: a field cannot be named %s", name)
    end
  end
  return setmetatable({ fields = util.merge(fields), info = info or {} }, DataSet)
end

---@param value any
---@return boolean
function set.is_set(value)
  return getmetatable(value) == DataSet
end

---The number of samples.
---@return integer
function DataSet:size()
  return #select(2, next(self.fields))
end

---The same samples, with fields added or replaced.
---@param fields table<string, weft.Tensor|any[]>
---@return weft.DataSet
function DataSet:with(fields)
  return set.new(util.merge(self.fields, fields), self.info)
end

---The samples at `positions`, as a plain table of fields.
---@param positions integer[]|weft.Tensor
---@return table<string, any>
function DataSet:batch(positions)
  positions = core.is_tensor(positions) and positions or core.tensor(positions, "i64")
  local batch = {}
  for name, field in pairs(self.fields) do
    batch[name] = core.is_tensor(field) and field:take(1, positions)
      or util.map(positions:totable(), function(position)
        if field[position] == nil then
          check.fail("data set: there is no sample %s among %d", position, #field)
        end
        return field[position]
      end)
  end
  return batch
end

---@param positions integer[]|weft.Tensor
---@return weft.DataSet
function DataSet:subset(positions)
  return set.new(self:batch(positions), self.info)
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
---@param options { size: integer, shuffle?: boolean, even?: boolean, seed?: integer }
---@return fun(): table<string, any>?, integer?
function DataSet:batches(options)
  options = check.options("batches", options, { size = "count", shuffle = "flag?", even = "flag?", seed = "integer?" })
  local total = self:size()
  local order =
    core.keep(options.shuffle and random.for_seed(options.seed):permutation(total) or core.count_up(total) + 1)
  local count, number, done = math.ceil(total / options.size), 0, 0
  return function()
    if number == count then
      return nil
    end
    number = number + 1
    local first = done + 1
    done = options.even and math.floor(total * number / count) or math.min(number * options.size, total)
    return self:batch(order:slice { first, done }), done - first + 1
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
  local keys = named.by and self.fields[check.value("split", "field", named.by, { util.names(self.fields) })]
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
  for _, name in ipairs(util.names(self.fields)) do
    local field = self.fields[name]
    lines[#lines + 1] = ("  %s: %s"):format(
      name,
      core.is_tensor(field) and field:dtype() .. " " .. util.shape_text(field:shape()) or "list"
    )
  end
  return table.concat(lines, "\n")
end

---What a whole may be called, from the `origin` of each of its parts.
---@param parts { origin: string }[]
---@return string
function set.origin_of(parts)
  local origins = {}
  for _, part in ipairs(parts) do
    origins[part.origin] = true
  end
  local names = util.names(origins)
  return #names == 1 and names[1] or "partly " .. table.concat(names, ", partly ")
end

---Joins sets that have the same fields. It keeps the facts of `info` on which all agree.
---@param sets weft.DataSet[]
---@return weft.DataSet
function set.concat(sets)
  local first = check.value("data.concat", "its argument", sets, "list")[1]
  for position = 1, math.max(#sets, 1) do
    local part = sets[position]
    if
      not set.is_set(part)
      or table.concat(util.names(part.fields), " ") ~= table.concat(util.names(first.fields), " ")
    then
      check.fail "data.concat: expected a list of data sets that have the same fields"
    end
  end
  local fields, info = {}, util.merge(first.info)
  for name, field in pairs(first.fields) do
    local parts = util.map(sets, function(part)
      return part.fields[name]
    end)
    fields[name] = core.is_tensor(field) and check.within("data.concat: " .. name, core.ops.concat, parts) or {}
    for _, list in ipairs(core.is_tensor(field) and {} or parts) do
      for _, item in ipairs(list) do
        table.insert(fields[name], item)
      end
    end
  end
  for _, part in ipairs(sets) do
    for key, value in pairs(info) do
      info[key] = part.info[key] == value and value or nil
    end
  end
  return set.new(fields, info)
end

return set
