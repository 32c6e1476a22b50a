-- A folder of photographs: which files they are, their order, and when each was taken.
local check = require "weft.check"
local clock = require "weft.read.clock"
local core = require "weft.native"
local files = require "weft.files"
local read_table = require "weft.read.table"
local util = require "weft.util"

local photographs = {}

local EXTENSIONS = { jpg = true, jpeg = true, png = true, tif = true, tiff = true }
local LONGEST_GAP = 50 -- in frames; a longer one is a counter that wrapped, or another series

---The frames of one run, from photographs or a video.
---@class weft.FrameSource
---@field each fun(action: fun(picture: weft.Tensor, time: number, name: string)) in order, each in its own scope
---@field count integer
---@field zero? number when frame number 0 was due, if the frames are dated by their numbers
---@field dating string how the times are known
---@field warnings string[]

---The largest family of pictures whose names differ only in their digits, and the other pictures.
---@param folder string
---@return string[] series
---@return string[] others
function photographs.list(folder)
  local pictures, families, series, others = {}, {}, {}, {}
  local function family_of(name)
    return (name:lower():gsub("%d+", "0"))
  end
  for _, name in ipairs(files.list(folder)) do
    if EXTENSIONS[files.extension(name)] then
      local family = families[family_of(name)] or {}
      families[family_of(name)], family[#family + 1], pictures[#pictures + 1] = family, name, name
      series = #family > #series and family or series
    end
  end
  for _, name in ipairs(pictures) do
    others[#others + 1] = families[family_of(name)] ~= series and name or nil
  end
  return series, others
end

local function dated_by_sheet(path)
  local sheet = read_table(path)
  local column = sheet.clock and sheet.clock.column or sheet:find "time_s" or "time"
  if not sheet:find(column) or not sheet:find "file" then
    check.fail_in_file("%s needs the columns file and time_s, but has %s", path, table.concat(sheet.names, ", "))
  end
  local names, times = sheet:text "file", sheet:seconds(column)
  local order = times:argsort():totable()
  for place = 2, #order do
    if times[order[place]] == times[order[place - 1]] then
      check.fail_in_file("%s: another photograph has the same time", sheet:place(order[place]))
    end
  end
  return util.map(order, function(row)
    return names[row]
  end), (times:take(1, order) - times:min()):totable()
end

---Times from names such as IMG_20240824_102829.jpg or 2024-08-24 10-28-29.250.png; nil for other names.
local function stamps_in(folder, names)
  local stamps = {}
  for position, name in ipairs(names) do
    local year, month, day, hour, minute, second, rest =
      name:match "(20%d%d)%p?([01]%d)%p?([0-3]%d)[T%p ]?([0-2]%d)%p?(%d%d)%p?(%d%d)(.*)%.%a+$"
    stamps[position] = year
      and clock.parse(
        ("%s-%s-%s %s:%s:%s.%s"):format(year, month, day, hour, minute, second, rest:match "^%p?(%d+)$" or "0")
      )
    if not stamps[position] then
      return nil
    end
  end
  local times = clock.elapsed(stamps, nil, function(position)
    return files.join(folder, names[position])
  end)
  for position = 2, #times do
    if times[position] <= times[position - 1] then
      return nil
    end
  end
  return times
end

---Each name's counter: the one number in which the names differ. Nil if there is none, or more than one.
local function counters_in(names)
  local columns, varying = {}, {}
  for position, name in ipairs(names) do
    local place = 0
    for digits in name:gmatch "%d+" do
      place = place + 1
      columns[place] = columns[place] or {}
      columns[place][position] = tonumber(digits)
    end
  end
  for _, column in ipairs(columns) do
    varying[#varying + 1] = core.tensor(column, "f64"):ne(column[1]):any() and column or nil
  end
  return #varying == 1 and core.tensor(varying[1], "f64") or nil
end

---The usual step of the counter is one frame, so a longer step is a gap.
local function dated_by_rate(folder, names, fps, warnings)
  local counters = counters_in(names) or core.count_up(#names):to "f64"
  local steps = counters:slice { 2 } - counters:slice { 1, -2 }
  local usual, longest = steps:sort()[math.ceil(#steps / 2)], steps:argmax():item()
  if steps:min():item() <= 0 or steps[longest] > LONGEST_GAP * usual then
    longest = steps:min():item() <= 0 and steps:argmin():item() or longest
    check.fail_in_file(
      "%s: %s cannot follow %s; renumber the photographs, or list their times in times.csv",
      folder,
      names[longest + 1],
      names[longest]
    )
  end
  local dropped = ((steps / usual):round() - 1):relu():sum():item()
  warnings[#warnings + 1] = dropped > 0 and ("dropped frames, by the numbers in the names: %d"):format(dropped) or nil
  warnings[#warnings + 1] = usual > 1
      and ("the names count in steps of %g, and each step was taken as one frame"):format(usual)
    or nil
  return ((counters - counters[1]) / (usual * fps)):totable(), -counters[1] / (usual * fps)
end

local function read_picture(path)
  if not files.extension(path):find "^tif" then
    return core.read_image(path)
  end
  local pages = core.read_tiff(path)
  if pages:dtype() ~= "u8" and pages:dtype() ~= "u16" then
    check.fail_in_file("%s must have 8 or 16 bits a pixel to be a photograph", path)
  end
  return pages[1]:unsqueeze(3)
end

local function names_and_times(folder, fps, warnings)
  if files.kind(files.join(folder, "times.csv")) then
    local names, times = dated_by_sheet(files.join(folder, "times.csv"))
    return names, times, "times.csv"
  end
  local names, others = photographs.list(folder)
  if #names < 3 then
    check.fail_in_file("%s needs at least 3 numbered JPEG, PNG or TIFF photographs, but has %d", folder, #names)
  elseif #others > math.max(2, #names / 4) then
    check.fail_in_file("%s holds more than one series of photographs, such as %s and %s", folder, names[1], others[1])
  end
  warnings[#warnings + 1] = others[1] and "not named like the others, and so left out: " .. table.concat(others, ", ")
  local stamps = stamps_in(folder, names)
  if stamps then
    return names, stamps, "the time stamps in their names"
  elseif not fps then
    check.fail_in_file("%s: give fps, the photographs taken each second, or list their times in times.csv", folder)
  end
  local times, zero = dated_by_rate(folder, names, fps, warnings)
  return names, times, ("their numbers, at %g a second"):format(fps), zero
end

---@param folder string
---@param options { fps?: number, most_frames: integer }
---@return weft.FrameSource
function photographs.open(folder, options)
  local warnings = {}
  local names, times, dating, zero = names_and_times(folder, options.fps, warnings)
  local function each(action)
    for position = 1, #names, math.ceil(#names / options.most_frames) do
      local path = files.join(folder, names[position])
      core.scope(function()
        action(read_picture(path), times[position], path)
      end)
    end
  end
  return { each = each, count = #names, zero = zero, dating = dating, warnings = warnings }
end

return photographs
