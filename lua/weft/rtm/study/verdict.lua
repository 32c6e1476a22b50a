-- The verdict on a preform: its patches, and whether it is within tolerance.
local check = require "weft.check"
local core = require "weft.native"
local evaluate = require "weft.rtm.evaluate"
local familiarity = require "weft.rtm.study.familiarity"
local findings = require "weft.rtm.study.findings"
local util = require "weft.util"

---A patch is compared with its run's base fabric, and the base fabric with the middle of the rig's range.
---@class weft.Tolerance
---@field vf? number the largest change of Vf; 0.03 by default
---@field permeability? number the largest factor by which kx or ky may rise or fall; 1.5 by default
---@field area? number in m²: a smaller patch passes whatever its values; 0 by default

---@class weft.RunVerdict
---@field run string
---@field outcome "within tolerance"|"outside tolerance"|"undecided" undecided if there is a warning
---@field base weft.FabricValues|{ within_tolerance: boolean }
---@field findings weft.Finding[] largest first
---@field unknown_share number of the plate, which the outcome does not cover
---@field misfit number the median relative error of arrival times, simulated for the preform that was found
---@field warnings string[] how the run is unlike the model's training data

---@class weft.Verdict
---@field runs weft.RunVerdict[]
---@field maps weft.Tensor {runs, rows, columns, 3}: those of rtm.predict, less any change of Vf too small to tell
---@field unknown weft.Tensor {runs, rows, columns}: true where the resin never arrived, so that the maps are a guess
---@field tolerance weft.Tolerance

local TOLERANCE = { vf = { "size", 0.03 }, permeability = { "positive", 1.5 }, area = { "size", 0, unit = "m²" } }

local function is_within(values, reference, tolerance)
  local function close(name)
    local ratio = values[name] / reference[name]
    return ratio <= tolerance.permeability and ratio >= 1 / tolerance.permeability
  end
  return math.abs(values.vf - reference.vf) <= tolerance.vf and close "kx" and close "ky"
end

local function judge(rig, run, maps, unknown, tolerance)
  local base, found = findings.in_maps(rig, maps, unknown)
  local vf, kx, ky = util.unpack(rig:nominal())
  local passes = is_within(base, { vf = vf, kx = kx, ky = ky }, tolerance)
  local verdict = {
    base = util.merge(base, { within_tolerance = passes }),
    findings = found,
    unknown_share = unknown:mean():item(),
    misfit = familiarity.misfit(rig, run, base, found),
  }
  for _, finding in ipairs(found) do
    finding.within_tolerance = finding.area < tolerance.area or is_within(finding, base, tolerance)
    passes = finding.within_tolerance and passes or false
  end
  verdict.warnings = familiarity.warnings(rig, run, verdict)
  verdict.outcome = #verdict.warnings > 0 and "undecided" or passes and "within tolerance" or "outside tolerance"
  return verdict
end

---Lists each run's patches, and says whether its preform is within tolerance. Vf is inferred through the fabric law.
---@param model weft.Layer
---@param runs weft.DataSet they need no labels
---@param tolerance? weft.Tolerance
---@return weft.Verdict
return function(model, runs, tolerance)
  tolerance = check.options("rtm.verdict: tolerance", tolerance, TOLERANCE)
  if tolerance.permeability < 1 then
    check.fail(
      "rtm.verdict: the tolerance of permeability is a factor of 1 or more, such as 1.2 for 20%%; got %g",
      tolerance.permeability
    )
  end
  check.value("rtm.verdict: tolerance", "vf", tolerance.vf, "fraction")
  local maps = evaluate.predict(model, runs)
  local verdict =
    { runs = {}, maps = maps, unknown = core.zeros(maps:select(4, 1):shape(), "bool"), tolerance = tolerance }
  for position = 1, runs:size() do
    core.scope(function()
      local run, name = runs:batch { position }, runs.name and runs.name[position] or tostring(position)
      if not maps[position]:is_finite():all() then
        check.fail("rtm.verdict: the model's maps of run %s are not finite", name)
      end
      verdict.unknown[position] = findings.unknown(model.rig, run.arrival[1])
      verdict.runs[position] = judge(model.rig, run, maps[position], verdict.unknown[position], tolerance)
      verdict.runs[position].run = name
    end)
  end
  return verdict
end
