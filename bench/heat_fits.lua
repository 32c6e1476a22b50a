-- The figures of docs/fitting-heat.md: the cost of a gradient, and fits to synthetic frames with a wrong setup.
-- Times are CPU seconds on one thread.   usage: weft run bench/heat_fits.lua [gradient|fits]
local weft = require "weft"
local laboratory = require "weft.thermal.laboratory"
local util = require "weft.util"

local thermal, part = weft.thermal, ...
weft.threads(1)
weft.seed(1)

local function timed(action, ...)
  local start = os.clock()
  local result = weft.scope(action, ...)
  return os.clock() - start, result
end

local function cost_of_gradient()
  local air, outline =
    { h = 10, temperature = 26.85 }, { { 0.06, 0.04 }, { 0.15, 0.05 }, { 0.14, 0.16 }, { 0.07, 0.15 } }
  local inputs = { 200 + 2000 * weft.rand(161, 161), 130 + weft.rand(161, 161), weft.tensor(0.36), weft.tensor(1033) }
  local function top_surface()
    local mould = { h = inputs[1], temperature = 30, polygon = outline, elsewhere = air }
    return thermal.simulate({
      size = { 0.207, 0.207 },
      material = thermal.material("PPGF", { conductivity = inputs[3], heat_capacity = inputs[4] }),
      initial = inputs[2],
      stages = { { duration = 2, top = air, bottom = air }, { duration = 10, top = air, bottom = mould } },
      times = weft.range(0, 12),
      heights = { 1 },
    }).temperature
  end
  for _, input in ipairs(inputs) do
    input:requires_grad(true)
  end
  local forward, both = math.huge, math.huge
  for _ = 1, 10 do
    forward = math.min(forward, (timed(weft.no_grad, top_surface)))
    both = math.min(both, (timed(function()
      return weft.grad(top_surface():mean(), inputs)
    end)))
  end
  print(
    ("A run takes %.0f ms, and a run with all its gradients %.1f times as long"):format(1e3 * forward, both / forward)
  )
end

-- Factors on what the setup states. Errors of opposite sign in thickness and conductivity add up.
local SETUPS = {
  { "as made", thickness = 1, conductivity = 1, emissivity = 1 },
  { "thick +5%, k -5%, e +5%", thickness = 1.05, conductivity = 0.95, emissivity = 1.05 },
  { "thick -5%, k +5%, e -5%", thickness = 0.95, conductivity = 1.05, emissivity = 0.95 },
  { "the first, camera's e too", thickness = 1.05, conductivity = 0.95, emissivity = 1.05, camera = true },
}

local function with_errors(recording, errors)
  local material, setup = thermal.material(recording.setup.material), util.merge(recording.setup)
  local emissivity = material.emissivity * errors.emissivity
  setup.emissivity = errors.camera and { camera = material.emissivity, sheet = emissivity, wavelength = 10e-6 }
  setup.material =
    util.merge(material, { conductivity = material.conductivity * errors.conductivity, emissivity = emissivity })
  setup.thickness = setup.thickness * errors.thickness
  return util.merge(recording, { setup = setup })
end

local function fit_and_score(recording, truth, options)
  local experiment = util.merge(thermal.register(recording, options), { truth = truth.hidden })
  local seconds, fit = timed(thermal.fit_frames, experiment, options)
  return util.merge(thermal.score_fit(fit, experiment), { seconds = seconds })
end

local function fits()
  local header = "%-9s %-26s %6s %6s %10s %8s %7s | %9s %10s"
  print(header:format("sheet", "setup", "fit s", "h %", "mid-plane", "Eq. 3", "bounds", "4 s: top", "mid-plane"))
  laboratory.each({ counts = { 1, 1 }, truth = true, progress = false }, function(recording, truth)
    for _, errors in ipairs(SETUPS) do
      local stated = with_errors(recording, errors)
      local all, early =
        weft.scope(fit_and_score, stated, truth), weft.scope(fit_and_score, stated, truth, { seconds = 4 })
      local text = ("%-9s %-26s %6.1f %6.1f "):format(recording.name, errors[1], all.seconds, all.conductance_percent)
        .. ("%10.2f %8.2f %7.2f | "):format(all.mid_plane_c, all.eq3_mid_plane_c, all.within_bounds)
      print(text .. ("%9.2f %10.2f"):format(early.top_c, early.mid_plane_c))
      io.stdout:flush()
    end
    return true
  end)
end

if part ~= "fits" then
  cost_of_gradient()
end
if part ~= "gradient" then
  fits()
end
