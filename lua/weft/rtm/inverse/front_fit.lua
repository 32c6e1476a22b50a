-- The parts of a fit of one map to one observed flow front: its unknowns, its simulation and its misfit.
--
-- The fit changes kx and ky, but not which pixels are patch: base fabric stays within the rig's windows, and a patch
-- outside them. So a patch that the first map missed or invented remains as misfit.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local create = require "weft.create"
local losses = require "weft.nn.losses"
local pixel_flow = require "weft.rtm.inverse.pixel_flow"
local plot = require "weft.plot"
local set = require "weft.data.set"
local util = require "weft.util"

local ops, WHERE = core.ops, "rtm.front_fit"
local COARSE_NODES, FIELD_VALUES = 8000, 600
local TIME_FLOOR = 0.03 -- of the last time; it is added to all times, as the earliest span only a few frames
local WINDOW_MARGIN = 0.02 -- in scaled values, for a rig that states no windows
local FIRST_GAP, FIRST_RAMP = 3, 0.02 -- times the base fabric's permeability; of the last time
local BASE_UNIT = 0.1 -- the base acts on every pixel, so it takes short steps
local EDGE_UNIT = 4 -- a patch's edge has few pixels and varies much, so its fields take longer steps

---@class weft.FrontFit
---@field unknowns table<string, weft.Tensor> logarithms of factors, all zero at first
---@field parameters weft.Tensor[] the same, as a list
---@field first_misfit number that of the first map
---@field windows number[][] the scaled ranges of base fabric, as weft.metrics takes them
---@field [string] any
local Fit = {}
Fit.__index = Fit

---The lowest and the highest Vf, kx and ky of base fabric.
local function windows_of(rig)
  local scale, vf = core.tensor(rig.scoring.scale, "f64"), rig.fabric.vf
  if rig.scoring.windows then
    local windows = core.tensor(rig.scoring.windows, "f64")
    return windows:select(2, 1) * scale, windows:select(2, 2) * scale
  end
  local low, high = { vf[1], rig:permeability(vf[2]) }, { vf[2], rig:permeability(vf[1]) }
  return -WINDOW_MARGIN * scale + { util.unpack(low, 1, 3) }, WINDOW_MARGIN * scale + { util.unpack(high, 1, 3) }
end

---Linear interpolation from `count` values to `pixels`, as a matrix.
local function interpolation(pixels, count)
  local places = core.count_up(pixels):to "f64" * ((count - 1) / (pixels - 1))
  return (1 - (places:unsqueeze(2) - core.count_up(count)):abs()):maximum(0)
end

---The pixels of a mask that touch its outside.
local function rim_of(mask)
  local outside = (1 - mask:to "f32"):reshape(1, mask:size(1), mask:size(2), 1):pad(2, 1, 1):pad(3, 1, 1)
  return mask:both(outside:max_pool2d(3, { stride = 1 }):reshape(mask:shape()):gt(0))
end

local function spread(self, field)
  return self.down:matmul(field):matmul(self.across)
end

---The permeability along x (channel 2) or y (channel 3), without the gaps.
local function fabric_of(self, channel)
  local unknowns, bounds = self.unknowns, self.bounds[channel]
  local in_patch = unknowns.patch[channel - 1] + spread(self, unknowns.lining) * self.lining * EDGE_UNIT
  -- A hard limit would leave base fabric that reaches it with no gradient to come back by.
  local low, high = util.unpack(bounds.window)
  local middle, reach = math.sqrt(low * high), math.log(high / low) / 2
  local place = bounds.place + (spread(self, unknowns.scatter) + unknowns.base[channel - 1] * BASE_UNIT) / reach
  local fabric = ops.where(self.is_patch, bounds.start * in_patch:exp(), middle * (place:tanh() * reach):exp())
  return fabric:maximum(bounds.low):minimum(bounds.high)
end

local function gaps_of(self)
  local logs = spread(self, self.unknowns.gaps) * EDGE_UNIT + self.unknowns.gap_mean
  return logs:clamp(-12, 6):exp() * self.first_gap * self.rim
end

---Up to the base fabric's permeability a gap counts as fabric, and beyond that as a channel.
local function coarse_exposure(self)
  local gaps = gaps_of(self)
  local as_fabric = gaps / (1 + gaps * (FIRST_GAP / self.first_gap))
  return self.coarse.exposure(self.vf, fabric_of(self, 2) + as_fabric, fabric_of(self, 3) + as_fabric, gaps - as_fabric)
end

---The logarithm of the time at which the front passes, after a pressure that rose evenly for a while.
local function log_times(self, exposure, ramp)
  local time = exposure * self.seconds_per_exposure
  ramp = ramp or self.unknowns.ramp:exp() * self.first_ramp
  return (ops.where(time:lt(ramp / 2), (2 * ramp * time + 1e-12):sqrt(), time + ramp / 2) + self.floor):log()
end

---Simulated less observed, and zero where nothing was measured. A dry pixel only says that the front came later.
local function residuals(self, simulated)
  local differences = simulated - self.observed
  return ops.where(self.is_wet, differences, differences:minimum(0) * self.is_dry)
end

local function rms(self, differences)
  return math.sqrt((differences:square():sum() / self.is_wet:sum()):item())
end

---The present map {rows, columns, 3} of Vf, kx and ky in SI units. Vf stays as it was.
---@return weft.Tensor
function Fit:maps()
  local channels = { self.vf }
  for channel = 2, 3 do
    local values, bounds = (fabric_of(self, channel) + gaps_of(self)):detach(), self.bounds[channel]
    local looks_like_base = values:ge(bounds.window[1] * 0.999):both(values:le(bounds.window[2] * 1.001))
    channels[channel] = ops.where(self.rim:both(looks_like_base), bounds.window[1] * 0.999, values)
  end
  return core.methods.stack(channels, 3)
end

---Simulates the present map on every pixel, and corrects the coarse simulation of `loss` to agree with that.
---@return number misfit the RMS relative error of the arrival times
function Fit:check()
  return core.scope(autodiff.no_grad, function()
    local maps = self:maps()
    local exposure = self.fine.exposure(self.vf, maps:select(3, 2), maps:select(3, 3))
    self.residuals:set(residuals(self, log_times(self, exposure)))
    self.weight:set(self.coarse.blocks(self.is_wet:either(self.residuals:ne(0)):to "f64"):mean { 2, 4 })
    local coarse = log_times(self, coarse_exposure(self))
    self.target:set(coarse - self.coarse.blocks(self.residuals):mean { 2, 4 } / self.weight:maximum(1e-9))
    return rms(self, self.residuals)
  end)
end

---The square of the misfit in percent, from a quick simulation on blocks of pixels. It has a gradient.
---@return weft.Tensor
function Fit:loss()
  local simulated = log_times(self, coarse_exposure(self))
  return losses.mse(simulated, self.target, { weight = self.weight }) * 1e4
end

---The misfit of the first map and that of the last `check`, beside the present kx and ky.
---@return weft.Figure
function Fit:figure()
  local maps = self:maps()
  local function misfit(title, differences)
    local shown = ops.where(self.is_wet:either(differences:ne(0)), 100 * differences, 0 / 0)
    return plot.map { shown, title = title, unit = "simulation late by (%)", diverging = true, range = { -15, 15 } }
  end
  return plot.panels {
    misfit("Misfit of the first map", self.first_residuals),
    misfit("Misfit of the refined map", self.residuals),
    plot.map { maps:select(3, 2), title = "Refined kx", unit = "m²", log = true },
    plot.map { maps:select(3, 3), title = "Refined ky", unit = "m²", log = true },
    columns = 2,
  }
end

local function read_front(self, runs, position)
  local arrival = runs.arrival[position]:to "f64"
  arrival = runs.completed and ops.where(runs.completed[position], 0 / 0, arrival) or arrival
  self.is_wet, self.is_dry = arrival:is_finite(), arrival:eq(math.huge)
  if not self.is_wet:any() then
    check.fail("%s: run %d has no pixel at which the front was seen", WHERE, position)
  end
  local last = arrival:masked(self.is_wet):max():item()
  self.floor, self.first_ramp = TIME_FLOOR * last, FIRST_RAMP * last
  self.observed = (ops.where(self.is_wet, arrival, last) + self.floor):log()
  self.seconds_per_exposure = runs.viscosity[position] / runs.pressure[position]
end

local function read_start(self, rig, start)
  local low, high = windows_of(rig)
  self.windows = (core.methods.stack({ low, high }) / rig.scoring.scale):transpose():totable()
  local below, above = start:lt(low), start:gt(high)
  self.vf, self.is_patch, self.bounds = start:select(3, 1), below:either(above):sum(3):gt(0), {}
  -- The rim carries the race tracking, which takes a pixel off the patch. The lining within makes up for that, and for
  -- an outline that is a little off, so that neither biases the patch's own values.
  local rim = rim_of(self.is_patch)
  self.rim = rim:both(below:either(above):narrow(3, 2, 2):sum(3):eq(2)) -- elsewhere a gap would change the outline
  self.lining = rim_of(self.is_patch:ne(rim))
  for channel = 2, 3 do
    local under, over, window = below:select(3, channel), above:select(3, channel), { low[channel], high[channel] }
    local values = start:select(3, channel)
    local place = (2 * (values / window[1]):log() / math.log(window[2] / window[1]) - 1):clamp(-0.98, 0.98)
    self.bounds[channel] = {
      place = ((1 + place) / (1 - place)):log() / 2, -- its tanh runs from -1 to 1 across the window
      start = values,
      window = window,
      low = ops.where(under, values / 100, ops.where(over, window[2], window[1]) * 1.001):minimum(values),
      high = ops.where(over, values * 100, ops.where(under, window[1], window[2]) * 0.999):maximum(values),
    }
  end
  self.first_gap = FIRST_GAP * math.max(high[2], high[3])
end

local function add_unknowns(self, rows, columns)
  local spacing = math.max(math.sqrt(rows * columns / FIELD_VALUES), 2)
  local field = { math.ceil(rows / spacing) + 1, math.ceil(columns / spacing) + 1 }
  self.down, self.across = interpolation(rows, field[1]), interpolation(columns, field[2]):transpose()
  local shapes = { scatter = field, lining = field, gaps = field, gap_mean = {}, ramp = {} }
  shapes.base, shapes.patch = { 2, 1 }, { 2, 1 }
  self.unknowns, self.parameters = {}, {}
  for number, name in ipairs(util.names(shapes)) do
    self.unknowns[name] = create.zeros(shapes[name], { dtype = "f64", grad = true })
    self.parameters[number] = self.unknowns[name]
  end
end

---Prepares the fit of a map to the front of one run. Hidden and completed pixels never count.
---@param runs weft.DataSet
---@param position integer
---@param start weft.Tensor the first map {rows, columns, 3} of Vf, kx and ky in SI units, as from rtm.predict
---@return weft.FrontFit
return function(runs, position, start)
  if not (set.is_set(runs) and runs.arrival and runs.info.rig) then
    check.fail("%s: expected runs, from rtm.read_runs or rtm.campaign", WHERE)
  end
  local rig, self = runs.info.rig, setmetatable({}, Fit)
  local rows, columns = rig:grid()
  local shape = util.shape_text(check.value(WHERE, "the first map", start, "tensor"):shape())
  if shape ~= util.shape_text { rows, columns, 3 } then
    check.fail("%s: the first map must have shape {%d, %d, 3}, got %s", WHERE, rows, columns, shape)
  elseif rig.fabric.angle % 90 ~= 0 then
    check.fail("%s: the fabric must lie along x or y, but the rig has it at %g°", WHERE, rig.fabric.angle)
  end
  start = start:detach():to "f64"
  read_front(self, runs, check.value(WHERE, "the run's position", position, "count"))
  read_start(self, rig, start)
  add_unknowns(self, rows, columns)
  local step = math.ceil(math.sqrt(rows * columns / COARSE_NODES))
  self.fine, self.coarse = pixel_flow(rig, 1), pixel_flow(rig, step)

  -- The pressure's rise is no fault of the first map, so its misfit is taken with the rise that suits it best.
  local exposure = self.fine.exposure(self.vf, start:select(3, 2), start:select(3, 3))
  self.first_misfit = math.huge
  for doublings = -5, 3, 0.5 do
    local differences = residuals(self, log_times(self, exposure, self.first_ramp * 2 ^ doublings))
    if rms(self, differences) < self.first_misfit then
      self.first_misfit, self.first_residuals = rms(self, differences), differences
    end
  end
  self.residuals = self.first_residuals:clone()
  self.weight = self.coarse.blocks(self.residuals):mean { 2, 4 }
  self.target = self.weight:clone()
  self:check()
  return self
end
