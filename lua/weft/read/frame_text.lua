-- Thermal frames as text: IRBIS ASCII, FLIR Tools stills and videos, ResearchIR, Optris and bare matrices.
local cells = require "weft.read.cells"
local check = require "weft.check"
local clock = require "weft.read.clock"
local core = require "weft.native"
local labels = require "weft.read.labels"

local LONGEST_HEADER = 5000 -- lines

---@class weft.FrameFile
---@field values weft.Tensor {frames, height, width}
---@field format string
---@field metadata table<string, string>
---@field unit? string as the file states it
---@field is_difference? boolean an amplitude or a phase, whatever its unit
---@field stamp? weft.Stamp

---A comma separates only where there is no tab or semicolon, and no blank stands between two numbers.
local function separator_of(row)
  local bare = row:sub(1, 400):gsub('"[^"]*"', "0")
  return bare:find ";" and ";"
    or bare:find "\t" and not bare:find "%.%d*,\t" and "\t"
    or bare:find "%d +[-+]?%d" and " "
    or ","
end

---The first row that is mostly numbers, as a layout; or the first after [Data], or the one that starts with "Frame 1".
local function find_matrix(path, text, options)
  local offset, line, in_sections, in_data = 0, 1, false, false
  while offset < #text and line <= LONGEST_HEADER do
    local row, after = text:match("^([^\r\n]*)\r?\n?()", offset + 1)
    local section, is_video = row:match "^%s*%[(%a+)%]", row:find '^"?[Ff]rame ?%d+"?%s*[,;\t]' ~= nil
    in_sections, in_data = in_sections or section ~= nil, in_data or (section or ""):lower() == "data"
    if in_data or not in_sections then
      local separator = options.separator or separator_of(row:gsub('^"?[Ff]rame ?%d+', ""))
      local fields, numbers = check.within(path, core.scan_record, text, offset, line, separator)
      local width, filled, count = 0, 0, 0
      for position, field in ipairs(fields) do
        width, filled = field ~= "" and position or width, filled + (labels.is_missing(field) and 0 or 1)
        count = count + (numbers[position] and 1 or 0)
      end
      if count > 0 and (is_video or in_data or 2 * count > filled) and not row:find "^[#%%]%s" then
        local layout = { offset = offset, line = line, separator = separator, columns = width, fields = #fields }
        return layout, is_video, numbers, after - 1
      end
    end
    offset, line = after - 1, line + 1
  end
  check.fail_in_file("%s holds no matrix of numbers%s", path, in_sections and " under [Data]" or "")
end

local function scan_matrix(path, text, layout, size, options)
  -- The last pixel of a row may be empty, and a row may end in a separator: only the whole matrix tells which.
  layout.columns = size.width or layout.fields
  local found = cells.scan(path, text, layout)
  local used = size.width or found:used_columns()
  if used < layout.columns then
    found:keep_columns(used)
  end
  found:check_widths(size.width and "the header says" or "the rows above have")
  for row, _, word in found:words(size.first_column, used - size.first_column + 1) do
    check.fail_in_file("%s: '%s' is not a number", found:place(row), word:sub(1, 60))
  end
  -- No camera groups thousands, so a comma within a number is its decimal mark.
  found:settle_decimal_mark(options.decimal or (found.counts.point == 0 and "," or nil))
  if size.height and #found.values ~= size.height then
    local is_short = #found.values < size.height
    check.fail_in_file(
      "%s: the frame has %d rows, but the header says %s%s",
      found:place(#found.values),
      #found.values,
      check.describe(size.height),
      is_short and "; is the file cut off?" or ""
    )
  end
  return found
end

---The first column holds "Frame 1", "Frame 2" and so on at the first row of each frame.
local function split_video(found)
  local starts, rows = {}, #found.values
  for row in found:words(1, 1) do
    starts[#starts + 1] = row
  end
  local height = (starts[2] or rows + 1) - 1
  for number, start in ipairs(starts) do
    local own = (starts[number + 1] or rows + 1) - start
    if own ~= height then
      check.fail_in_file("%s: frame %d has %d rows, but the first has %d", found:place(start), number, own, height)
    end
  end
  return found.values:narrow(2, 2, found.values:size(2) - 1):reshape(#starts, height, -1)
end

local function describe(file, header)
  local setting = {}
  for name, value in pairs(file.metadata) do
    setting[labels.key(name)] = value
  end
  local date, time = setting.paramsrecdate or setting.recdate, setting.paramsrectime or setting.rectime or setting.time
  file.stamp = time and (date and clock.parse(date .. " " .. time) or clock.parse(time))
  if header:lower():find "%[data%]" then
    local content = (setting.content or ""):lower()
    file.format, file.unit, file.is_difference =
      "IRBIS ASCII", setting.tempunit, content ~= "" and not content:find "^temp"
  elseif setting.units then
    local quantity, unit = labels.split_unit(setting.units)
    file.format, file.unit = "ResearchIR", quantity:lower():find "^temp" and unit or setting.units
  elseif setting.refltemp then -- FLIR Tools writes its parameters in the unit of its pixels
    file.format, file.unit = "FLIR Tools", labels.temperature_unit(setting.refltemp)
  end
  return { width = tonumber(setting.imagewidth or ""), height = tonumber(setting.imageheight or ""), first_column = 1 }
end

---@param path string
---@param options { separator?: string, decimal?: string }
---@return weft.FrameFile
return function(path, options)
  local text = cells.read_file(path)
  local layout, is_video, numbers, next_offset = find_matrix(path, text, options)
  local header = text:sub(1, layout.offset)
  local file = { format = "matrix", metadata = labels.settings(header) }
  local size = describe(file, header)
  if is_video then
    file.format, size.first_column = "FLIR Tools video", 2
  elseif layout.columns == 2 and not size.width and numbers[1] and numbers[2] and next_offset < #text then
    local below = find_matrix(path, text:sub(next_offset + 1), options)
    if below.columns > 2 then
      below.offset, below.line = below.offset + next_offset, below.line + layout.line
      layout, file.format, size.width, size.height = below, "Optris", numbers[1], numbers[2]
    end
  end
  if size.width and not (size.width >= 1 and size.width <= layout.fields and size.width % 1 == 0) then
    local stated = check.describe(size.width)
    check.fail_in_file("%s:%d: row has %d values, but the header says %s", path, layout.line, layout.columns, stated)
  end
  local found = scan_matrix(path, text, layout, size, options)
  file.values = is_video and split_video(found) or found.values:unsqueeze(1)
  return file
end
