-- The cells of delimited text as numbers: what tables and thermal frames share.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local labels = require "weft.read.labels"

local cells = {}

local LARGEST_FILE = 2 ^ 30
local POINT, COMMA, TEXT = 2, 3, 4 -- kinds of cell, as csrc/io/delimited.h has them
local LINE, OFFSET, FIELDS, FILLED = 1, 2, 3, 4

---@class weft.Cells
---@field path string
---@field values weft.Tensor {rows, columns}, f64; NaN where a cell is empty or holds text
---@field counts { empty: integer, whole: integer, point: integer, comma: integer, text: integer }
---@field package source string
---@field package separator string
---@field package kinds weft.Tensor
---@field package rows weft.Tensor
local Cells = {}
Cells.__index = Cells

---@param path string
---@return string
function cells.read_file(path)
  return files.read_text(path, LARGEST_FILE)
end

---Checks the options `separator`, `decimal` and `dates`.
---@param where string
---@param options table
function cells.check_options(where, options)
  if options.separator and (#options.separator ~= 1 or options.separator:find '[%w"\r\n]') then
    check.fail("%s: separator must be one punctuation mark or blank, got %s", where, check.describe(options.separator))
  elseif options.decimal then
    check.value(where, "decimal", options.decimal, { { ".", "," } })
  end
  check.value(where, "dates", options.dates, { { "dmy", "mdy" }, "dmy" })
end

---@param path string
---@param text string
---@param layout { offset: integer, line: integer, separator: string, columns: integer }
---@return weft.Cells
function cells.scan(path, text, layout)
  local self = setmetatable({ path = path, source = text, separator = layout.separator }, Cells)
  self.values, self.kinds, self.rows, self.counts =
    core.scan_table(text, layout.offset, layout.line, layout.separator, layout.columns, path)
  return #self.values > 0 and self or check.fail_in_file("%s has no rows of data", path)
end

---"file:line" of a row, for messages.
---@param row integer
---@return string
function Cells:place(row)
  return ("%s:%d"):format(self.path, self.rows:get(row, LINE))
end

---@param row integer
---@param column integer
---@return string
function Cells:text(row, column)
  return core.scan_cell(self.source, self.rows:get(row, OFFSET), 1, self.separator, column)
end

---The number of columns without trailing empty ones. A lone row that is longer than the others does not count.
---@return integer
function Cells:used_columns()
  local filled = self.rows:select(2, FILLED):sort()
  return math.min(filled[#filled > 2 and -2 or -1], self.values:size(2))
end

---@param count integer
function Cells:keep_columns(count)
  self.values, self.kinds = self.values:narrow(2, 1, count), self.kinds:narrow(2, 1, count)
end

function Cells:drop_last_row()
  for _, name in ipairs { "values", "kinds", "rows" } do
    self[name] = self[name]:narrow(1, 1, #self[name] - 1)
  end
end

---Iterates over the row, the column and the text of the cells of one kind.
local function each_of_kind(self, kind, first_column, columns)
  local places, done = self.kinds:narrow(2, first_column, columns):eq(kind):nonzero(), 0
  return function()
    done = done + 1
    if done <= #places then
      local row, column = math.floor((places[done] - 1) / columns) + 1, (places[done] - 1) % columns + first_column
      return row, column, self:text(row, column)
    end
  end
end

---Iterates over the row, column and text of the cells that hold neither a number nor a mark for a missing one.
---@param first_column integer
---@param columns integer
---@return fun(): integer?, integer, string
function Cells:words(first_column, columns)
  local next_cell = self.counts.text > 0 and each_of_kind(self, TEXT, first_column, columns) or function() end
  return function()
    for row, column, text in next_cell do
      if not labels.is_missing(text) then
        return row, column, text
      end
    end ---@diagnostic disable-line: missing-return
  end
end

---Refuses rows with too few or too many cells.
---@param reference string what sets the number of columns, as in "the header has"
---@param may_omit_last? boolean some loggers leave their last, mostly empty, column off all rows
function Cells:check_widths(reference, may_omit_last)
  local columns, fields, filled = self.values:size(2), self.rows:select(2, FIELDS), self.rows:select(2, FILLED)
  local omits = may_omit_last and fields[1] == columns - 1 and 2 * fields:lt(columns):sum():item() > #fields
  local ragged = filled:gt(columns):either(fields:lt(omits and columns - 1 or columns)):nonzero()
  if #ragged > 0 then
    local row = ragged[1]
    local is_long = filled[row] > columns
    check.fail_in_file(
      "%s: row has %d values, but %s %d%s",
      self:place(row),
      filled[row],
      reference,
      columns,
      is_long and self.separator == "," and "; a decimal comma needs quotes or another separator"
        or row == #fields and not is_long and "; is the file cut off?"
        or ""
    )
  end
end

---The first cell of a kind, and whether all could be whole numbers with their thousands marked, as 1,234 could.
local function could_be_thousands(self, kind)
  local example
  for row, _, text in each_of_kind(self, kind, 1, self.values:size(2)) do
    local here = { self:place(row), text }
    if not text:find "^[-+]?[1-9]%d?%d?[.,]%d%d%d$" then
      return false, here[1], here[2]
    end
    example = example or here
  end
  return example ~= nil, example and example[1], example and example[2]
end

---Decides what points and commas within numbers mean, or refuses the file.
---@param decimal? string the decimal mark; the other one can then only group thousands
function Cells:settle_decimal_mark(decimal)
  local counts = self.counts
  if decimal and counts[decimal == "." and "comma" or "point"] > 0 then
    local other = decimal == "." and COMMA or POINT
    local are_thousands, place, text = could_be_thousands(self, other)
    if place and not are_thousands then
      check.fail_in_file("%s: '%s' does not use the decimal mark '%s'", place, text, decimal)
    end
    self.values = core.ops.where(self.kinds:eq(other), (self.values * 1000):round(), self.values)
  elseif not decimal and counts.comma > 0 then
    local are_thousands, place, text = could_be_thousands(self, COMMA)
    if counts.point > 0 and not are_thousands then
      are_thousands, place, text = could_be_thousands(self, POINT)
    end
    if are_thousands and (counts.point > 0 or self.separator ~= ";") then
      check.fail_in_file(
        "%s: cannot tell whether '%s' has a decimal mark or a thousands separator; "
          .. 'save the file without thousands separators, or pass decimal = "," or "."',
        place,
        text
      )
    end
  end
end

return cells
