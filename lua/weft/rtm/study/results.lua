-- The scores of several models on one test set, each perhaps from several seeds, as a table or a learning curve.
local check = require "weft.check"
local core = require "weft.native"
local plot = require "weft.plot"
local util = require "weft.util"

local results = {}

-- Each is { the evaluation's field, its channel, heading, factor, format of a value, unit }.
local SCORES = {
  { "iou", "mean", "IoU", 1, "%.3f", "" },
  { "accuracy", "mean", "Accuracy", 100, "%.1f", "%" },
  { "patch_error", "ky", "ky error in patches", 100, "%.1f", "%" },
}
local EXPLANATION = "IoU is the overlap of predicted and labelled patches. Accuracy is the share of scaled values "
  .. "within 0.03 of the label, and mostly reflects the base fabric. "
  .. "The ky error is the median relative error inside the labelled patches."

---@class weft.Spread
---@field mean number
---@field deviation? number the standard deviation, if there are several values
---@field values number[] one for each seed

---@class weft.Results
---@field package rows { name: string, runs?: integer, evaluations: weft.Evaluation[] }[]
local Results = {}
Results.__index = Results

---Records one model's scores. Those with the same name and number of runs are repeats with other seeds.
---@param name string
---@param evaluation weft.Evaluation
---@param runs? integer how many laboratory runs the model has learnt from
---@return self
function Results:add(name, evaluation, runs)
  check.value("results:add", "the name", name, "text")
  if type(evaluation) ~= "table" or not evaluation.iou then
    check.fail("results:add: expected scores from rtm.evaluate, got %s", check.describe(evaluation))
  end
  for _, row in ipairs(self.rows) do
    if row.name == name and row.runs == runs then
      table.insert(row.evaluations, evaluation)
      return self
    end
  end
  table.insert(self.rows, { name = name, runs = runs, evaluations = { evaluation } })
  return self
end

local function spread(evaluations, score)
  local values = util.map(evaluations, function(evaluation)
    return evaluation[score[1]] and evaluation[score[1]][score[2]] or 0 / 0
  end)
  local tensor = core.tensor(values, "f64")
  return { mean = tensor:mean():item(), deviation = #values > 1 and tensor:std():item() or nil, values = values }
end

local function first_evaluation(self)
  return (self.rows[1] or check.fail "results: no scores have been added").evaluations[1]
end

---The results as plain data, for metrics.json. Each of `models` has a weft.Spread of iou, accuracy and patch_error.
---@return { models: table[], no_patch: table, test_runs: integer, origin: string, held_out: boolean }
function Results:summary()
  local test = first_evaluation(self)
  local models = util.map(self.rows, function(row)
    local summary = { name = row.name, laboratory_runs = row.runs, by_seed = row.evaluations }
    for _, score in ipairs(SCORES) do
      summary[score[1]] = spread(row.evaluations, score)
    end
    return summary
  end)
  return {
    models = models,
    no_patch = test.no_patch,
    test_runs = test.runs,
    origin = test.origin,
    held_out = test.held_out,
  }
end

local function score_cell(evaluations, score)
  local found, factor, format = spread(evaluations, score), score[4], score[5]
  if found.mean ~= found.mean then
    return "-"
  end
  return format:format(factor * found.mean)
    .. (found.deviation and " ± " .. format:format(factor * found.deviation) or "")
    .. score[6]
end

---Prints a table under its title, and adds both to a report.
---@param report weft.Report
---@param title string
---@param rows (string|integer)[][] the first is the header
function results.show_table(report, title, rows)
  report:heading(title):table(rows)
  local function length(text)
    return #tostring(text):gsub("[\128-\191]", "")
  end
  local widths = {}
  for _, row in ipairs(rows) do
    for column, text in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, length(text))
    end
  end
  print("\n" .. title)
  for _, row in ipairs(rows) do
    local cells = util.map(row, function(text, column)
      local padding = (" "):rep(widths[column] - length(text))
      return column == 1 and text .. padding or padding .. text
    end)
    print(table.concat(cells, "   "))
  end
end

local function test_set_name(test)
  return ("%d %s (%s)"):format(
    test.runs,
    test.held_out and "held-out runs" or "mirror images of the training runs",
    test.origin
  )
end

---Prints the table of scores, beside the answers that need no model, and adds it to a report.
---@param report weft.Report
---@return self
function Results:add_table(report)
  local test, repeated, rows = first_evaluation(self), false, { { "" } }
  local function add_row(name, evaluations)
    local row = { #evaluations > 1 and ("%s (%d seeds)"):format(name, #evaluations) or name }
    for number, score in ipairs(SCORES) do
      rows[1][number + 1], row[number + 1] = score[3], score_cell(evaluations, score)
    end
    rows[#rows + 1], repeated = row, repeated or #evaluations > 1
  end
  for _, row in ipairs(self.rows) do
    add_row(row.runs and row.runs > 0 and ("%s, %d runs"):format(row.name, row.runs) or row.name, row.evaluations)
  end
  add_row("Predicting no patch", { test.no_patch })
  if test.constant_guess then
    add_row("A constant guess in patches", { test.constant_guess })
  end
  results.show_table(report, "Scores on " .. test_set_name(test), rows)
  report:text(EXPLANATION .. (repeated and " After ± stands the standard deviation over the seeds." or ""))
  return self
end

local function curve(self, score)
  local test, factor, lines = first_evaluation(self), score[4], {}
  local chart = { x_label = "laboratory runs", y_label = score[3] .. (score[6] ~= "" and " (%)" or ""), log_x = true }
  chart.title = "On " .. test_set_name(test)
  for _, row in ipairs(self.rows) do
    local found = spread(row.evaluations, score)
    if not row.runs then
      chart[#chart + 1] = { y = factor * found.mean, label = row.name, dashed = true }
    else
      if not lines[row.name] then
        lines[row.name] = { x = {}, y = {}, low = {}, high = {}, label = row.name, dots = true }
        chart[#chart + 1], chart.x_ticks = lines[row.name], lines[row.name].x
      end
      local low, high = math.min(util.unpack(found.values)), math.max(util.unpack(found.values))
      for name, value in pairs { x = row.runs, y = factor * found.mean, low = factor * low, high = factor * high } do
        table.insert(lines[row.name][name], value)
      end
    end
  end
  local no_patch = factor * spread({ test.no_patch }, score).mean
  chart[#chart + 1] = { y = no_patch, label = "Predicting no patch", dashed = true, colour = "black" }
  return plot.lines(chart)
end

---IoU and accuracy against the number of laboratory runs. A band spans the seeds, and a model without runs is a level.
---@return weft.Figure
function Results:figure()
  return plot.panels { curve(self, SCORES[1]), curve(self, SCORES[2]) }
end

---An empty collection of scores on one test set.
---@return weft.Results
function results.new()
  return setmetatable({ rows = {} }, Results)
end

return results
