-- The terms of Eq. 10 for either model, in °C and °C/s.
--
-- A model is called as model(batch, pixels, frame_count, code), and returns the function from points at those pixels to
-- their temperatures. If it has `encode`, that gives the code, which is shared by all the terms.
local core = require "weft.native"
local pinn = require "weft.pinn"
local points_of = require "weft.thermal.points"
local process = require "weft.thermal.process"
local util = require "weft.util"

local ops = core.ops
local losses = {}

local AXES, STEFAN_BOLTZMANN, KELVIN = { "x", "y", "z", "t" }, 5.670374e-8, 273.15
-- Contact starts as a discontinuity, which no smooth network can follow, so the physics is held from this time on.
local EARLIEST = 0.1
local CANDIDATES, MOULD_MARGIN = 2, 4

---One training step's view of a batch.
---@class weft.Probe
---@field batch table
---@field generator weft.Generator
---@field focus number the share of points that lie in the mould's bounding box
---@field field fun(pixels: weft.Tensor): function
---@field on_nodes? boolean

---@param model weft.Layer
---@param batch table
---@param frame_count integer
---@param settings { generator: weft.Generator, focus: number }
---@return weft.Probe
function losses.probe(model, batch, frame_count, settings)
  local code = model.encode and model:encode(batch, frame_count)
  return util.merge(settings, {
    batch = batch,
    on_nodes = model.on_nodes,
    field = function(pixels)
      return model(batch, pixels, frame_count, code)
    end,
  })
end

local function draw_pixels(probe, count)
  local batch, rows, columns = probe.batch, points_of.grid(probe.batch)
  local last, cases = core.tensor { columns - 1, rows - 1 }, #batch.polygon
  local corners = core.tensor(util.map(batch.polygon, function(polygon)
    return { process.bounds(polygon) }
  end)) / core.tensor(batch.side):reshape(cases, 1, 1) * last
  local near = probe.generator:rand(cases, count, 1):lt(probe.focus)
  local low = ops.where(near, (corners:narrow(2, 1, 1) - MOULD_MARGIN):maximum(0), 0)
  local high = ops.where(near, (corners:narrow(2, 2, 1) + MOULD_MARGIN):minimum(last), last)
  local place = (low + (high - low + 1) * probe.generator:rand(cases, count, 2)):floor():minimum(last):to "i64"
  return place:select(3, 2) * columns + place:select(3, 1) + 1
end

---Which of a case's times and heights each term may see. H/4 and 3H/4 are seen at t = 0 only.
local function choices_of(heights, term)
  local choices = {}
  for time = 1, #process.TIMES do
    for place, height in ipairs(heights) do
      local seen = term == "initial" and time == 1
        or term == "boundary" and height % 1 == 0
        or term == "supervised" and (height == 0.5 or #heights == 1)
      choices[#choices + 1] = seen and { (time - 1) * #heights + place - 1, height, process.TIMES[time] } or nil
    end
  end
  return core.tensor(choices, "f64"):keep()
end

local TERMS = { "supervised", "initial", "boundary" }
local known_choices = setmetatable({}, { __mode = "k" })

---Prediction minus truth at `counts[term]` random points of each case, by term; 0 where the truth has a gap.
---@param probe weft.Probe
---@param counts { supervised: integer, initial: integer, boundary: integer }
---@return table<string, weft.Tensor>
function losses.data_errors(probe, counts)
  local batch, rows, columns = probe.batch, points_of.grid(probe.batch)
  local pixels, truths = draw_pixels(probe, counts.supervised + counts.initial + counts.boundary), {}
  local drawn = core.methods.stack(util.map(batch.heights, function(heights, case)
    known_choices[heights] = known_choices[heights]
      or util.map(TERMS, function(term)
        return choices_of(heights, term)
      end)
    local chosen = ops.concat(util.map(known_choices[heights], function(choices, term)
      return choices:take(1, (probe.generator:rand(counts[TERMS[term]], { dtype = "f64" }) * #choices):floor() + 1)
    end))
    truths[case] = batch.temperature[case]:flatten():take(1, chosen:select(2, 1) * (rows * columns) + pixels[case])
    return chosen
  end))
  local truth = core.methods.stack(truths)
  local predicted =
    probe.field(pixels)(points_of.at(batch, pixels, drawn:select(3, 2), drawn:select(3, 3))):reshape(truth:shape())
  local errors, by_term, first = ops.where(truth:eq(truth), predicted - truth, 0), {}, 1
  for _, term in ipairs(TERMS) do
    by_term[term], first = errors:narrow(2, first, counts[term]), first + counts[term]
  end
  return by_term
end

local function draw_times(probe, pixels)
  return EARLIEST + (process.DURATION - EARLIEST) * probe.generator:rand(pixels:shape())
end

---The sum of the temperatures at the four neighbouring nodes. The sheet's insulated edges act as mirrors.
local function neighbour_sum(probe, pixels, heights, times)
  local batch, rows, columns = probe.batch, points_of.grid(probe.batch)
  local row, column = points_of.row_and_column(batch, pixels)
  local function mirrored(position, steps, count)
    local moved = (position:unsqueeze(2) + core.tensor(steps):unsqueeze(2)):abs()
    return count - 1 - (count - 1 - moved):abs()
  end
  row, column = mirrored(row, { -1, 1, 0, 0 }, rows), mirrored(column, { 0, 0, -1, 1 }, columns)
  local around = (row * columns + column + 1):flatten(2)
  local function repeated(values)
    return ops.concat({ values, values, values, values }, 2)
  end
  local temperatures = probe.field(around)(points_of.at(batch, around, repeated(heights), repeated(times)))
  return temperatures:reshape(#pixels, 4, -1):sum(2):reshape(-1, 1)
end

---dT/dt - α ∇²T at the given points, as {cases, m}, with each case's true properties.
---@param probe weft.Probe
---@param pixels weft.Tensor
---@param heights weft.Tensor
---@param times weft.Tensor
---@return weft.Tensor
function losses.residual(probe, pixels, heights, times)
  local batch = probe.batch
  local through, capacity, along = pinn.columns(points_of.by_case(batch.actual, pixels))
  local heat = { t = 1, zz = -through / capacity }
  if not probe.on_nodes then
    heat.xx, heat.yy = -along / capacity, -along / capacity
  end
  local found =
    pinn.derivatives(probe.field(pixels), points_of.at(batch, pixels, heights, times), { heat = heat }, AXES)
  if probe.on_nodes then
    local pixel = points_of.by_case(batch.side, pixels) / (select(2, points_of.grid(batch)) - 1)
    found.heat = found.heat
      - along / capacity / pixel:square() * (neighbour_sum(probe, pixels, heights, times) - 4 * found.value)
  end
  return found.heat:reshape(pixels:shape())
end

---The residual at `count` random points of each case. If `adaptive`, they gather where the residual is large.
---@param probe weft.Probe
---@param count integer
---@param adaptive? boolean
---@return weft.Tensor
function losses.collocation(probe, count, adaptive)
  local pixels = draw_pixels(probe, adaptive and CANDIDATES * count or count)
  local heights, times = probe.generator:rand(pixels:shape()), draw_times(probe, pixels)
  if adaptive then
    local chosen =
      pinn.choose_by_residual(core.with_recording(false, losses.residual, probe, pixels, heights, times), count)
    pixels, heights, times = pixels:take(2, chosen), heights:take(2, chosen), times:take(2, chosen)
  end
  return losses.residual(probe, pixels, heights, times)
end

---How far each face is from its flux condition (Eq. 6), as the change in its temperature that would restore it. It is 0
---for experiments, whose true conditions are not known.
---@param probe weft.Probe
---@param count integer
---@return weft.Tensor
function losses.flux_errors(probe, count)
  local batch, pixels = probe.batch, draw_pixels(probe, count)
  local on_top, air = probe.generator:rand(pixels:shape()):lt(0.3):to "f32", process.AIR
  local found = pinn.derivatives(
    probe.field(pixels),
    points_of.at(batch, pixels, on_top, draw_times(probe, pixels)),
    { z = "z" },
    AXES
  )
  on_top = on_top:reshape(-1, 1)
  local conductivity, _, _, emissivity = pinn.columns(points_of.by_case(batch.actual, pixels))
  local _, coverage, conductance = pinn.columns(points_of.look_up(batch.contact, pixels))
  local touching, surface = coverage * (1 - on_top), found.value
  local radiated = STEFAN_BOLTZMANN
    * emissivity
    * ((surface + KELVIN):square():square() - (air.temperature + KELVIN) ^ 4)
  local leaving = touching * conductance * (surface - points_of.by_case(batch.mould_temperature, pixels))
    + (1 - touching) * (air.h * (surface - air.temperature) + radiated)
  local stiffness = touching * conductance + 4 * conductivity / points_of.by_case(batch.thickness, pixels)
  return (leaving + (2 * on_top - 1) * conductivity * found.z) / stiffness * points_of.by_case(batch.simulated, pixels)
end

return losses
