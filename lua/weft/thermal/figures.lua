-- Reports in the form of Figures 13 to 21 of Elaarabi et al.
local contact = require "weft.thermal.contact"
local core = require "weft.native"
local coverage_of = require("weft.thermal.polygon").coverage
local evaluate = require "weft.thermal.evaluate"
local fit_figures = require "weft.thermal.fit_figures"
local patterns = require "weft.thermal.patterns"
local plot = require "weft.plot"
local process = require "weft.thermal.process"
local util = require "weft.util"

local figures = util.merge(fit_figures)

local KINDS = { { "absolute", "absolute error (°C)" }, { "percent", "error (% of the °C value)" } }
local STATISTICS = { { "mean", "mean" }, { "median", "median" }, { "p90", "90th percentile" } }
local HEIGHT_NAMES = { [0] = "z = 0", [0.25] = "z = H/4", [0.5] = "z = H/2", [0.75] = "z = 3H/4", [1] = "z = H" }
local LARGE_ERROR = 12 -- percent

local function statistics_chart(title, y_label, over_time)
  local chart = { title = title, x_label = "time from contact (s)", y_label = y_label, width = 300, height = 190 }
  for position, statistic in ipairs(STATISTICS) do
    chart[position] = { x = process.TIMES, y = over_time(statistic[1]), label = statistic[2] }
  end
  return plot.lines(chart)
end

---A row of maps under a slider, one for each of `views`: { title, fields by time, options of the map }.
local function add_sequence(report, side, views)
  local axes = { extent = { 0, 1e3 * side, 0, 1e3 * side }, x_label = "x (mm)", y_label = "y (mm)", width = 125 }
  report:sequence {
    times = process.TIMES,
    draw = function(_, moment)
      local panels = util.map(views, function(view)
        return plot.map(util.merge(view[3], axes, { values = view[2][moment], title = view[1] }))
      end)
      return plot.panels(util.merge(panels, { columns = #views }))
    end,
  }
end

local function range_of(values)
  local known = values:masked(values:is_finite())
  return { known:min():item(), known:max():item() }
end

---The prediction and the truth of one case at one of its heights, at whole seconds.
local function compared(model, cases, position, place, frames)
  local predicted = evaluate.predict(
    model,
    cases,
    position,
    { times = process.TIMES, heights = { cases.heights[position][place] }, frames = frames }
  )
  local truth = cases.temperature[position]:select(2, place)
  return predicted:select(2, 1), truth, { unit = "°C", range = range_of(truth) }
end

local function median_case(scores)
  local errors = core.tensor(scores.top_surface.absolute.mean):mean(2)
  return errors:argsort()[math.ceil(#errors / 2)]
end

---Adds errors by height and time, and maps at the two heights that training never sees (Figures 13 to 16).
---@param report weft.Report
---@param model weft.Layer
---@param cases weft.DataSet
---@param scores weft.ThermalScores
function figures.add_simulations(report, model, cases, scores)
  report:heading(("%d held-out simulations (%s)"):format(cases:size(), scores.origin))
  report:text(
    ("From %d frames: MAE %.3f °C, and MAPE %.3f%% of the temperature in °C. "):format(
      scores.frames,
      scores.mae_c,
      scores.mape_percent
    ) .. "The charts summarise each run's mean error, over the runs. Training sees H/4 and 3H/4 at t = 0 only."
  )
  for _, kind in ipairs(KINDS) do
    report:figure(plot.panels(util.merge(
      { columns = 3 },
      util.map(scores.heights, function(height, place)
        return statistics_chart(HEIGHT_NAMES[height], kind[2], function(statistic)
          return core.tensor(scores.across_cases[kind[1]][statistic]):select(2, place)
        end)
      end)
    )))
  end
  local position = median_case(scores)
  for _, place in ipairs { 2, 4 } do
    local predicted, truth, style = compared(model, cases, position, place, scores.frames)
    local errors = (predicted - truth):abs()
    local views = {
      { "Predicted", predicted, style },
      { "Simulated", truth, style },
      { "Error", errors, { unit = "°C", range = range_of(errors) } },
    }
    report:text(("%s, the median run, at %s:"):format(cases.name[position], HEIGHT_NAMES[scores.heights[place]]))
    add_sequence(report, cases.side[position], views)
  end
end

---Adds each experiment's error on the top surface, and maps of one of them (Figures 17 to 21).
---@param report weft.Report
---@param model weft.Layer
---@param cases weft.DataSet
---@param scores weft.ThermalScores
function figures.add_experiments(report, model, cases, scores)
  report:heading(("%d held-out experiments (%s)"):format(cases:size(), scores.origin))
  report:text(
    ("The top surface, from %d frames. The charts summarise the error over its pixels. "):format(scores.frames)
      .. "The contact quality comes from the frame at 15 s, so these predictions are not forecasts."
  )
  for _, kind in ipairs(KINDS) do
    report:figure(plot.panels(util.merge(
      { columns = 3 },
      util.map(cases.name, function(name, position)
        return statistics_chart(("%s (%s)"):format(name, cases.material[position]), kind[2], function(statistic)
          return scores.top_surface[kind[1]][statistic][position]
        end)
      end)
    )))
  end
  local position = median_case(scores)
  local predicted, truth, style = compared(model, cases, position, 1, scores.frames)
  local percent = 100 * (predicted / truth - 1):abs()
  report:text(cases.name[position] .. ", the median experiment. Masked pixels are white.")
  add_sequence(report, cases.side[position], {
    { "Camera", truth, style },
    { "Predicted", predicted, style },
    { "Error", percent, { unit = "% of the °C value", range = range_of(percent) } },
    {
      ("Over %d%%"):format(LARGE_ERROR),
      percent:gt(LARGE_ERROR) + 0 * percent,
      { unit = "1 where it is", range = { 0, 1 } },
    },
  })
end

---What was found in an experiment: the square before and after contact, the contact quality, and the two clocks.
---@param experiment weft.Experiment
---@param quality weft.Tensor
---@return weft.Figure
function figures.registration(experiment, quality)
  local size, frames, log = experiment.size, experiment.frames, experiment.log
  local coverage = coverage_of(experiment.polygon, { size, size }, frames[1]:shape())
  local function map(values, options, first, last)
    local extent = { 1e3 * first[1], 1e3 * last[1], 1e3 * first[2], 1e3 * last[2] }
    return plot.map(
      util.merge(options, { values = values, extent = extent, x_label = "x (mm)", y_label = "y (mm)", width = 130 })
    )
  end
  local outline = { polygon = (core.tensor(experiment.polygon) * 1e3):totable(), colour = "white" }
  local under = frames:flatten(2):take(2, coverage:gt(0.5):both(frames:sum(1):is_finite()):nonzero()):mean(2)
  local chart = {
    { x = experiment.times, y = under, label = "sheet" },
    title = "Over the mould",
    x_label = "time from contact (s)",
    y_label = "°C",
    width = 260,
    height = 190,
  }
  chart[2] = log and { x = log.times, y = log.temperatures:mean(2), label = "thermocouples" }
  return plot.panels {
    map(contact.frame_at(experiment, 0), { title = "At contact", unit = "°C" }, { 0, 0 }, { size, size }),
    map(
      contact.frame_at(experiment, contact.DELAY),
      { title = "After 15 s", unit = "°C", overlays = { outline } },
      { 0, 0 },
      { size, size }
    ),
    map(
      quality,
      { title = "Contact quality", unit = "0 worst, 1 best", range = { 0, 1 } },
      process.bounds(experiment.polygon)
    ),
    plot.lines(chart),
  }
end

local function side_by_side(images, title)
  local panels = { columns = 5 }
  for number = 1, math.min(#images, 10) do
    panels[number] = plot.map {
      values = images[number],
      range = { 0, 1 },
      title = title .. " " .. number,
      unit = "scaled",
      x_label = "pixel",
      width = 100,
    }
  end
  return plot.panels(panels)
end

---Adds each VAE's diversity, its training images, some samples and an interpolation.
---@param report weft.Report
---@param models { temperature: weft.Layer, quality: weft.Layer }
---@param images { temperature: weft.Tensor, quality: weft.Tensor }
function figures.add_patterns(report, models, images)
  for _, kind in ipairs { { "temperature", "Temperature patterns" }, { "quality", "Contact quality patterns" } } do
    local model, known = models[kind[1]], images[kind[1]]
    local measured = patterns.diversity(model, known)
    report:heading(kind[2])
    report:text(
      ("As shares of the mean distance between the %d training images, "):format(#known)
        .. ("samples lie %.2f from each other, "):format(measured.diversity)
        .. ("and %.2f from the nearest training image. "):format(measured.novelty)
        .. ("Reconstructions lie %.2f from their image."):format(measured.reconstruction)
    )
    report:figure(side_by_side(known, "image")):figure(side_by_side(model:sample(10, 1), "sample"))
    report:figure(side_by_side(model:interpolate(known[1], known[2], 5), "step"), "From image 1 to image 2.")
  end
end

---Prints a table of scores beside the simulator's own time, and adds it to a report. Each row is { name, scores }.
---@param report weft.Report
---@param simulations weft.DataSet
---@param rows { [1]: string, [2]: weft.ThermalScores }[]
function figures.add_scores(report, simulations, rows)
  local cells = { { "", "Data", "MAE (°C)", "at H/4", "at 3H/4", "MAPE (% of °C)", "ms a run" } }
  for position, row in ipairs(rows) do
    local scores = row[2]
    local function at(place)
      return #scores.heights > 1 and ("%.3f"):format(scores.mae_by_height_c[place]) or "-"
    end
    cells[position + 1] = {
      row[1],
      scores.origin,
      ("%.3f"):format(scores.mae_c),
      at(2),
      at(4),
      ("%.3f"):format(scores.mape_percent),
      ("%.0f"):format(1e3 * scores.seconds_per_case),
    }
  end
  local simulator_ms = ("%.0f"):format(1e3 * simulations.info.seconds_per_case)
  cells[#cells + 1] = { "The simulator itself, five heights", "", "", "", "", "", simulator_ms }
  report:heading("Scores"):table(cells)
  for _, row in ipairs(cells) do
    print(("%-46s %-10s %9s %7s %8s %15s %9s"):format(util.unpack(row)))
  end
end

return figures
