-- Dates and clock times, as seconds.
local check = require "weft.check"

local clock = {}

local DAY = 86400
local MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec "
local MONTH_DAYS = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }

---@class weft.Stamp
---@field seconds number since midnight
---@field date? integer[] its three numbers, as written
---@field order? "ymd"|"dmy"|"mdy" where the writing settles it
---@field day? integer of the year, as ResearchIR writes it
---@field period number after which a time without a date starts again
---@field zone number seconds ahead of UTC

---When a recording started, on its own clock.
---@class weft.Clock
---@field start number seconds since midnight
---@field date? string as 2024-08-24, if the file gives a date that can be read in one way only

---@return integer[]? date
---@return string? order
---@return string rest
local function split_date(text)
  local first, mark, second, third, rest = text:match "^(%d+)([-/. ])(%w+)%2(%d+)[T%s,_]*(.*)$"
  local named = first and #second == 3 and MONTHS:find(second:lower() .. " ", 1, true)
  local month = named and math.floor((named + 3) / 4) or first and #second <= 2 and tonumber(second)
  if not month or (mark == " " and not named) or #first > 4 or #third > 4 then
    return nil, nil, text
  end
  local order = #first == 4 and "ymd" or (mark == "." or named) and "dmy" or nil
  return { tonumber(first), month, tonumber(third) }, order, rest
end

---@param text string
---@return boolean
function clock.is_date(text)
  local date, _, rest = split_date(text)
  return date ~= nil and rest == ""
end

---A clock time, with or without a date before it; nil for other text. "10:28" alone could be hours or minutes.
---@param text string
---@return weft.Stamp?
function clock.parse(text)
  local date, order, rest = split_date((text:gsub("\226\128\175", " "):gsub("\194\160", " ")))
  local digits, fraction, suffix = rest:match "^(%d[%d:]*%d)([.,]?%d*)%s*(.*)$"
  if not digits then
    return nil
  end
  local parts = {}
  for part in digits:gmatch "%d+" do
    parts[#parts + 1] = tonumber(part)
  end
  local half, sign, zone_hours, zone_minutes =
    suffix:lower():match "^([ap])%.?m%.?$", suffix:match "^([+-])(%d%d):?(%d?%d?)$"
  local day, period = #parts == 4 and table.remove(parts, 1) or nil, DAY
  if #parts == 2 and fraction ~= "" then -- a spreadsheet's mm:ss.0
    parts, period = { 0, parts[1], parts[2] }, 3600
  elseif #parts == 2 and (date or half) then
    parts[3] = 0
  end
  if
    #parts ~= 3
    or parts[2] > 59
    or parts[3] > 60
    or not (half or sign or suffix == "" or suffix == "Z" or suffix == "UTC")
  then
    return nil
  end
  local hours = half and parts[1] % 12 + (half == "p" and 12 or 0) or parts[1]
  return {
    seconds = 3600 * hours + 60 * parts[2] + parts[3] + (tonumber("0." .. fraction:sub(2)) or 0),
    date = date,
    order = order,
    day = day,
    period = period,
    zone = sign and (sign == "-" and -60 or 60) * (60 * tonumber(zone_hours) + (tonumber(zone_minutes) or 0)) or 0,
  }
end

---A count of days and the date's text; nil if the numbers are no date in that order.
local function day_of(stamp, order)
  order = stamp.order == "ymd" and "ymd" or order or stamp.order
  local year, month, day = stamp.date[order:find "y"], stamp.date[order:find "m"], stamp.date[order:find "d"]
  if day < 1 or day > (MONTH_DAYS[month] or 0) then
    return nil
  end
  year = year < 100 and year + 2000 or year
  local years, months = month > 2 and year or year - 1, (month + 9) % 12 -- from March, so that leap days come last
  local leap_days = math.floor(years / 4) - math.floor(years / 100) + math.floor(years / 400)
  return 365 * years + leap_days + math.floor((153 * months + 2) / 5) + day, ("%04d-%02d-%02d"):format(year, month, day)
end

---The times with dates read in `order`; or nil and the first position whose date does not fit.
local function reading(stamps, order)
  local result, first, previous, first_day, laps = { times = {}, longest_step = 0 }, nil, nil, nil, 0
  local previous_hour
  for position, stamp in ipairs(stamps) do
    local time = 0 / 0
    if stamp then
      local day, date = stamp.day, nil
      if stamp.date then
        day, date = day_of(stamp, order)
        if not day then
          return nil, position
        end
      end
      first, first_day, result.date = first or stamp, first_day or day, result.date or date
      time = (stamp.seconds - first.seconds) - (stamp.zone - first.zone) + (day and (day - first_day) * DAY or laps)
      local hour = math.floor(stamp.seconds / 3600)
      if not day and hour == 1 and previous_hour == 12 then -- a 12-hour clock without AM and PM
        time, laps = time + DAY / 2, laps + DAY / 2
      elseif not day and previous and time < previous - stamp.period / 2 then
        time, laps = time + stamp.period, laps + stamp.period
      end
      previous_hour = hour
      time = math.floor(time * 1e6 + 0.5) / 1e6
      result.longest_step, previous = math.max(result.longest_step, math.abs(time - (previous or time))), time
    end
    result.times[position] = time
  end
  result.start, result.span = first and first.seconds, previous
  return result
end

---Seconds from the first stamp, with NaN for `false`. Where day and month could be either way round, the order is the
---one in which the recording passes midnight without a gap of a day.
---@param stamps (weft.Stamp|false)[]
---@param order? string "dmy" or "mdy"
---@param place fun(position: integer): string for messages
---@return number[] times
---@return weft.Clock
function clock.elapsed(stamps, order, place)
  local first = 1
  while not stamps[first] do
    first = first + 1
  end
  order = order or stamps[first].order
  local chosen, wrong = reading(stamps, order or "mdy")
  local other = not order and stamps[first].date and reading(stamps, "dmy")
  if chosen and other then
    if chosen.span == other.span and chosen.longest_step == other.longest_step then
      chosen.date = chosen.date == other.date and chosen.date or nil
    elseif (chosen.longest_step < DAY) ~= (other.longest_step < DAY) then
      chosen = chosen.longest_step < DAY and chosen or other
    else
      check.fail_in_file('%s: cannot tell the day from the month; pass dates = "dmy" or "mdy"', place(first))
    end
  end
  chosen = chosen or other or check.fail_in_file("%s: there is no such date", place(wrong --[[@as integer]]))
  return chosen.times, { start = chosen.start, date = chosen.date }
end

return clock
