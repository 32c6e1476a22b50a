-- A verdict as the engineer reads it: on the terminal, in a report and in a spreadsheet.
local figures = require "weft.rtm.figures"
local files = require "weft.files"
local util = require "weft.util"

local verdict_report = {}

local OUTCOMES = { "outside tolerance", "undecided", "within tolerance" } -- the most urgent first

local function values_row(name, part, place)
  return {
    name,
    place and ("%.0f, %.0f"):format(1e3 * part.x, 1e3 * part.y) or "",
    place and ("%.0f × %.0f"):format(1e3 * part.width, 1e3 * part.height) or "",
    place and part.vf_change == 0 and "no change seen" or ("%.3f"):format(part.vf),
    ("%.3g"):format(1e12 * part.kx),
    ("%.3g"):format(1e12 * part.ky),
    place and ("%.0f%%"):format(100 * part.unknown_share) or "",
    part.within_tolerance and "within" or "outside",
  }
end

local function add_run(report, result)
  report:heading(result.run .. ": " .. result.outcome)
  for _, warning in ipairs(result.warnings) do
    report:text("Warning: " .. warning)
  end
  local rows = {
    {
      "",
      "x, y (mm)",
      "Size (mm)",
      "Vf, inferred",
      "kx (10⁻¹² m²)",
      "ky (10⁻¹² m²)",
      "Never reached",
      "Tolerance",
    },
    values_row("Base fabric", result.base),
  }
  for number, finding in ipairs(result.findings) do
    rows[#rows + 1] = values_row(("Patch %d: %s"):format(number, finding.kind), finding, true)
  end
  report:table(rows)
end

local function add_basis(report, model, tolerance)
  local patches = model.rig.patches
  report
    :text(
      ("A preform is within tolerance if Vf changes by at most %g, and kx and ky by at most a factor of %g%s. "):format(
        tolerance.vf,
        tolerance.permeability,
        tolerance.area > 0 and (", outside patches of less than %g mm²"):format(1e6 * tolerance.area) or ""
      ) .. "A run is undecided if it is unlike the model's training data."
    )
    :text(figures.VF_NOTE)
    :text "Areas that the resin never reached are unknown. They are grey in the maps, and no outcome covers them."
    :text(
      figures.describe_training(model)
        .. (" Its rig's patches measure at least %.0f × %.0f mm; smaller or fainter flaws may go unnoticed."):format(
          1e3 * patches.width[1],
          1e3 * patches.height[1]
        )
    )
end

---Adds a verdict to a report, the most urgent runs first. It prints a summary, and each warning.
---@param report weft.Report
---@param model weft.Layer
---@param runs weft.DataSet
---@param verdict weft.Verdict
---@param pictures? integer how many runs get their maps drawn; all by default
function verdict_report.add(report, model, runs, verdict, pictures)
  local order, counts, rows = {}, {}, { { "Run", "Outcome", "Patches", "Unknown", "Warnings" } }
  for _, outcome in ipairs(OUTCOMES) do
    local before = #order
    for position, result in ipairs(verdict.runs) do
      order[#order + 1] = result.outcome == outcome and position or nil
    end
    counts[#counts + 1] = ("%d %s"):format(#order - before, outcome)
  end
  for position, result in ipairs(verdict.runs) do
    local unknown = ("%.0f%%"):format(100 * result.unknown_share)
    rows[position + 1] = { result.run, result.outcome, #result.findings, unknown, #result.warnings }
    for _, warning in ipairs(result.warnings) do
      io.stderr:write("warning: run ", result.run, ": ", warning, "\n")
    end
  end
  local summary = "Preforms: " .. table.concat(counts, ", ")
  print(summary .. ".")
  add_basis(report:heading(summary), model, verdict.tolerance)
  report:table(rows)
  for place, position in ipairs(order) do
    add_run(report, verdict.runs[position])
    if place <= (pictures or #order) then
      report:figure(figures.maps(runs, position, verdict.maps[position], verdict.unknown[position]))
    end
  end
end

-- Each is { column, field, factor from SI }.
local COLUMNS = {
  { "run", "run" },
  { "outcome", "outcome" },
  { "kind", "kind" },
  { "x_mm", "x", 1e3 },
  { "y_mm", "y", 1e3 },
  { "width_mm", "width", 1e3 },
  { "height_mm", "height", 1e3 },
  { "area_mm2", "area", 1e6 },
  { "vf_inferred", "vf", 1 },
  { "vf_change_inferred", "vf_change", 1 },
  { "kx_m2", "kx", 1 },
  { "ky_m2", "ky", 1 },
  { "unknown_share", "unknown_share", 1 },
  { "within_tolerance", "within_tolerance" },
  { "warnings", "warnings" },
}

---Writes a CSV file with a row for each run's base fabric, and one for each of its patches.
---@param path string
---@param verdict weft.Verdict
function verdict_report.save(path, verdict)
  local rows = {}
  for _, result in ipairs(verdict.runs) do
    local base = util.merge(result.base, { kind = "base fabric", unknown_share = result.unknown_share })
    for _, part in ipairs { base, util.unpack(result.findings) } do
      local warnings = table.concat(result.warnings, " ")
      rows[#rows + 1] = util.merge(part, { run = result.run, outcome = result.outcome, warnings = warnings })
    end
  end
  files.save(
    path,
    util.map(COLUMNS, function(column)
      local name, field, factor = util.unpack(column)
      local cells = util.map(rows, function(row)
        if not factor then
          return row[field]
        end
        return row[field] and tonumber(util.number_text(factor * row[field], 4)) or ""
      end)
      return { name, cells }
    end)
  )
end

return verdict_report
