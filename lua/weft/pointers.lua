-- What only LuaJIT can do: typed pointers into tensors, tensors over foreign memory, and compiled element loops.
local check = require "weft.check"
local core = require "weft.native"

local pointers = {}

local ffi = core.expose and require "ffi"
local C_TYPES = { f32 = "float", f64 = "double", i64 = "int64_t", u16 = "uint16_t", u8 = "uint8_t", bool = "bool" }

local function require_ffi(where)
  if not ffi then
    check.fail("%s needs LuaJIT; under Lua 5.4 use get, set, map or totable", where)
  end
end

-- Each pointer keeps its tensor's memory alive.
local pinned = setmetatable({}, { __mode = "k" })

---A C pointer to the values, in row-major order and counted from 0. Nothing checks its use.
---@param tensor weft.Tensor
---@return ffi.cdata*
function pointers.data(tensor)
  require_ffi "data"
  local address, memory = check.within("data", core.expose, tensor)
  local pointer = ffi.cast(C_TYPES[tensor:dtype()] .. "*", address)
  pinned[pointer] = core.keep(memory)
  return pointer
end

-- Each foreign buffer stays alive until no tensor uses it.
local owners = {}

---A tensor that shares a C array. The array is kept from collection while the tensor or any view of it lives.
---@param buffer ffi.cdata*
---@param shape integer[]
---@param options? { dtype?: weft.DType }
---@return weft.Tensor
function pointers.from_pointer(buffer, shape, options)
  require_ffi "weft.from_pointer"
  options = check.options("weft.from_pointer", options, { dtype = { "text", "f32" } })
  if type(buffer) ~= "cdata" then
    check.fail("weft.from_pointer: expected an FFI pointer or array, got %s", check.describe(buffer))
  end
  for memory in pairs(owners) do
    owners[memory] = core.is_shared(memory) and owners[memory] or nil
  end
  local memory = core.keep(core.from_pointer(ffi.new("void*[1]", ffi.cast("void*", buffer)), shape, options.dtype))
  owners[memory] = buffer
  return memory:detach()
end

local function map_in_place(values, first, last, transform)
  for i = first, last do
    local value = transform(values[i])
    if type(value) ~= "number" then
      check.fail("map: the function must return a number, got %s", check.describe(value))
    end
    values[i] = value
  end
  return values
end

---A new tensor with `transform` applied to each value. It has no gradient, and compiles to a plain loop under LuaJIT.
---@param tensor weft.Tensor
---@param transform fun(value: number): number
---@return weft.Tensor
function pointers.map(tensor, transform)
  check.value("map", "its argument", transform, "callable")
  if tensor:requires_grad() then
    check.fail "map: a Lua function has no gradient; detach() the tensor, or define a weft.operation"
  end
  local dtype, result = tensor:dtype() == "f64" and "f64" or "f32", core.tensor(tensor, "f64")
  if ffi then
    map_in_place(pointers.data(result), 0, result:size() - 1, transform)
  else
    result =
      core.tensor(map_in_place(result:flatten():totable(), 1, result:size(), transform), "f64"):reshape(tensor:shape())
  end
  return core.tensor(result, dtype)
end

return pointers
