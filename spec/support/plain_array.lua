-- Arrays as a shape and a flat list, with each view written as plainly as possible: the truth for views_spec.lua.
local util = require "weft.util"

local plain = {}

---An array whose value at each index, a list of positions, is `value_at(index)`.
function plain.build(shape, value_at)
  local array, index = { shape = shape, values = {} }, {}
  local function fill(axis)
    if axis > #shape then
      table.insert(array.values, (value_at(util.merge(index))))
    end
    for position = 1, shape[axis] or 0 do
      index[axis] = position
      fill(axis + 1)
    end
  end
  fill(1)
  return array
end

---The value at an index, which may have more leading axes; an axis of size 1 repeats.
function plain.at(array, index)
  local offset = 0
  for axis, size in ipairs(array.shape) do
    offset = offset * size + (size == 1 and 0 or index[#index - #array.shape + axis] - 1)
  end
  return array.values[offset + 1]
end

---The array with only these positions of an axis, in this order.
function plain.pick(array, axis, positions)
  return plain.build(util.merge(array.shape, { [axis] = #positions }), function(index)
    index[axis] = positions[index[axis]]
    return plain.at(array, index)
  end)
end

function plain.permute(array, order)
  local shape = util.map(order, function(axis)
    return array.shape[axis]
  end)
  return plain.build(shape, function(index)
    local source = {}
    for axis, from in ipairs(order) do
      source[from] = index[axis]
    end
    return plain.at(array, source)
  end)
end

---The shape that both broadcast to, or nil.
function plain.broadcast(first, second)
  local shape, rank = {}, math.max(#first, #second)
  for axis = 1, rank do
    local a, b = first[#first - rank + axis] or 1, second[#second - rank + axis] or 1
    if a ~= b and a ~= 1 and b ~= 1 then
      return nil
    end
    shape[axis] = a == 1 and b or a
  end
  return shape
end

return plain
