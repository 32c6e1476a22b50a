-- Predicting whole fields, and scoring them by Eq. 11 to 16 of Elaarabi et al.
local check = require "weft.check"
local core = require "weft.native"
local metrics = require "weft.metrics"
local points_of = require "weft.thermal.points"
local process = require "weft.thermal.process"
local set = require "weft.data.set"
local util = require "weft.util"

local evaluate = {}

local function check_arguments(where, model, cases, frames)
  if type(model) ~= "table" or not model.evaluating or not set.is_set(cases) or not cases.contact then
    check.fail("%s: expected a model of temperatures, and cases from thermal.campaign or thermal.cases", where)
  elseif frames > #process.FRAME_TIMES then
    check.fail("%s: a case has %d frames, not %d", where, #process.FRAME_TIMES, frames)
  end
end

local function fields_of(model, batch, options)
  local rows, columns = points_of.grid(batch)
  local pixels = (core.count_up(rows * columns) + 1):unsqueeze(1)
  local field, points = model(batch, pixels, options.frames), points_of.at(batch, pixels, 0, 0)
  local result = core.zeros({ #options.times, #options.heights, rows, columns }, "f32")
  local function fill(moment, place)
    points:set({}, { 3, 4 }, { options.heights[place] * batch.thickness[1], options.times[moment] })
    result:set(moment, place, field(points):reshape(rows, columns))
  end
  for moment = 1, #options.times do
    for place = 1, #options.heights do
      core.scope(fill, moment, place)
    end
  end
  return result
end

---One case's temperatures {time, height, rows, columns}, in °C. By default they are at the paper's times and heights,
---and from all 5 frames.
---@param model weft.Layer
---@param cases weft.DataSet
---@param position integer
---@param options? { times?: number[], heights?: number[], frames?: integer }
---@return weft.Tensor
function evaluate.predict(model, cases, position, options)
  options = check.options(
    "thermal.predict",
    options,
    { times = { "list", process.TIMES }, heights = { "list", process.HEIGHTS }, frames = { "count", 5 } }
  )
  check_arguments("thermal.predict", model, cases, options.frames)
  for _, time in ipairs(options.times) do
    if check.value("thermal.predict", "a time", time, "size") > process.DURATION then
      check.fail("thermal.predict: the models know the first %d s of contact, not %g s", process.DURATION, time)
    end
  end
  for _, height in ipairs(options.heights) do
    check.value("thermal.predict", "a height", height, "share")
  end
  return model:evaluating(fields_of, model, cases:batch { position }, options)
end

---@alias weft.ErrorSummary { mean: number[][], median: number[][], p90: number[][] }

---@class weft.ThermalScores
---@field origin string
---@field names string[]
---@field frames integer
---@field heights number[]
---@field mae_c number over all cases, times, heights and pixels
---@field mape_percent number of the temperature in °C
---@field mae_by_height_c number[]
---@field across_cases { absolute: weft.ErrorSummary, percent: weft.ErrorSummary } of case means, by time and height
---@field top_surface { absolute: weft.ErrorSummary, percent: weft.ErrorSummary } over its pixels, by case and time
---@field seconds_per_case number to predict these fields

local function named(summary)
  return {
    mean = summary:select(-1, 1):totable(),
    median = summary:select(-1, 2):totable(),
    p90 = summary:select(-1, 3):totable(),
  }
end

---Scores a model at every time, height and pixel for which the cases have a truth.
---@param model weft.Layer
---@param cases weft.DataSet
---@param options? { frames?: integer } how many frames the model sees; 2 by default
---@return weft.ThermalScores
function evaluate.score(model, cases, options)
  options = check.options("thermal.evaluate", options, { frames = { "count", 2 } })
  check_arguments("thermal.evaluate", model, cases, options.frames)
  local heights, seconds = cases.heights[1], 0
  local summaries = core.methods.stack(
    util.map(cases.temperature, function(truth, position)
      return core.scope(function()
        local started = core.clock()
        local predicted =
          evaluate.predict(model, cases, position, { heights = heights, frames = options.frames }):flatten(3)
        seconds = seconds + core.clock() - started
        return core.methods.stack {
          metrics.errors(predicted, truth:flatten(3)),
          metrics.errors(predicted, truth:flatten(3), { percent = true }),
        }
      end)
    end),
    2
  ) -- {absolute or percent, case, time, height, statistic}
  local means = summaries:select(-1, 1)
  local across = metrics.errors(means:permute(1, 3, 4, 2), means:permute(1, 3, 4, 2) * 0)
  return {
    origin = cases.info.origin,
    names = cases.name,
    frames = options.frames,
    heights = heights,
    mae_c = means[1]:mean():item(),
    mape_percent = means[2]:mean():item(),
    mae_by_height_c = means[1]:mean({ 1, 2 }):totable(),
    across_cases = { absolute = named(across[1]), percent = named(across[2]) },
    top_surface = { absolute = named(summaries:slice(1, {}, {}, -1)), percent = named(summaries:slice(2, {}, {}, -1)) },
    seconds_per_case = seconds / cases:size(),
  }
end

return evaluate
