-- Random shapes and chains of views, against plain Lua. A base tensor holds 1, 2, 3 and so on, so each value of a view
-- says where it lies.
local plain = require "spec.support.plain_array"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local CASES = tonumber(os.getenv "WEFT_VIEW_CASES") or 150
local SIZES = { 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 17 }
local DTYPES = { "f32", "f64", "i64", "u16" }
local random

local function any_of(list)
  return list[random:integer(1, #list)]
end

local function any_shape()
  local shape, count = {}, 1
  for axis = 1, random:integer(0, 5) do
    shape[axis] = count > 40 and 1 or any_of(SIZES)
    count = count * shape[axis]
  end
  return shape
end

local function counting(shape, options)
  local count = 0
  local array = plain.build(shape, function()
    count = count + 1
    return count
  end)
  return weft.tensor(weft.tensor(array.values):reshape(shape), options), array
end

-- Each takes a tensor, its array and one of its axes, and returns the same view of both.
local views = {}

function views.slice(x, array, axis)
  local size, positions, selectors = array.shape[axis], {}, {}
  if size == 0 then
    return x:flip(axis), array
  end
  local first, last, step = random:integer(1, size), random:integer(1, size), random:integer(1, 2)
  step = first > last and -step or step
  for position = first, last, step do
    positions[#positions + 1] = position
  end
  for leading = 1, axis do
    selectors[leading] = leading < axis and {} or { first, any_of { last, last - size - 1 }, step }
  end
  return x:slice(util.unpack(selectors)), plain.pick(array, axis, positions)
end

function views.select(x, array, axis)
  if array.shape[axis] == 0 then
    return x, array
  end
  local position = random:integer(1, array.shape[axis])
  local picked = plain.pick(array, axis, { position })
  table.remove(picked.shape, axis)
  return x:select(axis - #array.shape - 1, position), picked
end

function views.permute(x, array)
  local order = weft.generator(random:integer(1, 1e6)):permutation(#array.shape):totable()
  return x:permute(order), plain.permute(array, order)
end

function views.unsqueeze(x, array, axis)
  local shape = util.merge(array.shape)
  table.insert(shape, axis, 1)
  return x:unsqueeze(axis), { shape = shape, values = array.values }
end

local WRITABLE = util.names(views)

function views.expand(x, array, axis)
  local shape = util.merge(array.shape, { [axis] = array.shape[axis] == 1 and any_of { 0, 2, 3, 3 } or nil })
  return x:expand(shape), plain.build(shape, function(index)
    return plain.at(array, index)
  end)
end

function views.reshape(x, array)
  local shape, left = {}, #array.values
  for _ = 1, 3 do
    local size = random:integer(1, 4)
    size = left % size == 0 and size or 1
    shape[#shape + 1], left = size, math.floor(left / size)
  end
  table.insert(shape, random:integer(1, 4), left)
  return x:reshape(shape), { shape = shape, values = array.values }
end

local function any_view(names, x, array)
  for _ = 1, random:integer(0, 4) do
    if #array.shape > 0 and #array.shape < 8 then
      x, array = views[any_of(names)](x, array, random:integer(1, #array.shape))
    end
  end
  return x, array
end

local function any_tensor(options)
  return any_view(util.names(views), counting(any_shape(), options or { dtype = any_of(DTYPES) }))
end

---Values of this shape or of one that broadcasts to it, stored in any order.
local function any_operand(shape)
  local own = {}
  for axis = random:integer(1, #shape + 1), #shape do
    own[#own + 1] = any_of { 1, shape[axis], shape[axis] }
  end
  local x, array = counting(own, { dtype = any_of(DTYPES) })
  return #own > 1 and any_of { x, x:transpose():clone():transpose(), x:flip(1):clone():flip(1) } or x, array
end

local function same(array, tensor)
  assert.equal(util.shape_text(array.shape), util.shape_text(tensor:shape()))
  support.near(array.values, tensor, 0)
end

local function property(name, check)
  it(name, function()
    for case = 1, CASES do
      random = weft.generator(case):fork(name)
      local ok, message = pcall(weft.scope, check)
      assert(ok, ("case %d: %s"):format(case, tostring(message)))
    end
  end)
end

describe("any view", function()
  property("holds the right values, as does its copy", function()
    local x, array = any_tensor()
    same(array, x)
    same(array, x:clone())
    same(array, x:to(any_of(DTYPES)))
  end)

  property("writes to its own places in the base, and no others", function()
    local base, expected = counting(any_shape(), { dtype = any_of(DTYPES) })
    local view, places = any_view(WRITABLE, base, expected)
    local source, values = any_operand(places.shape)
    if #places.shape > 0 and random:uniform() < 0.5 then -- a source that overlaps the target
      local reversed = weft.range(places.shape[1], 1, { step = -1, dtype = "i64" }):totable()
      source, values = view:flip(1), plain.pick(places, 1, reversed)
    end
    local written = util.merge(expected.values)
    plain.build(places.shape, function(index)
      written[plain.at(places, index)] = plain.at(values, index)
      return 0
    end)
    view:set(source)
    same({ shape = expected.shape, values = written }, base)
  end)

  property("sends each gradient back to its place", function()
    local base, array = counting(any_shape(), { dtype = "f64", grad = true })
    local view, places = any_view(util.names(views), base, array)
    local weight, weights = any_operand(places.shape)
    local expected = plain.build(array.shape, function()
      return 0
    end)
    plain.build(places.shape, function(index)
      local place = plain.at(places, index)
      expected.values[place] = expected.values[place] + plain.at(weights, index)
      return 0
    end)
    same(expected, weft.grad((view * weight):sum(), base))
  end)

  property("broadcasts with any other, or is refused", function()
    local x, a = any_tensor()
    local y, b = any_operand(any_of { a.shape, any_shape() })
    local shape = plain.broadcast(a.shape, b.shape)
    if not shape then
      return support.fails("do not broadcast", weft.sub, x, y)
    end
    local difference = plain.build(shape, function(index)
      return math.abs(plain.at(a, index) - plain.at(b, index))
    end)
    same(difference, weft.where(x:gt(y), x - y, y - x))
  end)

  property("is summed, picked from and joined along any axis", function()
    local x, array = any_tensor()
    if #array.shape == 0 then
      return same(array, x:sum())
    end
    local axis, positions = random:integer(1, #array.shape), {}
    local size = array.shape[axis]
    local sums = plain.build(util.merge(array.shape, { [axis] = 1 }), function(index)
      local total = 0
      for position = 1, size do
        total = total + plain.at(array, util.merge(index, { [axis] = position }))
      end
      return total
    end)
    same(sums, x:sum(axis, { keep = true }))
    for position = 1, 2 * size do
      positions[position] = position <= size and position or random:integer(1, size)
    end
    local taken = x:take(axis, { util.unpack(positions, size + 1) })
    same(plain.pick(array, axis, positions), weft.concat({ x, taken }, axis))
  end)
end)
