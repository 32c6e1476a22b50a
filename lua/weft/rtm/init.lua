-- Resin transfer moulding: simulation, laboratory runs, and models that map a flow front to the preform's properties.
require "weft.tensor"
local campaign = require "weft.rtm.campaign"
local data = require "weft.data"
local evaluate = require "weft.rtm.evaluate"
local folder = require "weft.rtm.folder"
local util = require "weft.util"

local rtm = {
  fill = require "weft.rtm.fill",
  rig = require("weft.rtm.rig").read,
  simulate = require("weft.rtm.simulate").layups,
  campaign = campaign.run,
  stand_in = campaign.stand_in,
  read_runs = folder.read,
  write_runs = folder.write,
  read_pressure_log = require "weft.rtm.pressure_log",
  read_pamrtm = require "weft.rtm.pamrtm_runs",
  read_zones = require("weft.rtm.zones").read,
  labels = require("weft.rtm.layup").maps,
  predict = evaluate.predict,
  evaluate = evaluate.score,
  check_held_out = evaluate.check_held_out,
  typical_patch = evaluate.typical_patch,
  figures = require "weft.rtm.figures",
}
for _, part in ipairs { "models", "camera", "study", "inverse" } do
  rtm = util.merge(rtm, (require("weft.rtm." .. part)))
end

---Mirrors runs, with their labels, in the directions in which the rig is symmetric.
---@param rig weft.Rig
---@return weft.Augmentation
function rtm.flips(rig)
  local symmetry = rig:symmetry()
  return data.flip { fields = { "arrival", "region" }, x = symmetry.x and 0.5 or 0, y = symmetry.y and 0.5 or 0 }
end

return rtm
