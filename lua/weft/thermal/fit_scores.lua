-- How well a fit to frames tells what those frames did not show.
local check = require "weft.check"
local contact = require "weft.thermal.contact"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local forecast = require "weft.thermal.forecast"
local images = require "weft.thermal.images"
local process = require "weft.thermal.process"
local sheets = require "weft.thermal.sheets"

local ops = core.ops
-- In s: how far from the end of the process the frame that scores a forecast may be.
local NEAR = 0.5

---@class weft.FitScores mean absolute errors over the mould. Each is missing where the experiment cannot give it
---@field top_c? number the top surface in the frame nearest to 10 s, if the fit has not seen it
---@field mid_plane_c? number against a stand-in's truth, at every frame of the first 10 s of contact
---@field eq3_mid_plane_c? number the same from Eq. 3's map, with A and B fitted to this experiment
---@field conductance_percent? number against a stand-in's truth, where the fit is not saturated
---@field within_bounds? number the share of the mould whose true conductance lies within the fit's bounds

local function by_equation_three(experiment, times)
  local stamping =
    contact.stamping_of(experiment, contact.fit { experiment }, "radiating", (contact.quality(experiment)))
  local options = { times = (times + process.TRANSFER):totable(), heights = { 0.5 } }
  return process.simulate(stamping, sheets.heated(experiment), options).temperature:squeeze(2)
end

local function score(fit, experiment)
  local later, truth, size = experiment.later, experiment.truth, experiment.size
  local frames = later and ops.concat { experiment.frames, later.frames } or experiment.frames
  local all = later and ops.concat { experiment.times, later.times } or experiment.times
  local last = (all - process.DURATION):abs():argmin():item()
  local unseen = all[last] > fit.seen_until + NEAR and math.abs(all[last] - process.DURATION) <= NEAR
  if not (unseen or truth) then
    return {}
  end
  local during = { truth and all:le(0):sum():item() + 1 or last, last }
  local predicted = forecast.run(fit, { times = all:slice(during), heights = { 0.5, 1 } }).temperature
  local covered = coverage_of(experiment.polygon, { size, size }, frames[1]:shape()):ge(0.5)
  local function mean_size(errors)
    return images.known_mean(ops.where(covered, errors:abs(), 0 / 0))
  end
  local scores = { top_c = unseen and mean_size(predicted[-1][2] - frames[last]) or nil }
  if truth then
    local mid_plane, both = truth.mid_plane:slice(during), (truth.conductance + fit.lower):is_finite()
    scores.mid_plane_c = mean_size(predicted:select(2, 1) - mid_plane)
    scores.conductance_percent = 100
      * mean_size(ops.where(fit.saturated, 0 / 0, fit.conductance / truth.conductance - 1))
    scores.within_bounds = truth.conductance:ge(fit.lower):both(truth.conductance:le(fit.upper)):sum():item()
      / both:sum():item()
    if experiment.times[-1] >= contact.DELAY then
      scores.eq3_mid_plane_c = mean_size(by_equation_three(experiment, all:slice(during)) - mid_plane)
    end
  end
  return scores
end

---Scores a fit against the frames that it has not seen, and against the truth of a stand-in.
---@param fit weft.FrameFit
---@param experiment weft.Experiment
---@return weft.FitScores
return function(fit, experiment)
  local where = "thermal.score_fit"
  return core.scope(
    score,
    check.value(where, "the fit", fit, "table"),
    check.value(where, "the experiment", experiment, "table")
  )
end
