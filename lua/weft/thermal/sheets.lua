-- From experiments to what a campaign needs to know of each material, and to cases that a model can be scored on.
local check = require "weft.check"
local contact = require "weft.thermal.contact"
local core = require "weft.native"
local images = require "weft.thermal.images"
local process = require "weft.thermal.process"
local random = require "weft.random"
local set = require "weft.data.set"
local util = require "weft.util"

local sheets = {}

local MOULD_MARGIN, THERMOCOUPLE_ERROR = 5, 1 -- K

---A kind of sheet.
---@class weft.Sheets
---@field material string|table
---@field thickness number|number[] in m; a range is drawn from
---@field temperature number[] the coldest and hottest point after heating, in °C
---@field mould_temperature? number|number[] in °C; 25 to 35 by default
---@field resistance number[] A and B of Eq. 3, in m² K / W: the conductance is 1 / (A (1 - quality) + B)
---@field fit_error? number what the fit of A and B left, in °C

local function name_of(experiment)
  return process.material(experiment.material, "radiating").name
end

---Groups experiments by material, in the order of first appearance.
---@param experiments weft.Experiment[]
---@return weft.Experiment[][]
function sheets.by_material(experiments)
  local groups, by_name = {}, {}
  for _, experiment in ipairs(experiments) do
    local name = name_of(experiment)
    if not by_name[name] then
      by_name[name] = {}
      groups[#groups + 1] = by_name[name]
    end
    table.insert(by_name[name], experiment)
    local first, own =
      process.material(by_name[name][1].material, "radiating"), process.material(experiment.material, "radiating")
    if core.json_encode(first) ~= core.json_encode(own) then
      check.fail(
        "%s and %s have different materials that are both named '%s'; give each its own name",
        by_name[name][1].name,
        experiment.name,
        name
      )
    end
  end
  return groups
end

---The top surface as the sheet leaves the oven, without gaps.
---@param experiment weft.Experiment
---@return weft.Tensor
function sheets.heated(experiment)
  return images.fill_gaps(contact.frame_at(experiment, -process.TRANSFER))
end

---The experiments whose contact varies, and those whose contact is uniform and so shares no scale with them.
local function by_contact(group)
  local varied, uniform = {}, {}
  for _, experiment in ipairs(group) do
    table.insert(select(2, contact.quality(experiment)) and uniform or varied, experiment)
  end
  return varied, uniform
end

local function range_of(values)
  return { values:min():item(), values:max():item() }
end

local function range_of_field(group, name)
  return range_of(core.tensor(
    util.map(group, function(experiment)
      return experiment[name]
    end),
    "f64"
  ))
end

---The paper's range if it covers the experiments, or else one around theirs.
local function mould_range(group)
  local seen, low, high = range_of_field(group, "mould_temperature"), util.unpack(process.MOULD_TEMPERATURE)
  local is_covered = seen[1] >= low - THERMOCOUPLE_ERROR and seen[2] <= high + THERMOCOUPLE_ERROR
  return is_covered and { low, high } or { seen[1] - MOULD_MARGIN, seen[2] + MOULD_MARGIN }
end

---For each material: its thickness, the ranges of its own and its mould's temperature, and the fitted A and B.
---@param experiments weft.Experiment[]
---@param options? { preset?: "paper"|"radiating" }
---@return weft.Sheets[]
function sheets.fit(experiments, options)
  return util.map(
    sheets.by_material(check.value("thermal.fit_sheets", "experiments", experiments, "list")),
    function(group)
      local varied = by_contact(group)
      local resistance, fit_error = contact.fit(#varied > 0 and varied or group, options)
      return {
        material = group[1].material,
        thickness = range_of_field(group, "thickness"),
        mould_temperature = mould_range(group),
        temperature = range_of(core.methods.stack(util.map(group, sheets.heated))),
        resistance = { #varied > 0 and resistance[1] or 0, resistance[2] },
        fit_error = fit_error,
      }
    end
  )
end

local function case_of(experiment, kinds, options)
  local quality, uniform = contact.quality(experiment)
  local resistance
  for _, kind in ipairs(kinds) do
    resistance = resistance or (name_of(kind) == name_of(experiment) and kind.resistance)
  end
  if not resistance then
    check.fail("%s: A and B have not been fitted for %s", experiment.name, name_of(experiment))
  end
  if uniform and resistance[1] > 0 then -- the scale that varied contacts share says nothing about this one
    resistance = contact.fit({ experiment }, options)
  end
  local stamping = contact.stamping_of(experiment, resistance, options.preset, quality)
  return process.case(stamping, {
    name = experiment.name,
    nominal = stamping.material,
    frames = core.methods.stack(util.map(process.FRAME_TIMES, function(time)
      return images.fill_gaps(contact.frame_at(experiment, time - process.TRANSFER))
    end)),
    temperature = core.methods.stack(util.map(process.TIMES, function(time)
      return contact.frame_at(experiment, time):unsqueeze(1)
    end)),
    heights = { 1 },
    simulated = false,
  })
end

---Experiments as cases, whose truth is the top surface.
---@param experiments weft.Experiment[]
---@param kinds weft.Sheets[]
---@param options? { preset?: "paper"|"radiating" }
---@return weft.DataSet
function sheets.cases(experiments, kinds, options)
  options = check.options("thermal.cases", options, { preset = { process.PRESETS, "radiating" } })
  check.value("thermal.cases", "the number of experiments", #experiments, "count")
  return process.case_set(
    util.map(experiments, function(experiment)
      return core.scope(case_of, experiment, kinds, options)
    end),
    { origin = set.origin_of(experiments) }
  )
end

---Leaves whole experiments out: every `folds`-th of each material, in an order that the seed decides. A material
---with a single experiment keeps it. A uniform contact among varied ones needs a fit of its own, and so stays in.
---@param experiments weft.Experiment[]
---@param options? { fold?: integer, folds?: integer, seed?: integer } fold 1 of 4 by default
---@return weft.Experiment[] fitted
---@return weft.Experiment[] held_out
function sheets.hold_out(experiments, options)
  options = check.options(
    "thermal.hold_out",
    options,
    { fold = { "count", 1 }, folds = { "count", 4 }, seed = { "integer", 1 } }
  )
  if options.folds < 2 or options.fold > options.folds then
    check.fail("thermal.hold_out: there must be at least 2 folds, and fold must be one of them")
  end
  local generator, fitted, held_out = random.generator(options.seed), {}, {}
  for _, all in ipairs(sheets.by_material(experiments)) do
    local varied, uniform = by_contact(all)
    local group = #varied > 0 and varied or uniform
    for position, place in ipairs(generator:permutation(#group):totable()) do
      table.insert(#group > 1 and (place - options.fold) % options.folds == 0 and held_out or fitted, group[position])
    end
    for _, experiment in ipairs(#varied > 0 and uniform or {}) do
      table.insert(fitted, experiment)
    end
  end
  if #held_out == 0 then
    check.fail(
      "thermal.hold_out: fold %d holds no experiment; a material needs at least %d",
      options.fold,
      math.max(options.fold, 2)
    )
  end
  return fitted, held_out
end

return sheets
