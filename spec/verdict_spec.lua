local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local rtm = weft.rtm
local rig = rtm.rig(support.small_rig())

-- A model that answers with the labels, so that only the verdict is under test.
local oracle = weft.nn.layer {
  name = "spec.oracle",
  build = function(self)
    self.rig = rig
  end,
  forward = function(_, runs)
    return rtm.labels(runs)
  end,
} {}

local function runs_of(layups, other_rig)
  local runs = rtm.simulate { rig = other_rig or rig, layups = layups, seed = 1 }
  return weft.data.set(runs.fields, { rig = rig })
end

local function verdict_on(patches, tolerance)
  return rtm.verdict(oracle, runs_of { { patches = patches } }, tolerance).runs[1]
end

describe("a verdict", function()
  local added = { x = -0.05, y = 0.03, width = 0.04, height = 0.03, vf = 0.55 }
  local missing = { x = 0.055, y = -0.04, width = 0.03, height = 0.02, vf = 0.36 } -- under the hidden strip

  it("passes a preform with no patch", function()
    local verdict = verdict_on {}
    assert.same({ "within tolerance", {}, {} }, { verdict.outcome, verdict.findings, verdict.warnings })
    assert.near(0.45, verdict.base.vf, 1e-6)
    assert.is_true(verdict.misfit < 0.01)
  end)

  it("gives each patch's place, size and values, largest first", function()
    local verdict = verdict_on { missing, added }
    assert.same({ "outside tolerance", 2 }, { verdict.outcome, #verdict.findings })
    for number, patch in ipairs { added, missing } do
      local found, kx, ky = verdict.findings[number], rig:permeability(patch.vf)
      assert.equal(number == 1 and "added plies" or "missing plies", found.kind)
      support.near(
        { patch.x, patch.y, patch.width, patch.height, patch.width * patch.height, patch.vf - 0.45, 1, 1 },
        { found.x, found.y, found.width, found.height, found.area, found.vf_change, found.kx / kx, found.ky / ky },
        1e-6
      )
    end
  end)

  it("finds every patch of random preforms", function()
    local runs = rtm.campaign { rig = rig, count = 12, seed = 1, patches = { 1, 1, 1 }, gap = 3e-3, progress = false }
    for run, verdict in ipairs(rtm.verdict(oracle, runs).runs) do
      assert.equal(#runs.layup[run].patches, #verdict.findings)
    end
  end)

  it("claims no change of Vf for a turned ply, even if the model sees a small one", function()
    local runs = runs_of { { patches = { util.merge(added, { vf = 0.41, kx = 40e-12, ky = 80e-12 }) } } }
    local verdict = rtm.verdict(oracle, runs)
    local found = verdict.runs[1].findings[1]
    assert.same({ "turned plies", 0, false }, { found.kind, found.vf_change, found.within_tolerance })
    support.near(weft.ones(30, 40) * 0.45, verdict.maps[1]:select(3, 1), 1e-6)
  end)

  it("follows the user's tolerance", function()
    for outcome, tolerances in pairs {
      ["within tolerance"] = { { vf = 0.11, permeability = 4.6 }, { area = 13e-4 } },
      ["outside tolerance"] = { { vf = 0.09, permeability = 5 }, { vf = 0.11, permeability = 4.4 }, { area = 11e-4 } },
    } do
      for _, tolerance in ipairs(tolerances) do
        assert.equal(outcome, verdict_on({ added }, tolerance).outcome)
      end
    end
    assert.equal("outside tolerance", rtm.verdict(oracle, runs_of { { vf = 0.46 } }, { vf = 0.005 }).runs[1].outcome)
    support.fails("such as 1.2 for 20%", verdict_on, {}, { permeability = 0.2 })
  end)

  it("marks what the resin never reached, and reports no patch there", function()
    local runs = runs_of { { patches = { missing } } }
    runs.arrival:set(1, {}, { 26, 40 }, math.huge):set(1, {}, { 5, 5 }, 0 / 0):set(1, {}, { 31, 31 }, 0 / 0)
    local verdict = rtm.verdict(oracle, runs)
    support.near(weft.zeros(30, 40):set({}, { 26, 40 }, 1), verdict.unknown[1])
    assert.is_true(verdict.maps:is_finite():all())
    assert.same({ "undecided", {} }, { verdict.runs[1].outcome, verdict.runs[1].findings })
    assert.matches("reach 6[23]%% of the plate", verdict.runs[1].warnings[1])
  end)

  it("is undecided on a run from another rig or fabric, whatever the model answers", function()
    local plain = runs_of { {} }
    local function warnings(runs)
      local verdict = rtm.verdict(oracle, runs).runs[1]
      assert.equal("undecided", verdict.outcome)
      return table.concat(verdict.warnings, " ")
    end
    for _, changes in ipairs {
      { plate = { width = 0.3, height = 0.225 }, camera = { pixel = 0.0075 } },
      { fabric = { k2 = 10e-12 } },
      { fabric = { angle = 60 } },
      { inlet = { x = 0.03 } },
    } do
      local fields = support.small_rig()
      for section, values in pairs(changes) do
        fields[section] = util.merge(fields[section], values)
      end
      assert.matches("does not explain the flow", warnings(plain:with { arrival = runs_of({ {} }, fields).arrival }))
    end
    assert.matches("reads as Vf 0.500", warnings(runs_of { { vf = 0.5 } }))
    assert.matches("The viscosity is 0.5 Pa s", warnings(runs_of { { viscosity = 0.5 } }))
    local striped = plain.arrival:clone():set(1, { 1, 30, 3 }, {}, 0 / 0)
    assert.matches("of the plate is hidden", warnings(plain:with { arrival = striped }))
  end)

  it("goes into a spreadsheet, where a run's name stays text", function()
    local path, runs = support.folder() .. "/findings.csv", runs_of { {}, { patches = { added } } }
    runs.name[1] = "=1+1"
    rtm.save_findings(path, rtm.verdict(oracle, runs))
    local sheet = weft.read.table(path)
    assert.same({ "'=1+1", "run002", "run002" }, sheet:text "run")
    assert.same({ "base fabric", "base fabric", "added plies" }, sheet:text "kind")
    support.near({ 0 / 0, 0 / 0, -50 }, sheet:column "x_mm")
    support.near({ 1, 1, 0 }, sheet:column "within_tolerance")
  end)
end)
