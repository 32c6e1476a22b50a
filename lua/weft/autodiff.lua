-- Gradients, and operations that users define in Lua.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local autodiff = {}

-- Calls of user-defined operations that a graph may still need. The graph holds each call's ticket, and a call is
-- dropped once nothing else does.
local calls, call_count, sweep_at, last_id = {}, 0, 64, 0

local function sweep()
  for id, call in pairs(calls) do
    if not core.is_shared(call.ticket) then
      calls[id], call_count = nil, call_count - 1
    end
  end
  sweep_at = 2 * call_count + 64
end

local function answer(pass, record, inputs, ticket, grad, result)
  local call = calls[ticket:item()]
  local arguments = util.merge(call.arguments)
  for number, position in ipairs(call.positions) do
    arguments[position] = inputs[number]
  end
  local returned =
    util.pack(core.with_recording(record, call.gradient, grad, result, util.unpack(arguments, 1, arguments.n)))
  local gradients = {}
  for number, position in ipairs(call.positions) do
    gradients[number] = returned[position] or false
    if returned[position] == nil and inputs[number]:requires_grad() then
      check.fail(
        "%s: gradient returned nothing for argument %d; return false if that gradient is zero",
        call.name,
        position
      )
    end
  end
  check.within(call.name, core.supply_pass, pass, util.unpack(gradients))
end

local function run(root, options, targets)
  local pass = core.begin_pass(root, options.seed, targets, options.keep, options.graph)
  while true do
    local tensors, ticket, grad, result = core.run_pass(pass)
    if not ticket then
      return tensors
    end
    core.scope(answer, pass, options.graph, tensors, ticket, grad, result)
  end
end

local NO_OPTIONS = {}

---Adds the gradient of `value` to the `grad` of every tensor that it depends on, and frees the graph.
---@param value weft.Tensor
---@param options? { seed?: weft.Tensor|number, keep?: boolean } `seed` weighs a value that is not a single number
function autodiff.backward(value, options)
  options = options and check.options("backward", options, { seed = "any?", keep = "flag?" }) or NO_OPTIONS
  check.within("backward", run, value, options)
end

---The gradient of `value` with respect to one tensor or a list, without touching their `grad`.
---With `graph = true`, the result can be differentiated again.
---@param value weft.Tensor
---@param inputs weft.Tensor|weft.Tensor[]
---@param options? { seed?: weft.Tensor|number, keep?: boolean, graph?: boolean }
---@return any # a tensor, or a list if `inputs` is one
function autodiff.grad(value, inputs, options)
  options = check.options("weft.grad", options, { seed = "any?", keep = "flag?", graph = "flag?" })
  local single = type(check.value("weft.grad", "the input", inputs, "any")) ~= "table"
  local gradients = check.within("weft.grad", run, value, options, single and { inputs } or inputs)
  return single and gradients[1] or gradients
end

---Calls `action` without recording any operation.
---@param action function
---@param ... any
---@return any ...
function autodiff.no_grad(action, ...)
  return core.with_recording(false, check.value("weft.no_grad", "its argument", action, "callable"), ...)
end

---@class weft.OperationDefinition
---@field name? string
---@field forward fun(...): weft.Tensor
---@field gradient fun(grad: weft.Tensor, result: weft.Tensor, ...): ... one gradient for each argument

---Defines an operation with its own gradient. It has higher gradients if `gradient` is written with tensor operations.
---@param definition weft.OperationDefinition
---@return fun(...): weft.Tensor
function autodiff.operation(definition)
  definition = check.options(
    "weft.operation",
    definition,
    { name = { "text", "operation" }, forward = "callable", gradient = "callable" }
  )
  return function(...)
    local call = { name = definition.name, gradient = definition.gradient, arguments = util.pack(...), positions = {} }
    local inputs = {}
    for position = 1, call.arguments.n do
      if core.is_tensor(call.arguments[position]) then
        inputs[#inputs + 1], call.positions[#inputs + 1] = call.arguments[position], position
        call.arguments[position] = nil
      end
    end
    local result =
      check.value(definition.name, "the result of forward", autodiff.no_grad(definition.forward, ...), "tensor")
    if call_count >= sweep_at then
      sweep()
    end
    last_id = last_id + 1
    call.ticket = core.keep(core.tensor(last_id, "i64"))
    calls[last_id], call_count = call, call_count + 1
    return check.within(definition.name, core.record, result, inputs, call.ticket)
  end
end

return autodiff
