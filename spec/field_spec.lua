-- Checks against other programs' results and measurements. They need the folder that WEFT_FIELD_DATA names.
local support = require "spec.support"
local weft = require "weft"

local data = support.field_data
local check = data and it or pending

describe("field data:", function()
  check("the simulator matches PAM-RTM", function()
    local nodes, triangles =
      weft.read.table(data .. "/pamrtm/nodes.csv"), weft.read.table(data .. "/pamrtm/triangles.csv")
    assert.is_true(nodes:column("id"):eq(weft.range(1, #nodes.values)):all())
    local mesh = weft.mesh.new {
      nodes = weft.stack({ nodes:column "x_cm", nodes:column "y_cm" }, 2) / 100,
      triangles = triangles.values,
    }
    local run = weft.rtm.fill {
      mesh = mesh,
      kx = 1e-10,
      vf = 0.5,
      thickness = 5e-3,
      viscosity = 0.1,
      inlets = { { nodes = nodes:column("x_cm"):eq(0), pressure = 1e5 } },
    }
    support.within_share(624.61, run.fill_time, 0.005)
    assert.is_true((run.arrival - nodes:column "filling_time_s"):abs():mean():item() < 0.025 * 624.61)
  end)

  check("one fitted number matches 23 measured sensors within 3 kPa", function()
    local out, logs = support.folder(), data .. "/rtm_pressures"
    local output, status = support.weft(
      ("run rtm/pressure_log log=%s/control.data sensors=%s/sensors.csv unit=atm out=%s"):format(logs, logs, out)
    )
    assert.equal(0, status, output)
    local metrics = weft.read_json(out .. "/metrics.json")
    assert.is_true(metrics.rms_pa < 3000)
    support.within_share(6.1e-9, metrics.mobility_m2_per_pa_s, 0.03)
  end)

  check("the permeameter's runs load, and hide what the bundled rig hides", function()
    local runs = weft.rtm.read_runs(data .. "/permeameter/train")
    assert.same({ 240, 145, 195 }, runs.arrival:shape())
    assert.is_true(runs.arrival:is_nan():eq(weft.rtm.rig():hidden()):all())
  end)
end)
