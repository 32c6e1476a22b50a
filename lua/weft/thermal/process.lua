-- The process that Elaarabi et al. model: a hot sheet cools in air for 2 s, and then lies on a mould for 10 s.
-- Simulations and experiments both become cases of it; docs/thermal.md lists their fields.
local check = require "weft.check"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local images = require "weft.thermal.images"
local materials = require "weft.thermal.material"
local set = require "weft.data.set"
local simulate = require "weft.thermal.simulate"
local util = require "weft.util"

local process = {}

process.AIR = { h = 10, temperature = 26.85 }
process.MOULD_TEMPERATURE = { 25, 35 }
process.TRANSFER, process.DURATION = 2, 10
process.FRAME_TIMES = { 0, 0.5, 1, 1.5, 2 }
process.TIMES = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }
process.HEIGHTS = { 0, 0.25, 0.5, 0.75, 1 }
process.QUALITY_SIZE = { 91, 59 }
process.PRESETS = { "paper", "radiating" }

---An asymmetric mould of eight corners, 75 x 116 mm, in metres from the corner of its bounding box.
process.MOULD = {
  { 0, 0.012 },
  { 0.03, 0 },
  { 0.075, 0.008 },
  { 0.075, 0.052 },
  { 0.052, 0.07 },
  { 0.058, 0.116 },
  { 0.014, 0.108 },
  { 0, 0.064 },
}

---@param polygon number[][]|weft.Tensor
---@return number[] first the smallest x and y
---@return number[] last
function process.bounds(polygon)
  local corners = core.tensor(polygon, "f64")
  return corners:min(1):totable(), corners:max(1):totable()
end

---The material of a sheet, at `vf_factor` times its fibre fraction. Under the preset "paper" it does not radiate.
---@param source string|table a name, or what thermal.material takes
---@param preset string
---@param vf_factor? number
---@return table
function process.material(source, preset, vf_factor)
  local vf = materials.fibre_fraction(source)
  return materials.new(source, { vf = vf and vf * (vf_factor or 1), preset = preset == "paper" and preset or nil })
end

---One sheet on one mould.
---@class weft.Stamping
---@field size number the side of the square, in m
---@field material table
---@field thickness number
---@field polygon number[][]
---@field mould_temperature number
---@field quality weft.Tensor from 0 to 1, over the polygon's bounding box
---@field resistance number[] A and B of Eq. 3, in m² K / W

---The contact quality, and the conductance that Eq. 3 gives it, at the sheet's nodes.
---@param stamping weft.Stamping
---@param grid integer[] rows and columns
---@return weft.Tensor quality
---@return weft.Tensor conductance
function process.contact_on_sheet(stamping, grid)
  local first, last = process.bounds(stamping.polygon)
  local x, y = images.grid({ 0, 0 }, { stamping.size, stamping.size }, grid)
  local known = stamping.quality
  local quality = images.sample(
    known,
    (x - first[1]) / (last[1] - first[1]) * (known:size(2) - 1),
    (y - first[2]) / (last[2] - first[2]) * (known:size(1) - 1)
  )
  return quality, 1 / (stamping.resistance[1] * (1 - quality) + stamping.resistance[2])
end

---Simulates the transfer and the contact. Times count from the start of the transfer.
---@param stamping weft.Stamping
---@param initial weft.Tensor
---@param options { times: number[], heights: number[], transfer?: number, mould?: table, tolerance?: number }
---@return table
function process.simulate(stamping, initial, options)
  local _, conductance = process.contact_on_sheet(stamping, initial:shape())
  local air, transfer = process.AIR, options.transfer or process.TRANSFER
  local mould = util.merge(
    { h = conductance, temperature = stamping.mould_temperature, polygon = stamping.polygon, elsewhere = air },
    options.mould
  )
  return simulate {
    size = { stamping.size, stamping.size, stamping.thickness },
    material = stamping.material,
    initial = initial,
    stages = {
      { duration = transfer, top = air, bottom = air },
      { duration = options.times[#options.times] - transfer, top = air, bottom = mould },
    },
    times = options.times,
    heights = options.heights,
    tolerance = options.tolerance,
  }
end

---The conductivity, the heat capacity per volume, the in-plane conductivity and the emissivity.
---@param material weft.Material
---@return number[]
function process.constants_of(material)
  local along, through = material.in_plane_conductivity or material.conductivity, material.conductivity
  for _, value in ipairs { along, through, material.density, material.heat_capacity } do
    if type(value) ~= "number" or material.latent_heat then
      check.fail("%s: the temperature models and fits need properties that do not vary with temperature", material.name)
    end
  end
  return { through, material.density * material.heat_capacity, along, material.emissivity or 0 }
end

---One case. `nominal` is the material as a model may know it, and `stamping.material` the true one.
---@param stamping weft.Stamping
---@param fields table name, nominal, frames, temperature, heights and simulated
---@return table
function process.case(stamping, fields)
  local grid = { fields.frames:size(2), fields.frames:size(3) }
  local quality, conductance = process.contact_on_sheet(stamping, grid)
  local coverage = coverage_of(stamping.polygon, { stamping.size, stamping.size }, grid)
  return util.merge(fields, {
    material = fields.nominal.name,
    nominal = process.constants_of(fields.nominal),
    actual = process.constants_of(stamping.material),
    side = stamping.size,
    thickness = stamping.thickness,
    polygon = stamping.polygon,
    mould_temperature = stamping.mould_temperature,
    quality = stamping.quality,
    contact = core.methods.stack({ quality, coverage, conductance }, 3):to "f32",
  })
end

---Every field is a list, so that splitting and batching copy no temperatures.
---@param cases table[]
---@param info table
---@return weft.DataSet
function process.case_set(cases, info)
  local fields = {}
  for name in pairs(cases[1]) do
    fields[name] = util.map(cases, function(case)
      return case[name]
    end)
  end
  return set.new(fields, info)
end

return process
