-- Tables of delimited text, as loggers and spreadsheets save them.
local cells = require "weft.read.cells"
local check = require "weft.check"
local clock = require "weft.read.clock"
local core = require "weft.native"
local find_layout = require "weft.read.layout"
local labels = require "weft.read.labels"
local util = require "weft.util"

local SUMMARIES = { total = true, totals = true, sum = true, average = true, mean = true }

local SECONDS = { ms = 1e-3, min = 60, h = 3600 }

---@class weft.TableClock: weft.Clock
---@field column integer the position of the first column of clock times

---@class weft.Table
---@field path string
---@field names string[] "1", "2" and so on without a header
---@field units? string[] from a row of units or from names such as "T (°C)"; "" for a column without one
---@field values weft.Tensor {rows, columns}, f64; NaN where a cell is empty or holds text
---@field clock? weft.TableClock a column of clock times holds the seconds since its first one
---@field metadata table<string, string> the settings above the header
---@field package cells weft.Cells
---@field package is_clock table<integer, boolean>
local Table = {}
Table.__index = Table

local function as_written(name)
  return name
end

local function without_unit(name)
  return labels.key((labels.split_unit(name)))
end

---The position of a column, or nil. Case, spaces and punctuation do not count, and the unit may be left out.
---@param name string|integer
---@return integer?
function Table:find(name)
  if type(name) == "number" then
    return self.names[name] and math.floor(name)
  end
  local key = labels.key(check.value(self.path, "a column's name", name, "text"))
  for attempt, key_of in ipairs { as_written, labels.key, without_unit } do
    local wanted, found = attempt == 1 and name or key, nil
    for position, own in ipairs(self.names) do
      if key_of(own) == wanted and found then
        check.fail_in_file("%s: columns %d and %d are both named '%s'", self.path, found, position, name)
      end
      found = key_of(own) == wanted and position or found
    end
    if found then
      return found
    end
  end
end

local function position_of(self, name)
  return self:find(name) or check.unknown(self.path, "column", tostring(name), self.names)
end

---Refuses a column that starts like an optional one but is none of them, which would otherwise be ignored in silence.
---@param known string[]
---@param starts string[]
function Table:refuse_near_misses(known, starts)
  local recognised = {}
  for _, name in ipairs(known) do
    recognised[self:find(name) or 0] = true
  end
  for position, name in ipairs(self.names) do
    for _, start in ipairs(recognised[position] and {} or starts) do
      if name:lower():match "^%a+" == start then
        check.unknown(self.path, "column", name, known)
      end
    end
  end
end

---"file:line" of a row, for messages.
---@param row integer
---@return string
function Table:place(row)
  return self.cells:place(row)
end

---A column's cells as they were written.
---@param name string|integer
---@return string[]
function Table:text(name)
  local position, texts = position_of(self, name), {}
  for row = 1, #self.values do
    texts[row] = self.cells:text(row, position)
  end
  return texts
end

local function refuse_cell(self, row, position, text, wanted)
  check.fail_in_file(
    "%s: column '%s' holds '%s', which is not %s",
    self:place(row),
    self.names[position],
    text:sub(1, 60),
    wanted
  )
end

---A column of numbers, with NaN where a cell is empty. Text in it is an error, and so is a gap if `complete`.
---@param name string|integer
---@param options? { complete?: boolean }
---@return weft.Tensor
function Table:column(name, options)
  options = check.options("column", options, { complete = "flag?" })
  local position = position_of(self, name)
  local row, _, text = self.cells:words(position, 1)()
  if row and not self.is_clock[position] then
    refuse_cell(self, row, position, text, text:find "^%d+:%d+$" and "a number; write times as h:mm:ss" or "a number")
  end
  local values = self.values:select(2, position)
  local gaps = options.complete and values:is_finite():eq(0):nonzero() or {}
  if #gaps > 0 then
    check.fail_in_file("%s: column '%s' has no finite value", self:place(gaps[1]), self.names[position])
  end
  return values
end

---A column of temperatures in °C. One that states no unit is taken to be in °C already.
---@param name string|integer
---@param options? { complete?: boolean }
---@return weft.Tensor
function Table:celsius(name, options)
  local position = position_of(self, name)
  local stated = self.units and self.units[position] or ""
  local unit = stated == "" and "°C"
    or labels.temperature_unit(stated)
    or check.fail_in_file(
      "%s: column '%s' is in %s, which is not °C, K or °F",
      self.path,
      self.names[position],
      stated
    )
  return labels.to_celsius(self:column(position, options), unit)
end

---A column of times in seconds, converted if it states ms, min or h. It can have no gaps.
---@param name string|integer
---@return weft.Tensor
function Table:seconds(name)
  return self:column(name, { complete = true }) * (SECONDS[self.units and self.units[position_of(self, name)]] or 1)
end

function Table:__tostring()
  return ("table of %d rows from %s: %s"):format(#self.values, self.path, table.concat(self.names, ", "))
end

---Turns a column of clock times into seconds. A column of dates beside it counts as part of it.
local function read_clock(self, position, date_column, order)
  local dates = date_column and self:text(date_column)
  local stamps = util.map(self:text(position), function(text, row)
    return not labels.is_missing(text)
      and (
        dates and clock.parse(dates[row] .. " " .. text)
        or clock.parse(text)
        or clock.is_date(text) and clock.parse(text .. " 0:00") -- a spreadsheet drops the time at midnight
        or refuse_cell(self, row, position, text, "a clock time")
      )
  end)
  local times, start = clock.elapsed(stamps, order, function(row)
    return self:place(row)
  end)
  self.values:select(2, position):set(core.tensor(times, "f64"))
  self.is_clock[position], self.clock = true, self.clock or util.merge(start, { column = position })
end

---Whether a word is a number in a form that is not read, such as 1,234.5 or (3).
local function is_formatted_number(text)
  local plain = text:gsub("\194\160", " "):gsub("\226\128\175", " ")
  return plain:find "^[-+]?%d%d?%d?[.,' ]%d%d%d[%d.,' ]*$" or plain:find "^%([%d.,]+%)$" or plain:find "^[%d.,]+%-$"
end

---Finds the clock times among the words, and refuses numbers that would otherwise turn into gaps.
local function read_words(self, order)
  local first_words = {}
  for position = 1, self.cells.counts.text > 0 and #self.names or 0 do
    first_words[position] = select(3, self.cells:words(position, 1)()) or ""
  end
  for position, word in ipairs(first_words) do
    local numbers = self.values:select(2, position):is_finite():sum():item()
    local before = clock.is_date(first_words[position - 1] or "") and position - 1
    local date_column = before or clock.is_date(first_words[position + 1] or "") and position + 1
    if numbers == 0 and (clock.parse(word) or date_column and clock.parse(first_words[date_column] .. " " .. word)) then
      read_clock(self, position, date_column, order)
    elseif numbers > 0 or is_formatted_number(word) then
      for row, _, text in self.cells:words(position, 1) do
        if is_formatted_number(text) and not clock.is_date(text) then
          refuse_cell(
            self,
            row,
            position,
            text,
            "a plain number; save it without thousands separators, and with its sign first"
          )
        end
      end
    end
  end
end

local function units_of(layout, names)
  local any = false
  local units = util.map(names, function(name, position)
    local own = layout.units and layout.units[position] or ""
    local unit = select(2, labels.split_unit(own ~= "" and own or name)) or own
    any = any or unit ~= ""
    return unit
  end)
  return any and units or nil
end

---@class weft.TableOptions
---@field separator? string
---@field decimal? "."|","
---@field header? boolean
---@field dates? "dmy"|"mdy" the order in dates such as 01/02/2024

---Reads a CSV, TSV or blank-separated file. The separator, the decimal mark and the header are found from the file.
---@param path string
---@param options? weft.TableOptions
---@return weft.Table
return function(path, options)
  options =
    check.options("read.table", options, { separator = "text?", decimal = "text?", header = "flag?", dates = "text?" })
  cells.check_options("read.table", options)
  local text = cells.read_file(check.value("read.table", "the file name", path, "text"))
  local layout = find_layout(path, text, options)
  local found, names = cells.scan(path, text, layout), {}
  local last = #found.values
  if last > 1 and SUMMARIES[labels.key(found:text(last, 1))] and not SUMMARIES[labels.key(found:text(last - 1, 1))] then
    found:drop_last_row()
  end
  found:check_widths(layout.names and "the header has" or "the rows above have", layout.names ~= nil)
  found:settle_decimal_mark(options.decimal)
  local could_be_one = layout.separator == "," and layout.columns == 2 and found.counts.whole == found.values:size()
  if could_be_one and not (options.separator or layout.names) and layout.preamble:find "^[^,]+$" then
    check.fail_in_file(
      '%s: cannot tell two columns from one with decimal commas; pass separator = "," for two, or ";" for one',
      found:place(1)
    )
  end
  for position = 1, layout.columns do
    local name = layout.names and layout.names[position] or ""
    names[position] = name ~= "" and name or ("%d"):format(position)
  end
  local self = setmetatable({
    path = path,
    names = names,
    units = units_of(layout, names),
    values = found.values,
    metadata = labels.settings(layout.preamble),
    cells = found,
    is_clock = {},
  }, Table)
  read_words(self, options.dates)
  return self
end
