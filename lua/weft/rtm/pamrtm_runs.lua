-- PAM-RTM results of a flat plate as labelled runs on a camera's pixel grid, like those that campaigns give.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local layup = require "weft.rtm.layup"
local read_pamrtm = require "weft.read.pamrtm"
local read_rig = require("weft.rtm.rig").read
local simulate = require "weft.rtm.simulate"
local util = require "weft.util"

local ops = core.ops
local WHERE = "rtm.read_pamrtm"
local REGIONS = layup.MOST_PATCHES + 1

local function paths_in(source)
  if type(source) == "table" then
    return source
  elseif files.kind(check.value(WHERE, "the file or folder", source, "text")) ~= "folder" then
    return { source }
  end
  local paths = {}
  for _, name in ipairs(files.list(source)) do
    paths[#paths + 1] = files.extension(name) == "erfh5" and files.join(source, name) or nil
  end
  return #paths > 0 and paths or check.fail_in_file("%s holds no .erfh5 file", source)
end

---Adds the plate's size, its nodes from its centre, and each triangle's Vf and permeabilities along x and y.
local function read_plate(path)
  local result = read_pamrtm(path)
  for _, name in ipairs { "vf", "kx", "ky", "thickness", "inlet_pressure", "viscosity" } do
    if not result[name] then
      check.fail_in_file("%s does not give %s, which a run needs", path, name)
    end
  end
  local low, high = result.mesh.nodes:min(1), result.mesh.nodes:max(1)
  local size = (high - low):totable()
  if size[3] > 1e-4 * math.max(size[1], size[2]) then
    check.fail_in_file("%s is not a flat plate in x and y; weft.read.pamrtm reads it as a mesh", path)
  end
  local along = result.direction and result.direction:select(2, 1):square() or 1
  local kx, ky = result.kx * along + result.ky * (1 - along), result.ky * along + result.kx * (1 - along)
  return util.merge(result, {
    size = size,
    centred = result.mesh.nodes - (low + high) / 2,
    fabric = core.methods.stack({ result.vf, kx, ky }, 2),
  })
end

---The nodes that were full first: an edge if they run along one, and otherwise a circle.
local function inlet_of(plate)
  local first = plate.centred:masked(plate.arrival:le(plate.arrival:min() * 1.001 + 1e-9))
  local centre, spread = first:mean(1), first:max(1) - first:min(1)
  for axis, edges in ipairs { { "left", "right" }, { "top", "bottom" } } do
    if spread[3 - axis] > plate.size[3 - axis] / 2 then
      return { edge = edges[centre[axis] < 0 and 1 or 2], pressure = plate.inlet_pressure }
    end
  end
  local room = math.min(plate.size[1] / 2 - math.abs(centre[1]), plate.size[2] / 2 - math.abs(centre[2]))
  local radius = math.min(math.max(spread:max():item() / 2, plate.size[1] / 200), room)
  return { x = centre[1], y = centre[2], radius = radius, pressure = plate.inlet_pressure }
end

local function rig_of(path, plate, pixels)
  local vf, k1, k2 = util.unpack(plate.fabric:median(1):totable())
  return check.within(path .. " needs a rig of its own", read_rig, {
    name = "PAM-RTM plate",
    plate = { width = plate.size[1], height = plate.size[2], cavity = plate.thickness:median():item() },
    inlet = inlet_of(plate),
    camera = {
      pixel = math.max(plate.size[1], plate.size[2]) / pixels,
      frame_rate = 1000 / plate.arrival:masked(plate.arrival:is_finite()):max():item(),
    },
    fabric = { vf = vf, reference_vf = vf, k1 = k1, k2 = k2, k1_decay = 0, k2_decay = 0 },
    fluid = { viscosity = plate.viscosity },
  })
end

---Groups the triangles by fabric, ever more coarsely until a label can hold the groups. The largest is the base.
---@return weft.Tensor region by triangle, from 0
---@return number[][] properties each group's mean
local function regions_of(plate)
  local logs, areas, step = plate.fabric:maximum(1e-300):log(), plate.mesh:areas(), 1e-4
  while true do
    local groups, by_key, members = {}, {}, {}
    for triangle, row in ipairs(((logs - logs:min(1)) / step):round():to("i64"):totable()) do
      local key = table.concat(row, " ")
      groups[#groups + 1] = not by_key[key] and key or nil
      by_key[key] = by_key[key] or #groups
      members[triangle] = by_key[key]
    end
    if #groups <= REGIONS then
      local group = core.tensor(members, "i64")
      local sizes = areas:scatter_add(1, group, #groups)
      local order, means =
        sizes:neg():argsort(), (plate.fabric * areas:unsqueeze(2)):scatter_add(1, group, #groups) / sizes:unsqueeze(2)
      return order:argsort():take(1, group) - 1, means:take(1, order):totable()
    end
    step = 2 * step
  end
end

local function add_run(fields, position, path, plate, rig)
  local rows, columns = rig:grid()
  local pixel = rig.camera.pixel
  if math.abs(plate.size[1] - rig.plate.width) > pixel or math.abs(plate.size[2] - rig.plate.height) > pixel then
    check.fail_in_file(
      "%s is %.4g x %.4g m, which is not the plate of %s",
      path,
      plate.size[1],
      plate.size[2],
      tostring(rig)
    )
  end
  local sample = plate.mesh:sampler(plate.centred / pixel + { columns / 2, rows / 2, 0 }, rows, columns)
  local region, properties = regions_of(plate)
  local base = properties[1]
  local plan =
    { vf = base[1], kx = base[2], ky = base[3], pressure = plate.inlet_pressure, viscosity = plate.viscosity }
  fields.layup[position] = util.merge(layup.complete(path, rig, plan), { masked_patches = #properties - 1 })
  for number = 1, REGIONS do
    properties[number] = properties[number] or base
  end
  fields.name[position] = path:match("[^/]*$"):gsub("%.[^.]*$", "")
  fields.arrival[position] = ops.where(rig:hidden(), 0 / 0, sample(plate.arrival))
  fields.region[position], fields.properties[position] = sample(region, true):to "u8", properties
end

---Reads PAM-RTM results as labelled runs. Without a rig, one is made from the first file, `pixels` long.
---@param source string|string[] a file, a folder or a list of files
---@param options? { rig?: weft.Rig|string, pixels?: integer }
---@return weft.DataSet
return function(source, options)
  options = check.options(WHERE, options, { rig = "any?", pixels = { "count", 128 } })
  local paths = paths_in(source)
  local first = read_plate(check.value(WHERE, "the first file", paths[1], "text"))
  local rig = options.rig and read_rig(options.rig) or rig_of(paths[1], first, options.pixels)
  local fields = {
    name = {},
    layup = {},
    arrival = core.zeros({ #paths, rig:grid() }, "f32"),
    region = core.zeros({ #paths, rig:grid() }, "u8"),
    properties = core.zeros({ #paths, REGIONS, 3 }, "f32"),
  }
  for position, path in ipairs(paths) do
    core.scope(function()
      add_run(fields, position, path, position == 1 and first or read_plate(path), rig)
    end)
  end
  return simulate.run_set(fields.layup, fields, { rig = rig, origin = "synthetic" })
end
