local support = require "spec.support"
local weft = require "weft"

local nn, rtm = weft.nn, weft.rtm

describe("models of property maps", function()
  local rig = rtm.rig(support.small_rig())
  local test = rtm.campaign { rig = rig, count = 6, seed = 1, patches = 1, plies = "added", progress = false }

  it("have the paper's shapes in the paper preset", function()
    assert.equal(225539, rtm.cnn({ rig = rig, preset = "paper" }):parameter_count())
    local convlstm = rtm.convlstm { rig = rig, preset = "paper", frames = 1 }
    assert.same({ 1, 103, 135, 3 }, convlstm.head.maps(convlstm:features(test.arrival:narrow(1, 1, 1))):shape())
    local gates, decoder = 128 * 25 * (33 + 64) + 2 * 128, 32 * 25 * 8 + 8 * 169 * 8 + 8 * 25 * 3 + 19 + 32
    assert.equal(gates + decoder, convlstm:parameter_count())
    support.near(weft.ones(1, 30, 40, 3), convlstm:predict(test:batch { 1 }) / rig:nominal(), 1e-5)
    support.fails("too small for 4 convolutions", rtm.transformer, { rig = rig, preset = "paper", size = 100 })
  end)

  for _, name in ipairs { "cnn", "convlstm", "transformer" } do
    it(name .. " gives every parameter a gradient, and maps of the rig's size that survive saving", function()
      local model, path = rtm[name] { rig = rig }, support.folder() .. "/model.safetensors"
      local optimizer, batch = weft.optim.adam(model:parameters(), { rate = model.rate }), test:batch { 1, 2, 3 }
      assert.same({ 3, 30, 40, 3 }, model:predict(batch):shape())
      optimizer:minimize(model:loss(batch))
      model:loss(batch):backward()
      for _, parameter in ipairs(model:parameters()) do
        assert.same(parameter:shape(), parameter.grad:shape())
      end
      nn.save(path, model)
      assert.is_true(nn.load(path):predict(batch):eq(model:predict(batch)):all())
    end)
  end

  it("read frames at equal steps of fill, with padding after the run's end", function()
    local hidden, dry = 0 / 0, math.huge
    local arrival = weft.tensor { { { 9, 1, 4, hidden, 2 }, { 7, dry, dry, hidden, dry } } }
    local frames, recorded = rtm.frames(arrival, { count = 4 })
    support.near({ { 0, 1, 0, 0, 1 }, { 0, 0, 0, 0, 0 } }, frames:select(4, 1))
    support.near({ 2, 4, 5, 5 }, frames:sum { 1, 2, 3 })
    assert.same({ { true, true, true, false } }, recorded:totable())
    local never, first_only = rtm.frames(weft.full({ 1, 2, 2 }, dry), { count = 2 })
    assert.same({ 0, { { true, false } } }, { never:sum():item(), first_only:totable() })
    support.fails("expected arrival maps {runs, rows, columns}", rtm.frames, arrival[1])
  end)

  it("read small frames as the wet share of each block of pixels, whatever the clock", function()
    local small = rtm.frames(test.arrival:sqrt(), { count = 7, size = { 15, 20 }, samples = 2 })
    support.near(rtm.frames(test.arrival, { count = 7 }):avg_pool2d(2), small, 1e-6)
  end)

  it("give the same maps for the same preform at another pressure and viscosity", function()
    local model = rtm.unet { rig = rig, width = 4 }
    local slower =
      test:with { arrival = test.arrival * 8, pressure = test.pressure / 2, viscosity = test.viscosity * 4 }
    assert.is_true(rtm.predict(model, slower):eq(rtm.predict(model, test)):all())
  end)

  it("refuse runs from another rig", function()
    support.fails("the runs are 40 x 30 pixels", rtm.predict, rtm.cnn(), test)
    local tilted = support.small_rig()
    tilted.fabric.angle = 30
    support.fails("has another fabric", rtm.predict, rtm.cnn { rig = tilted }, test)
  end)

  it("open from a file of model format 1, with the same answers", function()
    local model, expected =
      nn.load "spec/fixtures/unet_v1.safetensors", weft.load "spec/fixtures/unet_v1_run.safetensors"
    local maps = rtm.predict(
      model,
      weft.data.set { arrival = expected.arrival, pressure = expected.pressure, viscosity = expected.viscosity }
    )
    support.near(weft.ones(maps:shape()), maps / expected.maps, 1e-3)
  end)
end)
