-- More of what spec/allocation_spec.lua samples, and the system's own limits.
local calls = require "spec.support.allocating_calls"
local support = require "spec.support"
local sweep = require "spec.support.allocation_sweep"
local util = require "weft.util"

describe("running out of memory", function()
  for _, name in ipairs(util.names(calls)) do
    it("anywhere in " .. name .. " is a clean error", function()
      sweep(tonumber(os.getenv "WEFT_FAILED_ALLOCATIONS") or 40, calls[name](support.folder()))
    end)
  end

  for _, resource in ipairs { "-v", "-d" } do
    it("under ulimit " .. resource .. " of 2 GiB leaves room for the libraries when tensors fill it", function()
      local script = support.write(
        support.folder() .. "/fill.lua",
        [[
        local weft = require "weft"
        weft.threads(2)
        for _, size in ipairs { 2 ^ 29, 1e12, 1e15 } do
          print(select(2, pcall(weft.zeros, size)))
        end
        local held, spare = {}, weft.zeros(2 ^ 23)
        repeat
          local ok, tensor = pcall(weft.zeros, 2 ^ 23)
          held[#held + 1] = tensor
        until not ok
        spare = nil
        local square = weft.ones(300, 300, { dtype = "f64" })
        local images = weft.conv2d(weft.ones(2, 32, 32, 8), weft.ones(8, 3, 3, 8))
        print(#held > 20, square:matmul(square):max():item(), images:max():item())
      ]]
      )
      local output, status =
        support.shell(("ulimit %s 2097152; %s bin/weft run %s"):format(resource, support.interpreter, script))
      assert.equal(0, status, output)
      assert.matches(
        "out of memory: asked for 2.147 GB.*out of memory.*too large for any memory.*true%s+300.*72",
        output
      )
    end)
  end
end)
