-- CSV text that spreadsheets and read.table take back unchanged.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local csv = {}

---A missing value is an empty cell. Text that a spreadsheet would run as a formula gets an apostrophe before it.
---@param value number|string|boolean
---@param digits? integer enough for the value's type; an f64 by default
---@return string
function csv.cell(value, digits)
  if type(value) == "number" then
    local text = value == value and util.number_text(value, digits or 15) or ""
    return (digits or not util.is_finite(value) or tonumber(text) == value) and text or util.number_text(value, 17)
  elseif type(value) == "boolean" then
    return value and "1" or "0"
  end
  local text = check.value("weft.save", "a cell that is not a number", value, "text"):gsub("^%s*[=+@%-]", "'%0")
  return (text:find '[,;"%s]' or text:find "^[#%%]") and '"' .. text:gsub('"', '""') .. '"' or text
end

local function cells_of(name, column)
  local is_tensor = core.is_tensor(column)
  if not (is_tensor and column:rank() == 1) then
    check.value("weft.save", ("column '%s'"):format(name), column, "list")
  end
  local digits, cells = is_tensor and column:dtype() == "f32" and 9 or nil, {}
  for row, value in ipairs(is_tensor and column:totable() or column) do
    cells[row] = csv.cell(value, digits)
  end
  return cells
end

local function split_columns(matrix)
  local columns = {}
  for position = 1, matrix:size(2) do
    columns[position] = matrix:select(2, position)
  end
  return columns
end

---@return string[]? names
---@return any[] columns
local function columns_of(value)
  if core.is_tensor(value) and (value:rank() == 1 or value:rank() == 2) then
    return nil, value:rank() == 1 and { value } or split_columns(value)
  elseif type(value) ~= "table" or next(value) == nil then
    check.fail("weft.save: a .csv file holds named columns or a matrix, got %s", check.describe(value))
  elseif value.names and core.is_tensor(value.values) and value.values:rank() == 2 then
    return value.names, split_columns(value.values)
  end
  local names, columns = #value > 0 and {} or util.names(value), {}
  for position = 1, math.max(#value, #names) do
    local pair = value[position] and check.value("weft.save", "each { name, column }", value[position], "list")
    names[position] = pair and pair[1] or names[position]
    columns[position] = pair and pair[2] or value[names[position]]
  end
  return names, columns
end

---@param value any a matrix; { name = column }, in alphabetical order; { { name, column }, ... }; or { names, values }
---@return string
function csv.encode(value)
  local names, columns = columns_of(value)
  local lines = { names and table.concat(cells_of("names", names), ",") }
  local cells = util.map(columns, function(column, position)
    return cells_of(names and names[position] or position, column)
  end)
  for position, column in ipairs(cells) do
    if #column ~= #cells[1] then
      check.fail("weft.save: column %d has %d values, but column 1 has %d", position, #column, #cells[1])
    end
  end
  for row = 1, #(cells[1] or {}) do
    local line = table.concat(
      util.map(cells, function(column)
        return column[row]
      end),
      ","
    )
    lines[#lines + 1] = line:find "[^,]" and line or "nan" .. line -- readers pass over a row that is all empty
  end
  return table.concat(lines, "\n") .. "\n"
end

return csv
