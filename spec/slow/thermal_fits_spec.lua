local laboratory = require "weft.thermal.laboratory"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local thermal = weft.thermal

local metrics_of = support.metrics_of

describe("fitting frames:", function()
  local lab = support.folder() .. "/lab"
  thermal.write_example(lab, { counts = { 0, 2 }, grid = 65, seed = 1, progress = false })

  it("thermal/contact beats Eq. 3 on the stand-in, even on a grid of 3 mm", function()
    local metrics, out = metrics_of "thermal/contact grid=65"
    for name, found in pairs(metrics.experiments) do
      assert.is_true(found.mid_plane_c < 0.7 * found.eq3_mid_plane_c, name)
      -- So coarse a camera misplaces the map by about a millimetre, which the bounds do not allow for.
      assert.is_true(found.conductance_percent < 8 and found.within_bounds > 0.7, name)
      assert.same({ 65, 65 }, weft.load(out .. "/contact.safetensors")[name .. ".lower"]:shape())
    end
    assert.same({ "PA66GF-1", "PPGF-1" }, util.names(metrics.experiments))
    assert.matches("PPGF-1 (synthetic)", support.read(out .. "/report.html"), 1, true)
  end)

  it("thermal/forecast predicts the later frames of a folder", function()
    local metrics, out = metrics_of("thermal/forecast forming=90 cycle=12 experiments=" .. lab)
    assert.is_true(metrics.experiments["PPGF-1"].top_c < 1)
    local left = weft.load(out .. "/forecast.safetensors")["PPGF-2.time_left"]
    assert.same({ { 3, 65, 65 }, 0, math.huge }, { left:shape(), left[1]:min():item(), left[2]:get(1, 1) })
    assert.matches(
      "forming=",
      (support.weft(("run thermal/forecast experiments=%s out=%s"):format(lab, support.folder())))
    )
  end)

  it("a forecast's registration owes nothing to later frames", function()
    laboratory.each({ counts = { 0, 1 }, grid = 41, seed = 1, progress = false }, function(recording)
      local early = thermal.register(recording, { seconds = 4 })
      local count = #early.times
      local cut = util.merge(
        recording,
        { frames = recording.frames:slice { 1, count }, times = recording.times:slice { 1, count } }
      )
      support.near(thermal.register(cut).frames, early.frames, 0)
      support.near(thermal.register(cut).times, early.times, 1e-12)
      assert.equal(#recording.times, count + #early.later.times)
      assert.near(4, early.times[-1], 0.7)
      return true
    end)
  end)

  it("thermal/thermocouples resolves the contact beside a thermocouple better than far from it", function()
    local metrics = metrics_of("thermal/thermocouples runs=150 epochs=150 experiments=" .. lab)
    local bands = metrics.simulations.by_distance
    assert.is_true(bands[1].explained > 0.7 and bands[4].explained < bands[1].explained - 0.3)
    assert.is_true(metrics.lattice.overall > metrics.simulations.overall)
  end)
end)
