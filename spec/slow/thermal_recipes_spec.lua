local support = require "spec.support"
local weft = require "weft"

local metrics_of = support.metrics_of

describe("the recipe", function()
  local lab = support.folder() .. "/lab"
  weft.thermal.write_example(lab, { counts = { 0, 4 }, grid = 25, seed = 1, progress = false })

  it("thermal/experiments fits a folder", function()
    local metrics = metrics_of("thermal/experiments experiments=" .. lab)
    assert.same({ "synthetic", "PPGF" }, { metrics.origin, metrics.sheets[1].material })
    support.within_share(1 / 140, metrics.sheets[1].resistance[1], 0.6)
  end)

  it("thermal/pipeline goes from a folder to a report, and scores experiments that no fit has seen", function()
    local metrics, out = metrics_of("thermal/pipeline runs=14 steps=200 tune_steps=20 experiments=" .. lab)
    assert.is_true(metrics.mae_c < 1)
    assert.same({ 1, 3 }, { #metrics.experiments.held_out.names, #metrics.experiments.in_the_fits.names })
    assert.matches("held-out experiments (synthetic)", support.read(out .. "/report.html"), 1, true)
  end)

  it("thermal/patterns exports samples", function()
    local _, out = metrics_of("thermal/patterns samples=2 experiments=" .. lab)
    assert.same({ 1, 91, 59 }, weft.read.frames(out .. "/quality_002.csv").values:shape())
  end)

  it("thermal/compare scores four models", function()
    local metrics = metrics_of("thermal/compare runs=7 steps=4 experiments=" .. lab)
    assert.equal(4, #require("weft.util").names(metrics.models))
  end)

  it("basics/plate solves NAFEMS T4 to 0.1 °C", function()
    assert.near(18.254, metrics_of("basics/plate points=400 steps=400").temperature_c, 0.1)
  end)

  it("basics/burgers approaches the Cole-Hopf solution", function()
    local function exact(x, t)
      local shift, nu = weft.linspace(-8, 8, 4001, support.F64), 0.01 / math.pi
      local source = math.pi * (x - shift * math.sqrt(4 * nu * t))
      local weight = (-source:cos() / (2 * math.pi * nu) - shift ^ 2):softmax()
      return -(source:sin() * weight):sum():item()
    end
    local lines = { "x,0.2,0.8" }
    for _, x in ipairs { -0.7, -0.3, 0.2, 0.5 } do
      lines[#lines + 1] = ("%g,%.9f,%.9f"):format(x, exact(x, 0.2), exact(x, 0.8))
    end
    local reference = support.write(support.folder() .. "/exact.csv", table.concat(lines, "\n"))
    assert.is_true(
      metrics_of("basics/burgers points=1000 rounds=3 steps=200 reference=" .. reference).relative_l2_error < 0.03
    )
  end)
end)
