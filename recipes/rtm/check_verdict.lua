-- How far a model's verdicts can be trusted: it judges stand-in preforms whose flaws are known.
local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/check_verdict",
  about = "Verdicts on synthetic preforms with known patches",
  parameters = {
    model = { "text", help = "a model file from rtm/sim_to_real" },
    runs = { "count", 100, help = "of each kind of preform" },
  },
}, ...)

local CASES = {
  { name = "no patch", patches = 0, plies = "added" },
  { name = "two patches of added plies", patches = 2, plies = "added" },
  { name = "plies only turned", patches = 1, plies = "turned" },
  { name = "missing plies", patches = 1, plies = "missing" },
}

local model = weft.nn.load(p.model)
assert(model.rig, p.model .. " is not a model of property maps")

local function finding_on(patch, findings)
  for _, finding in ipairs(findings) do
    if math.abs(finding.x - patch.x) < patch.width / 2 and math.abs(finding.y - patch.y) < patch.height / 2 then
      return finding
    end
  end
end

local rows, metrics = { { "Preform", "Runs", "Each patch and no other", "Also of the right kind", "Undecided" } }, {}
for number, case in ipairs(CASES) do
  local runs =
    rtm.stand_in { rig = model.rig, count = p.runs, patches = case.patches, plies = case.plies, progress = case.name }
  local counts = { preform = case.name, runs = p.runs, found = 0, right_kind = 0, undecided = 0 }
  for position, verdict in ipairs(rtm.verdict(model, runs).runs) do
    local found, right_kind = #verdict.findings == case.patches, true
    for _, patch in ipairs(runs.layup[position].patches) do
      local finding = finding_on(patch, verdict.findings)
      found = found and finding ~= nil
      right_kind = right_kind and found and finding.kind == case.plies .. " plies"
    end
    counts.found = counts.found + (found and 1 or 0)
    counts.right_kind = counts.right_kind + (found and right_kind and 1 or 0)
    counts.undecided = counts.undecided + (verdict.outcome == "undecided" and 1 or 0)
  end
  metrics[number], rows[number + 1] = counts, { case.name, p.runs, counts.found, counts.right_kind, counts.undecided }
end

rtm.show_table(run.report, "Verdicts on stand-in runs (synthetic)", rows)
run.report:text(rtm.figures.describe_training(model))
run.report:text "A patch is found if a finding's centre lies inside it. Turned plies are reported with no change of Vf."
run:finish { cases = metrics, origin = "synthetic", model = model.notes }
