-- Calls the core's own functions with random arguments. Some remove files or silence the process, so it runs in a
-- process and a folder of its own. The file `latest` names the function that is being called.
local core = require "weft.native"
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

-- These would spoil the calls after them, or take any address on trust.
local function is_left_out(name)
  return name:find "^set_" or name == "threads" or name == "connect_ranks" or name == "from_pointer"
end

local function call_often(name, action, calls)
  local values, generator = oddities(), weft.generator(calls):fork(name)
  for _ = 1, calls do
    local arguments = {}
    for position = 1, generator:integer(0, 6) do
      local low = generator:uniform() < 0.9 / position and 41 or 1 -- tensors start at 41
      arguments[position] = values[generator:integer(low, #values)]
    end
    local ok, result = pcall(core.with_memory_budget, BUDGET, action, util.unpack(arguments))
    if not ok and type(result) ~= "string" then
      error(name .. " raised a " .. type(result))
    elseif ok and weft.is_tensor(result) and pcall(result.size, result) and result:requires_grad() then
      pcall(core.with_memory_budget, BUDGET, result.backward, result, { seed = 1, keep = true })
    end
  end
end

for _, functions in ipairs { core, core.inner, core.methods } do
  for _, name in ipairs(util.names(functions)) do
    if type(functions[name]) == "function" and not is_left_out(name) then
      local latest = assert(io.open("latest", "w"))
      latest:write(name, "\n")
      latest:close()
      call_often(name, functions[name], tonumber(os.getenv "WEFT_SAFETY_CALLS") or 300)
      core.observe(nil)
    end
  end
end
assert((weft.tensor { 1, 2 } * 2):sum():item() == 6)
