-- A rectangular plate with a line inlet at x = 0 and an open vent opposite: what its preform may be like, its fill, and
-- its fit to a pressure log.
--
-- Pressures fix only the mobility, which is permeability over viscosity and the plate's typical porosity.
local check = require "weft.check"
local condense = require "weft.rtm.inverse.readings"
local core = require "weft.native"
local create = require "weft.create"
local fill = require "weft.rtm.fill"
local meshes = require "weft.mesh"
local new_fit = require "weft.rtm.inverse.plate_fit"
local new_log = require "weft.rtm.inverse.log"
local posterior = require "weft.rtm.inverse.posterior"
local search = require "weft.optim.search"
local util = require "weft.util"

local F64 = { dtype = "f64" }
local BROAD, FINE = 0.27, 0.083 -- the sizes of features, as shares of the plate's mean side
local END_WIDTH, RIM_WIDTH = 1 / 30, 1 / 24 -- shares of the length and the width
local TYPICAL_GAP = 0.015 -- of the width
local POROSITY_EXPONENT = 0.15 -- compaction that halves the permeability takes a tenth off the porosity
local POROSITY, TRAP_DEPTH = 0.2, 1e6

---@class weft.PlatePreform
---@field mobility weft.Tensor {rows, columns}, along x, in m²/(Pa s); x grows with the column and y with the row
---@field gaps weft.Tensor {2, columns}: race tracking at y = 0 and at the far side, in m³/(Pa s)
---@field anisotropy weft.Tensor|number the mobility along y over that along x
---@field porosity weft.Tensor {rows, columns}, over the typical one

---@class weft.LinePlate
---@field size number[] the length and the width, in m
---@field cells integer[] along x and along y
---@field unknowns weft.Unknown[] the prior
---@field package x table
---@field package y table
---@field package mesh weft.Mesh
---@field package spectra table<string, weft.Tensor>
local Plate = {}
Plate.__index = Plate

---Cosines over an axis and a margin beyond it, which keeps the variance even; and each cell's share in the two borders.
local function axis_of(length, cells, modes, border)
  local centres = (create.range(1, cells, F64) - 0.5) / cells
  local waves = create.range(0, modes - 1, F64) * (math.pi / 1.5)
  local basis = (waves:unsqueeze(2) * (centres + 0.25)):cos() * math.sqrt(2)
  basis[1] = 1
  local inside = ((border - centres) * cells + 0.5):clamp(0, 1)
  return { basis = basis, squares = (waves / length):square(), borders = core.methods.stack { inside, inside:flip(1) } }
end

---The weights of the cosines in a Matérn 3/2 field of unit variance.
local function spectrum(squares, size)
  local power = (1 + squares * size ^ 2 / 3) ^ -(1.5 + squares:rank() / 2)
  return (power / power:sum()):sqrt()
end

---The preform for given values of the unknowns.
---@param values table<string, weft.Tensor>
---@param mobility number the typical one, in m²/(Pa s)
---@return weft.PlatePreform
function Plate:preform(values, mobility)
  local x, y, spectra = self.x, self.y, self.spectra
  local fabric = y.basis:transpose():matmul(values.broad * spectra.broad + values.fine * spectra.fine):matmul(x.basis)
  local rims = y.borders:transpose():matmul((values.rims * spectra.along):matmul(x.basis))
  local ends = (values.ends * spectra.across):matmul(y.basis):transpose():matmul(x.borders)
  local gaps = (values.gaps * spectra.along):matmul(x.basis)
  return {
    mobility = (values.mean + fabric + rims + ends):clamp(-7, 7):exp() * mobility,
    gaps = gaps:clamp(-12, 12):exp() * (mobility * TYPICAL_GAP * self.size[2]),
    anisotropy = values.anisotropy:exp(),
    porosity = (fabric * POROSITY_EXPONENT):exp(),
  }
end

---A preform from the prior.
---@param generator weft.Generator
---@param mobility number the typical one, in m²/(Pa s)
---@return weft.PlatePreform
function Plate:draw(generator, mobility)
  local values = {}
  for _, unknown in ipairs(self.unknowns) do
    values[unknown.name] = generator:randn(unknown.shape, F64) * unknown.deviation
  end
  return self:preform(values, mobility)
end

local function fill_from_line(mesh, log, preform)
  local inlet = { nodes = mesh.nodes:select(2, 1):eq(0), times = log.times, pressure = log.inlet }
  return fill(util.merge(preform, { mesh = mesh, inlets = { inlet }, sensors = log.positions, times = log.times }))
end

---The pressures {times, sensors} in Pa that the sensors of `log` would read in this preform, under its inlet pressure.
---@param preform weft.PlatePreform
---@param log { times: weft.Tensor, inlet: weft.Tensor, positions: weft.Tensor }
---@return weft.Tensor
function Plate:pressures(preform, log)
  local columns, rows = util.unpack(self.cells)
  -- The last column of cells is a deep resin trap, which keeps the vent at zero pressure.
  local function by_triangle(values, in_trap)
    return values:expand(rows, columns, 2):pad(2, 0, 1, in_trap):flatten()
  end
  local mobility, porosity = preform.mobility:unsqueeze(3), preform.porosity:unsqueeze(3):minimum(4)
  -- A gap adds to the triangle that has a side on the plate's edge, and so to that side alone.
  local gaps = (preform.gaps * (2 * rows / self.size[2])):reshape(2, 1, columns, 1)
  local racing = gaps[1]:pad(1, 0, rows - 1):pad(3, 0, 1) + gaps[2]:pad(1, rows - 1, 0):pad(3, 1, 0)
  local shut = mobility:min():item() * 1e-3 / TRAP_DEPTH
  return fill_from_line(self.mesh, log, {
    kx = by_triangle(mobility + racing, shut),
    ky = by_triangle(mobility * preform.anisotropy, shut),
    vf = 1 - POROSITY * by_triangle(porosity, 1),
    thickness = by_triangle(core.tensor(1, "f64"), TRAP_DEPTH),
    viscosity = 1 / POROSITY,
    quiet = true,
  }).pressures --[[@as weft.Tensor]]
end

---A map of this plate's cells as one of a coarser plate's, by geometric means.
---@param map weft.Tensor {rows, columns}
---@param coarse weft.LinePlate
---@return weft.Tensor
function Plate:coarsen(map, coarse)
  local columns, rows = util.unpack(coarse.cells)
  return map:log():reshape(rows, self.cells[2] / rows, columns, self.cells[1] / columns):mean({ 2, 4 }):exp()
end

---@class weft.SyntheticInjection
---@field positions weft.Tensor {sensors, 2}, in m
---@field mobility number in m²/(Pa s)
---@field pressure number in Pa
---@field rows integer
---@field generator weft.Generator

---A synthetic log of this preform at a constant inlet pressure, until a uniform plate of `mobility` would be full.
---Each sensor lies about 1 mm off its position, its gain is 0.5% off, and its noise is 0.5% of the inlet pressure.
---@param preform weft.PlatePreform
---@param options weft.SyntheticInjection
---@return weft.PressureLog
function Plate:log(preform, options)
  local rules =
    { positions = "tensor", mobility = "positive", pressure = "positive", rows = "count", generator = "table" }
  options = check.options("plate:log", options, rules)
  local fill_time = self.size[1] ^ 2 / (2 * options.mobility * options.pressure)
  local generator, count = options.generator, #options.positions
  local log = { times = create.linspace(0, fill_time, options.rows, F64) }
  log.inlet = create.full({ options.rows }, options.pressure, F64)
  log.positions = (options.positions + 1e-3 * generator:randn(count, 2, F64)):maximum(0):minimum(self.size)
  local noise = 0.005 * options.pressure * generator:randn(options.rows, count, F64)
  log.pressures = self:pressures(preform, log) * (1 + 0.005 * generator:randn(count, F64)) + noise
  log.positions = options.positions
  return new_log(log)
end

---The fill of a uniform preform, with the sensors and the inlet pressure of `log`.
---@param mobility number in m²/(Pa s)
---@param log weft.PressureLog
---@return weft.FillResult
function Plate:uniform(mobility, log)
  local mesh = meshes.grid { size = self.size, cells = { 200, 1 } }
  return fill_from_line(mesh, log, { kx = mobility, vf = 0, thickness = 1, viscosity = 1 })
end

---The uniform mobility that best fits a log until the front reaches the vent, and the RMS error that it leaves.
---@param log weft.PressureLog
---@return number mobility in m²/(Pa s)
---@return number rms in Pa
function Plate:fit_uniform(log)
  local outside = (log.positions:lt(0):either(log.positions:gt(self.size))):sum(2):nonzero()
  if #outside > 0 then
    local x, y = util.unpack(log.positions[outside[1]]:totable())
    check.fail("the sensor at (%g, %g) m lies outside the plate of %g x %g m", x, y, util.unpack(self.size))
  end
  local filling_at_the_end = self.size[1] ^ 2 / (2 * log.inlet:mean():item() * log.times[-1])
  return search(function(mobility)
    return core.scope(function()
      local uniform = self:uniform(mobility, log)
      return log:errors(uniform.pressures, uniform.fill_time):square():mean():sqrt():item()
    end)
  end, { range = { filling_at_the_end / 100, filling_at_the_end * 30 }, log = true, tolerance = 1e-5 })
end

---The most probable preform given a log, and its uncertainty. It uses the log until a uniform plate would be full.
---@param log weft.PressureLog
---@return weft.PlateFit
function Plate:fit(log)
  local mobility = self:fit_uniform(log)
  local fill_time = self:uniform(mobility, log).fill_time
  local readings = condense(log, self.size[1], fill_time)
  local found = posterior {
    unknowns = self.unknowns,
    errors = readings.errors,
    residuals = function(values)
      return readings.residuals(self:pressures(self:preform(values, mobility), readings.log))
    end,
  }
  return new_fit(self, log, found, mobility, fill_time)
end

---@class weft.LinePlateOptions
---@field size? number[] the length and the width in m
---@field around? weft.Tensor sensors' positions; a side that `size` leaves out has equal margins around them
---@field cells? integer|integer[] along x and along y; 30 x 24 by default

---A plate with a line inlet at x = 0 and an open vent opposite, with a prior for its preform.
---@param options weft.LinePlateOptions
---@return weft.LinePlate
return function(options)
  local rules = { size = { "table", {} }, around = "tensor?", cells = { "pair", { 30, 24 } } }
  options = check.options("rtm.line_plate", options, rules)
  local around = options.around and (options.around:min(1) + options.around:max(1)):totable() or {}
  local length = check.value("rtm.line_plate", "the length", options.size[1] or around[1], { "positive", unit = "m" })
  local width = check.value("rtm.line_plate", "the width", options.size[2] or around[2], { "positive", unit = "m" })
  local columns, rows = util.unpack(options.cells)
  local modes, side = math.max(columns, rows), math.sqrt(length * width)
  local x, y = axis_of(length, columns, modes, END_WIDTH), axis_of(width, rows, modes, RIM_WIDTH)
  local squares = y.squares:unsqueeze(2) + x.squares
  return setmetatable({
    size = { length, width },
    cells = { columns, rows },
    x = x,
    y = y,
    mesh = meshes.grid { size = { length * (columns + 1) / columns, width }, cells = { columns + 1, rows } },
    spectra = {
      broad = spectrum(squares, BROAD * side),
      fine = spectrum(squares, FINE * side),
      along = spectrum(x.squares, BROAD * side),
      across = spectrum(y.squares, BROAD * side),
    },
    -- All act on logarithms. A cut edge or a seal makes the fabric along a border unlike the rest.
    unknowns = {
      { name = "mean", shape = {}, deviation = 0.3 },
      { name = "anisotropy", shape = {}, deviation = 0.3 },
      { name = "broad", shape = { modes, modes }, deviation = 0.25, range = { 0.05, 1.5 } },
      -- Sensors hardly see fine features, so their silence must not narrow the intervals.
      { name = "fine", shape = { modes, modes }, deviation = 0.2, range = { 0.2, 1.5 } },
      { name = "rims", shape = { 2, modes }, deviation = 0.5, range = { 0.1, 1.5 } },
      { name = "ends", shape = { 2, modes }, deviation = 0.4, range = { 0.1, 1.5 } },
      { name = "gaps", shape = { 2, modes }, deviation = 3 },
    },
  }, Plate)
end
