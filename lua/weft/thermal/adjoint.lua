-- Runs the core's heat problem, and puts the results on the tape if any input needs a gradient.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local quantity = require "weft.thermal.quantity"
local util = require "weft.util"

local adjoint = {}

local SIDES, PARTS = { "bottom", "top" }, { "covered", "elsewhere" }
local FIELDS = { "h", "temperature", "flux", "surroundings", "emissivity" }
-- In the order of the core's gradients.
local PROPERTIES = { "capacity", "lateral", "conductance" }

---A copy of the problem with a table for each use of a field, and the places { table, key } of its tensors: first the
---properties, and then the fields.
local function laid_out(problem)
  local places = {}
  local function own(holder, key)
    holder[key] = util.merge(holder[key])
    return holder[key]
  end
  local function own_field(holder, key)
    local field = own(holder, key)
    places[#places + 1] = core.is_tensor(field.value) and { field, "value" } or nil
  end
  problem = util.merge(problem)
  for i, name in ipairs(PROPERTIES) do
    places[i] = { problem, name }
  end
  own_field(problem, "image")
  local stages, moulds = own(problem, "stages"), own(problem, "moulds")
  for _, side in ipairs(SIDES) do
    for number in ipairs(stages) do
      local face = own(own(stages, number), side)
      own_field(face, "coverage")
      for _, part in ipairs(PARTS) do
        local exposure = own(face, part)
        for _, name in ipairs(FIELDS) do
          own_field(exposure, name)
        end
      end
    end
    if moulds[side] then
      own_field(own(moulds, side), "coverage")
      own_field(moulds[side], "temperature")
    end
  end
  return problem, places
end

---The gradient rule of the result `name`. It takes every tensor from the graph, which outlives a weft.scope.
local function gradient_rule(problem, places, name)
  return function(grad, _, _, tape, ...)
    local inputs, pass = { ... }, { tape = tape, [name] = grad }
    for i, place in ipairs(places) do
      local holder, wanted = place[1], inputs[i]:requires_grad()
      if select(2, quantity.split(inputs[i])) then
        check.fail "thermal.simulate has no second derivatives, so its gradient cannot take graph = true"
      end
      holder[place[2]], holder.wanted = inputs[i], wanted
      pass.properties = pass.properties or wanted and i <= #PROPERTIES
    end
    local of_properties, gradients, first = core.reverse_heat(problem, pass), {}, 1
    for i, input in ipairs(inputs) do
      if i <= #PROPERTIES then
        gradients[i], first = of_properties:narrow(1, first, input:size()):reshape(input:shape()), first + input:size()
      else
        gradients[i] = places[i][1].gradient or false
      end
    end
    return false, false, util.unpack(gradients)
  end
end

local function refuse_heat()
  check.fail "thermal.simulate has no gradient of the heat through a face; detach() it"
end

local function first_argument(value)
  return value
end

---@param where string
---@param given table as core.simulate_heat takes it
---@return weft.Tensor temperature, weft.Tensor taps, weft.Tensor heat, weft.Tensor extremes, number steps
function adjoint.run(where, given)
  local problem, places = laid_out(given)
  local inputs = util.map(places, function(place)
    problem.taped = problem.taped or place[1][place[2]]:requires_grad()
    return place[1][place[2]]
  end)
  local temperature, taps, heat, extremes, steps, tape = check.within(where, core.simulate_heat, problem)
  if not problem.taped then
    return temperature, taps, heat, extremes, steps
  end
  local function recorded(gradient, ...)
    return autodiff.operation { name = where, forward = first_argument, gradient = gradient }(...)
  end
  return recorded(gradient_rule(problem, places, "temperature"), temperature, tape, util.unpack(inputs)),
    recorded(gradient_rule(problem, places, "taps"), taps, tape, util.unpack(inputs)),
    recorded(refuse_heat, heat, util.unpack(inputs)),
    extremes,
    steps
end

return adjoint
