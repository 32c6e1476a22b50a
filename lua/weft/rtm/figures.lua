-- Pictures and tables of property maps, for reports.
local core = require "weft.native"
local evaluate = require "weft.rtm.evaluate"
local layup = require "weft.rtm.layup"
local plot = require "weft.plot"
local util = require "weft.util"

local figures = {}

figures.VF_NOTE = "A flow front shows only permeability over porosity and viscosity, "
  .. "so Vf is inferred through the rig's fabric law. "
  .. "Where the resin never arrived, a map holds the model's guess."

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
---@return weft.Figure
function figures.maps(runs, position, predicted)
  local rig, run = runs.info.rig, runs:batch { position }
  local label = run.region and layup.maps(run)[1]
  local rows = { {}, {}, {} }
  for number, channel in ipairs(CHANNELS) do
    local guess, truth =
      predicted:select(3, number) * channel.factor, label and label:select(3, number) * channel.factor
    local style =
      { unit = channel.unit, log = channel.log, range = range_of(core.ops.concat { guess, truth or guess }, channel) }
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
  local arrival = plate_map(rig, run.arrival[1], { title = "Arrival of the resin", unit = "s" })
  table.insert(panels, label and #panels + 1 or 1, arrival)
  panels.columns = label and 3 or 2
  return plot.panels(panels)
end

---Adds the best, the median and the worst run by IoU to a report.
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
    :text(figures.VF_NOTE .. " Errors beyond a colour bar take its end colours.")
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
    end
  end
end

local function cell(format, value)
  return value and value == value and format:format(value) or "-"
end

local function score_row(name, iou, accuracy, patch_error)
  return {
    name,
    cell("%.3f", iou and iou.mean),
    cell("%.1f%%", accuracy and 100 * accuracy.mean),
    cell("%.1f%%", patch_error and 100 * patch_error.ky),
  }
end

---Prints a table of scores on one set of runs, beside the answers that need no model, and adds it to a report.
---@param report weft.Report
---@param stages { [1]: string, [2]: weft.Evaluation }[]
function figures.add_scores(report, stages)
  local rows, last = { { "", "IoU", "Accuracy", "ky error in patches" } }, stages[#stages][2]
  for _, stage in ipairs(stages) do
    rows[#rows + 1] = score_row(stage[1], stage[2].iou, stage[2].accuracy, stage[2].patch_error)
  end
  rows[#rows + 1] = score_row("Predicting no patch", last.no_patch.iou, last.no_patch.accuracy)
  rows[#rows + 1] = last.constant_guess
    and score_row("A constant guess in patches", nil, nil, last.constant_guess.patch_error)
  local title = ("Scores on %d held-out runs (%s)"):format(last.runs, last.origin)
  report:heading(title):table(rows)
  report:text(
    "IoU is the overlap of predicted and labelled patches. Accuracy is the share of scaled values within 0.03 "
      .. "of the label, and mostly reflects the base fabric. "
      .. "The ky error is the median relative error inside the labelled patches."
  )
  print("\n" .. title)
  for _, row in ipairs(rows) do
    print(("%-28s %6s %9s %20s"):format(util.unpack(row)))
  end
end

return figures
