-- Transient heat conduction in a sheet.
local adjoint = require "weft.thermal.adjoint"
local check = require "weft.check"
local column = require "weft.thermal.column"
local core = require "weft.native"
local mould = require "weft.thermal.mould"
local quantity = require "weft.thermal.quantity"
local read_plan = require "weft.thermal.plan"
local resolution = require "weft.thermal.resolution"
local trial_of = require "weft.thermal.trial"
local util = require "weft.util"

local WHERE = "thermal.simulate"
-- In K: how far a temperature may leave a material's range before the run says so.
local RANGE_MARGIN = 0.5
-- Trial runs refine the elements until doubling them changes the result by less than this, in K.
local SETTLED_CHANGE, DOUBTFUL_CHANGE = 0.05, 0.2
local MOST_TRIAL_ELEMENTS, MOST_ELEMENT_STEPS = 64, 5e9

---@class weft.HeatResult
---@field temperature weft.Tensor {time, height, ny, nx}, in °C
---@field times number[]
---@field heights number[]
---@field heat { bottom: weft.Tensor, top: weft.Tensor } {time}: the joules that have entered through each face
---@field probes? weft.Tensor {time, probe}, in °C: those of the bottom mould, then those of the top one
---@field elements integer through the sheet's thickness
---@field steps number tried, as a mean over the plane
---@field warnings string[]

local function bodies_of(plan, gradings)
  local bodies = { { name = "sheet", layers = plan.layers, grading = gradings, profile = plan.profile } }
  for side, given in pairs(plan.moulds) do
    -- A mould is graded like the face that it touches, and its far side is insulated.
    local far = { first = 1e15, growth = 1 }
    local grading = side == "top" and { bottom = gradings.top, top = far } or { bottom = far, top = gradings.bottom }
    table.insert(
      bodies,
      side == "top" and #bodies + 1 or 1,
      { name = side, layers = { given.layer }, grading = grading }
    )
  end
  return bodies
end

local function lateral_weight(length, count)
  return ((count - 1) / length) ^ 2
end

local function core_stages(plan, weight)
  local diffusivity = 0
  for _, layer in ipairs(plan.layers) do
    diffusivity = math.max(diffusivity, layer.lateral_diffusivity)
  end
  return util.map(plan.stages, function(stage, number)
    -- A mould's temperature is even until its first contact, so it limits no step before then.
    for _, given in pairs(plan.moulds) do
      diffusivity = math.max(diffusivity, number >= given.first_stage and given.layer.lateral_diffusivity or 0)
    end
    return util.merge(stage, { lateral_rate = 4 * quantity.snap(diffusivity) * weight })
  end)
end

---Widens the extremes of the sheet's nodes by their initial temperatures.
local function with_start(plan, sheet, profile, extremes)
  for node = sheet.elements[1].node, sheet.elements[#sheet.elements].node + column.ELEMENT_NODES - 1 do
    local low, high = extremes[node][1], extremes[node][2]
    extremes[node] = { math.min(low, plan.lowest + profile[node]), math.max(high, plan.highest + profile[node]) }
  end
  return extremes
end

local function solve(plan, refinement)
  local bodies, problem = column.build(WHERE, bodies_of(plan, resolution.choose(plan)), refinement)
  local sheet, tap_weights = bodies[plan.moulds.bottom and 2 or 1], {}
  problem.moulds, problem.taps, problem.height_nodes, problem.height_weights = {}, {}, {}, {}
  for _, body in ipairs(bodies) do
    if body ~= sheet then
      problem.moulds[body.name] = util.merge(plan.moulds[body.name], { elements = #body.elements })
      mould.add_probes(body, plan, problem.taps, tap_weights)
    end
  end
  for i, height in ipairs(plan.heights) do
    problem.height_nodes[i], problem.height_weights[i] = column.reading(sheet, height)
  end
  problem.rows, problem.columns, problem.sheet_elements = plan.nodes[1], plan.nodes[2], #sheet.elements
  problem.x_weight = lateral_weight(plan.size[1], plan.nodes[2])
  problem.y_weight = lateral_weight(plan.size[2], plan.nodes[1])
  problem.stages = core_stages(plan, problem.x_weight + problem.y_weight)
  problem.image, problem.tolerance, problem.dtype = { value = plan.image }, plan.tolerance, plan.dtype

  local temperature, taps, heat, extremes, steps = adjoint.run(WHERE, problem)
  heat = heat * (plan.size[1] * plan.size[2])
  local result = {
    temperature = temperature,
    times = plan.times,
    heights = plan.heights,
    heat = { bottom = heat:select(2, 1), top = heat:select(2, 2) },
    elements = #sheet.elements,
    steps = steps,
  }
  if #tap_weights > 0 then
    local shape = { #plan.times, #tap_weights / mould.TAPS_PER_PROBE, mould.TAPS_PER_PROBE }
    result.probes = (taps * tap_weights):reshape(shape):sum(3):to(plan.dtype)
  end
  return result, bodies, with_start(plan, sheet, problem.profile, extremes:totable())
end

---Latent heat and other changes with temperature make fronts that no rule foresees, so this tries the elements out.
---@return integer refinement, string? warning
local function refine_by_trial(plan)
  local trial = trial_of(plan)
  if not trial then
    return 1
  end
  local refinement, chosen, doubt = 1, solve(trial, 1), nil
  while true do
    local work = chosen.steps * chosen.elements * plan.refinement * plan.nodes[1] * plan.nodes[2]
    if work > MOST_ELEMENT_STEPS then
      local text = "%s: these properties need about %.2g steps of an element, and the limit is %g; %s"
      check.fail(text, WHERE, work, MOST_ELEMENT_STEPS, "widen their peaks and jumps, or use fewer nodes")
    elseif refinement > 1 and chosen.elements >= MOST_TRIAL_ELEMENTS then
      return refinement, plan.refinement == 1 and doubt or nil
    end
    local fine = solve(trial, 2 * refinement)
    local change = (fine.temperature - chosen.temperature):abs():max():item()
    if change <= SETTLED_CHANGE then
      return refinement
    end
    local text = "doubling the elements to %d still changed the result by %.2g K; raise refinement to check it"
    refinement, chosen, doubt = 2 * refinement, fine, change > DOUBTFUL_CHANGE and text:format(fine.elements, change)
  end
end

local function range_warnings(plan, bodies, extremes)
  -- Only a flux can take the sheet beyond the temperatures that drive it. The rest is the first steps' overshoot.
  local coldest, hottest, least_flux, most_flux = resolution.drives(plan)
  coldest, hottest = least_flux < 0 and -math.huge or coldest, most_flux > 0 and math.huge or hottest
  local warnings = {}
  for _, body in ipairs(bodies) do
    for _, layer in ipairs(body.layers) do
      local lowest, highest = math.huge, -math.huge
      for _, element in ipairs(body.elements) do
        for node = element.node, element.layer == layer and element.node + column.ELEMENT_NODES - 1 or 0 do
          lowest, highest = math.min(lowest, extremes[node][1]), math.max(highest, extremes[node][2])
        end
      end
      lowest, highest = math.max(lowest, coldest), math.min(highest, hottest)
      local range = layer.material.temperature_range or { -math.huge, math.huge }
      local beyond = highest > range[2] + RANGE_MARGIN and highest or lowest < range[1] - RANGE_MARGIN and lowest
      if beyond then
        local text = "%s reaches %.1f °C, but its properties hold only from %g to %g °C"
        warnings[#warnings + 1] = text:format(layer.material.name, beyond, range[1], range[2])
      end
    end
  end
  return warnings
end

---Simulates a sheet through stages of heating, cooling and contact. Its four edges are insulated. The temperatures
---and probes carry gradients to the initial field, the faces' values and constant material properties.
---@param options weft.HeatOptions
---@return weft.HeatResult
return function(options)
  local plan = read_plan(options)
  local refinement, doubt = refine_by_trial(plan)
  local result, bodies, extremes = solve(plan, refinement * plan.refinement)
  result.warnings = range_warnings(plan, bodies, extremes)
  result.warnings[#result.warnings + 1] = doubt
  for _, warning in ipairs(result.warnings) do
    if plan.on_warning == "error" then
      check.fail("%s: %s", WHERE, warning)
    elseif plan.on_warning == "print" then
      io.stderr:write(("%s%s: warning: %s\n"):format(core.caller(), WHERE, warning))
    end
  end
  return result
end
