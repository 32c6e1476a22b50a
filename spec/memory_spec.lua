local support = require "spec.support"
local weft = require "weft"

local nn = weft.nn

local function settled()
  collectgarbage()
  collectgarbage()
  return weft.memory().live
end

describe("memory", function()
  it("is freed by a scope at once, except what is returned or kept", function()
    local escaped, kept
    collectgarbage()
    local before = weft.memory().live
    local returned = weft.scope(function()
      escaped, kept = weft.ones(1e6), weft.ones(2):keep()
      return { deep = { escaped:sum() } }
    end)
    assert.is_true(weft.memory().live - before < 1e4)
    assert.same({ 1e6, 2 }, { returned.deep[1]:item(), kept:sum():item() })
    support.fails("freed when its weft.scope", escaped.sum, escaped)
    assert.matches("freed", tostring(escaped))
  end)

  it("is not leaked by calls that fail", function()
    local x = weft.ones(100, 100, { grad = true })
    local function fail_often()
      for _ = 1, 200 do
        assert.is_false(pcall(weft.concat, { x:transpose() * 2, weft.ones(3) }))
        assert.is_false(pcall(weft.scope, weft.take, x:transpose(), 1, { 1, 101 }))
      end
      collectgarbage()
      collectgarbage()
      return weft.memory().live
    end
    assert.equal(fail_often(), fail_often())
  end)

  -- In a process of its own, so that the peak is this loop's.
  for _, style in ipairs { "step()", "weft.scope(step)" } do
    it("stays flat over 10,000 training steps, as " .. style, function()
      local script = support.write(support.folder() .. "/steps.lua", [[
        local weft = require "weft"
        local nn = weft.nn
        weft.threads(1)
        local twice = weft.operation { forward = function(x) return x * 2 end, gradient = function(g) return g * 2 end }
        local model = nn.sequential { nn.conv2d { 1, 4, kernel = 3 }, nn.batch_norm(4), nn.relu(), nn.max_pool2d(2),
          nn.flatten(), nn.dropout(0.1), twice, nn.mlp { 64, 16, 1 } }
        local optimizer = weft.optim.adam(model:parameters(), { clip = 1 })
        local function step() optimizer:minimize(nn.mse(model(weft.rand(8, 10, 10, 1)), 1)) end
        for number = 1, 10000 do
          ]] .. style .. [[

          if number == 2000 or number == 10000 then
            local status = io.open "/proc/self/status"
            print(status:read("*a"):match "VmHWM:%s*(%d+)")
            status:close()
          end
        end
      ]])
      local output, status = support.weft("run " .. script)
      assert.equal(0, status, output)
      local early, late = output:match "(%d+)%s+(%d+)"
      assert.is_true(late / early < 1.1, output)
    end)
  end

  it("is all given back after weft.train", function()
    local set, model = weft.data.set { x = weft.rand(64, 3), y = weft.rand(64, 1) }, nn.mlp { 3, 8, 1 }
    local function train()
      weft.train {
        model = model,
        data = set,
        validation = set,
        epochs = 20,
        progress = false,
        loss = function(net, batch)
          return nn.mse(net(batch.x), batch.y)
        end,
      }
      return settled()
    end
    assert.equal(train(), train())
  end)
end)
