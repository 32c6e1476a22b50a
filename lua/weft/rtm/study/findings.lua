-- From one run's maps to a list of patches.
local core = require "weft.native"
local util = require "weft.util"

local findings = {}

local CONTRAST = 1.5 -- in kx or ky against the base fabric; ordinary scatter stays below it
local SMALLEST_SHARE = 0.25 -- of the smallest patch that campaigns lay; anything less is noise
-- Smaller changes of Vf are not claimed. Resin that races around a turned ply looks much like a ply that is missing.
local VF_RESOLUTION, TURNED_VF_RESOLUTION = 0.03, 0.06

---@class weft.FabricValues
---@field vf number inferred through the rig's fabric law
---@field kx number in m²
---@field ky number in m²

---@class weft.Finding: weft.FabricValues
---@field kind "added plies"|"missing plies"|"turned plies"|"changed permeability"
---@field x number of its centre, in m from the plate's centre
---@field y number
---@field width number of the box around it, in m
---@field height number
---@field area number in m²
---@field vf_change number from the base fabric; 0 if too small to tell
---@field unknown_share number of its area, which the resin never reached
---@field within_tolerance? boolean

local function median_values(maps, mask)
  local vf, kx, ky = util.unpack(maps:masked(mask):median(1):totable())
  return { vf = vf, kx = kx, ky = ky }
end

---The pixels that the resin never reached. A hidden pixel counts as reached if most of those around it were.
---@param rig weft.Rig
---@param arrival weft.Tensor {rows, columns}
---@return weft.Tensor
function findings.unknown(rig, arrival)
  local rows, columns = rig:grid()
  local dry, reach = arrival:eq(math.huge), math.ceil(math.min(rows, columns) / 40)
  local votes = (arrival:is_finite():to "f32" - dry:to "f32"):reshape(1, rows, columns, 1)
  for _, window in ipairs { { 2 * reach + 1, 1 }, { 1, 2 * reach + 1 } } do
    votes = votes:avg_pool2d(window, { stride = 1, padding = { (window[1] - 1) / 2, (window[2] - 1) / 2 } })
  end
  return dry:either(arrival:is_nan():both(votes:reshape(rows, columns):le(0)))
end

local function span(positions, mask, pixel)
  positions = positions:expand(mask:shape()):masked(mask)
  return positions:mean():item(), positions:max():item() - positions:min():item() + pixel
end

local function describe(rig, maps, mask, base)
  local finding, x, y = median_values(maps, mask), rig:coordinates()
  finding.x, finding.width = span(x, mask, rig.camera.pixel)
  finding.y, finding.height = span(y, mask, rig.camera.pixel)
  finding.vf_change = finding.vf - base.vf
  local turned = (finding.kx > base.kx) ~= (finding.ky > base.ky) -- turning trades one permeability for the other
  if math.abs(finding.vf_change) >= (turned and TURNED_VF_RESOLUTION or VF_RESOLUTION) then
    finding.kind = finding.vf_change > 0 and "added plies" or "missing plies"
  else
    finding.kind, finding.vf, finding.vf_change = turned and "turned plies" or "changed permeability", base.vf, 0
    maps:select(3, 1):set(core.ops.where(mask, base.vf, maps:select(3, 1)))
  end
  return finding
end

---The base fabric's values, and the patches that stand out from them, largest first. A patch that the resin never
---touched is only the model's guess, and is left out. Where no change of Vf is claimed, `maps` gets the base's Vf.
---@param rig weft.Rig
---@param maps weft.Tensor {rows, columns, 3}
---@param unknown weft.Tensor {rows, columns}
---@return weft.FabricValues base
---@return weft.Finding[]
function findings.in_maps(rig, maps, unknown)
  local known, pixel_area = unknown:eq(false), rig.camera.pixel ^ 2
  local base = median_values(maps, known:any() and known or unknown) -- most of a preform is base fabric
  local ratios = maps:narrow(3, 2, 2) / { base.kx, base.ky }
  local regions = core.inner.regions(ratios:gt(CONTRAST):either(ratios:lt(1 / CONTRAST)):max(3))
  local smallest, found = SMALLEST_SHARE * rig.patches.width[1] * rig.patches.height[1], {}
  local areas = core.tensor(pixel_area, "f64"):expand(regions:size())
  areas = areas:scatter_add(1, regions:flatten() + 1, regions:max():item() + 1)
  for _, place in ipairs(areas:neg():argsort():totable()) do
    local mask = place > 1 and areas[place] >= smallest and regions:eq(place - 1)
    if mask and mask:both(known):any() then
      found[#found + 1] = util.merge(
        describe(rig, maps, mask, base),
        { area = areas[place], unknown_share = unknown:masked(mask):mean():item() }
      )
    end
  end
  return base, found
end

return findings
