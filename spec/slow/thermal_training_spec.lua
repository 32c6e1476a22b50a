local small = require "spec.support.thermal_cases"
local support = require "spec.support"
local weft = require "weft"

local fails, near, thermal = support.fails, support.near, weft.thermal
local campaign, waves = small.campaign, small.waves

describe("training the models of temperature:", function()
  local train, test = campaign({}):split { 0.8, 0.2, seed = 1 }

  it("local_net learns, and the physics teaches it the heights that it never sees", function()
    local scores = {}
    for _, physics in ipairs { true, false } do
      weft.seed(1)
      local model = thermal.local_net { width = 32 }
      weft.train(thermal.training { model = model, data = train, steps = 300, physics = physics, progress = false })
      scores[physics] = thermal.evaluate(model, test)
    end
    assert.is_true(scores[true].mae_c < 0.8)
    assert.is_true(scores[true].mae_by_height_c[2] < 0.8 * scores[false].mae_by_height_c[2])
  end)

  it("PINN-SE trains with every option, and both models load from their files", function()
    weft.seed(1)
    local model, path = thermal.pinn_se { cases = train }, support.folder() .. "/model.safetensors"
    local history = weft.train(thermal.training {
      model = model,
      data = train,
      validation = test,
      steps = 12,
      threshold = 1e3,
      adaptive = true,
      flux = true,
      progress = false,
    })
    assert.is_true(history.best_epoch > 0 and model.notes.physics_weight > 0.5)
    for _, saved in ipairs { model, thermal.local_net() } do
      weft.nn.save(path, saved)
      near(
        thermal.predict(saved, test, 2, { times = { 3.5 } }),
        thermal.predict(weft.nn.load(path), test, 2, { times = { 3.5 } }),
        0
      )
    end
    fails("the first 10 s of contact", thermal.predict, model, test, 1, { times = { 11 } })
  end)

  it("resumes PINN-SE and a VAE to the same weights", function()
    local function pinn_se(checkpoint, last_step)
      weft.seed(1)
      local model, step = thermal.pinn_se { cases = train }, 0
      local options = thermal.training {
        model = model,
        data = train,
        steps = 4,
        threshold = 1e3,
        checkpoint = checkpoint,
        progress = false,
      }
      local loss = options.loss
      function options.loss(...)
        step = step + 1
        assert(step <= last_step, "cut off")
        return loss(...)
      end
      weft.train(options)
      return thermal.predict(model, test, 1, { times = { 5 } })
    end
    local file = { path = support.folder() .. "/pinn.safetensors", every = 0 }
    fails("cut off", pinn_se, file, 2)
    near(pinn_se(nil, 4), pinn_se(file, 2), 0)

    local function vae(checkpoint)
      weft.seed(1)
      return thermal.train_vae(waves(5, 16, 16), { steps = 200, checkpoint = checkpoint, progress = false }):sample(2)
    end
    local path = support.folder() .. "/vae.safetensors"
    near(vae(path), vae(path), 0)
  end)
end)
