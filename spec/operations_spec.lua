-- Every operation: its values against a plain definition, and its gradients against finite differences.
local R = require "spec.support.reference"
local rows = require "spec.support.operation_table"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local F64, unpack, STEP = support.F64, support.unpack, 1e-6

-- The same values, laid out differently in memory.
local LAYOUTS = {
  dense = function(x)
    return x
  end,
  reversed_axes = function(x)
    local order = util.map(x:shape(), function(_, axis)
      return -axis
    end)
    return x:permute(order):clone():permute(order)
  end,
  gaps_and_flips = function(x)
    return x:rank() == 0 and x or weft.stack({ x * 0, x:flip(1) }, -1):select(-1, 2):flip(1)
  end,
}

local function inputs_for(row, shapes, generator)
  return util.map(shapes, function(shape)
    local values = generator:randn(shape):to "f64" -- exact in f32 too
    return row.positive and (values:abs() + 0.5):to("f32"):to "f64" or values
  end)
end

local function each(inputs, change)
  return util.map(inputs, function(input, position)
    return change(input, position)
  end)
end

local function leaves(inputs, dtype)
  return each(inputs, function(input)
    return weft.tensor(input, { dtype = dtype, grad = true })
  end)
end

-- Turns a function of tensors into the function that gives its gradients' weighted sum, one order higher.
local function derivative_of(scalar, directions)
  return function(inputs)
    local total = 0
    for position, gradient in ipairs(weft.grad(scalar(inputs), inputs, { graph = true })) do
      total = (gradient * directions[position]):sum() + total
    end
    return total
  end
end

-- Compares along one random direction for each input, which any wrong entry of its gradient would spoil.
local function check_gradient(scalar, inputs, generator, label)
  local variables = leaves(inputs)
  local gradients = weft.grad(scalar(variables), variables)
  for position, input in ipairs(inputs) do
    assert.same(input:shape(), gradients[position]:shape(), label)
    local direction = generator:randn(input:shape(), F64)
    local function moved(step)
      return scalar(leaves(R.with(inputs, position, input + step * direction))):item()
    end
    support.near(
      (moved(STEP) - moved(-STEP)) / (2 * STEP),
      (gradients[position] * direction):sum(),
      2e-6,
      label .. ", input " .. position
    )
  end
  return gradients
end

local function check_case(row, shapes, generator)
  local inputs = inputs_for(row, shapes, generator)
  local expected = row[3](unpack(each(inputs, R.of)))
  local values, weights = R.values(expected), generator:randn(expected.shape, F64)
  for _, layout in ipairs(util.names(LAYOUTS)) do
    local label = layout .. " " .. table.concat(util.map(shapes, util.shape_text), " ")
    local function call(tensors)
      return (row[4] or weft[row[1]])(unpack(each(tensors, LAYOUTS[layout])))
    end
    for dtype, tolerance in pairs { f64 = 1e-11, f32 = 2e-5 } do
      local result = call(leaves(inputs, dtype))
      assert.same(expected.shape, result:shape(), label)
      support.near(values, result, tolerance, label .. " " .. dtype)
      assert.equal(not row.constant, result:requires_grad(), label)
      assert.is_true(row.constant or row.changes_type or result:dtype() == dtype, label)
    end

    if not row.constant then
      -- The square makes the gradient that reaches the operation depend on the inputs.
      local function scalar(tensors)
        return ((call(tensors) + weights):square() * weights):sum()
      end
      local gradients, singles = check_gradient(scalar, inputs, generator, label), leaves(inputs, "f32")
      for position, gradient in ipairs(weft.grad(scalar(singles), singles)) do
        support.near(gradients[position], gradient, 1e-3, label .. " f32 gradient")
      end
      local higher = scalar
      for order = 2, row.third and 3 or 2 do
        higher = derivative_of(
          higher,
          each(inputs, function(input)
            return generator:randn(input:shape(), F64)
          end)
        )
        check_gradient(higher, inputs, generator, label .. ", order " .. order)
      end
    end
  end
end

describe("operation", function()
  local covered = { any = true, all = true } -- these give booleans; tensor_spec has them
  for _, row in ipairs(rows) do
    covered[row[1]] = true
    it(row[1], function()
      for case, shapes in ipairs(row[2]) do
        weft.scope(check_case, row, shapes, weft.generator(case):fork(row[1]))
      end
    end)
  end

  it("table has a row for every operation", function()
    for name in pairs((require "weft.tensor")) do
      assert.is_true(covered[name], name)
    end
  end)

  it("gives the same for an expanded input as for its copy", function()
    for _, row in ipairs(rows) do
      local inputs = each(inputs_for(row, row[2][1], weft.generator(1)), function(input)
        return input:narrow(1, 1, 1):expand(input:shape())
      end)
      local call = row[4] or weft[row[1]]
      support.near(
        call(unpack(each(inputs, function(input)
          return input:clone()
        end))),
        call(unpack(inputs)),
        1e-12,
        row[1]
      )
    end
  end)

  -- Each gives the options, the size of the batch, the input's channels, and the weight's first three sizes.
  for path, draw in pairs {
    oneDNN = function(one_of)
      local window = {
        stride = { one_of(1, 1, 2, 3), one_of(1, 1, 2) },
        dilation = one_of(1, 1, 2),
        padding = { one_of(0, 1, 2), one_of(0, 1, 2, 4) },
      }
      return window,
        one_of(1, 3),
        one_of(1, 3, 8, 16, 17, 40),
        one_of(1, 3, 16, 20, 64),
        one_of(1, 2, 3, 5),
        one_of(1, 3, 4, 5)
    end,
    Winograd = function(one_of)
      local window = one_of({ padding = 1, upsample = true }, { padding = { one_of(0, 1, 2), one_of(0, 1, 2) } })
      return window, 9, one_of(16, 32, 48), one_of(16, 48, 80), 3, 3
    end,
    thin = function(one_of)
      local channels = one_of({ one_of(1, 3), one_of(16, 32) }, { one_of(16, 48), one_of(1, 4) })
      return { padding = { one_of(0, 1), one_of(0, 1, 2) } },
        one_of(1, 3),
        channels[1],
        channels[2],
        one_of(2, 3, 5),
        one_of(3, 5)
    end,
  } do
    it("agrees between the " .. path .. " path in f32 and plain products in f64, on random convolutions", function()
      local generator = weft.generator(7)
      local function one_of(...)
        return (select(generator:integer(1, select("#", ...)), ...))
      end
      for case = 1, tonumber(os.getenv "WEFT_CONV_CASES") or 25 do
        local window, batch, inputs, outputs, height, width = draw(one_of)
        local arrays = {
          generator:randn(batch, generator:integer(9, 20), generator:integer(9, 30), inputs),
          generator:randn(outputs, height, width, inputs) / 10,
          generator:randn(outputs),
        }
        local results = {}
        for _, dtype in ipairs { "f64", "f32" } do
          local variables = leaves(arrays, dtype)
          local y = weft.conv2d(variables[1], variables[2], util.merge(window, { bias = variables[3] }))
          results[dtype] = { y, unpack(weft.grad(y:sin():sum(), variables)) }
        end
        for part, exact in ipairs(results.f64) do
          local error_share = ((results.f32[part] - exact):abs():max() / exact:abs():max()):item()
          assert.is_true(error_share < 1e-4, ("case %d, part %d: %g"):format(case, part, error_share))
        end
      end
    end)
  end

  it("gives identical results on one thread and on several, at sizes that are split", function()
    local x, y, threads = weft.generator(1):randn(9, 61, 67, 5), weft.generator(2):randn(67, 1), weft.threads()
    local function results(count)
      weft.threads(count)
      local variable = weft.tensor(x, { grad = true })
      local pooled = weft.nn.batch_norm(5)(variable:swish() * y):max_pool2d(3, { stride = 2 }):resize { 50, 70 }
      pooled:square():sum():backward()
      return weft.concat {
        variable.grad:flatten(),
        x:sum { 1, 2, 3 },
        x:sort(2):flatten(),
        weft.generator(3):randn(99999),
      }
    end
    local alone, shared = results(1), results(3)
    weft.threads(threads)
    assert.is_true(alone:eq(shared):all())
  end)
end)
