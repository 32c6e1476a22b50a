-- PAM-RTM results (.erfh5), in SI units.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local new_draft = require "weft.mesh.draft"
local util = require "weft.util"

local CONSTANT, SERIES = "post/constant/", "post/multistate/TIMESERIES1/multientityresults/"

---@class weft.PamResult
---@field mesh weft.Mesh
---@field arrival weft.Tensor by node, in s; infinite where it stayed dry
---@field vf? weft.Tensor by triangle, like the next four
---@field thickness? weft.Tensor in m
---@field kx? weft.Tensor in m², along `direction`
---@field ky? weft.Tensor
---@field direction? weft.Tensor {triangles, 3}
---@field times? weft.Tensor of the states that have a filling factor
---@field filled? weft.Tensor {times, nodes}
---@field pressures? weft.Tensor {times, nodes}, in Pa
---@field inlet_pressure? number in Pa, the median over the states of the highest pressure
---@field viscosity? number in Pa s, the median over the states of the highest viscosity
---@field sensors? { times: weft.Tensor, pressures: weft.Tensor }

local function open(path)
  local found, hdf5 = pcall(require, "weft.hdf5")
  if not found then
    check.fail_in_file(
      "%s needs Weft's HDF5 module; install HDF5 (Debian and Ubuntu: libhdf5-dev) and build Weft again",
      path
    )
  elseif files.kind(path) ~= "file" then
    check.fail_in_file("cannot open %s: there is no such file", path)
  end
  local handle = hdf5.open(path) or check.fail_in_file("%s is not an HDF5 file, or is cut off", path)
  local file = { path = path }
  function file.list(group)
    return hdf5.list(handle, group)
  end
  function file.read(name, is_needed)
    local bytes, shape, fault = hdf5.read(handle, name)
    if fault or (is_needed and (bytes or "") == "") then
      check.fail_in_file("%s: %s %s", path, name, fault or "is missing; expected a PAM-RTM result with shell elements")
    end
    return bytes and bytes ~= "" and core.doubles_from_bytes(bytes):reshape(shape) or nil
  end
  function file.close()
    hdf5.close(handle)
  end
  return file
end

---The path of a result's block, whose zone is ZONE1_set0 or ZONE1_set1.
local function block_of(file, group)
  return ("%s/%s/erfblock/"):format(group, file.list(group)[1] or "ZONE1_set0")
end

---A result with a row for each of `ids`, or nil. Rows that the file leaves out get `absent`.
local function result_for(file, group, ids, absent)
  local block = block_of(file, group)
  local values = file.read(block .. "res")
  local own = values and file.read(block .. "entid", true):flatten()
  if not values then
    return nil
  elseif values:size() % #own ~= 0 then
    check.fail_in_file("%s: %sres does not have a row for each id", file.path, block)
  end
  local order = own:argsort()
  local sorted = own:take(1, order)
  local places = (ids:to "f64" - 0.5):bucket(sorted):minimum(#own):to "i64"
  local rows = values:reshape(#own, -1):take(1, order:take(1, places))
  return core.ops.where(sorted:take(1, places):eq(ids):unsqueeze(2), rows, absent or (0 / 0))
end

local function read_mesh(file, metres)
  local block, shells =
    block_of(file, CONSTANT .. "entityresults/NODE/COORDINATE"), CONSTANT .. "connectivities/SHELL/erfblock/"
  local points, ids = file.read(block .. "res", true), file.read(block .. "entid", true):flatten()
  local corners, element_ids, parts =
    file.read(shells .. "ic", true), file.read(shells .. "idele"), file.read(shells .. "pid")
  element_ids = corners:rank() == 2 and (element_ids or core.count_up(#corners) + 1):flatten():totable()
  if points:size() ~= 3 * #ids or not element_ids or #element_ids ~= #corners or corners:size(2) < 3 then
    return check.fail_in_file("%s is damaged: its nodes or elements do not match their ids", file.path)
  end
  local draft, part_ids = new_draft(file.path, ""), parts and parts:flatten():totable() or {}
  ids = ids:totable()
  for position, point in ipairs(points:reshape(-1, 3):totable()) do
    draft:add_node(draft:integer(ids[position]), point[1], point[2], point[3])
  end
  for position, row in ipairs(corners:totable()) do
    local id = draft:integer(element_ids[position])
    draft:add_element(id, row, 1, (row[4] or 0) > 0 and 4 or 3)
    if part_ids[position] then
      draft:add_to_set(draft.element_sets, "part" .. draft:integer(part_ids[position]), id)
    end
  end
  return draft:finish(metres)
end

local function read_preform(file, result, metres)
  local function by_triangle(name)
    return result_for(file, CONSTANT .. "entityresults/SHELL/" .. name, result.mesh.element_ids)
  end
  local vf, thickness, first, second =
    by_triangle "FIBER_FRACTION", by_triangle "THICKNESS", by_triangle "PERMEABILITY1", by_triangle "PERMEABILITY2"
  result.vf, result.thickness = vf and vf:select(2, 1), thickness and thickness:select(2, 1) * metres
  -- A permeability is a vector along its axis.
  result.kx = first and first:square():sum(2):sqrt() * metres ^ 2
  result.ky = second and second:square():sum(2):sqrt() * metres ^ 2
  result.direction = first and first:size(2) == 3 and first / first:square():sum(2):sqrt():unsqueeze(2) or nil
end

local function median_of_peaks(rows)
  return #rows > 0 and core.methods.stack(rows):max(2):median():item() or nil
end

local function read_states(file, result, units)
  local times, series, ids = {}, { FILLING_FACTOR = {}, PRESSURE = {}, VISCOSITY = {} }, result.mesh.node_ids
  for _, state in ipairs(file.list "post/singlestate") do
    local group = "post/singlestate/" .. state .. "/entityresults/NODE/"
    local time = file.read(block_of(file, group .. "FILLING_FACTOR") .. "indexval")
    times[#times + 1] = time and time:flatten()[1] * units.seconds
    for name, list in pairs(time and series or {}) do
      local values = result_for(file, group .. name, ids, 0)
      list[#list + 1] = values and values:select(2, 1) * units[name]
    end
  end
  if #times > 0 and #series.FILLING_FACTOR == #times then
    result.times, result.filled = core.tensor(times, "f64"), core.methods.stack(series.FILLING_FACTOR)
    result.pressures = #series.PRESSURE == #times and core.methods.stack(series.PRESSURE) or nil
  end
  result.inlet_pressure, result.viscosity = median_of_peaks(series.PRESSURE), median_of_peaks(series.VISCOSITY)
  local block = block_of(file, SERIES .. "SENSOR/PRESSURE")
  local pressures = file.read(block .. "res")
  result.sensors = pressures
    and {
      times = file.read(block .. "indexval", true):flatten() * units.seconds,
      pressures = pressures:reshape(#pressures, -1) * units.PRESSURE,
    }
end

local function read(file)
  local metres, kilograms, seconds = util.unpack(
    util.map(file.read(CONSTANT .. "system/erfblock/ubcon", true):flatten():totable(), function(factor)
      return tonumber(util.number_text(factor, 7)) or 0 -- stored in single precision
    end),
    1,
    3
  )
  check.value(file.path, "each unit's factor", seconds and math.min(metres, kilograms, seconds), "positive")
  local result, pascals = { mesh = read_mesh(file, metres) }, kilograms / metres / seconds ^ 2
  local arrival = result_for(file, CONSTANT .. "entityresults/NODE/FILLING_TIME", result.mesh.node_ids)
    or check.fail_in_file("%s has no FILLING_TIME", file.path)
  arrival = arrival:select(2, 1)
  result.arrival = core.ops.where(arrival:ge(0), arrival * seconds, math.huge)
  read_preform(file, result, metres)
  read_states(
    file,
    result,
    { seconds = seconds, FILLING_FACTOR = 1, PRESSURE = pascals, VISCOSITY = pascals * seconds }
  )
  if result.filled then -- a node that the resin never reached may have a time of zero
    result.arrival = core.ops.where(result.arrival:eq(0):both(result.filled[-1]:eq(0)), math.huge, result.arrival)
  end
  return result
end

---@param path string
---@return weft.PamResult
return function(path)
  local file = open(check.value("read.pamrtm", "the file name", path, "text"))
  local done, result = pcall(read, file)
  file.close()
  return done and result or error(result, 0)
end
