-- Derivatives of any network with respect to its inputs, for PDE residuals.
local check = require "weft.check"
local core = require "weft.native"
local jet = require "weft.jet"
local util = require "weft.util"

local WHERE, MOST_CHANNELS = "pinn.derivatives", 32

---The one or two axes that a term such as "t", "xx" or "xy" names.
local function axes_of(term, axes)
  for first, name in ipairs(axes) do
    if term == name then
      return first
    end
  end
  for first, name in ipairs(axes) do
    for second, other in ipairs(axes) do
      if term == name .. other then
        return math.min(first, second), math.max(first, second)
      end
    end
  end
  return check.fail(
    "%s: %s is not a first or second derivative along %s",
    WHERE,
    check.describe(term),
    table.concat(axes, ", ")
  )
end

---A coefficient as {points} or a single value.
local function coefficient_of(term, value, points)
  if core.is_tensor(value) and value:requires_grad() then
    check.fail(
      "%s: the coefficient of %s needs a gradient; ask for that term alone, and multiply afterwards",
      WHERE,
      term
    )
  end
  local coefficient = check.within(WHERE .. ": " .. term, core.tensor, value, points:dtype()):flatten()
  if #coefficient ~= 1 and #coefficient ~= #points then
    check.fail("%s: the coefficient of %s has %d values, for %d points", WHERE, term, #coefficient, #points)
  end
  return coefficient
end

---Collects the first-order directions: one for each distinct key, as { axis = coefficient }.
local function direction_list()
  local list, by_key = {}, {}
  return list,
    function(key, seeds)
      if not by_key[key] then
        list[#list + 1] = seeds
        by_key[key] = #list
      end
      return by_key[key]
    end
end

---A second-order channel is seeded with the operator's first-order terms, so those cost no channel of their own.
---Mixed terms use u_xy = (u_(x+y)(x+y) - u_xx - u_yy) / 2.
local function plan_channels(wanted, axes, points)
  local directions, direction = direction_list()
  local seconds, places = {}, {}
  for _, name in ipairs(util.names(wanted)) do
    local terms = type(wanted[name]) == "string" and { [wanted[name]] = 1 }
      or check.value(WHERE, name, wanted[name], "table")
    local seeds, weights, only_axis = {}, {}, type(wanted[name]) == "string" and axes_of(wanted[name], axes)
    local function weigh(first, second, amount)
      local number = direction(first == second and first or first .. "+" .. second, { [first] = 1, [second] = 1 })
      weights[number] = amount + (weights[number] or 0)
    end
    for _, term in ipairs(util.names(terms)) do
      local coefficient, first, second = coefficient_of(term, terms[term], points), axes_of(term, axes)
      if not second then
        seeds[first] = coefficient
      elseif first == second then
        weigh(first, first, coefficient)
      else
        weigh(first, second, coefficient / 2)
        weigh(first, first, -coefficient / 2)
        weigh(second, second, -coefficient / 2)
      end
    end
    if next(weights) then
      seconds[#seconds + 1] = { seeds = seeds, weights = weights }
      places[name] = { second = #seconds }
    else
      places[name] = { first = direction(only_axis or ("=" .. name), seeds) }
    end
  end
  return directions, seconds, places
end

local function seed_jet(points, directions, seconds)
  local count, dtype = #points, points:dtype()
  local seeds = core.zeros({ #directions + #seconds, count, points:size(2) }, dtype)
  local weights = core.zeros({ count, #seconds, #directions }, dtype)
  for channel = 1, #seeds do
    local second = seconds[channel - #directions]
    for axis, coefficient in pairs(second and second.seeds or directions[channel]) do
      seeds:set(channel, {}, axis, coefficient)
    end
    for direction, weight in pairs(second and second.weights or {}) do
      weights:set({}, channel - #directions, direction, weight)
    end
  end
  return jet.new({ firsts = #directions, weights = weights }, core.ops.concat { points:unsqueeze(1), seeds })
end

---Evaluates `model` at `points` {n, axes}, with the derivatives that `wanted` names. Each is a term, as `ux = "x"`, or
---a sum of terms with coefficients that are numbers or one per point, as `heat = { t = 1, xx = -alpha }`.
---@param model any a layer or function from {n, axes} to {n, outputs}, which treats each point on its own
---@param points weft.Tensor
---@param wanted table<string, string|table<string, number|weft.Tensor>>
---@param axes? string[] the names of the columns; `model.axes` by default
---@return table<string, weft.Tensor> # `value` and each wanted name, as {n, outputs}
return function(model, points, wanted, axes)
  axes = check.value(WHERE, "the list of axis names", axes or (type(model) == "table" and model.axes or nil), "list")
  if not core.is_tensor(points) or points:rank() ~= 2 or points:size(2) ~= #axes or points:dtype():sub(1, 1) ~= "f" then
    check.fail("%s: points must be f32 or f64 {n, %d}, got %s", WHERE, #axes, check.describe(points))
  elseif #check.value(WHERE, "the wanted derivatives", wanted, "table") > 0 or wanted.value or not next(wanted) then
    check.fail('%s: name each wanted derivative, as in { ux = "x" }; the value always comes with them', WHERE)
  end
  local directions, seconds, places = plan_channels(wanted, axes, points)
  if 1 + #directions + #seconds > MOST_CHANNELS then
    check.fail("%s: these derivatives need over %d channels; ask for them in two calls", WHERE, MOST_CHANNELS)
  end
  local output = model(seed_jet(points, directions, seconds))
  if not jet.is_jet(output) then
    check.fail("%s: the model's result does not depend on the points", WHERE)
  end
  local stack = jet.stack_of(output)
  local results = { value = stack[1] }
  for name, place in pairs(places) do
    results[name] = stack[1 + (place.first or #directions + place.second)]
  end
  return results
end
