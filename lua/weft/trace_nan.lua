-- Finds the operation that made a loss, or its gradient, NaN or infinite.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local function is_spoilt(value)
  return core.is_tensor(value) and value:dtype():find "^f" ~= nil and not value:is_finite():all()
end

---The tensors among `values[first]` to `values[last]`, and in the lists there.
local function tensors_among(values, first, last)
  local tensors = {}
  for position = first, last do
    local value = values[position]
    for _, item in ipairs(type(value) == "table" and not getmetatable(value) and value or { value }) do
      tensors[#tensors + 1] = core.is_tensor(item) and item or nil
    end
  end
  return tensors
end

local function describe(call)
  local shapes = util.map(call.inputs, function(input)
    return util.shape_text(input:shape())
  end)
  return ("%s of %s, under %s"):format(
    call.name,
    #shapes > 0 and table.concat(shapes, " and ") or "numbers",
    call.place
  )
end

---Runs the action, and notes each call that it makes. `causes` tells where each spoilt tensor was first spoilt.
local function record(action, ...)
  local calls, causes = {}, {}
  core.observe(function(name, count, ...)
    local values = util.pack(...)
    local result = values[count + 1]
    if not core.is_tensor(result) then
      return
    end
    local call = {
      name = name:match "^(.+): $" or "an inner operation",
      place = core.caller():sub(1, -3),
      inputs = tensors_among(values, 1, count),
      result = result,
    }
    calls[#calls + 1] = result:requires_grad() and call or nil
    if causes[result] or not is_spoilt(result) then
      return
    end
    local inherited, given = nil, false
    for _, input in ipairs(call.inputs) do
      inherited, given = inherited or causes[input], given or is_spoilt(input)
    end
    causes[result] = inherited
      or given and "values that are not finite came from the data or the weights into " .. describe(call)
      or "the first operation that gave a value that is not finite was " .. describe(call)
  end)
  local finished, loss = pcall(action, ...)
  core.observe(nil)
  if not finished then
    error(loss, 0)
  end
  return check.value("weft.trace_nan", "what the function returns", loss, "tensor"), calls, causes
end

---The gradient of `value` with respect to `input`; nil if it does not depend on that.
local function gradient_of(value, input, seed)
  local found, gradient = pcall(autodiff.grad, value, input, { keep = true, seed = seed })
  return found and gradient or nil
end

local function trace(action, ...)
  local loss, calls, causes = record(action, ...)
  if is_spoilt(loss) then
    return causes[loss] or "the loss came from the data"
  end
  for position = #calls, 1, -1 do
    local call = calls[position]
    local arriving = gradient_of(loss, call.result)
    for _, input in ipairs(arriving and call.inputs or {}) do
      if is_spoilt(gradient_of(call.result, input, arriving)) then
        return "the first operation whose gradient was not finite was " .. describe(call)
      end
    end
  end
  return nil
end

---Calls a function that returns a loss, and says which operation first made that loss or its gradient NaN or infinite.
---Values that a mask removes on the way are not blamed.
---@param action fun(...): weft.Tensor
---@param ... any
---@return string? cause nil if both are finite
return function(action, ...)
  return core.scope(trace, check.value("weft.trace_nan", "its argument", action, "callable"), ...)
end
