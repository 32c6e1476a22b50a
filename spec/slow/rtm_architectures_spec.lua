local support = require "spec.support"
local weft = require "weft"

local rtm = weft.rtm

describe("the paper's architectures", function()
  local rig, folder = rtm.rig(support.small_rig()), support.folder()
  rig:save(folder .. "/rig.json")
  local recipe = ("run rtm/architectures rig=%s/rig.json stand_in=8 simulations=40 out=%s/"):format(folder, folder)

  local runs = rtm.campaign { rig = rig, count = 600, seed = 1, patches = 1, plies = "added", progress = false }
  local train, test = runs:split { 0.95, 0.05, seed = 1 }
  for name, epochs in pairs { cnn = 3, convlstm = 3, transformer = 10 } do
    it("learn to find patches: " .. name, function()
      weft.seed(1)
      local model = rtm.fit(rtm[name] { rig = rig, size = { 16, 20 }, samples = 2 }, train, {
        epochs = epochs,
        progress = false,
      })
      local iou = rtm.evaluate(model, test).iou.mean
      assert.is_true(iou > 0.4, "IoU " .. iou)
    end)
  end

  it("include ours, which learns to find patches and loads from its file", function()
    weft.seed(1)
    local model, path = rtm.unet { rig = rig, width = 8 }, support.folder() .. "/model.safetensors"
    local optimizer =
      weft.optim.adam(model:parameters(), { rate = 1e-2, schedule = weft.optim.cosine { warmup = 0.1 } })
    local history = weft.train {
      model = model,
      loss = model.loss,
      optimizer = optimizer,
      data = train:sample(180, { seed = 1 }),
      epochs = 8,
      batch_size = 6,
      augment = rtm.flips(rig),
      progress = false,
    }
    local scores = rtm.evaluate(model, test)
    assert.is_true(scores.iou.mean > 0.6 and history.loss[9] < history.loss[2], "IoU " .. scores.iou.mean)
    assert.same({ 0, "synthetic" }, { scores.no_patch.iou.mean, scores.origin })
    weft.nn.save(path, model)
    assert.is_true(rtm.predict(weft.nn.load(path), test):eq(rtm.predict(model, test)):all())
  end)

  it("take a step in the paper preset", function()
    for _, name in ipairs { "cnn", "convlstm", "transformer" } do
      local model, batch = rtm[name] { rig = rig, preset = "paper", frames = 2 }, test:batch { 1, 2 }
      local before = weft.optim.adam(model:parameters(), { rate = 1e-6 }):minimize(model:loss(batch))
      assert.is_true(model:loss(batch):item() < before, name)
    end
  end)

  it("stand in one table with ours in rtm/architectures", function()
    local output, status = support.weft(recipe .. "all seconds=0.1 tune_seconds=0.05 seeds=2")
    assert.equal(0, status, output)
    local metrics = weft.read_json(folder .. "/all/metrics.json")
    for position, name in ipairs { "cnn", "convlstm", "transformer", "unet" } do
      local model = metrics.models[position]
      assert.same({ name, 2, 2 }, { model.name, #model.iou.values, #model.pretraining.epoch_seconds })
      assert.matches("\n" .. name .. " .* ± ", output)
    end
    assert.matches("2 held-out runs (synthetic)", output, 1, true)
    assert.matches("Predicting no patch", output)
  end)

  it("are checked by name before anything is simulated", function()
    local output, status = support.weft(recipe .. "wrong models=cnn,transfomer")
    assert.is_not.equal(0, status)
    assert.matches("no model transfomer; choose among unet, cnn", output, 1, true)
  end)
end)
