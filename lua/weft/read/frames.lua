-- Sequences of thermal frames, from one file, a list of files or a folder.
local cells = require "weft.read.cells"
local check = require "weft.check"
local clock = require "weft.read.clock"
local core = require "weft.native"
local files = require "weft.files"
local labels = require "weft.read.labels"
local read_text = require "weft.read.frame_text"
local util = require "weft.util"

local WHERE = "read.frames"
local MOST_VALUES = 2e9

local MOST_DROPPED = 10

---@class weft.Frames
---@field values weft.Tensor {frames, height, width}, f32; NaN where a pixel is missing
---@field unit string "°C" for temperatures; otherwise the file's own, such as "mK" or "counts"
---@field unit_assumed boolean whether neither the files nor the options stated it
---@field times? weft.Tensor in s from the first frame, f64
---@field clock? weft.Clock of the first frame
---@field format string
---@field metadata table<string, string> the first file's header
---@field files string[]
---@field time_doubt? string why the times from a frame rate may be wrong
---@field notes string[] what a user should know, such as why there are no times
local Frames = {}
Frames.__index = Frames

function Frames:__tostring()
  local count, height, width = util.unpack(self.values:shape())
  return ("%d frame%s of %d x %d pixels in %s%s (%s)"):format(
    count,
    count == 1 and "" or "s",
    width,
    height,
    self.unit,
    self.unit_assumed and ", assumed" or "",
    self.format
  )
end

---@class weft.FrameOptions
---@field frame_rate? number in 1/s; it replaces the files' time stamps
---@field unit? "°C"|"C"|"K"|"°F"|"F" of values whose file states none; K with `scale`, and otherwise °C
---@field scale? number that unit for each count
---@field offset? number added after the scale
---@field pattern? string which files of a folder to read, such as "frame_*.csv"
---@field separator? string
---@field decimal? "."|","
---@field dates? "dmy"|"mdy"

local RULES = {
  frame_rate = { "positive?", unit = "1/s" },
  unit = "text?",
  scale = "positive?",
  offset = "number?",
  pattern = "text?",
  separator = "text?",
  decimal = "text?",
  dates = "text?",
}

local function array_file(format, values)
  local is_real = values:dtype() == "f32" or values:dtype() == "f64"
  return { format = format, values = values, metadata = {}, unit = not is_real and "counts" or nil }
end

local function read_tiff(path)
  return array_file("TIFF", core.read_tiff(path))
end

local function read_png(path)
  local image = core.read_image(path)
  local grey = image:narrow(3, 1, 1)
  if image:size(3) > 2 and image:narrow(3, 1, 3):ne(grey):any() then
    check.fail_in_file("%s is a colour picture, which holds no temperatures; export radiometric data instead", path)
  end
  return array_file("PNG", grey:permute(3, 1, 2))
end

local function read_npy(path)
  local values = core.read_npy(path)
  if values:rank() < 2 or values:rank() > 3 or values:size() == 0 then
    check.fail_in_file(
      "%s must be {height, width} or {frames, height, width}, but holds %s",
      path,
      check.describe(values)
    )
  end
  return array_file("NumPy", values:rank() == 2 and values:unsqueeze(1) or values)
end

---@type table<string, fun(path: string, options: table): weft.FrameFile>
local READERS = { tif = read_tiff, tiff = read_tiff, png = read_png, npy = read_npy }
for _, extension in ipairs { "asc", "txt", "csv", "tsv", "dat" } do
  READERS[extension] = read_text
end

---Without a pattern, the frames are the largest family of files whose names differ only in their digits; if no two
---names are so alike, all files of one extension.
local function frames_in(folder, pattern, notes)
  local wanted = pattern and "^" .. pattern:lower():gsub("%p", "%%%0"):gsub("%%%*", ".*"):gsub("%%%?", ".") .. "$"
  local families, largest, tied, candidates, extensions = {}, {}, false, {}, {}
  for _, name in ipairs(files.list(folder)) do
    local extension = files.extension(name)
    if
      (wanted and name:lower():find(wanted) or not wanted and READERS[extension])
      and files.kind(files.join(folder, name)) == "file"
    then
      local key = wanted and "" or name:lower():gsub("%d+", "0")
      families[key], candidates[#candidates + 1], extensions[extension] = families[key] or {}, name, true
      table.insert(families[key], name)
      if #families[key] >= #largest then
        largest, tied = families[key], #families[key] == #largest and families[key] ~= largest
      end
    end
  end
  if #largest == 0 then
    check.fail_in_file("%s holds no frames%s", folder, pattern and " that match " .. pattern or "")
  elseif #largest == 1 and #util.names(extensions) == 1 then
    largest = candidates
  elseif tied or (#candidates - #largest > 2 and 2 * #largest < 1.5 * #candidates) then
    check.fail_in_file(
      '%s holds more than one series of files; choose one, as in pattern = "%s"',
      folder,
      (largest[1]:gsub("%d+", "*"))
    )
  end
  local chosen, left_out = {}, {}
  for _, name in ipairs(largest) do
    chosen[name] = true
  end
  for _, name in ipairs(candidates) do
    left_out[#left_out + 1] = not chosen[name] and name or nil
  end
  notes[#notes + 1] = left_out[1] and "not named like the frames, and so left out: " .. table.concat(left_out, ", ")
  return util.map(largest, function(name)
    return files.join(folder, name)
  end)
end

---Converts the values to f32, and temperatures to °C.
local function convert(path, file, options)
  local values, unit = file.values, file.unit
  if options.scale or options.offset then
    if unit and unit:lower() ~= "counts" then
      check.fail_in_file("%s is in %s; scale and offset are for counts", path, unit)
    end
    values, unit = values:to "f64" * (options.scale or 1) + (options.offset or 0), options.unit or "K"
  elseif options.unit and unit and unit ~= "counts" and labels.temperature_unit(unit) ~= options.unit then
    check.fail_in_file("%s says that it is in %s, but unit is %s", path, unit, options.unit)
  end
  unit, file.unit_assumed = options.unit or unit or "°C", not (options.unit or unit)
  local temperature = not file.is_difference and labels.temperature_unit(unit)
  values = temperature and temperature ~= "°C" and labels.to_celsius(values:to "f64", temperature) or values
  file.values, file.unit = values:to "f32", temperature and "°C" or unit
end

local function read_file(path, options)
  local file = (READERS[files.extension(path)] or read_text)(path, options)
  convert(path, file, options)
  return file.values, file
end

---How many frames each file lies after the first. A few numbers that are missing among the files are dropped frames.
local function frame_counts(frames)
  local even, numbers =
    core.count_up(#frames.values):to "f64", util.map(frames.files, function(path)
      return tonumber(path:match "(%d+)[^%d/]*$" or "") or 0
    end)
  if #numbers < 3 or #numbers ~= #even then
    return even
  end
  local offsets = core.tensor(numbers, "f64") - numbers[1]
  local steps = offsets:slice { 2 } - offsets:slice { 1, -2 }
  local gaps, least = steps:ne(steps:min()):nonzero(), steps:min():item()
  if #gaps == 0 then
    return even
  end
  local note, counts = "the files' numbers are uneven at " .. frames.files[gaps[1] + 1], offsets / least
  local are_dropped = least > 0 and counts:eq(counts:round()):all() and steps:max():item() <= MOST_DROPPED * least
  table.insert(
    frames.notes,
    note .. (are_dropped and "; the times allow for dropped frames" or "; is a frame missing?")
  )
  frames.time_doubt = not are_dropped and note or nil
  return are_dropped and counts or even
end

local function add_times(frames, stamps, options)
  local count, frame_rate, stamped = #frames.values, options.frame_rate, nil
  if #stamps == count then
    stamped, frames.clock = clock.elapsed(stamps, options.dates, function(position)
      return frames.files[position]
    end)
    stamped = core.tensor(stamped, "f64")
  end
  if frame_rate then
    frames.times = frame_counts(frames) / frame_rate
    local lag = stamped and stamped - frames.times
    if stamped and lag and (lag:max() - lag:min()):item() > 1.05 then
      frames.time_doubt = ("the time stamps span %g s, but the frame rate gives %g s"):format(
        stamped[-1],
        frames.times[-1]
      )
      table.insert(frames.notes, frames.time_doubt)
    elseif lag then
      frames.time_doubt = nil
      -- stamps are cut to whole seconds, and the frame just after a tick loses least
      frames.clock.start = frames.clock.start + (frames.clock.start % 1 == 0 and lag:max():item() or 0)
    end
  elseif stamped and stamped:slice({ 2 }):gt(stamped:slice { 1, -2 }):all() then
    frames.times = stamped
  elseif count > 1 then
    local reason = stamped and "the time stamps do not rise from frame to frame" or "the frames have no time stamps"
    table.insert(frames.notes, reason .. "; pass frame_rate for times")
  end
end

---Reads thermal frames.
---@param source string|string[] a file, a folder or a list of files
---@param options? weft.FrameOptions
---@return weft.Frames
return function(source, options)
  options = check.options(WHERE, options, RULES)
  cells.check_options(WHERE, options)
  options.unit = options.unit
    and (labels.temperature_unit(options.unit) or check.unknown(WHERE, "unit", options.unit, { "°C", "K", "°F" }))
  local notes, paths = {}, type(source) == "table" and source or { source }
  for position = 1, math.max(#paths, 1) do
    check.value(WHERE, "the file or folder", paths[position], "text")
  end
  paths = type(source) == "string" and files.kind(source) == "folder" and frames_in(source, options.pattern, notes)
    or paths
  local parts, stamps, first, total = {}, {}, nil, 0
  for position, path in ipairs(paths) do
    local values, file = core.scope(read_file, path, options)
    parts[position], stamps[#stamps + 1], total = values, file.stamp, total + values:size()
    first = first or file
    if values:size(2) ~= parts[1]:size(2) or values:size(3) ~= parts[1]:size(3) then
      check.fail_in_file(
        "%s is %d x %d pixels, but %s is %d x %d; is one cut off, or no frame? pattern chooses a folder's files",
        path,
        values:size(3),
        values:size(2),
        paths[1],
        parts[1]:size(3),
        parts[1]:size(2)
      )
    elseif file.unit ~= first.unit then
      check.fail_in_file("%s is in %s, but %s is in %s", path, file.unit, paths[1], first.unit)
    elseif total + (#paths - position) * values:size(2) * values:size(3) > MOST_VALUES then
      check.fail_in_file("%s and the files beside it hold over the limit of %g values", path, MOST_VALUES)
    end
  end
  local frames = setmetatable({
    values = core.ops.concat(parts),
    unit = first.unit,
    unit_assumed = first.unit_assumed,
    format = first.format,
    metadata = first.metadata,
    files = paths,
    notes = notes,
  }, Frames)
  notes[#notes + 1] = frames.unit == "counts" and "pass scale, in K for each count, for temperatures" or nil
  add_times(frames, stamps, options)
  return frames
end
