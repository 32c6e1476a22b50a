-- Nothing done from Lua may crash the process. These call the core with arguments that make no sense.
local core = require "weft.native"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

-- A size of 2 ^ 31 makes sense, and would spend many seconds on filling the machine's memory.
local BUDGET = 2 ^ 26

local function oddities()
  local freed
  weft.scope(function()
    freed = weft.ones(2)
  end)
  local circular = {}
  circular[1] = circular
  -- stylua: ignore
  return {
    0, 1, 2, -1, 3, 0.5, 2 ^ 53, -2 ^ 53, 2 ^ 31, 1e300, 0 / 0, math.huge, true, false, "f32", "i64", "", "nearest",
    type, io.stdout, {}, { 1 }, { 2, 2 }, { -1 }, { 0, 3 }, { 2 ^ 40, 2 ^ 40 }, { 0, 2 ^ 45 }, { {} }, circular, freed,
    { stride = 0 }, { stride = 2 ^ 50 }, { padding = -1 }, { padding = 3 }, { dilation = 2 ^ 16 }, { keep = true },
    { size = 2 }, { size = -4 }, { training = true }, { bias = weft.ones(2) },
    weft.ones {}, weft.ones(2), weft.ones(0), weft.ones(2, 2), weft.ones(2, 0), weft.ones(0, 2), weft.ones(2, 2, 2),
    weft.ones(2, 2, 2, 2), weft.ones(2, 2, 2, 2, { grad = true }), weft.ones(1, 0, 2, 2), weft.ones(2, 2, 2, 0),
    weft.ones(2, { grad = true }), weft.ones(2, 2, { dtype = "f64", grad = true }), weft.ones(2, { dtype = "i64" }),
    weft.ones(2, 2, { dtype = "u8" }), weft.ones(2, { dtype = "bool" }), weft.full({ 2 }, 0 / 0),
    weft.ones(1, 1, 1, 1, 1, 1, 1, 1), weft.ones(1):expand(2, 2), weft.zeros(0, 2 ^ 40),
    { weft.ones(2), weft.ones(2, { grad = true }) }, { weft.ones(2), weft.ones(2, 2) }, { freed },
  }
end

-- These touch files or process-wide settings; their own specs give them bad input.
local function is_left_out(name)
  return name:find "^write" or name:find "^make" or name:find "^set_" or name == "threads" or name == "from_pointer"
end

describe("any call", function()
  for group, functions in pairs { core = core, ["core.inner"] = core.inner, methods = core.methods } do
    it("to " .. group .. " returns or raises a message", function()
      local calls = tonumber(os.getenv "WEFT_SAFETY_CALLS") or 300
      for _, name in ipairs(util.names(functions)) do
        local values, generator = oddities(), weft.generator(calls):fork(name)
        for _ = 1, type(functions[name]) == "function" and not is_left_out(name) and calls or 0 do
          local arguments = {}
          for position = 1, generator:integer(0, 6) do
            local low = generator:uniform() < 0.9 / position and 41 or 1 -- tensors start at 41
            arguments[position] = values[generator:integer(low, #values)]
          end
          local ok, result = pcall(core.with_memory_budget, BUDGET, functions[name], support.unpack(arguments))
          if not ok and type(result) ~= "string" then
            error(name .. " raised a " .. type(result))
          elseif ok and weft.is_tensor(result) and pcall(result.size, result) and result:requires_grad() then
            pcall(result.backward, result, { seed = 1, keep = true })
          end
        end
      end
      assert.same({ 2, 4 }, (weft.tensor { 1, 2 } * 2):totable())
    end)
  end

  it("cannot reach the tensors' metatable", function()
    assert.is_string(getmetatable(weft.ones(1)))
  end)

  it("cannot leave a scope open by yielding, or overflow the stack by nesting", function()
    assert.is_false(coroutine.resume(coroutine.create(weft.scope), coroutine.yield))
    for _, enter in ipairs { weft.scope, weft.no_grad } do
      local function nest()
        enter(nest)
      end
      assert.has_error(nest)
    end
    assert.is_true((weft.ones(1, { grad = true }) * 2):requires_grad())
  end)

  it("cannot ask for an absurd number of threads", function()
    support.fails("from 1 to 256", weft.threads, 1e6)
  end)
end)
