-- Augmentations. Each returns a function from a batch to a changed copy, which treats every sample on its own and all
-- the named `fields` of a sample alike. Fields are {n, height, width} or {n, height, width, channels}.
local check = require "weft.check"
local core = require "weft.native"
local random = require "weft.random"
local util = require "weft.util"

local ops = core.ops
local augment = {}

---@alias weft.Augmentation fun(batch: table<string, any>, generator?: weft.Generator): table<string, any>

---`draw(options, shape, generator)` makes one batch's random choices, and returns the function that applies them.
local function define(name, rules, draw, any_shape)
  name, rules.fields = "data." .. name, "list"
  return function(options)
    options = check.options(name, options, rules)
    return function(batch, generator)
      local changed, apply, first_shape = util.merge(batch), nil, nil
      for _, field in ipairs(options.fields) do
        local shape =
          check.value(name, field, batch[check.value(name, "field", field, { util.names(batch) })], "tensor"):shape()
        first_shape = first_shape or shape
        if not any_shape and (#shape < 3 or shape[2] ~= first_shape[2] or shape[3] ~= first_shape[3]) then
          check.fail(
            "%s: the fields must be images of one size, but %s has shape %s",
            name,
            field,
            util.shape_text(shape)
          )
        end
        apply = apply or draw(options, shape, generator or random.default())
        changed[field] = check.within(name, apply, batch[field], field)
      end
      return changed
    end
  end
end

local function each_sample(images, change)
  local samples = {}
  for sample = 1, #images do
    samples[sample] = change(images:narrow(1, sample, 1), sample)
  end
  return #samples > 0 and ops.concat(samples) or images
end

local function signs_of(images, channels)
  local signs = core.zeros({ images:rank() > 3 and images:size(4) or 1 }, images:dtype()) + 1
  for _, channel in ipairs(channels) do
    signs[channel] = -1
  end
  return signs
end

local AXES = { x = 3, y = 2 }

---Mirrors x (the columns) and y (the rows), each with its chance; 0.5 by default. `negate` lists the channels that
---change sign, as { slopes = { x = { 1 }, y = { 2 } } }. A channel such as kxy belongs under both.
---@type fun(options: { fields: string[], x?: number, y?: number, negate?: table }): weft.Augmentation
augment.flip = define(
  "flip",
  { x = { "share", 0.5 }, y = { "share", 0.5 }, negate = { "table", {} } },
  function(options, shape, generator)
    for field in pairs(options.negate) do
      check.value("data.flip", "field under negate", field, { options.fields })
    end
    local chosen =
      { x = generator:rand(shape[1]):lt(options.x):totable(), y = generator:rand(shape[1]):lt(options.y):totable() }
    return function(images, field)
      local negate = check.options("negate", options.negate[field], { x = "list?", y = "list?" })
      return each_sample(images, function(image, sample)
        for direction, axis in pairs(AXES) do
          if chosen[direction][sample] then
            image = negate[direction] and image:flip(axis) * signs_of(image, negate[direction]) or image:flip(axis)
          end
        end
        return image
      end)
    end
  end
)

---A box { rows, columns } of that size at a random place, as ranges.
local function random_box(name, size, shape, generator)
  local box = {}
  for axis = 1, 2 do
    if size[axis] > shape[axis + 1] then
      check.fail("%s: a size of %s does not fit shape %s", name, util.shape_text(size), util.shape_text(shape))
    end
    local first = generator:integer(1, shape[axis + 1] - size[axis] + 1)
    box[axis] = { first, first + size[axis] - 1 }
  end
  return box
end

---Cuts out `size` pixels at a random place.
---@type fun(options: { fields: string[], size: integer|integer[] }): weft.Augmentation
augment.crop = define("crop", { size = "pair" }, function(options, shape, generator)
  local boxes = {}
  for sample = 1, shape[1] do
    boxes[sample] = random_box("data.crop", options.size, shape, generator)
  end
  return function(images)
    return each_sample(images, function(image, sample)
      return image:slice({}, boxes[sample][1], boxes[sample][2])
    end)
  end
end)

---Covers `count` boxes of up to `size` pixels with `value`.
---@type fun(options: { fields: string[], size: integer|integer[], count?: integer, value?: number }): weft.Augmentation
augment.occlude = define(
  "occlude",
  { size = "pair", count = { "whole", 1 }, value = { "any", 0 } },
  function(options, shape, generator)
    local covered = core.zeros({ shape[1], shape[2], shape[3] }, "bool")
    for sample = 1, shape[1] do
      for _ = 1, options.count do
        local size = {
          generator:integer(1, math.min(options.size[1], shape[2])),
          generator:integer(1, math.min(options.size[2], shape[3])),
        }
        local box = random_box("data.occlude", size, shape, generator)
        covered:set(sample, box[1], box[2], true)
      end
    end
    return function(images)
      return ops.where(
        images:rank() > 3 and covered:unsqueeze(4) or covered,
        core.tensor(options.value, images:dtype()),
        images
      )
    end
  end
)

---Adds normal noise, drawn afresh for each field, of any shape. With `relative`, it is in proportion to each value.
---@type fun(options: { fields: string[], deviation: number, relative?: boolean }): weft.Augmentation
augment.noise = define("noise", { deviation = "size", relative = "flag?" }, function(options, _, generator)
  return function(values)
    local noise = generator:randn(values:shape()) * options.deviation
    return options.relative and values * (noise + 1) or values + noise
  end
end, true)

return augment
