-- Pictures and tables of property maps, for reports.
local core = require "weft.native"
local evaluate = require "weft.rtm.evaluate"
local layup = require "weft.rtm.layup"
local plot = require "weft.plot"
local results = require "weft.rtm.study.results"
local util = require "weft.util"

local figures = {}

figures.VF_NOTE = "A flow front shows only permeability over porosity and viscosity, "
  .. "so Vf is inferred through the rig's fabric law, and is no better than that law."

local CHANNELS = {
  { name = "Vf", unit = "fibre volume fraction", factor = 1 },
  { name = "kx", unit = "10⁻¹² m²", factor = 1e12, log = true },
  { name = "ky", unit = "10⁻¹² m²", factor = 1e12, log = true },
}

---What a model has learnt from, as a sentence.
---@param model weft.Layer
---@return string
function figures.describe_training(model)
  local stages = model.notes and model.notes.trained_on
  return "The model was trained on "
    .. (stages and table.concat(stages, ", then on ") or "data that its file does not name")
    .. "."
end

local function plate_map(rig, values, options)
  local half_width, half_height = 500 * rig.plate.width, 500 * rig.plate.height
  return plot.map(util.merge(options, {
    values = values,
    extent = { -half_width, half_width, -half_height, half_height },
    x_label = "x (mm)",
    y_label = "y (mm)",
  }))
end

---A range that spans the values, and is wide enough that noise does not look like a finding.
local function range_of(values, channel)
  local low, high = values:min():item(), values:max():item()
  if channel.log then
    return { math.max(math.min(low, high / 3), high / 1e3), high }
  end
  return { low, math.max(high, low + 0.1) }
end

---One run's arrival times, and its maps of Vf, kx and ky. With labels, also those and the errors.
---@param runs weft.DataSet
---@param position integer
---@param predicted weft.Tensor {rows, columns, 3}
---@param unknown? weft.Tensor {rows, columns}: pixels to draw as unknown
---@return weft.Figure
function figures.maps(runs, position, predicted, unknown)
  local rig, run = runs.info.rig, runs:batch { position }
  local label = run.region and layup.maps(run)[1]
  local rows = { {}, {}, {} }
  for number, channel in ipairs(CHANNELS) do
    local guess, truth =
      predicted:select(3, number) * channel.factor, label and label:select(3, number) * channel.factor
    local style =
      { unit = channel.unit, log = channel.log, range = range_of(core.ops.concat { guess, truth or guess }, channel) }
    style.missing = unknown and unknown:any() and "unknown" or nil
    guess = unknown and core.ops.where(unknown, 0 / 0, guess) or guess
    rows[2][number] = plate_map(rig, guess, util.merge(style, { title = channel.name .. " predicted" }))
    if truth then
      rows[1][number] = plate_map(rig, truth, util.merge(style, { title = channel.name .. " label" }))
      rows[3][number] = plate_map(rig, channel.log and 100 * (guess / truth - 1) or guess - truth, {
        title = channel.name .. " error",
        unit = channel.log and "% of the label" or "predicted − label",
        range = channel.log and { -50, 50 } or { -0.05, 0.05 },
        diverging = true,
      })
    end
  end
  local panels = { columns = 3 }
  for _, row in ipairs(rows) do
    for _, panel in ipairs(row) do
      panels[#panels + 1] = panel
    end
  end
  local arrival =
    plate_map(rig, run.arrival[1], { title = "Arrival of the resin", unit = "s", missing = "hidden or dry" })
  table.insert(panels, label and #panels + 1 or 1, arrival)
  panels.columns = label and 3 or 2
  return plot.panels(panels)
end

---Maps of Vf on one scale, with a column for each run: first its label, and then each model's answer.
---@param runs weft.DataSet a few labelled ones
---@param answers { [1]: string, [2]: weft.Tensor }[] each model's name, and its maps from rtm.predict
---@return weft.Figure
function figures.side_by_side(runs, answers)
  local labels, panels = layup.maps(runs), { columns = runs:size() }
  local style = { unit = "Vf", range = range_of(labels:select(4, 1), CHANNELS[1]) }
  for _, answer in ipairs { { "label", labels }, util.unpack(answers) } do
    for position, name in ipairs(runs.name) do
      local title = { title = name .. ": " .. answer[1] }
      panels[#panels + 1] = plate_map(runs.info.rig, answer[2][position]:select(3, 1), util.merge(style, title))
    end
  end
  return plot.panels(panels)
end

local FILL_FRAMES = 16

local function add_fill(report, runs, position)
  local arrival = runs.arrival[position]
  local style = {
    unit = "arrival (s)",
    width = 320,
    missing = "hidden or dry",
    overlays = { { mask = runs.region[position]:gt(0), label = "labelled patch" } },
  }
  report:sequence {
    times = (core.count_up(FILL_FRAMES) + 1) * (arrival:masked(arrival:is_finite()):max():item() / FILL_FRAMES),
    caption = "The flow front of this run.",
    draw = function(time)
      return plate_map(runs.info.rig, arrival, util.merge(style, { up_to = time }))
    end,
  }
end

---Adds the best, the median and the worst run by IoU to a report, and the filling of the median one.
---@param report weft.Report
---@param model weft.Layer
---@param runs weft.DataSet
---@param scores weft.Evaluation
function figures.add_examples(report, model, runs, scores)
  local iou = core.tensor(scores.iou_by_run, "f64")
  local order, scored, shown = iou:argsort(), math.max(iou:eq(iou):sum():item(), 1), {}
  report
    :heading("Maps")
    :text(figures.describe_training(model))
    :text(figures.VF_NOTE)
    :text "Where the resin never arrived, a map holds a guess. Errors beyond a colour bar take its end colours."
  for _, example in ipairs { { "Median", math.ceil(scored / 2) }, { "Best", scored }, { "Worst", 1 } } do
    local position = order[example[2]]
    if not shown[position] then
      shown[position] = true
      report:text(
        ("%s run by IoU: %s (%s), IoU %s."):format(
          example[1],
          runs.name[position],
          runs.info.origin,
          util.number_text(iou[position], 3)
        )
      )
      report:figure(figures.maps(runs, position, evaluate.predict(model, runs:subset { position })[1]))
      if example[1] == "Median" then
        add_fill(report, runs, position)
      end
    end
  end
end

---Prints a table of scores on one set of runs, beside the answers that need no model, and adds it to a report.
---@param report weft.Report
---@param stages { [1]: string, [2]: weft.Evaluation }[]
function figures.add_scores(report, stages)
  local scores = results.new()
  for _, stage in ipairs(stages) do
    scores:add(stage[1], stage[2])
  end
  scores:add_table(report)
end

return figures
