-- Running out of memory, at any allocation or under the system's limits, is an error after which all still works.
local calls = require "spec.support.allocating_calls"
local core = require "weft.native"
local support = require "spec.support"
local sweep = require "spec.support.allocation_sweep"
local util = require "weft.util"
local weft = require "weft"

describe("an allocation that fails", function()
  for _, name in ipairs(util.names(calls)) do
    it("in " .. name .. " is a clean error", function()
      sweep(4, calls[name](support.folder()))
    end)
  end

  it("is one of those planned, and no other", function()
    core.set_allocation_failure(1, true)
    local ok, message = pcall(weft.ones, 3)
    assert.equal(2, core.set_allocation_failure(0)) -- the call is tried again after a collection
    assert.is_false(ok)
    assert.matches("out of memory", message)
    assert.equal(3, weft.ones(3):sum():item())
  end)
end)

describe("a memory budget", function()
  it("holds during the call alone", function()
    local limit = weft.memory().limit
    collectgarbage()
    assert.equal(1000, #core.with_memory_budget(1e6, weft.ones, 1000))
    support.fails("out of memory", core.with_memory_budget, 1e6, weft.ones, 1e7)
    assert.equal(limit, weft.memory().limit)
  end)
end)

describe("the memory limit", function()
  local function limit_with(contents)
    local root = support.folder()
    for path, text in pairs(contents) do
      core.make_folder(root .. path:match "^(.*)/")
      support.write(root .. path, text .. "\n")
    end
    return core.find_memory_limit(root)
  end

  it("is nine tenths of the tightest control group above the process", function()
    assert.equal(9e7, limit_with { ["/proc/self/cgroup"] = "0::/", ["/sys/fs/cgroup/memory.max"] = "100000000" })
    assert.equal(
      9e7,
      limit_with {
        ["/proc/self/cgroup"] = "0::/slurm/job_7/step_0",
        ["/sys/fs/cgroup/slurm/memory.max"] = "300000000",
        ["/sys/fs/cgroup/slurm/job_7/memory.max"] = "100000000",
        ["/sys/fs/cgroup/slurm/job_7/step_0/memory.max"] = "max",
      }
    )
    assert.equal(
      9e7,
      limit_with {
        ["/proc/self/cgroup"] = "5:cpu:/other\n4:memory:/slurm/job_7\n0::/",
        ["/sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes"] = "100000000",
        ["/sys/fs/cgroup/memory/memory.limit_in_bytes"] = "9223372036854771712",
      }
    )
  end)
end)
