-- Finds how a delimited file is laid out: its separator, and where its title, header, units and data are.
local check = require "weft.check"
local clock = require "weft.read.clock"
local core = require "weft.native"
local labels = require "weft.read.labels"
local util = require "weft.util"

local SAMPLED_RECORDS, SAMPLED_CELLS, FEWEST_SAMPLED = 400, 20000, 40

---@class weft.Record
---@field cells string[]
---@field is_value table<integer, any> by position: whether the cell is a number, a date or a clock time
---@field values integer how many are
---@field offset integer
---@field after integer the next record's offset
---@field line integer
---@field width integer without trailing empty cells
---@field is_comment boolean

---The first records that are not empty.
---@return weft.Record[]
local function sample(text, offset, line, separator)
  local records, total = {}, 0
  while offset < #text and #records < SAMPLED_RECORDS and (total < SAMPLED_CELLS or #records < FEWEST_SAMPLED) do
    local cells, is_value, after, next_line = core.scan_record(text, offset, line, separator)
    local record =
      { cells = cells, is_value = is_value, values = 0, offset = offset, after = after, line = line, width = 0 }
    record.is_comment = text:find("^[#%%]%s", offset + 1) ~= nil
    for position, cell in ipairs(cells) do
      is_value[position] = is_value[position] or (cell:find "^%d" and (clock.is_date(cell) or clock.parse(cell)))
      record.width = cell ~= "" and position or record.width
      record.values = record.values + (is_value[position] and 1 or 0)
    end
    records[#records + 1] = record.width > 0 and record or nil
    offset, line, total = after, next_line, total + #cells
  end
  return records
end

---The later half of the records from the first that holds a value, which is data even under a long preamble.
local function body_of(records)
  local rows, with_values = {}, {}
  for _, record in ipairs(records) do
    rows[#rows + 1] = not record.is_comment and record or nil
    with_values[#with_values + 1] = not record.is_comment and record.values > 0 and record or nil
  end
  rows = #with_values > 0 and with_values or rows
  return { util.unpack(rows, math.max(math.floor(#rows / 2), 1)) }
end

---The share of the body's cells that are values, and whether most of its rows are split at all.
local function merit_of(records)
  local values, cells, split, body = 0, 0, 0, body_of(records)
  for _, record in ipairs(body) do
    values, cells, split = values + record.values, cells + record.width, split + (#record.cells > 1 and 1 or 0)
  end
  return values / math.max(cells, 1), 2 * split > #body
end

---The first of tab, semicolon, comma and bar that splits the rows and leaves values, since a later one may be a
---decimal mark or part of a text. Blanks separate if they leave more values than commas do, or if nothing else does.
local function choose_separator(text, offset, line)
  local fallback
  for _, separator in ipairs { "\t", ";", ",", "|" } do
    local share, splits = merit_of(sample(text, offset, line, separator))
    if splits and share > 0 then
      local by_blanks = separator == "," and share < 1 and { merit_of(sample(text, offset, line, " ")) } or {}
      return by_blanks[2] and by_blanks[1] > 0.99 and " " or separator
    end
    fallback = fallback or (splits and separator)
  end
  local by_blanks, splits = merit_of(sample(text, offset, line, " "))
  return splits and by_blanks > merit_of(sample(text, offset, line, ";")) and not fallback and " " or fallback or ";"
end

---The positions that mostly hold values, and the usual number of cells.
local function shape_of(records)
  local votes, counts, usual, columns = {}, { [0] = 0 }, 0, {}
  for _, record in ipairs(body_of(records)) do
    local count = #record.cells
    counts[count] = (counts[count] or 0) + 1
    usual = (counts[count] > counts[usual] or (counts[count] == counts[usual] and count > usual)) and count or usual
    for position, cell in ipairs(record.cells) do
      votes[position] = (votes[position] or 0)
        + (record.is_value[position] and 2 or labels.is_missing(cell) and 0 or -1)
    end
  end
  for position = 1, usual do
    columns[#columns + 1] = votes[position] > 0 and position or nil
  end
  return columns, usual
end

---How many of the columns hold a value in this record, and how many hold words.
local function tally(record, columns)
  local values, words = 0, 0
  for _, position in ipairs(record and not record.is_comment and columns or {}) do
    values = values + (record.is_value[position] and 1 or 0)
    words = words + ((record.is_value[position] or labels.is_missing(record.cells[position] or "")) and 0 or 1)
  end
  return values, words
end

---A row whose values are all missing. It differs from a title by standing under a header.
local function is_blank_row(records, position, columns, usual)
  local record, values, words = records[position], tally(records[position], columns)
  if not record or record.is_comment or values + words > 0 or #record.cells ~= usual then
    return false
  end
  local values_higher, words_higher = tally(records[position - 1], columns)
  return values_higher > 0 or 2 * words_higher > #columns or is_blank_row(records, position - 1, columns, usual)
end

---The position of the first record of data. Rows with gaps or a stray word are data too, so none is lost as a title.
local function find_data(records, columns, usual)
  local first, most = #records + 1, 0
  for position, record in ipairs(records) do
    local values, words = tally(record, columns)
    local score = words == 0 and 2 * values > #columns and math.huge or values
    if score > most or (#columns == 0 and most == 0 and not record.is_comment and #record.cells >= usual) then
      first, most = position, math.max(score, 0.5)
    end
  end
  if #columns == 0 then
    return first, true
  end
  while first > 1 do
    local above = records[first - 1]
    local values, words = tally(above, columns)
    local values_higher, words_higher = tally(records[first - 2], columns)
    local is_under_header = values_higher > 0 or 2 * words_higher > #columns
    local is_row = values > 0 and (words == 0 or above.is_value[columns[1]] or (values >= words and is_under_header))
    is_row = is_row or is_blank_row(records, first - 1, columns, usual)
    if not is_row or (#above.cells < usual and above.values < above.width and not is_under_header) then
      break
    end
    first = first - 1
  end
  return first, false
end

---COMSOL's names hold blanks and commas, as in "u (1) @ t=0.1, p=2", so a piece may belong to the one before it.
local function rejoined(pieces, glue)
  local names = {}
  for _, piece in ipairs(pieces) do
    local before = names[#names] or ""
    local continues = piece:find "^[(@]" or before:find "[@,]$" or before:find "%([^)]*$"
    if #names > 0 and (continues or (piece:find "^[^@]*=" and before:find "@")) then
      names[#names] = before .. glue .. piece
    else
      names[#names + 1] = piece
    end
  end
  return names
end

local function names_in(record, separator, width)
  local cells = {}
  for position = 1, record.width do
    cells[position] = labels.tidy(record.cells[position])
  end
  if record.is_comment then
    cells[1] = cells[1]:gsub("^[#%%]%s*", "")
    if cells[1] == "" then
      table.remove(cells, 1)
    end
  end
  return (separator == " " or record.is_comment)
      and #cells > width
      and rejoined(cells, separator == " " and " " or ", ")
    or cells
end

local function are_units(cells)
  local balance = 0
  for _, cell in ipairs(cells) do
    balance = balance + (cell == "" and 0 or labels.is_unit(cell) and 1 or -1)
  end
  return balance >= 0
end

local function count_filled(cells)
  local count = 0
  for _, cell in ipairs(cells) do
    count = count + (cell ~= "" and 1 or 0)
  end
  return count
end

---@class weft.Layout
---@field separator string
---@field offset integer of the first row of data, from 0
---@field line integer
---@field columns integer
---@field preamble string the text above the header
---@field names? string[]
---@field units? string[]

---Sets the names and units from the records above the data, and returns the first of those that it used.
local function read_header(layout, records, first)
  local function names_at(position)
    local record = records[position]
    local cells = record and names_in(record, layout.separator, layout.columns)
    local filled = cells and count_filled(cells)
    return cells and (not record.is_comment or #cells == layout.columns) and cells,
      filled and 2 * filled > layout.columns
  end
  local lower, lower_spans = names_at(first - 1)
  local upper, upper_spans = names_at(first - 2)
  if lower and upper and upper_spans and are_units(lower) and count_filled(upper) >= count_filled(lower) then
    layout.names, layout.units = upper, lower
    return first - 2
  elseif lower and lower_spans then
    layout.names = lower
    return first - 1
  end
  return first
end

---@param path string
---@param text string
---@param options { separator?: string, header?: boolean }
---@return weft.Layout
return function(path, text, options)
  local declared, after = text:match '^"?sep=(.)"?\r?\n()'
  local offset, line = declared and after - 1 or 0, declared and 2 or 1
  local separator = options.separator or declared or check.within(path, choose_separator, text, offset, line)
  local records = check.within(path, sample, text, offset, line, separator)
  local columns, usual = shape_of(records)
  local first, is_all_words = find_data(records, columns, usual)
  if (options.header == true and first == 1) or (is_all_words and options.header ~= false) then
    first = first + 1
  end
  while
    options.header == false
    and first > 1
    and records[first - 1].values > 0
    and #records[first - 1].cells == usual
  do
    first = first - 1 -- a label in its corner does not make a row of numbers a title
  end
  if not records[first] then
    check.fail_in_file("%s has no rows of data", path)
  end
  local layout = { separator = separator, offset = records[first].offset, line = records[first].line, columns = 0 }
  for position = first, #records do
    local record = records[position]
    local counts = not record.is_comment and #record.cells <= #records[first].cells
    layout.columns = counts and math.max(layout.columns, record.width) or layout.columns
  end
  local top = options.header ~= false and read_header(layout, records, first) or first
  layout.preamble = text:sub(offset + 1, records[top].offset)
  if layout.names then
    -- A column may lack its name, as a data frame's index does, as long as the header has a cell for it.
    for position = #layout.names + 1, math.min(layout.columns, records[top].is_comment and 0 or #records[top].cells) do
      layout.names[position] = ""
    end
    layout.columns = #layout.names
  end
  return layout
end
