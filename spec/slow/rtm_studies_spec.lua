local support = require "spec.support"
local weft = require "weft"

local rtm = weft.rtm

local metrics_of = support.metrics_of

local function by_name(metrics)
  local models = {}
  for _, model in ipairs(metrics.models) do
    models[model.name .. (model.laboratory_runs and (" %d"):format(model.laboratory_runs) or "")] = model
  end
  return models
end

describe("the recipe", function()
  local rig_file = support.folder() .. "/rig.json"
  rtm.rig(support.small_rig()):save(rig_file)
  local small = " rig=" .. rig_file .. " "
  local trained, job = metrics_of("rtm/sim_to_real simulations=600 epochs=10 tune_epochs=3 stand_in=80" .. small)
  local reused = small .. "simulations=40 pretrained=" .. job .. "/pretrained.safetensors "

  it("rtm/sim_to_real learns, and rtm/check_verdict finds its verdicts sound", function()
    assert.is_true(trained.fine_tuned.iou.mean > 0.7)
    local cases = metrics_of("rtm/check_verdict runs=40 model=" .. job .. "/model.safetensors").cases
    assert.is_true(cases[1].found >= 38, "no patch: " .. cases[1].found)
    assert.is_true(cases[2].right_kind >= 34, "two patches: " .. cases[2].right_kind)
  end)

  it("rtm/few_runs shows that simulation helps, and that fine-tuning does no harm", function()
    local metrics, _, output = metrics_of("rtm/few_runs seeds=2 scratch_steps=30 stand_in=120" .. reused)
    local models = by_name(metrics)
    assert.is_true(models["Fine-tuned 10"].iou.mean > models["Simulation alone"].iou.mean - 0.005)
    assert.is_true(models["Fine-tuned 10"].iou.mean > models["Laboratory alone 10"].iou.mean + 0.1)
    assert.matches("Predicting no patch", output)
    assert.matches("held-out runs (synthetic)", output, 1, true)
  end)

  it("rtm/few_runs refuses a model that has seen laboratory runs", function()
    local output, status = support.weft(
      ("run rtm/few_runs%sstand_in=16 pretrained=%s/model.safetensors out=%s"):format(small, job, support.folder())
    )
    assert.is_not.equal(0, status)
    assert.matches("has been fine-tuned already", output, 1, true)
  end)

  it("rtm/learning_curve draws both curves, up to all the runs", function()
    local metrics, out =
      metrics_of("rtm/learning_curve sizes=99,4 seeds=2 scratch_steps=4 tune_epochs=1 stand_in=16" .. reused)
    local models = by_name(metrics)
    assert.same({ 2, 2 }, { #models["From scratch 4"].iou.values, #models["Pre-trained 12"].iou.values })
    assert.equal(3, weft.load(out .. "/learning_curve.png"):rank())
  end)

  it("rtm/fidelity compares data sets, and says when the test runs are mirror images", function()
    local metrics, _, output = metrics_of(
      "rtm/fidelity sets=SimIso,SimAnisoChannel split=paper seeds=2 simulations=16 epochs=1 tune_epochs=1 stand_in=4"
        .. small
    )
    assert.same({ 4, false }, { #metrics.models, metrics.held_out })
    assert.equal(2, #by_name(metrics)["SimIso fine-tuned 10"].accuracy.values)
    assert.matches("4 mirror images of the training runs", output)
  end)

  for _, model in ipairs { "cnn", "convlstm", "transformer" } do
    it("rtm/few_runs takes model=" .. model, function()
      local _, out = metrics_of(
        "rtm/few_runs preset=compact runs=2 seeds=1 simulations=4 epochs=1 tune_epochs=1 scratch_steps=1 stand_in=4"
          .. (small .. "model=" .. model)
      )
      assert.equal("rtm." .. model, weft.nn.load(out .. "/pretrained.safetensors").definition.name)
    end)
  end
end)
