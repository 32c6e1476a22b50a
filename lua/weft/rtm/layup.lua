-- A lay-up is one preform's plan: its base fabric and its patches. This turns plans into the regions that the
-- simulator paints, and into labels.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local layup = {}

layup.MOST_PATCHES = 15
layup.SHAPES = { "rectangle", "circle", "ellipse" }
local SHAPE_CODES = { rectangle = 1, circle = 2, ellipse = 2 }
local CHANNEL_POROSITY = 0.96

---A gap beside a patch, along which resin races.
---@class weft.Channel
---@field width number in m
---@field permeability number in m²

---@class weft.Patch
---@field shape? "rectangle"|"circle"|"ellipse"
---@field x number of its centre, in m
---@field y number
---@field width number
---@field height? number the width by default
---@field vf? number the base fabric's by default
---@field turn? number of its plies from the base fabric, in degrees
---@field kx? number in m²; from the fabric law by default, like ky
---@field ky? number
---@field kxy? number
---@field channels? weft.Channel[] left, right, top and bottom; one serves all sides

---@class weft.Layup
---@field vf? number the middle of the rig's range by default, like the pressure and the viscosity
---@field kx? number
---@field ky? number
---@field kxy? number
---@field pressure? number
---@field viscosity? number
---@field patches? weft.Patch[]
---@field masked_patches? integer how many patches a mask image gives, in place of `patches`

local FABRIC =
  { vf = "fraction?", kx = { "positive?", unit = "m²" }, ky = { "positive?", unit = "m²" }, kxy = "number?" }
local LAYUP = util.merge(
  FABRIC,
  { pressure = { "positive?", unit = "Pa" }, viscosity = { "positive?", unit = "Pa s" }, patches = { "list", {} } }
)
local PATCH = util.merge(FABRIC, {
  shape = { layup.SHAPES, "rectangle" },
  x = { "number", unit = "m" },
  y = { "number", unit = "m" },
  width = { "positive", unit = "m" },
  height = { "positive?", unit = "m" },
  turn = { "number", 0 },
  channels = { "list", {} },
})
local CHANNEL = { width = { "size", unit = "m" }, permeability = { "positive", unit = "m²" } }

local function complete_fabric(where, rig, part, default_vf)
  part.vf = part.vf or default_vf
  local kx, ky, kxy = rig:permeability(part.vf, part.turn)
  part.kxy = part.kxy or kxy * math.sqrt((part.kx or kx) * (part.ky or ky) / (kx * ky))
  part.kx, part.ky = part.kx or kx, part.ky or ky
  if part.kxy ^ 2 >= part.kx * part.ky then
    check.fail("%s: kxy must be smaller than the square root of kx times ky", where)
  end
  return part
end

---The fibre volume fraction of a stack of plies: layers × areal weight / (cavity × fibre density).
---@param options { layers: number, areal_weight: number, cavity: number, density: number } in kg/m², m and kg/m³
---@return number
function layup.fibre_fraction(options)
  options = check.options("rtm.fibre_fraction", options, {
    layers = "positive",
    areal_weight = { "positive", unit = "kg/m²" },
    cavity = { "positive", unit = "m" },
    density = { "positive", unit = "kg/m³" },
  })
  local vf = options.layers * options.areal_weight / (options.cavity * options.density)
  if vf >= 1 or vf < 0.01 then
    check.fail("rtm.fibre_fraction: Vf comes to %.3g; are the values in kg/m², m and kg/m³?", vf)
  end
  return vf
end

local function middle(range)
  return (range[1] + range[2]) / 2
end

---Checks a plan, and returns a copy with all defaults filled in.
---@param where string
---@param rig weft.Rig
---@param given weft.Layup
---@return weft.Layup
function layup.complete(where, rig, given)
  local plan = complete_fabric(where, rig, check.options(where, given, LAYUP), middle(rig.fabric.vf))
  plan.pressure, plan.viscosity =
    plan.pressure or middle(rig.inlet.pressure), plan.viscosity or middle(rig.fluid.viscosity)
  if #plan.patches > layup.MOST_PATCHES then
    check.fail("%s: a preform can have at most %d patches, got %d", where, layup.MOST_PATCHES, #plan.patches)
  end
  plan.patches = util.map(plan.patches, function(patch, number)
    local here = ("%s: patch %d"):format(where, number)
    patch = complete_fabric(here, rig, check.options(here, patch, PATCH), plan.vf)
    patch.height = patch.height or patch.width
    if
      math.abs(patch.x) - patch.width / 2 >= rig.plate.width / 2
      or math.abs(patch.y) - patch.height / 2 >= rig.plate.height / 2
    then
      check.fail("%s lies outside the plate; positions count from the plate's centre", here)
    elseif #patch.channels > 1 and (#patch.channels ~= 4 or patch.shape ~= "rectangle") then
      check.fail("%s: give one channel, or four for a rectangle", here)
    end
    patch.channels = util.map(patch.channels, function(channel)
      return check.options(here .. ": channel", channel, CHANNEL)
    end)
    return patch
  end)
  return plan
end

-- A region is { shape, x, y, width, height, porosity, kxx, kyy, kxy }, as csrc/sim/plate.h has it.
local NO_REGION = { 0, 0, 0, 0, 0, 1, 1, 1, 0 }

local function fabric_region(part)
  return {
    SHAPE_CODES[part.shape] or 0,
    part.x or 0,
    part.y or 0,
    part.width or 0,
    part.height or 0,
    1 - part.vf,
    part.kx,
    part.ky,
    part.kxy or 0,
  }
end

local function add_channels(regions, patch)
  local channels, x, y, width, height = patch.channels, patch.x, patch.y, patch.width, patch.height
  local function add(channel, ...)
    local region = { SHAPE_CODES[patch.shape], ... }
    region[6], region[7], region[8], region[9] = CHANNEL_POROSITY, channel.permeability, channel.permeability, 0
    regions[#regions + 1] = region
  end
  if #channels == 1 then -- a larger shape under the patch
    add(channels[1], x, y, width + 2 * channels[1].width, height + 2 * channels[1].width)
  elseif #channels == 4 then
    local left, right, top, bottom = channels[1].width, channels[2].width, channels[3].width, channels[4].width
    add(channels[1], x - (width + left) / 2, y, left, height)
    add(channels[2], x + (width + right) / 2, y, right, height)
    add(channels[3], x + (right - left) / 2, y - (height + top) / 2, width + left + right, top)
    add(channels[4], x + (right - left) / 2, y + (height + bottom) / 2, width + left + right, bottom)
  end
end

---The arguments that the core's painter and simulator share.
---@param rig weft.Rig
---@param plans weft.Layup[] complete ones
---@param with_channels boolean
---@return table
function layup.plates(rig, plans, with_channels)
  local most = 1
  local lists = util.map(plans, function(plan)
    local regions = { fabric_region(plan) }
    for _, patch in ipairs(plan.patches) do
      if with_channels then
        add_channels(regions, patch)
      end
      regions[#regions + 1] = fabric_region(patch)
    end
    most = math.max(most, #regions)
    return regions
  end)
  for _, regions in ipairs(lists) do
    for number = #regions + 1, most do
      regions[number] = NO_REGION
    end
  end
  local rows, columns = rig:grid()
  return { rows = rows, columns = columns, pixel = rig.camera.pixel, regions = lists }
end

---Labels in compact form: `region` {runs, rows, columns} is 0 in the base fabric and k in patch k, and `properties`
---{runs, 16, 3} holds Vf, kx and ky of the base and then of each patch.
---@param rig weft.Rig
---@param plans weft.Layup[] complete ones
---@return weft.Tensor region
---@return weft.Tensor properties
function layup.labels(rig, plans)
  local properties = util.map(plans, function(plan)
    local rows = {}
    for number = 0, layup.MOST_PATCHES do
      local part = plan.patches[number] or plan
      rows[number + 1] = { part.vf, part.kx, part.ky }
    end
    return rows
  end)
  return core.paint_plates(layup.plates(rig, plans, false)), core.tensor(properties)
end

---Looks each pixel's region up in `properties`, which may have any number of channels.
---@param region weft.Tensor
---@param properties weft.Tensor
---@return weft.Tensor
function layup.look_up(region, properties)
  local runs, rows, columns = util.unpack(region:shape())
  local positions = region + (core.count_up(runs) * properties:size(2) + 1):reshape(runs, 1, 1)
  return properties
    :reshape(-1, properties:size(3))
    :take(1, positions:flatten())
    :reshape(runs, rows, columns, properties:size(3))
end

---The label maps {runs, rows, columns, 3} of labelled runs or of a batch: Vf, kx and ky in SI units.
---@param runs weft.DataSet|table
---@return weft.Tensor
function layup.maps(runs)
  if type(runs) ~= "table" or not runs.region then
    check.fail "rtm.labels: expected runs that have labels"
  end
  return layup.look_up(runs.region, runs.properties)
end

return layup
