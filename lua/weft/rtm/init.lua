-- Resin transfer moulding: simulation, laboratory runs, and models that map a flow front to the preform's properties.
require "weft.tensor"
local campaign = require "weft.rtm.campaign"
local evaluate = require "weft.rtm.evaluate"
local folder = require "weft.rtm.folder"
local layup = require "weft.rtm.layup"
local mirror = require "weft.rtm.mirror"
local util = require "weft.util"

local rtm = {
  fill = require "weft.rtm.fill",
  rig = require("weft.rtm.rig").read,
  simulate = require("weft.rtm.simulate").layups,
  campaign = campaign.run,
  stand_in = campaign.stand_in,
  flips = mirror.augmentation,
  mirror = mirror.runs,
  split = mirror.split,
  read_runs = folder.read,
  write_runs = folder.write,
  read_pressure_log = require "weft.rtm.pressure_log",
  read_pamrtm = require "weft.rtm.pamrtm_runs",
  read_zones = require("weft.rtm.zones").read,
  labels = layup.maps,
  fibre_fraction = layup.fibre_fraction,
  predict = evaluate.predict,
  evaluate = evaluate.score,
  check_held_out = evaluate.check_held_out,
  typical_patch = evaluate.typical_patch,
  figures = require "weft.rtm.figures",
}
for _, part in ipairs { "models", "camera", "study", "inverse" } do
  rtm = util.merge(rtm, (require("weft.rtm." .. part)))
end

return rtm
