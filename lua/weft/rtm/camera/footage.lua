-- From the photographs or the video of one injection to its arrival map.
local check = require "weft.check"
local complete = require "weft.rtm.camera.completion"
local contact_sheet = require "weft.rtm.camera.contact_sheet"
local core = require "weft.native"
local files = require "weft.files"
local first_moved = require "weft.rtm.camera.movement"
local light = require "weft.rtm.camera.light"
local locate = require "weft.rtm.camera.locate"
local photographs = require "weft.rtm.camera.photographs"
local read_rig = require("weft.rtm.rig").read
local timing = require "weft.rtm.camera.timing"
local util = require "weft.util"
local video = require "weft.rtm.camera.video"
local view = require "weft.rtm.camera.view"
local wetness = require "weft.rtm.camera.wetness"

local footage = {}

local MOST_FRAMES, FEWEST_FRAMES, MOST_PIXELS = 300, 24, 2 ^ 25 -- longer footage is thinned evenly
local WHOLE_SIDE, STILLS = 384, 9 -- the longer side of a whole picture's map
local INLET_TOLERANCE = 0.03 -- as a share of the plate's width

---@class weft.Footage
---@field path string
---@field name string
---@field rig? weft.Rig nil if the map covers the whole picture
---@field arrival weft.Tensor {rows, columns} in s from the start of the injection; NaN is hidden, and infinity dry
---@field completed_arrival weft.Tensor the same, with the hidden front completed
---@field completed weft.Tensor true where `completed_arrival` is no measurement
---@field times weft.Tensor of the frames that were used, in s from the start of the injection
---@field start number in s after the first frame
---@field frame_rate number in which its arrival image counts: the rig's, or else ten times that of the frames
---@field corners number[][] of the map in the picture: top left, top right, bottom right, bottom left
---@field summary string how the frames were dated and placed
---@field warnings string[]
---@field view weft.View
---@field overview weft.Tensor the first picture, reduced
---@field stills { time: number, colours: weft.Tensor }[] some straightened frames
local Footage = {}
Footage.__index = Footage

---The outline that was found, the tracked front over some of the frames, and the arrival map.
---@return weft.Figure
function Footage:contact_sheet()
  return contact_sheet(self)
end

function Footage:__tostring()
  return self.path .. ": " .. self.summary
end

local function name_of(path)
  local name = path:match "([^/]*)/*$"
  return files.kind(path) == "file" and name:match "(.*)%." or name
end

local function whole_grid(lens)
  local scale = math.min(WHOLE_SIDE / math.max(lens.width, lens.height), 1)
  return math.ceil(scale * lens.height - 0.5), math.ceil(scale * lens.width - 0.5)
end

local function view_from_corners(lens, corners, name)
  return view.new(
    lens,
    util.map(corners, function(corner)
      if math.abs(corner[1] / lens.width - 0.5) > 0.55 or math.abs(corner[2] / lens.height - 0.5) > 0.55 then
        check.fail_in_file("%s has %d x %d pixels, so the rig's corners lie outside it", name, lens.width, lens.height)
      end
      return view.undistorted(lens, corner)
    end)
  )
end

---Sets the view from the first picture, and returns how it was chosen.
local function place(self, picture, name, options)
  local rig = self.rig
  local lens =
    { width = picture:size(2), height = picture:size(1), distortion = rig and rig.camera.distortion or { 0, 0 } }
  if math.min(whole_grid(lens)) < 16 then
    check.fail_in_file("%s has %d x %d pixels, which is too few or too narrow", name, lens.width, lens.height)
  elseif rig and rig.camera.corners then
    self.view = view_from_corners(lens, rig.camera.corners, name)
    return "lies between the rig's corners"
  end
  self.view = rig and locate(picture, lens, rig.plate.width / rig.plate.height)
  if self.view then
    local left, right = self.view.corners[1], self.view.corners[2]
    return ("was found turned by %.1f°, at %.3g pixels a millimetre"):format(
      math.deg(core.tensor(right[2] - left[2]):atan2(right[1] - left[1]):item()),
      self.view:size() / rig.plate.width / 1e3
    )
  elseif rig and not options.allow_unmatched then
    check.fail_in_file(
      "%s shows no preform of %g x %g mm with four clear edges; give its corners as camera.corners in the rig file",
      name,
      1e3 * rig.plate.width,
      1e3 * rig.plate.height
    )
  end
  self.rig, self.view = nil, view.whole(lens)
  return "matches no rig, so the map covers the whole picture"
end

---Straightens the frames and evens out their light. Repeated and obscured ones are left out.
local function gather(self, source, options)
  local series = { frames = {}, times = {}, repeated = 0, obscured = 0 }
  local rows, columns, previous
  source.each(function(picture, time, name)
    if not self.view then
      series.placing = place(self, picture, name, options)
      rows, columns = whole_grid(self.view.lens)
      self.overview = (view.whole(self.view.lens):rectify(picture, rows, columns) * 255):to("u8"):keep()
      if self.rig then
        rows, columns = self.rig:grid()
      end
    elseif picture:size(2) ~= self.view.lens.width or picture:size(1) ~= self.view.lens.height then
      check.fail_in_file("%s has another size than the first picture", name)
    end
    local frame = self.view:rectify(picture, rows, columns)
    if previous and frame:eq(previous):all() then
      series.repeated = series.repeated + 1
      return
    end
    previous, series.light = previous and previous:set(frame) or frame:keep(), series.light or light.follow(frame)
    local corrected = series.light:correct(frame)
    if corrected then
      series.frames[#series.frames + 1], series.times[#series.times + 1] = corrected:keep(), time
    else
      series.obscured = series.obscured + 1
    end
  end)
  return series
end

local function warn(self, holds, format, ...)
  self.warnings[#self.warnings + 1] = holds and format:format(...) or nil
end

---Resin that first shows elsewhere means a wrong outline or another rig.
local function check_inlet(self, wetting)
  local rig, first = self.rig, wetting.first
  local outside = first:gt(0):both(rig:inlet_pixels():eq(0))
  local early = outside:both(first:le(first:masked(outside):quantile(0.01)))
  local x, y = rig:coordinates()
  local function offset(along, inlet)
    return (along * early):sum():item() / early:sum():item() - inlet
  end
  local miss = math.sqrt(offset(x, rig.inlet.x) ^ 2 + offset(y, rig.inlet.y) ^ 2)
  warn(self, miss > INLET_TOLERANCE * rig.plate.width, "the resin starts %.0f mm from the rig's inlet", 1e3 * miss)
end

---Frames at about even steps of the front's advance.
local function choose_stills(self, frames)
  local seen, previous = self.arrival:masked(self.arrival:is_finite()):sort(), 0
  self.stills = {}
  for number = 1, STILLS do
    local due = seen[math.ceil(#seen * (number / STILLS) ^ 1.5)]
    local frame = math.min(math.max(self.times:lt(due):sum():item() + 1, previous + 1), #frames)
    if frame > previous then
      table.insert(self.stills, { time = self.times[frame], colours = (frames[frame] * 255):to "u8" })
    end
    previous = frame
  end
end

local function track(self, series)
  local frames, rig = series.frames, self.rig
  return #frames >= 3
      and wetness.track(frames, {
        hidden = rig and rig:hidden() or frames[1]:mean(3):lt(0),
        inlet = rig and rig:inlet_pixels():ge(0.5),
        background = series.light:background(frames[1]),
      })
    or check.fail_in_file("%s shows no resin spreading, in %d different frames", self.path, #frames)
end

local function analyse(path, options)
  local rig = options.rig and read_rig(options.rig)
  local rows, columns = (rig or read_rig()):grid()
  local most_frames = math.min(math.max(math.floor(MOST_PIXELS / (rows * columns)), FEWEST_FRAMES), MOST_FRAMES)
  local reader = files.kind(path) == "folder" and photographs or video
  local source = reader.open(path, { fps = options.fps, most_frames = most_frames })
  local self = setmetatable({ path = path, name = name_of(path), rig = rig, warnings = source.warnings }, Footage)
  local series = gather(self, source, options)
  local wetting, times = track(self, series), core.tensor(series.times, "f64")
  local start, how =
    timing.start(wetting.first, times, { rig = self.rig, pressure = options.pressure, zero = source.zero })
  if options.start then
    start, how = options.start, "as given"
  end
  if start >= times[-2] then
    check.fail_in_file("%s has fewer than two frames after the start of the injection", path)
  end
  self.start, self.times = start, times - start
  self.frame_rate = self.rig and self.rig.camera.frame_rate or 10 * (#times - 1) / (times[-1] - times[1])
  self.arrival = timing.arrival(wetting, self.times, self.rig and self.rig:inlet_pixels())
  self.completed_arrival, self.completed = complete(self.arrival, self.rig)
  self.corners = util.map(view.UNIT_SQUARE, function(corner)
    return self.view:seen(corner[1], corner[2])
  end)
  self.summary = ("%d of %d frames, dated by %s. "):format(#times, source.count, source.dating)
    .. ("The injection starts at %.1f s (%s). The preform %s."):format(start, how, series.placing)
  warn(self, series.repeated > 0, "frames that repeat the one before, and were left out: %d", series.repeated)
  warn(self, series.obscured > 0, "dark or covered frames, which were left out: %d", series.obscured)
  local moved = first_moved(series.frames)
  warn(self, moved, "the camera seems to have moved at %.4g s, which spoils later times", self.times[moved or 1])
  if self.rig and self.rig.inlet.radius then
    check_inlet(self, wetting)
  end
  choose_stills(self, series.frames)
  for _, warning in ipairs(options.quiet and {} or self.warnings) do
    io.stderr:write("warning: ", path, ": ", warning, "\n")
  end
  return self
end

---@class weft.FootageOptions
---@field rig? weft.Rig|string without one, the map covers the whole picture
---@field allow_unmatched? boolean take the whole picture also if the rig's preform is not found in it
---@field fps? number frames taken each second; for photographs without time stamps, and for time-lapse video
---@field start? number the start of the injection, in s after the first frame; found from the frames by default
---@field pressure? weft.PressureCurve makes that estimate better
---@field quiet? boolean does not print the warnings

---Tracks the flow front through a folder of photographs, or a video.
---@param path string
---@param options? weft.FootageOptions
---@return weft.Footage
function footage.read(path, options)
  options = check.options("rtm.read_footage", options, {
    rig = "any?",
    allow_unmatched = "flag?",
    fps = { "positive?", unit = "1/s" },
    start = { "number?", unit = "s" },
    pressure = "table?",
    quiet = "flag?",
  })
  local kind = files.kind(check.value("rtm.read_footage", "the path", path, "text"))
  if not kind or (kind == "file" and not video.is_named(path)) then
    check.fail_in_file("%s is no folder of photographs, and no video (%s)", path, table.concat(video.EXTENSIONS, ", "))
  end
  return core.scope(analyse, path, options)
end

local function is_footage(path)
  return files.kind(path) == "folder" and #photographs.list(path) >= 3
    or files.kind(path) == "file" and video.is_named(path)
end

---The folder or the video of that name in a folder, or nil.
---@param folder string
---@param name string
---@return string?
function footage.find(folder, name)
  local found = files.kind(files.join(folder, name)) == "folder" and files.join(folder, name) or nil
  for _, file in ipairs(files.list(folder)) do
    local path = files.join(folder, file)
    if video.is_named(file) and (file == name or name_of(path) == name) then
      found = found and check.fail_in_file("%s and %s are both footage of run %s; keep one", found, path, name) or path
    end
  end
  return found
end

---The videos and the folders of photographs in a folder. If there are none, the path itself must be footage.
---@param path string
---@return string[]
function footage.list(path)
  local found, is_folder = {}, files.kind(check.value("rtm.list_footage", "the path", path, "text")) == "folder"
  for _, name in ipairs(is_folder and files.list(path) or {}) do
    local inside = files.join(path, name)
    found[#found + 1] = is_footage(inside) and footage.find(path, name_of(inside)) or nil
  end
  return #found > 0 and found or { path }
end

return footage
