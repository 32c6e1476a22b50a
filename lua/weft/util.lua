-- Small helpers that hide the differences between Lua 5.4 and LuaJIT, or the order of `pairs`.
local util = {}

util.unpack = rawget(table, "unpack") or rawget(_G, "unpack")

---@param ... any
---@return { n: integer, [integer]: any }
function util.pack(...)
  return { n = select("#", ...), ... }
end

---The string keys of a table, sorted.
---@param map table
---@return string[]
function util.names(map)
  local names = {}
  for key in pairs(map) do
    if type(key) == "string" then
      names[#names + 1] = key
    end
  end
  table.sort(names)
  return names
end

---@generic T, U
---@param list T[]
---@param transform fun(item: T, position: integer): U
---@return U[]
function util.map(list, transform)
  local result = {}
  for position, item in ipairs(list) do
    result[position] = transform(item, position)
  end
  return result
end

---A new table with the fields of all arguments; later ones win.
---@param ... table?
---@return table
function util.merge(...)
  local result = {}
  for position = 1, select("#", ...) do
    for key, value in pairs(select(position, ...) or {}) do
      result[key] = value
    end
  end
  return result
end

---@param value any
---@return boolean
function util.is_finite(value)
  return type(value) == "number" and value - value == 0
end

---The same text under both interpreters.
---@param value number
---@param digits? integer significant digits; 14 by default
---@return string
function util.number_text(value, digits)
  return value ~= value and "nan" or ("%." .. (digits or 14) .. "g"):format(value)
end

---A shape as users write it.
---@param shape integer[]
---@return string
function util.shape_text(shape)
  return "{" .. table.concat(shape, ", ") .. "}"
end

---1234567 as "1,234,567".
---@param count integer
---@return string
function util.grouped(count)
  return (("%d"):format(count):reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse())
end

return util
