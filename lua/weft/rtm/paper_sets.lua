-- The four simulated data sets of Stieber et al. (2023), as options of rtm.campaign.
local check = require "weft.check"
local read_rig = require("weft.rtm.rig").read
local util = require "weft.util"

local paper_sets = {}

-- One patch of added plies, turned by 90°, in an ideal injection.
local IDEAL = {
  patches = 1,
  shapes = { rectangle = 1, circle = 1 },
  plies = "added",
  crossed = 1,
  race_tracking = 0,
  effects = {},
}
local SETS = {
  SimIso = { isotropic = true, options = { irregular_frames = 100 } },
  SimIsoCustom = { isotropic = true },
  SimAniso = {},
  SimAnisoChannel = { options = { race_tracking = 1, gap = 2e-3, gap_permeability = 15 } },
}
local STRONG_CHANGE = { 0.35, 0.55 } -- the share of the base fabric's pores that a patch fills

---The same rig with a fabric that has the geometric mean of its permeabilities, and with much denser patches.
local function isotropic(rig)
  local fabric, vf = rig.fabric, rig.fabric.vf[2]
  local k, decay = math.sqrt(fabric.k1 * fabric.k2), (fabric.k1_decay + fabric.k2_decay) / 2
  local fields = util.merge(rig, {
    name = rig.name .. ", isotropic",
    fabric = util.merge(fabric, { k1 = k, k2 = k, k1_decay = decay, k2_decay = decay, angle = 0 }),
    patches = util.merge(rig.patches, {
      added_vf = { vf + STRONG_CHANGE[1] * (1 - vf), vf + STRONG_CHANGE[2] * (1 - vf) },
    }),
  })
  fields.scoring = nil -- its scale and windows belong to the old fabric
  return read_rig(fields)
end

---Fills in the options of the data set that `options.preset` names.
---@param options weft.CampaignOptions
---@return weft.CampaignOptions
function paper_sets.apply(options)
  local chosen = SETS[check.value("rtm.campaign", "preset", options.preset, { util.names(SETS) })]
  local rig = read_rig(options.rig)
  return util.merge(IDEAL, chosen.options, options, { rig = chosen.isotropic and isotropic(rig) or rig })
end

return paper_sets
