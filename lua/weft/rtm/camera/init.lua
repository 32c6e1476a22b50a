-- From photographs and video of an injection to arrival maps, and from those to the fabric's permeability.
local camera = {}

---Adds the contact sheet of each run that was read from photographs or video. Other runs add nothing.
---@param report weft.Report
---@param runs weft.DataSet
function camera.add_contact_sheets(report, runs)
  for _, name in ipairs(runs.info.footage and runs.name or {}) do
    local footage = runs.info.footage[name]
    if footage then
      report:heading("Footage of " .. name):figure(footage:contact_sheet())
    end
  end
end

return camera
