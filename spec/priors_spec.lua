local priors = require "weft.nn.priors"
local weft = require "weft"

describe("priors on maps", function()
  local function row_map(values)
    return weft.tensor({ values }, { dtype = "f64" }):expand(3, #values)
  end
  local edge, ramp = row_map { 0, 0, 3, 3 }, row_map { 0, 1, 2, 3 }

  it("charge an edge as much as a ramp in total variation, and more in smoothness", function()
    assert.near(3 / 4, priors.total_variation(edge, { delta = 1e-9 }):item(), 1e-8)
    assert.near(3 / 4, priors.total_variation(ramp, { delta = 1e-9 }):item(), 1e-8)
    assert.near(9 / 4, priors.smoothness(edge):item(), 1e-12)
    assert.near(3 / 4, priors.smoothness(ramp):item(), 1e-12)
  end)

  it("treat rows, columns, channels and batches alike", function()
    local map = weft.generator(1):randn(5, 4):to "f64"
    for _, prior in ipairs { priors.total_variation, priors.smoothness } do
      for _, same in ipairs { map:transpose(1, 2), map:unsqueeze(3):expand(5, 4, 2), map:reshape(1, 5, 4, 1) } do
        assert.near(prior(map):item(), prior(same):item(), 1e-12)
      end
    end
  end)

  it("have a gradient of zero on a flat map", function()
    local flat = weft.ones({ 1, 4 }, { grad = true })
    assert.equal(0, weft.grad(priors.total_variation(flat) + priors.smoothness(flat), flat):abs():max():item())
  end)

  it("refuse what is not a map", function()
    assert.error_matches(function()
      priors.smoothness(weft.zeros(4))
    end, "got shape {4}")
  end)
end)
