local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/photographs",
  about = "Arrival maps from photographs or video",
  outputs = { "runs" },
  parameters = {
    footage = { "text", help = "a video, a folder of photographs, or a folder of those, with or without runs.csv" },
    fps = { "positive?", help = "frames taken each second, for photographs without time stamps and time-lapse video" },
    rig = { "text?", help = "a rig file; by default the bundled one, or the whole picture where that does not match" },
  },
}, ...)

local rig, clips = rtm.rig(p.rig), {}
local sheet = p.footage .. "/runs.csv"
if io.open(sheet) then
  local runs = rtm.read_runs(p.footage, { rig = rig, fps = p.fps, labels = weft.read.table(sheet):find "vf" ~= nil })
  assert(runs.info.footage, "no run in " .. sheet .. " has photographs or a video; is fps= missing?")
  for _, name in ipairs(runs.name) do
    clips[#clips + 1] = runs.info.footage[name]
  end
  rtm.write_runs(run:path "runs", runs)
else
  for i, path in ipairs(rtm.list_footage(p.footage)) do
    clips[i] = rtm.read_footage(path, { rig = rig, fps = p.fps, allow_unmatched = not p.rig })
  end
  rtm.write_footage(run:path "runs", clips)
  print("Enter each run's pressure and viscosity in " .. run:path "runs/runs.csv")
end

local results = {}
for i, clip in ipairs(clips) do
  print(clip)
  clip:contact_sheet():save(run:path(clip.name .. "_sheet.png"))
  rtm.add_contact_sheet(run.report, clip)
  weft.save(run:path(clip.name .. ".safetensors"), {
    arrival = clip.arrival,
    completed_arrival = clip.completed_arrival,
    completed = clip.completed,
  })
  results[i] = {
    run = clip.name,
    matches_rig = clip.rig ~= nil,
    frame_rate = clip.frame_rate,
    start_s = clip.start,
    corners = clip.corners,
    warnings = clip.warnings,
  }
end
run:finish { runs = results }
