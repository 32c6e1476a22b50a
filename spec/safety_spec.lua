-- Nothing done from Lua may crash the process.
local misuse = require "spec.misuse"
local support = require "spec.support"
local weft = require "weft"

describe("any call", function()
  it("to the core returns or raises a message", function()
    misuse "core_calls.lua"
  end)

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
