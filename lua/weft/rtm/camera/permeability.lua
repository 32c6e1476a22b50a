-- K1, K2 and their direction from the ellipses of a radial injection.
local check = require "weft.check"
local core = require "weft.native"
local ellipses = require "weft.rtm.camera.ellipses"
local intervals = require "weft.rtm.camera.intervals"
local plot = require "weft.plot"
local set = require "weft.data.set"
local util = require "weft.util"

local bias, column = intervals.METHOD_BIAS, ellipses.column
local permeability = {}

local FEWEST_FRONTS, SECTORS, PERIODS = 6, 12, 4
local MOST_MISFIT, LEAST_R_SQUARED = 0.03, 0.995

---@class weft.Permeability
---@field name string
---@field vf number
---@field fronts integer how many were fitted
---@field k1? number in m²; nil, like the rest, if there are too few fronts
---@field k2? number
---@field angle? number of K1, in degrees from x towards y
---@field intervals? { k1: number[], k2: number[], angle: number[] } at 95%
---@field misfit? number the RMS distance of the fronts from their ellipses, as a share of their RMS radius
---@field r_squared? number of the ellipses' growth against time
---@field warning? string why the values should not be trusted

---Chan and Hwang's growth of the ellipses, and K2 / K1.
local function growth_of(fronts, inlet)
  local major, minor = column(fronts, "major"), column(fronts, "minor")
  -- Stretched to be isotropic, the flow conserves its second moment, which says how much of the round inlet remains.
  local remains = inlet ^ 2 * (2 - inlet ^ 2 / (major * minor))
  local long, short = major:square() - remains, minor:square() - remains
  local ratio = ((long * short):sum() / long:square():sum()):item()
  return ellipses.radial_growth((major * minor):sqrt(), inlet * (ratio ^ 0.25 + ratio ^ -0.25) / 2), ratio
end

---Log K1, log K2 and the angle. The line's intercept takes up the rise of the pressure, and any error in the start.
local function estimate(fronts, run)
  local growth, ratio = growth_of(fronts, run.inlet)
  local line = intervals.line(column(fronts, "time"), growth)
  local mean = math.log((1 - run.vf) * run.viscosity * line.slope / (4 * run.pressure))
  local angle =
    ellipses.mean_angle(column(fronts, "angle"), column(fronts, "major"):square() - column(fronts, "minor"):square())
  return { mean - math.log(ratio) / 2, mean + math.log(ratio) / 2, angle }, line, growth
end

---The fronts, fitted again without each of some sectors of equal flow.
local function without_sectors(fronts)
  local last, sets = fronts[#fronts], {}
  local cosine, sine = math.cos(math.rad(last.angle)), math.sin(math.rad(last.angle))
  local to_circle = { { cosine / last.major, -sine / last.minor }, { sine / last.major, cosine / last.minor } }
  for _, front in ipairs(fronts) do
    local round, terms = front.points:matmul(to_circle), ellipses.terms(front.points)
    local sectors = ((round:select(2, 2):atan2(round:select(2, 1)) / (2 * math.pi) + 0.5) * SECTORS):floor()
    for sector = 1, SECTORS do
      local weights = (front.weights * sectors:ne(sector - 1):unsqueeze(2)):sqrt()
      local solved, coefficients = pcall(core.ops.solve, terms * weights, weights)
      sets[sector] = sets[sector] or {}
      table.insert(sets[sector], util.merge(front, solved and ellipses.from_coefficients(coefficients) or nil))
    end
  end
  return sets
end

local function without_periods(fronts)
  local sets = {}
  for period = 1, PERIODS do
    sets[period] = {}
    for number, front in ipairs(fronts) do
      sets[period][#sets[period] + 1] = math.ceil(PERIODS * number / #fronts) ~= period and front or nil
    end
  end
  return sets
end

---The jackknife's squared half widths. Neighbouring points and frames share their errors, so whole blocks are left out.
local function squared_margins(sets, run, whole)
  local shifts = core.tensor(
    util.map(sets, function(fronts)
      local values = estimate(fronts, run)
      return { values[1], values[2], (values[3] - whole[3] + 90) % 180 - 90 }
    end),
    "f64"
  )
  return shifts:var(1) * ((#sets - 1) ^ 2 / #sets * intervals.factor(#sets - 1) ^ 2)
end

---The fronts of one run, up to the first that touches a labelled patch.
local function fronts_of(runs, position)
  local arrival = runs.arrival[position]
  local in_patch = runs.region and runs.region[position]:gt(0):both(arrival:is_finite())
  local latest = in_patch and core.ops.where(in_patch, arrival, math.huge):min():item()
  return ellipses.fit_fronts(arrival, runs.info.rig, latest),
    {
      vf = runs.layup[position].vf,
      pressure = runs.pressure[position],
      viscosity = runs.viscosity[position],
      inlet = runs.info.rig.inlet.radius,
    }
end

local function measure(runs, position)
  local fronts, run = fronts_of(runs, position)
  local result = { name = runs.name[position], vf = run.vf, fronts = #fronts }
  local values, line = {}, nil
  if #fronts >= FEWEST_FRONTS then
    values, line = estimate(fronts, run)
  end
  if not (line and util.is_finite(values[1])) then
    return util.merge(result, { warning = "too few growing fronts lie between the inlet and the first patch or edge" })
  end
  local squares = squared_margins(without_sectors(fronts), run, values)
    + squared_margins(without_periods(fronts), run, values)
  local margins = (squares + core.tensor({ bias.k, bias.k, bias.angle }):square()):sqrt():totable()
  local function range(number)
    return { math.exp(values[number] - margins[number]), math.exp(values[number] + margins[number]) }
  end
  local turn = math.min(margins[3], 90)
  result.k1, result.k2, result.angle = math.exp(values[1]), math.exp(values[2]), values[3]
  result.intervals = { k1 = range(1), k2 = range(2), angle = { values[3] - turn, values[3] + turn } }
  local areas = column(fronts, "major") * column(fronts, "minor")
  result.misfit = ((column(fronts, "misfit"):square() * areas):sum() / areas:sum()):sqrt():item()
  result.r_squared = line.r_squared
  result.warning = result.misfit > MOST_MISFIT
      and "the fronts are no ellipses about the inlet, so the preform is not uniform"
    or result.r_squared < LEAST_R_SQUARED and "the fronts do not grow as at a constant pressure and viscosity"
    or nil
  return result
end

local function check_runs(where, runs)
  if not set.is_set(runs) or not (runs.arrival and runs.info.rig) then
    check.fail("%s: expected runs, from rtm.read_runs or rtm.simulate", where)
  elseif not runs.layup then
    check.fail("%s: the runs need their Vf, which gives the porosity; read them with labels", where)
  elseif not runs.info.rig.inlet.radius then
    check.fail("%s: the rig's inlet is an edge, but ellipses need a round one", where)
  end
end

---Each run's principal permeabilities and their direction, from the fronts before the plate's edge or a labelled patch.
---@param runs weft.DataSet
---@return weft.Permeability[]
function permeability.measure(runs)
  check_runs("rtm.permeability", runs)
  return util.map(runs.name, function(_, position)
    return core.scope(measure, runs, position)
  end)
end

local function outline_of(front, inlet)
  local turn = core.count_up(90):to "f64" * (math.pi / 45)
  local along, across, angle = turn:cos() * front.major, turn:sin() * front.minor, math.rad(front.angle)
  local x, y = along * math.cos(angle) - across * math.sin(angle), along * math.sin(angle) + across * math.cos(angle)
  return { polygon = core.methods.stack({ x + inlet.x, y + inlet.y }, 2) * 1e3, colour = "red", dashed = true }
end

local function draw(runs, position)
  local rig, overlays = runs.info.rig, {}
  local fronts, run = fronts_of(runs, position)
  for number = #fronts, 1, -5 do
    overlays[#overlays + 1] = {
      x = (fronts[number].points:select(2, 1) + rig.inlet.x) * 1e3,
      y = (fronts[number].points:select(2, 2) + rig.inlet.y) * 1e3,
      dots = true,
      size = 1,
      colour = "black",
    }
    overlays[#overlays + 1] = outline_of(fronts[number], rig.inlet)
  end
  local width, height = 500 * rig.plate.width, 500 * rig.plate.height
  local panels = {
    plot.map {
      runs.arrival[position],
      title = "Arrival, with some fitted ellipses",
      unit = "s",
      x_label = "mm",
      extent = { -width, width, -height, height },
      overlays = overlays,
      width = 280,
    },
  }
  if #fronts >= FEWEST_FRONTS then
    local times, _, line, growth = column(fronts, "time"), estimate(fronts, run)
    panels[2] = plot.lines {
      { x = times, y = growth * 1e4, dots = true, line = false, label = "ellipses" },
      { x = times, y = (times * line.slope + line.intercept) * 1e4, label = "Darcy's law" },
      title = "Growth",
      x_label = "time (s)",
      y_label = "R² (2 ln(R/r) − 1) + r² (cm²)",
    }
  end
  return plot.panels(panels)
end

---One run's fronts with their ellipses, and the line from which its permeability comes.
---@param runs weft.DataSet
---@param position integer
---@return weft.Figure
function permeability.figure(runs, position)
  check_runs("rtm.ellipse_figure", runs)
  return core.scope(draw, runs, position)
end

return permeability
