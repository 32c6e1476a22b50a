-- The outcome of rtm.fill: its dry spots and warnings, its picture and its files.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local plot_mesh = require "weft.plot.mesh"
local record = require "weft.rtm.fill_gradient"
local util = require "weft.util"

---@class weft.DrySpot
---@field time number in s, when it was cut off from the last vent
---@field centre number[] x, y and z in m
---@field area number in m²
---@field nodes weft.Tensor

---@class weft.FillResult
---@field mesh weft.Mesh
---@field fill_time number when all but the dry spots is full; infinite if the inlets stop or the resin gels first
---@field complete boolean whether the whole part is full
---@field arrival weft.Tensor when each node's control volume is full; infinite for a node that stays dry
---@field half_full weft.Tensor when it is half full, which is when the front passes the node
---@field filled weft.Tensor the share of each node's pores that holds resin at the end
---@field filled_share number of the part's area
---@field dry_spots weft.DrySpot[]
---@field warnings string[]
---@field pressures? weft.Tensor {times, sensors}, in Pa
---@field peak_pressures weft.Tensor at each inlet, in Pa
---@field injected_volume number in m³, through the inlets
---@field pore_volume number in m³, without the control volumes of pressure inlets that are open from the start
---@field package preform table<string, weft.Tensor>
---@field package openings table[]
local Result = {}
Result.__index = Result

local function dry_spots_of(mesh, arrays, count)
  local spots = {}
  if count == 0 then
    return spots
  end
  local inside, dry_area = arrays.spot:nonzero(), arrays.area * (1 - arrays.filled)
  local numbers, points = arrays.spot:take(1, inside), mesh:points()
  for number = 1, count do
    local nodes = inside:masked(numbers:eq(number))
    local areas = dry_area:take(1, nodes)
    local area = areas:sum():item()
    local centre = ((points:take(1, nodes) * areas:unsqueeze(2)):sum(1) / area):totable()
    spots[number] = { time = arrays.spot_time[number], centre = centre, area = area, nodes = nodes }
  end
  return spots
end

local function warnings_of(self, context)
  local warnings, gel_time, known_until = {}, context.problem.stop_time, context.viscosity_known_until
  local state = ("with %.1f%% of the part filled"):format(math.floor(1000 * self.filled_share) / 10)
  if self.fill_time == math.huge then
    warnings[1] = gel_time < math.huge and ("the resin gels at %.4g s, %s"):format(gel_time, state)
      or "the inlets stop " .. state
  end
  if known_until and math.min(self.fill_time, gel_time) > known_until then
    warnings[#warnings + 1] = ("the viscosity is given only up to %.4g s, and was held from then on"):format(
      known_until
    )
  end
  local largest = self.dry_spots[1]
  for _, spot in ipairs(self.dry_spots) do
    largest = spot.area > largest.area and spot or largest
  end
  warnings[#warnings + 1] = largest
    and ("%s of %.3g cm² is cut off from every vent at %.4g s, around (%.4g, %.4g, %.4g) m"):format(
      #self.dry_spots == 1 and "a dry spot" or ("there are %d dry spots; the largest,"):format(#self.dry_spots),
      1e4 * largest.area,
      largest.time,
      util.unpack(largest.centre)
    )
  return warnings
end

---The time at which the front passes each place, with the inlets, the vents and what stays dry.
---@param options? { title?: string, view?: number[], width?: number, up_to?: number, contours?: integer|number[] }
---@return weft.Figure
function Result:figure(options)
  return plot_mesh(util.merge({
    mesh = self.mesh,
    values = self.half_full:detach(),
    title = "Arrival of the resin",
    unit = "time (s)",
    bands = true,
    missing = "dry",
    marks = self.openings,
  }, options))
end

---The advance of the resin, for `report:sequence`.
---@return { times: weft.Tensor, draw: fun(time: number): weft.Figure }
function Result:sequence()
  local last = self.half_full:masked(self.half_full:is_finite()):max():item()
  return {
    times = core.count_up(21):to "f64" * (last / 20),
    draw = function(time)
      return self:figure { up_to = time, title = "The resin" }
    end,
  }
end

---Writes a .vtu file for ParaView, or a .csv file with a row for each node. A time that never comes is left empty.
---@param path string
function Result:save(path)
  local fields = { filled = self.filled }
  for _, name in ipairs { "arrival", "half_full" } do
    fields[name .. "_s"] = core.ops.where(self[name]:is_finite(), self[name], 0 / 0)
  end
  local extension = files.extension(check.value("save", "the file name", path, "text"))
  if extension == "vtu" then
    local preform = self.preform
    local triangles = {
      kx_m2 = preform.kx,
      ky_m2 = preform.ky,
      angle_deg = preform.angle,
      vf = preform.vf,
      thickness_m = preform.thickness,
    }
    return self.mesh:save(path, { nodes = fields, triangles = triangles })
  elseif extension ~= "csv" then
    check.fail("save: the name must end in .vtu or .csv, got %s", path)
  end
  local points = self.mesh:points()
  files.save(path, {
    { "node", self.mesh.node_ids or core.count_up(#points) + 1 },
    { "x_m", points:select(2, 1) },
    { "y_m", points:select(2, 2) },
    { "z_m", points:select(2, 3) },
    { "arrival_s", fields.arrival_s },
    { "half_full_s", fields.half_full_s },
    { "filled", self.filled },
  })
end

function Result:__tostring()
  local outcome = self.complete and ("full after %.4g s"):format(self.fill_time) or "not full"
  return table.concat(
    { ("%s, with %.4g litres of resin"):format(outcome, 1e3 * self.injected_volume), util.unpack(self.warnings) },
    "; "
  )
end

---Takes what rtm.fill gave the core, and what the core returned.
---@return weft.FillResult
return function(context, arrays, fill_time, injected_volume, pore_volume, spot_count)
  local problem = context.problem
  local inlets = core.ops.concat(util.map(problem.inlets, function(inlet)
    return inlet.nodes
  end))
  local self = setmetatable({
    mesh = context.mesh,
    preform = context.preform,
    openings = { { label = "inlet", nodes = inlets }, problem.vents and { label = "vent", nodes = problem.vents } },
    fill_time = fill_time,
    complete = fill_time < math.huge and spot_count == 0,
    arrival = arrays.arrival,
    half_full = arrays.half_full,
    filled = arrays.filled:clamp(0, 1),
    dry_spots = dry_spots_of(context.mesh, arrays, spot_count),
    pressures = #problem.sensors > 0 and arrays.pressures or nil,
    peak_pressures = arrays.peak_pressures,
    injected_volume = injected_volume,
    pore_volume = pore_volume,
  }, Result)
  self.filled_share = ((arrays.filled * arrays.area):sum() / arrays.area:sum()):item()
  self.warnings = warnings_of(self, context)
  if arrays.history then
    record(self, problem.properties, arrays.history, context.preform.angle:requires_grad())
  end
  return self
end
