-- Mirror images of runs: as augmentation, as copies, and in the paper's split.
local check = require "weft.check"
local data = require "weft.data"
local set = require "weft.data.set"
local util = require "weft.util"

local mirror = {}

local IMAGE_FIELDS = { "arrival", "region" }

---@alias weft.Directions { x?: boolean, y?: boolean }

---The ways, besides leaving it alone, in which a run of this rig can be mirrored.
---@param rig weft.Rig
---@return weft.Directions[]
function mirror.allowed(rig)
  local symmetry, allowed = rig:symmetry(), {}
  for _, directions in ipairs { { x = true }, { y = true }, { x = true, y = true } } do
    if (symmetry.x or not directions.x) and (symmetry.y or not directions.y) then
      allowed[#allowed + 1] = directions
    end
  end
  return allowed
end

---@param images weft.Tensor {runs, rows, columns, ...}
---@param directions weft.Directions
---@return weft.Tensor
function mirror.images(images, directions)
  images = directions.x and images:flip(3) or images
  return directions.y and images:flip(2) or images
end

---Mirrors runs at random, with their labels, in the directions in which the rig is symmetric.
---@param rig weft.Rig
---@return weft.Augmentation
function mirror.augmentation(rig)
  local symmetry = rig:symmetry()
  return data.flip { fields = IMAGE_FIELDS, x = symmetry.x and 0.5 or 0, y = symmetry.y and 0.5 or 0 }
end

local function mirror_plan(plan, directions)
  local x_sign, y_sign = directions.x and -1 or 1, directions.y and -1 or 1
  local sides = { directions.x and 2 or 1, directions.x and 1 or 2, directions.y and 4 or 3, directions.y and 3 or 4 }
  local patches = util.map(plan.patches, function(patch)
    return util.merge(patch, {
      x = x_sign * patch.x,
      y = y_sign * patch.y,
      turn = x_sign * y_sign * patch.turn,
      kxy = x_sign * y_sign * patch.kxy,
      channels = util.map(patch.channels, function(channel, side)
        return #patch.channels == 4 and patch.channels[sides[side]] or channel
      end),
    })
  end)
  return util.merge(plan, { patches = patches, kxy = x_sign * y_sign * plan.kxy })
end

local function check_runs(where, runs)
  if not set.is_set(runs) or not runs.arrival or not runs.info.rig then
    check.fail("%s: expected runs, from rtm.read_runs or rtm.campaign", where)
  end
end

---Copies of runs, mirrored in x, in y or in both, with their labels and lay-ups. Their names end in _x, _y or _xy.
---@param runs weft.DataSet
---@param directions weft.Directions
---@return weft.DataSet
function mirror.runs(runs, directions)
  check_runs("rtm.mirror", runs)
  directions = check.options("rtm.mirror", directions, { x = "flag?", y = "flag?" })
  local symmetry, suffix, fields = runs.info.rig:symmetry(), "", {}
  for _, axis in ipairs { "x", "y" } do
    if directions[axis] and not symmetry[axis] then
      check.fail("rtm.mirror: the rig is not symmetric in %s, because of its inlet or its fabric's angle", axis)
    end
    suffix = directions[axis] and suffix .. axis or suffix
  end
  for name, field in pairs(runs.fields) do
    local is_image = type(field) ~= "table" and field:rank() > 2 and name ~= "properties"
    fields[name] = is_image and mirror.images(field, directions):clone() or nil
  end
  fields.name = util.map(runs.name, function(name)
    return suffix == "" and name or name .. "_" .. suffix
  end)
  fields.layup = runs.layup and util.map(runs.layup, function(plan)
    return mirror_plan(plan, directions)
  end)
  return runs:with(fields)
end

---Splits runs into those to learn from and those to score. By "run", the default, a share `test` of them is held out.
---By "paper", the test set is every run mirrored in both x and y, and the rest is the other three mirror images: no
---experiment is held out, and both parts have `info.mirrored` set, so that every score says so.
---@param runs weft.DataSet
---@param options? { by?: "run"|"paper", test?: number, seed?: integer } `test` is 0.25 by default
---@return weft.DataSet train
---@return weft.DataSet test
function mirror.split(runs, options)
  check_runs("rtm.split", runs)
  options = check.options(
    "rtm.split",
    options,
    { by = { { "run", "paper" }, "run" }, test = { "fraction", 0.25 }, seed = "integer?" }
  )
  if options.by == "run" then
    return runs:split { 1 - options.test, options.test, seed = options.seed }
  end
  runs = set.new(runs.fields, util.merge(runs.info, { mirrored = true }))
  local test = check.within("rtm.split", mirror.runs, runs, { x = true, y = true })
  return set.concat { runs, mirror.runs(runs, { x = true }), mirror.runs(runs, { y = true }) }, test
end

return mirror
