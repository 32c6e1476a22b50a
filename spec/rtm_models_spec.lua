local support = require "spec.support"
local weft = require "weft"

local nn, rtm = weft.nn, weft.rtm

describe("models of property maps", function()
  local rig = rtm.rig(support.small_rig())
  local runs = rtm.campaign { rig = rig, count = 200, seed = 1, patches = 1, plies = "added", progress = false }
  local train, test = runs:split { 0.9, 0.1, seed = 1 }

  for _, case in ipairs { { "unet", { width = 8 }, 0.6 }, { "cnn", { widths = { 16, 16 }, frames = 20 }, 0.4 } } do
    it(case[1] .. " learns to find patches, and loads from its file", function()
      weft.seed(1)
      case[2].rig = rig
      local model, path = rtm[case[1]](case[2]), support.folder() .. "/model.safetensors"
      local optimizer =
        weft.optim.adam(model:parameters(), { rate = 1e-2, schedule = weft.optim.cosine { warmup = 0.1 } })
      local history = weft.train {
        model = model,
        loss = model.loss,
        optimizer = optimizer,
        data = train,
        epochs = 8,
        batch_size = 6,
        augment = rtm.flips(rig),
        progress = false,
      }
      local scores = rtm.evaluate(model, test)
      assert.is_true(scores.iou.mean > case[3] and history.loss[9] < history.loss[2], "IoU " .. scores.iou.mean)
      assert.same({ 0, "synthetic" }, { scores.no_patch.iou.mean, scores.origin })
      nn.save(path, model)
      assert.is_true(rtm.predict(nn.load(path), test):eq(rtm.predict(model, test)):all())
    end)
  end

  it("the paper's CNN has the paper's size", function()
    assert.equal(225539, rtm.cnn():parameter_count())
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
