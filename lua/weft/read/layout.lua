-- Finds how a delimited file is laid out: its separator, and where its title, header, units and data are.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local SAMPLED_RECORDS = 200
local SEPARATORS = { "\t", ";", ",", "|", " " }

---@class weft.Record
---@field cells string[]
---@field offset integer
---@field line integer
---@field width integer without trailing empty cells
---@field numbers integer how many cells are numbers
---@field is_comment boolean

---The first records that are not empty.
---@return weft.Record[]
local function sample(text, offset, line, separator)
  local records = {}
  while offset < #text and #records < SAMPLED_RECORDS do
    local cells, numbers, next_offset, next_line = core.scan_record(text, offset, line, separator)
    local record = {
      cells = cells,
      offset = offset,
      line = line,
      width = 0,
      numbers = 0,
      is_comment = text:find("^[#%%]%s", offset + 1) ~= nil,
    }
    for position, cell in ipairs(cells) do
      record.width = cell ~= "" and position or record.width
      record.numbers = record.numbers + (numbers[position] and 1 or 0)
    end
    records[#records + 1] = record.width > 0 and record or nil
    offset, line = next_offset, next_line
  end
  return records
end

---How well a separator explains the sample: the share of the later cells that it turns into numbers.
local function merit_of(records)
  local numbers, cells = 0, 0
  for position = math.floor(#records / 2) + 1, #records do
    numbers, cells = numbers + records[position].numbers, cells + records[position].width
  end
  return numbers / math.max(cells, 1), cells / math.max(math.ceil(#records / 2), 1)
end

---The first of tab, semicolon, comma and bar that splits the rows and leaves numbers, since a later one may be a
---decimal mark or part of a text. Blanks separate if they leave only numbers, or if nothing else does.
local function choose_separator(text, offset, line)
  local fallback
  for _, separator in ipairs(SEPARATORS) do
    local records = sample(text, offset, line, separator)
    local numeric, width = merit_of(records)
    if
      separator == ","
      and select(2, merit_of(sample(text, offset, line, " "))) > 1
      and merit_of(sample(text, offset, line, " ")) > math.max(numeric, 0.99)
    then
      return " "
    elseif width > 1.5 and numeric > 0 then
      return separator
    end
    fallback = fallback or (width > 1.5 and separator ~= " " and separator)
  end
  return fallback or ";"
end

---The first record of the data. It is the first with numbers from which the rows keep their number of cells, which
---passes over titles and lines of settings.
local function first_data_record(records, header)
  local counts, usual = {}, 0
  for position = math.floor(#records / 2) + 1, #records do
    local count = #records[position].cells
    counts[count] = (counts[count] or 0) + 1
    usual = counts[count] >= (counts[usual] or 0) and count or usual
  end
  local most_numbers = 0
  for _, record in ipairs(records) do
    most_numbers = math.max(most_numbers, record.is_comment and 0 or record.numbers)
  end
  -- A header spans the data's columns and holds no number; the data starts after the last one above all such rows.
  local first
  for position, record in ipairs(records) do
    local spans = record.width > usual / 2 or 2 * record.numbers > most_numbers
    if
      not record.is_comment
      and spans
      and (record.numbers > 0 or most_numbers == 0)
      and 2 * record.numbers >= math.min(most_numbers, record.width - 1)
    then
      first = position
      break
    end
  end
  first = first or #records + 1
  for position = first - 1, 1, -1 do
    if records[position].numbers == 0 or records[position].is_comment or #records[position].cells < usual then
      break
    end
    first = position -- a row with many empty cells
  end
  if (header == true and first == 1) or (most_numbers == 0 and header ~= false) then
    first = first + 1
  end
  return first, usual
end

local function without_comment_mark(record, separator)
  local cells = { util.unpack(record.cells, 1, record.width) }
  if record.is_comment and separator == " " then
    table.remove(cells, 1)
  elseif record.is_comment then
    cells[1] = cells[1]:gsub("^[#%%]%s*", "")
  end
  return cells
end

local function looks_like_units(cells)
  local brief = 0
  for _, cell in ipairs(cells) do
    brief = brief + ((#cell <= 6 or cell:find "^[%[(].*[%])]$") and 1 or 0)
  end
  return brief >= 0.75 * #cells
end

---@class weft.Layout
---@field separator string
---@field offset integer of the first row of data, from 0
---@field line integer
---@field columns integer
---@field names? string[]
---@field units? string[]

---@param path string
---@param text string
---@param options { separator?: string, header?: boolean }
---@return weft.Layout
return function(path, text, options)
  local declared, after = text:match '^"?sep=(.)"?\r?\n()'
  local offset, line = declared and after - 1 or 0, declared and 2 or 1
  local separator = options.separator or declared or choose_separator(text, offset, line)
  local records = sample(text, offset, line, separator)
  local first, usual = first_data_record(records, options.header)
  if not records[first] then
    check.fail_in_file("%s has no rows of data", path)
  end
  local layout = { separator = separator, offset = records[first].offset, line = records[first].line, columns = 0 }
  local data_width = 0
  for position = first, #records do
    local record = records[position]
    data_width = not record.is_comment and #record.cells <= #records[first].cells and math.max(data_width, record.width)
      or data_width
  end

  local function header_at(position, least_width)
    local record = options.header ~= false and records[position] or nil
    local cells = record and without_comment_mark(record, separator)
    return record and cells and #cells >= least_width and (not record.is_comment or #cells == data_width) and cells
      or nil
  end
  local spanning = math.min(data_width, math.floor(usual / 2) + 1)
  local lower, upper = header_at(first - 1, 1), header_at(first - 2, math.max(spanning, 2))
  if lower and upper and looks_like_units(lower) then
    layout.names, layout.units = upper, lower
  else
    layout.names = header_at(first - 1, spanning)
  end
  layout.columns = layout.names and #layout.names or data_width
  return layout
end
