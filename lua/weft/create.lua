-- New tensors. A shape is a list or separate numbers, and the options `dtype` and `grad` may follow it.
local check = require "weft.check"
local core = require "weft.native"

local create = {}

---@alias weft.DType "f32"|"f64"|"i64"|"u16"|"u8"|"bool"

---@class weft.TensorOptions
---@field dtype? weft.DType f32 by default
---@field grad? boolean whether to find its gradient

local OPTIONS = { dtype = "text?", grad = "flag?" }
local NONE = {}

---@param where string
---@param options any
---@return weft.TensorOptions
local function read_options(where, options)
  return options == nil and NONE or check.options(where, options, OPTIONS)
end

---@param tensor weft.Tensor
---@param options weft.TensorOptions
---@return weft.Tensor
local function finish(tensor, options)
  return options.grad and tensor:requires_grad(true) or tensor
end

---Calls `make(shape, dtype)` with the shape and the options that `...` gives.
---@param where string
---@param make fun(shape: integer[], dtype: string): weft.Tensor
---@param ... any
---@return weft.Tensor
function create.shaped(where, make, ...)
  local shape, options = ...
  if type(shape) ~= "table" then
    shape = { ... }
    options = type(shape[#shape]) == "table" and table.remove(shape) or nil
  end
  options = read_options(where, options)
  return finish(check.within(where, make, shape, options.dtype or "f32"), options)
end

---A tensor from a number, nested lists or another tensor. Booleans give a mask.
---@param values number|boolean|table|weft.Tensor
---@param options? weft.TensorOptions
---@return weft.Tensor
function create.tensor(values, options)
  options = read_options("weft.tensor", options)
  return finish(core.tensor(values, options.dtype), options)
end

---A tensor of zeros. Its shape is a list or separate numbers.
---@param ... integer|integer[]|weft.TensorOptions
---@return weft.Tensor
function create.zeros(...)
  return create.shaped("weft.zeros", core.zeros, ...)
end

local function filled_with(value)
  return function(shape, dtype)
    return core.zeros(shape, dtype):set(core.tensor(value, dtype))
  end
end

---A tensor of ones. Its shape is a list or separate numbers.
---@param ... integer|integer[]|weft.TensorOptions
---@return weft.Tensor
function create.ones(...)
  return create.shaped("weft.ones", filled_with(1), ...)
end

---A tensor with one value everywhere.
---@param shape integer[]
---@param value number|boolean
---@param options? weft.TensorOptions
---@return weft.Tensor
function create.full(shape, value, options)
  return create.shaped("weft.full", filled_with(value), check.value("weft.full", "shape", shape, "list"), options)
end

---`first`, `first + step` and so on, up to and including `last`, as Lua's `for` counts.
---@param first number
---@param last number
---@param options? { step?: number, dtype?: weft.DType, grad?: boolean }
---@return weft.Tensor
function create.range(first, last, options)
  options = check.options("weft.range", options, { step = { "number", 1 }, dtype = { "text", "f32" }, grad = "flag?" })
  local span = check.value("weft.range", "last", last, "number") - check.value("weft.range", "first", first, "number")
  if options.step == 0 then
    check.fail "weft.range: step cannot be 0"
  end
  local count = math.max(math.floor(span / options.step + 1e-9) + 1, 0)
  return finish((core.count_up(count):to "f64" * options.step + first):to(options.dtype), options)
end

---`count` evenly spaced values, from `first` to `last`.
---@param first number
---@param last number
---@param count integer
---@param options? weft.TensorOptions
---@return weft.Tensor
function create.linspace(first, last, count, options)
  options = read_options("weft.linspace", options)
  local share = core.count_up(check.value("weft.linspace", "count", count, "count")):to "f64" / math.max(count - 1, 1)
  return finish(((1 - share) * first + share * last):to(options.dtype or "f32"), options)
end

---The identity matrix.
---@param size integer
---@param options? weft.TensorOptions
---@return weft.Tensor
function create.eye(size, options)
  options = read_options("weft.eye", options)
  local positions = core.count_up(check.value("weft.eye", "size", size, "whole"))
  return finish(positions:reshape(size, 1):eq(positions):to(options.dtype or "f32"), options)
end

return create
