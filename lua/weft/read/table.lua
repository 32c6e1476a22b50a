-- Tables of delimited text, as loggers and spreadsheets save them.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local find_layout = require "weft.read.layout"
local util = require "weft.util"

local LARGEST_FILE = 2 ^ 30
local EMPTY, POINT, COMMA, TEXT = 0, 2, 3, 4 -- kinds of cell, as csrc/io/delimited.h has them
local LINE, OFFSET, FIELDS, FILLED = 1, 2, 3, 4
local MISSING = { ["na"] = true, ["n/a"] = true, ["#n/a"] = true, ["null"] = true, ["none"] = true, ["-"] = true }

---@class weft.Table
---@field path string
---@field names string[] "1", "2" and so on without a header
---@field units? string[] from a row of units under the names
---@field values weft.Tensor {rows, columns}, f64; NaN where a cell is empty or holds text
---@field package source { text: string, separator: string, kinds: weft.Tensor, rows: weft.Tensor }
local Table = {}
Table.__index = Table

---Names match whatever their case, spaces and punctuation.
local function key_of(name)
  return (name:lower():gsub("[%s%p]", ""):gsub("\194\160", ""))
end

---The position of a column, or nil.
---@param name string|integer
---@return integer?
function Table:find(name)
  if type(name) == "number" then
    return self.names[name] and name
  end
  local found
  for position, own in ipairs(self.names) do
    if key_of(own) == key_of(name) and (not found or own == name) then
      found = position
    end
  end
  for position, own in ipairs(self.names) do
    if found and position ~= found and key_of(own) == key_of(name) and (own == name or self.names[found] ~= name) then
      check.fail_in_file(
        "%s: columns %d and %d are both named '%s'",
        self.path,
        math.min(found, position),
        math.max(found, position),
        name
      )
    end
  end
  return found
end

local function position_of(self, name)
  return self:find(name) or check.unknown(self.path, "column", tostring(name), self.names)
end

---"file:line" of a row, for messages.
---@param row integer
---@return string
function Table:place(row)
  return ("%s:%d"):format(self.path, self.source.rows:get(row, LINE))
end

local function cell_text(self, row, position)
  local source = self.source
  return core.scan_record(source.text, source.rows:get(row, OFFSET), 1, source.separator)[position] or ""
end

---A column's cells as they were written.
---@param name string|integer
---@return string[]
function Table:text(name)
  local position, cells = position_of(self, name), {}
  for row = 1, #self.values do
    cells[row] = cell_text(self, row, position)
  end
  return cells
end

---A column of numbers, with NaN where a cell is empty. Text in it is an error, and so is a gap if `complete`.
---@param name string|integer
---@param options? { complete?: boolean }
---@return weft.Tensor
function Table:column(name, options)
  options = check.options("column", options, { complete = "flag?" })
  local position = position_of(self, name)
  for _, row in ipairs(self.source.kinds:select(2, position):eq(TEXT):nonzero():totable()) do
    local text = cell_text(self, row, position)
    if not MISSING[text:lower()] then
      check.fail_in_file(
        "%s: column '%s' holds '%s', which is not a number",
        self:place(row),
        self.names[position],
        text
      )
    end
  end
  local values = self.values:select(2, position)
  local gaps = options.complete and values:is_finite():eq(0):nonzero() or {}
  if #gaps > 0 then
    check.fail_in_file("%s: column '%s' has no value", self:place(gaps[1]), self.names[position])
  end
  return values
end

function Table:__tostring()
  return ("table of %d rows from %s: %s"):format(#self.values, self.path, table.concat(self.names, ", "))
end

local function check_widths(self, layout)
  local rows, columns = self.source.rows, #self.names
  local fields, filled = rows:select(2, FIELDS), rows:select(2, FILLED)
  -- Some loggers leave the last, mostly empty, column off their rows.
  local usual = math.min(fields:get(1), columns)
  local ragged = filled:gt(columns):either(fields:lt(usual)):nonzero()
  if #ragged > 0 then
    local row = ragged[1]
    local count, reference =
      filled[row] > columns and filled[row] or fields[row],
      (row == 1 or filled[row] > columns) and layout.names and "the header has" or "the rows above have"
    check.fail_in_file(
      "%s: row has %d values, but %s %d",
      self:place(row),
      count,
      reference,
      filled[row] > columns and columns or usual
    )
  end
end

local function first_cell(self, mask)
  local offset = mask:nonzero()[1] - 1
  local row, position = math.floor(offset / #self.names) + 1, offset % #self.names + 1
  return self:place(row), cell_text(self, row, position)
end

---Whether each cell of a kind could also be a whole number with its thousands marked, as 1,234 could.
local function could_be_thousands(self, kind)
  local offsets = self.source.kinds:eq(kind):nonzero()
  for place = 1, #offsets do
    local offset = offsets[place] - 1
    local text = cell_text(self, math.floor(offset / #self.names) + 1, offset % #self.names + 1)
    if not text:find "^[-+]?[1-9]%d?%d?[.,]%d%d%d$" then
      return false
    end
  end
  return true
end

local function settle_decimal_mark(self, decimal)
  local kinds = self.source.kinds
  local commas, points = kinds:eq(COMMA), kinds:eq(POINT)
  if decimal then -- the other mark can then only group thousands
    local grouped = kinds:eq(decimal == "." and COMMA or POINT)
    if grouped:any() and not could_be_thousands(self, decimal == "." and COMMA or POINT) then
      local place, text = first_cell(self, grouped)
      check.fail_in_file("%s: '%s' and others like it do not use the decimal mark '%s'", place, text, decimal)
    end
    self.values = core.ops.where(grouped, (self.values * 1000):round(), self.values)
  elseif commas:any() and (points:any() or could_be_thousands(self, COMMA)) then
    local place, text = first_cell(self, commas)
    check.fail_in_file(
      "%s: cannot tell whether the comma in '%s' is a decimal mark; "
        .. 'save the file without thousands separators, or pass decimal = "," or "."',
      place,
      text
    )
  end
end

---Reads a CSV, TSV or blank-separated file. The separator, the decimal mark and the header are found from the file.
---@param path string
---@param options? { separator?: string, decimal?: "."|",", header?: boolean }
---@return weft.Table
return function(path, options)
  options = check.options("read.table", options, { separator = "text?", decimal = "text?", header = "flag?" })
  if options.separator and #options.separator ~= 1 then
    check.fail("read.table: separator must be one character, got %s", check.describe(options.separator))
  elseif options.decimal then
    check.value("read.table", "decimal", options.decimal, { { ".", "," } })
  end
  local text = files.read_text(check.value("read.table", "the file name", path, "text"), LARGEST_FILE)
  if text:find("\0", 1, true) then
    check.fail_in_file("%s is not UTF-8 text; save it as CSV in UTF-8", path)
  end
  local layout = find_layout(path, text, options)
  local values, kinds, rows = core.scan_table(text, layout.offset, layout.line, layout.separator, layout.columns, path)
  local names = layout.names
    or util.map(core.count_up(layout.columns):totable(), function(position)
      return ("%d"):format(position + 1)
    end)
  local self = setmetatable({
    path = path,
    names = names,
    units = layout.units,
    values = values,
    source = { text = text, separator = layout.separator, kinds = kinds, rows = rows },
  }, Table)
  if #values == 0 or kinds:eq(EMPTY):all() then
    check.fail_in_file("%s has no rows of data", path)
  end
  check_widths(self, layout)
  settle_decimal_mark(self, options.decimal)
  return self
end
