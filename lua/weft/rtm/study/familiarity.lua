-- Whether a run is like those that a model has learnt from. A network answers anything with confidence, so its answer
-- is also checked against physics: the preform that it describes is simulated, and must fill as the real one did.
local layup = require "weft.rtm.layup"
local simulate = require "weft.rtm.simulate"
local util = require "weft.util"

local familiarity = {}

local VF_MARGIN, SETTING_FACTOR, COVERAGE_MARGIN, LARGEST_MISFIT = 0.015, 2, 0.15, 0.2
local TYPICAL_GAP, TYPICAL_GAP_FACTOR = 1.5e-3, 8

---A poor model can answer with values that no fabric has, such as a permeability below zero.
local function fabric_of(values)
  local function within(value, low, high)
    return math.min(math.max(value, low), high)
  end
  return { vf = within(values.vf, 0, 0.95), kx = within(values.kx, 1e-16, 1e-6), ky = within(values.ky, 1e-16, 1e-6) }
end

---The median relative difference between the observed arrival times and those of the preform that was found.
---@param rig weft.Rig
---@param run table a batch of one run
---@param base weft.FabricValues
---@param findings weft.Finding[]
---@return number
function familiarity.misfit(rig, run, base, findings)
  local plan = util.merge(fabric_of(base), { pressure = run.pressure[1], viscosity = run.viscosity[1] })
  local gap = { width = TYPICAL_GAP, permeability = TYPICAL_GAP_FACTOR * math.max(plan.kx, plan.ky) }
  plan.patches = util.map({ util.unpack(findings, 1, math.min(#findings, layup.MOST_PATCHES)) }, function(finding)
    local place = { x = finding.x, y = finding.y, width = finding.width, height = finding.height, channels = { gap } }
    return util.merge(fabric_of(finding), place)
  end)
  local simulated = simulate.layups { rig = rig, layups = { plan }, effects = { ideal_camera = true }, seed = 0 }
  local errors = (run.arrival / simulated.arrival):log():abs()
  errors = errors:masked(errors:is_finite())
  return #errors > 0 and math.exp(errors:median():item()) - 1 or math.huge
end

---The ways in which a run is unlike the training data of a model for this rig, as sentences.
---@param rig weft.Rig
---@param run table a batch of one run
---@param verdict { base: weft.FabricValues, misfit: number, unknown_share: number }
---@return string[]
function familiarity.warnings(rig, run, verdict)
  local warnings = {}
  local function warn_if(condition, format, ...)
    warnings[#warnings + 1] = condition and format:format(...) or nil
  end
  local vf, trained = verdict.base.vf, rig.fabric.vf
  warn_if(
    vf < trained[1] - VF_MARGIN or vf > trained[2] + VF_MARGIN,
    "The base fabric reads as Vf %.3f, but the model was trained on %g to %g.",
    vf,
    trained[1],
    trained[2]
  )
  warn_if(
    verdict.misfit > LARGEST_MISFIT,
    "The preform found does not explain the flow: arrival times are off by %.0f%%. "
      .. "The plate's size, the inlet, the fabric or the frame rate may differ from the model's rig.",
    100 * verdict.misfit
  )
  for _, setting in ipairs { { "pressure", rig.inlet.pressure, "Pa" }, { "viscosity", rig.fluid.viscosity, "Pa s" } } do
    local name, range, unit = util.unpack(setting)
    warn_if(
      run[name][1] < range[1] / SETTING_FACTOR or run[name][1] > range[2] * SETTING_FACTOR,
      "The %s is %.3g %s, but the model was trained on %.3g to %.3g.",
      name,
      run[name][1],
      unit,
      range[1],
      range[2]
    )
  end
  warn_if(
    1 - verdict.unknown_share < rig.camera.stop_at_fill - COVERAGE_MARGIN,
    "The resin was seen to reach %.0f%% of the plate, but the model was trained on runs that fill %.0f%%.",
    100 * (1 - verdict.unknown_share),
    100 * rig.camera.stop_at_fill
  )
  local hidden, usual = run.arrival:is_nan():mean():item(), rig:hidden():mean():item()
  warn_if(
    hidden > usual + COVERAGE_MARGIN,
    "%.0f%% of the plate is hidden, but the model was trained with %.0f%%.",
    100 * hidden,
    100 * usual
  )
  return warnings
end

return familiarity
