-- The rig's fabric law, fitted to the permeabilities of several runs.
local check = require "weft.check"
local ellipses = require "weft.rtm.camera.ellipses"
local intervals = require "weft.rtm.camera.intervals"
local plot = require "weft.plot"
local read_rig = require("weft.rtm.rig").read
local util = require "weft.util"

local column = ellipses.column
local LEAST_SPREAD, LEAST_RANGE, UPRIGHT = 0.02, 0.01, 0.5 -- of Vf; half of the rig's range of Vf; in degrees

---@class weft.FittedLaw
---@field rig weft.Rig the given one, with the fitted fabric
---@field runs weft.Permeability[] those without a warning, to which it was fitted
---@field intervals table<string, number[]> at 95%, by the fabric's field, where there are enough runs
---@field scatter { k1?: number, k2?: number } the standard deviation of log permeability about the law
---@field warnings string[]
local Law = {}
Law.__index = Law

---The runs' permeabilities against Vf, with the law.
---@return weft.Figure
function Law:figure()
  local fabric, chart = self.rig.fabric, { log_y = true, x_label = "Vf", y_label = "permeability (m²)" }
  for colour, name in ipairs { "k1", "k2" } do
    local function ends(side)
      return util.map(self.runs, function(run)
        return run.intervals[name][side]
      end)
    end
    local law = util.map(fabric.vf, function(vf)
      return fabric[name] * math.exp(-fabric[name .. "_decay"] * (vf - fabric.reference_vf))
    end)
    local points = { x = column(self.runs, "vf"), y = column(self.runs, name), low = ends(1), high = ends(2) }
    chart[#chart + 1] = util.merge(points, { dots = true, line = false, colour = colour, label = name:upper() })
    chart[#chart + 1] = { x = fabric.vf, y = law, colour = colour }
  end
  return plot.lines(chart)
end

---Fits the value at the mean Vf, and the decay if the runs determine it to within half of itself.
local function fit_axis(self, fabric, name)
  local vf, logs, decay = column(self.runs, "vf"), column(self.runs, name):log(), name .. "_decay"
  local line = (vf:max() - vf:min()):item() >= LEAST_SPREAD and intervals.line(vf, logs)
  local is_determined = line and (line.margin or 0) < -line.slope / 2
  if line and is_determined then
    fabric[decay] = -line.slope
    self.intervals[decay] = line.margin and { -line.slope - line.margin, -line.slope + line.margin }
  else
    local text = "the runs do not determine %s, so it stays %g as in the rig; add runs at other fibre fractions"
    table.insert(self.warnings, text:format(decay, fabric[decay]))
  end
  local residuals, freedom = logs - logs:mean() + fabric[decay] * (vf - vf:mean()), #vf - (is_determined and 2 or 1)
  fabric[name] = logs:mean():exp():item()
  if freedom > 0 then
    self.scatter[name] = math.sqrt(residuals:square():sum():item() / freedom)
    local factor =
      math.exp(math.sqrt((intervals.factor(freedom) * self.scatter[name]) ^ 2 / #vf + intervals.METHOD_BIAS.k ^ 2))
    self.intervals[name] = { fabric[name] / factor, fabric[name] * factor }
  end
end

---A direction that the runs cannot tell from the plate's axes is set to them, which lets training mirror runs.
local function fit_angle(self)
  local angle = ellipses.mean_angle(column(self.runs, "angle"), 1)
  local offsets = util.map(self.runs, function(run)
    return { offset = (run.angle - angle + 90) % 180 - 90 }
  end)
  local margin, axis = intervals.of_mean(column(offsets, "offset")), 90 * math.floor(angle / 90 + 0.5)
  margin = margin and math.sqrt(margin ^ 2 + intervals.METHOD_BIAS.angle ^ 2)
  self.intervals.angle = margin and { angle - margin, angle + margin }
  return math.abs(angle - axis) <= math.max(#offsets > 2 and margin or 0, UPRIGHT) and axis or angle
end

---Fits k = k_ref exp(-decay (Vf - reference)) for K1 and K2, and the direction, to the runs that have no warning.
---@param results weft.Permeability[] from `rtm.permeability`
---@param rig? weft.Rig|string everything but the fabric is taken from it
---@return weft.FittedLaw
return function(results, rig)
  rig = read_rig(rig)
  local self = setmetatable({ runs = {}, intervals = {}, scatter = {}, warnings = {} }, Law)
  for _, result in ipairs(check.value("rtm.fit_fabric", "the permeabilities", results, "list")) do
    if not result.warning then
      check.fields(
        "rtm.fit_fabric",
        "run",
        result,
        { vf = "share", k1 = "positive", k2 = "positive", angle = "number" }
      )
      self.runs[#self.runs + 1] = result
    end
  end
  if #self.runs == 0 then
    check.fail "rtm.fit_fabric: there is no run without a warning to fit the law to"
  end
  local vf, fabric = column(self.runs, "vf"), util.merge(rig.fabric)
  local middle = vf:mean():item()
  fabric.reference_vf, fabric.angle = middle, fit_angle(self)
  fabric.vf = { math.min(vf:min():item(), middle - LEAST_RANGE), math.max(vf:max():item(), middle + LEAST_RANGE) }
  fit_axis(self, fabric, "k1")
  fit_axis(self, fabric, "k2")
  -- The scoring scale, and patches that would now lie within the base fabric's range, go back to their defaults.
  local fields = util.merge(rig, { fabric = fabric, patches = util.merge(rig.patches) })
  fields.patches.added_vf = rig.patches.added_vf[1] > fabric.vf[2] and rig.patches.added_vf or nil
  fields.patches.missing_vf = rig.patches.missing_vf[2] < fabric.vf[1] and rig.patches.missing_vf or nil
  fields.scoring = nil
  self.rig = read_rig(fields)
  return self
end
