-- Points of a batch of cases. `pixels` {cases, m} holds node numbers of the sheet's grid, row by row from 1. Points are
-- {cases * m, 4}: x, y and z in metres, and the time from contact.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local points = {}

local CASES = { frames = "list", contact = "list", nominal = "list", thickness = "list", mould_temperature = "list" }

---Checks the arguments of a model of temperatures.
---@param where string
---@param batch any
---@param pixels any
---@param frame_count any
function points.check_query(where, batch, pixels, frame_count)
  check.fields(where, "batch", batch, CASES)
  check.value(where, "pixels", pixels, "tensor")
  check.value(where, "the number of frames", frame_count, "count")
end

---One row for each point, from a list with one number or list for each case.
---@param values (number|number[])[]
---@param pixels weft.Tensor
---@return weft.Tensor
function points.by_case(values, pixels)
  local rows = core.tensor(values):reshape(#values, 1, -1)
  return rows:expand(#values, pixels:size(2), rows:size(3)):reshape(-1, rows:size(3))
end

---One row for each point, from a list with one map {rows, columns, ...} for each case.
---@param maps weft.Tensor[]
---@param pixels weft.Tensor
---@return weft.Tensor
function points.look_up(maps, pixels)
  return core.ops.concat(util.map(maps, function(map, case)
    return map:reshape(map:size(1) * map:size(2), -1):take(1, pixels[case])
  end))
end

---@param batch table
---@return integer rows
---@return integer columns
function points.grid(batch)
  return batch.frames[1]:size(2), batch.frames[1]:size(3)
end

---The row and the column of each pixel, from 0.
---@param batch table
---@param pixels weft.Tensor
---@return weft.Tensor row
---@return weft.Tensor column
function points.row_and_column(batch, pixels)
  local _, columns = points.grid(batch)
  local row = ((pixels:to "f64" - 0.5) / columns):floor()
  return row, pixels - 1 - row * columns
end

---@param batch table
---@param pixels weft.Tensor
---@param heights weft.Operand as shares of the thickness; like `times`, it broadcasts against `pixels`
---@param times weft.Operand
---@return weft.Tensor
function points.at(batch, pixels, heights, times)
  local rows, columns = points.grid(batch)
  local row, column = points.row_and_column(batch, pixels)
  local side, result = core.tensor(batch.side):unsqueeze(2), core.zeros({ #pixels, pixels:size(2), 4 }, "f32")
  local axes = {
    column * side / (columns - 1),
    row * side / (rows - 1),
    core.tensor(batch.thickness):unsqueeze(2) * heights,
    times,
  }
  for axis, values in ipairs(axes) do
    result:set({}, {}, axis, values)
  end
  return result:reshape(-1, 4)
end

return points
