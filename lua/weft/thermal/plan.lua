-- Checks the options of thermal.simulate, and puts them in one form.
local boundary = require "weft.thermal.boundary"
local check = require "weft.check"
local core = require "weft.native"
local material = require "weft.thermal.material"
local mould = require "weft.thermal.mould"
local polygon = require "weft.thermal.polygon"
local quantity = require "weft.thermal.quantity"
local util = require "weft.util"

local WHERE = "thermal.simulate"
-- Times this close to the end of a stage, as a share, are that end. It covers the rounding of times held in f32.
local SAME_TIME = 1.2e-7
local FINEST_TOLERANCE = 1e-8

---@class weft.HeatOptions
---@field size number[] { x, y, thickness } in m; without the thickness, that of the material or the layers
---@field material? string|table
---@field layers? { material: string|table, thickness?: number }[] from the bottom, in place of `material`
---@field initial weft.Operand in °C: a number, or {ny, nx} on nodes from edge to edge
---@field nodes? integer[] { ny, nx }, where `initial` is a number; one node by default
---@field profile? weft.CurveSource kelvins added to `initial`, over fractions of the thickness
---@field stages { duration: number, top?: weft.Boundary, bottom?: weft.Boundary }[] a face left out is insulated
---@field times? number[]|weft.Tensor ascending, from the start of the first stage; the end by default
---@field heights? number[]|weft.Tensor fractions of the thickness, from the bottom; { 0, 0.5, 1 } by default
---@field dtype? "f32"|"f64" of the temperatures; f32 unless `initial` is f64
---@field tolerance? number in K, on the error of one step
---@field refinement? integer multiplies the number of elements through the thickness
---@field on_warning? "print"|"error"|"ignore"

---@class weft.HeatPlan
---@field size number[]
---@field nodes integer[]
---@field layers weft.SheetLayer[]
---@field image weft.Tensor
---@field profile? weft.Curve
---@field lowest number in the image
---@field highest number
---@field stages table[] each with its `start`, and its `times` from then
---@field moulds table<string, table> by face
---@field times number[]
---@field heights number[]
---@field dtype string
---@field tolerance number
---@field refinement integer
---@field on_warning string

local RULES = {
  size = { "any", unit = "m" },
  material = "any?",
  layers = "list?",
  initial = { "any", unit = "°C" },
  nodes = "any?",
  profile = "any?",
  stages = "list",
  times = "any?",
  heights = { "any", { 0, 0.5, 1 } },
  dtype = "text?",
  tolerance = { "positive", 0.02, unit = "K" },
  refinement = { "count", 1 },
  on_warning = { { "print", "error", "ignore" }, "print" },
}

local function read_layers(options, thickness)
  if (options.material == nil) == (options.layers == nil or #options.layers == 0) then
    check.fail("%s: give either material or layers", WHERE)
  elseif options.material ~= nil then
    return { material.layer(WHERE, options.material, thickness) }
  end
  local total = 0
  local layers = util.map(options.layers, function(given, number)
    local where = ("%s: layer %d"):format(WHERE, number)
    given = check.options(where, given, { material = "any", thickness = { "positive?", unit = "m" } })
    local layer = material.layer(where, given.material, given.thickness)
    total = total + layer.thickness
    return layer
  end)
  if thickness and math.abs(total - thickness) > 1e-6 * total then
    check.fail("%s: the layers add up to %g m, but size gives a thickness of %g m", WHERE, total, thickness)
  end
  return layers
end

local function read_start(plan, options)
  local plain, traced = quantity.split(options.initial)
  local image, lowest, highest = quantity.array(WHERE, "initial", plain, { "temperature" })
  local shape = util.shape_text(image:shape())
  if image:rank() ~= 0 and image:rank() ~= 2 then
    check.fail("%s: initial must be a number or an image {ny, nx}, got shape %s", WHERE, shape)
  end
  plan.nodes = polygon.read_nodes(WHERE, options.nodes or image:rank() == 2 and image:shape() or 1)
  if image:rank() == 2 and shape ~= util.shape_text(plan.nodes) then
    check.fail("%s: nodes is %s, but initial has shape %s", WHERE, util.shape_text(plan.nodes), shape)
  end
  plan.image = (traced or image):expand(plan.nodes)
  plan.profile = options.profile and quantity.curve(WHERE, "profile", options.profile, { 0, 1 }, { "number" })
  if plan.profile and (plan.profile.at[1] < 0 or plan.profile.at[#plan.profile.at] > 1) then
    check.fail("%s: the points of profile are { fraction of the thickness, kelvins }, from 0 to 1", WHERE)
  end
  local below = quantity.extremes(plan.profile and plan.profile.values or { 0 })
  quantity.number(WHERE, "initial plus profile", lowest + below, { "temperature" })
  plan.lowest, plan.highest = lowest, highest
end

local function read_stages(plan, given)
  if #given == 0 then
    check.fail("%s: stages needs at least one stage", WHERE)
  end
  local clock = 0
  return util.map(given, function(stage, number)
    local where = ("%s: stage %d"):format(WHERE, number)
    stage = check.options(where, stage, { duration = { "positive", unit = "s" }, top = "table?", bottom = "table?" })
    for _, side in ipairs { "bottom", "top" } do
      local layer = plan.layers[side == "top" and #plan.layers or 1]
      local setting = { size = plan.size, nodes = plan.nodes, duration = stage.duration, material = layer.material }
      stage[side] = boundary.read(where .. ": " .. side, stage[side], setting)
    end
    stage.start, stage.times, clock = clock, {}, clock + stage.duration
    return stage
  end)
end

---Gives each time to its stage. The end of a stage belongs to that stage.
local function read_times(stages, given)
  local finish = stages[#stages].start + stages[#stages].duration
  local times, number = quantity.list(WHERE, "times", given or finish, { "size", unit = "s" }), 1
  local previous = 0
  for i, time in ipairs(times) do
    if time < previous then
      check.fail("%s: times must ascend, but %g follows %g", WHERE, time, previous)
    end
    while time > (stages[number].start + stages[number].duration) * (1 + SAME_TIME) do
      number = number + 1
      if number > #stages then
        check.fail("%s: time %.9g is after the last stage, which ends at %.9g s", WHERE, time, finish)
      end
    end
    local stage = stages[number]
    stage.times[#stage.times + 1] = math.min(time - stage.start, stage.duration)
    times[i], previous = math.min(time, stage.start + stage.duration), time
  end
  return times
end

---@param given weft.HeatOptions
---@return weft.HeatPlan
return function(given)
  local options = check.options(WHERE, given, RULES)
  if options.tolerance < FINEST_TOLERANCE then
    check.fail("%s: tolerance must be at least %g, got %g (K)", WHERE, FINEST_TOLERANCE, options.tolerance)
  end
  local wide = core.is_tensor(options.initial) and options.initial:dtype() == "f64"
  local plan = {
    size = polygon.read_size(WHERE, options.size),
    heights = quantity.list(WHERE, "heights", options.heights, { "share", unit = "fractions of the thickness" }),
    dtype = check.value(WHERE, "dtype", options.dtype, { { "f32", "f64" }, wide and "f64" or "f32" }),
    tolerance = options.tolerance,
    refinement = options.refinement,
    on_warning = options.on_warning,
  }
  plan.layers = read_layers(options, plan.size[3])
  read_start(plan, options)
  plan.stages = read_stages(plan, options.stages)
  plan.times = read_times(plan.stages, options.times)
  plan.moulds = { bottom = mould.of_face(plan.stages, "bottom"), top = mould.of_face(plan.stages, "top") }
  return plan
end
