-- From photographs and video of an injection to arrival maps, and from those to the fabric's permeability.
local check = require "weft.check"
local complete = require "weft.rtm.camera.completion"
local core = require "weft.native"
local folder = require "weft.rtm.folder"
local footage = require "weft.rtm.camera.footage"
local permeability = require "weft.rtm.camera.permeability"
local set = require "weft.data.set"

local camera = {
  read_footage = footage.read,
  list_footage = footage.list,
  write_footage = folder.write_footage,
  permeability = permeability.measure,
  ellipse_figure = permeability.figure,
  fit_fabric = require "weft.rtm.camera.fabric_law",
}

local LEGEND = "The tracked front is blue where it was seen, and yellow where it was completed."

---Adds a footage's contact sheet, with how it was read and any warnings.
---@param report weft.Report
---@param clip weft.Footage
function camera.add_contact_sheet(report, clip)
  report:heading("Footage of " .. clip.name):text(clip.summary)
  for _, warning in ipairs(clip.warnings) do
    report:text("Warning: " .. warning .. ".")
  end
  report:figure(clip:contact_sheet(), LEGEND)
end

---Adds the contact sheet of each run that was read from photographs or video. Other runs add nothing.
---@param report weft.Report
---@param runs weft.DataSet
function camera.add_contact_sheets(report, runs)
  for _, name in ipairs(runs.info.footage and runs.name or {}) do
    if runs.info.footage[name] then
      camera.add_contact_sheet(report, runs.info.footage[name])
    end
  end
end

---The runs with two more fields: `completed_arrival`, in which the hidden front is filled in, and the mask `completed`
---of those pixels. `arrival`, which models and fits read, still holds measurements only.
---@param runs weft.DataSet
---@return weft.DataSet
function camera.complete_fronts(runs)
  if not set.is_set(runs) or not runs.arrival then
    check.fail "rtm.complete_fronts: expected runs, from rtm.read_runs or rtm.campaign"
  end
  local filled = runs.arrival:clone()
  for position = 1, runs:size() do
    filled[position] = core.scope(complete, runs.arrival[position], runs.info.rig)
  end
  return runs:with { completed_arrival = filled, completed = runs.arrival:is_nan() }
end

return camera
