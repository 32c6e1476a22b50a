-- Finds the preform in a photograph: a quadrilateral about the picture's centre, with the plate's proportions, whose
-- four straight edges are all steps from the same side, brighter or darker.
local core = require "weft.native"
local filters = require "weft.rtm.camera.filters"
local util = require "weft.util"
local view = require "weft.rtm.camera.view"

local COARSE, PROFILE, STATIONS = 96, 256, 48 -- pixels across, and places along an edge
local ANGLE_STEP, MOST_ANGLES, MOST_STEPS = 1.5, 3, 4
local LEAST_STEP = 0.04 -- in log brightness
local WIDEST_BAR = 0.05 -- as a share of the picture's diagonal
local ROUGH_PROPORTIONS, PROPORTIONS, LEAST_SUPPORT = 0.15, 0.06, 0.6

local function brightness(colours)
  local grey = colours:mean(3)
  return (grey + 0.05 * grey:mean() + 1e-6):log()
end

---A square about the picture's centre.
local function turned_square(lens, angle, side)
  local cosine, sine = side * math.cos(math.rad(angle)), side * math.sin(math.rad(angle))
  return view.new(
    lens,
    util.map(view.UNIT_SQUARE, function(corner)
      local u, v = corner[1] - 0.5, corner[2] - 0.5
      return { lens.width / 2 + u * cosine - v * sine, lens.height / 2 + u * sine + v * cosine }
    end)
  )
end

---The positions of a list's highest local maxima above `least`, highest first.
local function peaks(values, least, most)
  local found = {}
  for place, value in ipairs(values) do
    if value > least and value > (values[place - 1] or 0) and value >= (values[place + 1] or 0) then
      found[#found + 1] = place
    end
  end
  table.sort(found, function(a, b)
    return values[a] > values[b] or values[a] == values[b] and a < b
  end)
  return { util.unpack(found, 1, math.min(#found, most)) }
end

---The turns at which the picture's lines run most nearly along the axes.
local function likely_angles(picture, lens)
  local small = { width = math.ceil(2 * COARSE), height = math.ceil(2 * COARSE * lens.height / lens.width) }
  local reduced = (view.whole(lens):rectify(picture, small.height, small.width) * 65535):to "u16"
  small.distortion = lens.distortion
  local sharpness = {}
  for step = 1, 90 / ANGLE_STEP do
    local square = turned_square(small, step * ANGLE_STEP - 45, math.max(small.width, small.height))
    local grey = brightness(square:rectify(reduced, COARSE, COARSE))
    local profiles = core.methods.stack { grey:mean(1), grey:mean(2) }
    sharpness[step] = (profiles:slice({}, { 3 }) - profiles:slice({}, { 1, -3 })):square():sum():item()
  end
  return util.map(peaks(sharpness, 0, MOST_ANGLES), function(step)
    return step * ANGLE_STEP - 45
  end)
end

---Pairs of places along an axis, about the centre, between which the picture is brighter (sign 1) or darker.
local function spans_along(grey, axis, sign)
  local middle = grey:narrow(3 - axis, 3 * PROFILE / 8 + 1, PROFILE / 4):median(3 - axis)
  local profile = filters.running_median(middle, 1, math.ceil(WIDEST_BAR * PROFILE))
  local rise = (sign * (profile:slice { 5 } - profile:slice { 1, -5 })):pad(1, 2, 2)
  rise = rise + 0.01 * (rise:slice({ 2 }):pad(1, 0, 1) + rise:slice({ 1, -2 }):pad(1, 1, 0)) -- centres a flat peak
  local spans, half = {}, PROFILE / 2
  for _, first in ipairs(peaks(rise:slice({ 1, half }):totable(), LEAST_STEP, MOST_STEPS)) do
    for _, last in ipairs(peaks(rise:slice({ half + 1 }):neg():totable(), LEAST_STEP, MOST_STEPS)) do
      spans[#spans + 1] = { (first - 0.5) / PROFILE, (half + last - 0.5) / PROFILE }
    end
  end
  return spans
end

---The line v = a + b u along a view's top edge, looking `reach` to either side, and the share of the edge on it.
local function top_edge(picture, outline, sign, reach)
  local _, height = outline:size()
  local rows = 2 * math.max(math.min(math.ceil(reach * height), 24), 4)
  local strip = outline:part { { 0.04, -reach }, { 0.96, -reach }, { 0.96, reach }, { 0.04, reach } }
  local colours = strip:rectify(picture, rows, STATIONS)
  local grey = colours:mean(3) * sign
  local rise = (grey:slice { 2 } - grey:slice { 1, -2 }):relu()
  local places = (core.count_up(rows - 1):to("f32") + 1):unsqueeze(2)
  local steepest = (rise + rise:slice({ 2 }):pad(1, 0, 1) / 2 + rise:slice({ 1, -2 }):pad(1, 1, 0) / 2):argmax(1)
  local near = rise * (places - steepest):abs():le(2) + 1e-12
  local v = (((near * places):sum(1) / near:sum(1)) / rows * 2 - 1):unsqueeze(2) * reach
  local u = ((core.count_up(STATIONS):to "f32" + 0.5) * (0.92 / STATIONS) + 0.04):unsqueeze(2)
  local terms, pixel = core.ops.concat({ u * 0 + 1, u }, 2), 2 * reach / rows
  local slope = (v:slice { STATIONS / 2 + 1 } - v:slice { 1, STATIONS / 2 }):median():item() / 0.46
  local start = core.tensor { { (v - slope * u):median():item() }, { slope } }
  local line = filters.robust_fit(terms, v, start, { least_spread = pixel / 4, steps = 4 })
  local on_line = (v - terms:matmul(line)):abs():lt(math.max(1.5 * pixel, 0.004)):flatten()
  local is_step = near:sum(1):gt(colours:mean { 1, 3 } * LEAST_STEP / 2)
  return line:get(1, 1), line:get(2, 1), on_line:both(is_step):to("f32"):mean():item()
end

---The same quadrilateral, starting from a later corner.
local function rolled(outline, corners)
  return view.new(
    outline.lens,
    util.map(outline.corners, function(_, number)
      return outline.corners[(number + corners - 1) % 4 + 1]
    end)
  )
end

---Moves each edge in turn onto the nearest step. Returns nil if one of them is no straight line.
local function refined(picture, outline, sign)
  for pass, reach in ipairs { 0.05, 0.02, 0.01 } do
    for _ = 1, 4 do
      local offset, slope, support = top_edge(picture, outline, sign, reach)
      if support < (pass == 1 and LEAST_SUPPORT / 2 or LEAST_SUPPORT) or math.abs(slope) > 0.2 then
        return nil
      end
      outline = rolled(outline:part { { 0, offset }, { 1, offset + slope }, { 1, 1 }, { 0, 1 } }, 1)
    end
  end
  return outline
end

---The outline with the plate's width along its top, turned as little as possible; nil if it has other proportions.
local function upright(outline, aspect, tolerance)
  local width, height = outline:size()
  if math.abs(math.log(width / height / aspect)) < tolerance then
    return outline
  elseif math.abs(math.log(height / width / aspect)) < tolerance then
    return rolled(outline, outline.corners[2][2] > outline.corners[1][2] and 3 or 1)
  end
end

---Rectangles at one angle that have about the plate's proportions, smallest first: a mould may frame the preform.
local function candidates(picture, lens, angle, aspect)
  local square = turned_square(lens, angle, math.sqrt(lens.width ^ 2 + lens.height ^ 2))
  local grey, found = brightness(square:rectify(picture, PROFILE, PROFILE)), {}
  for _, sign in ipairs { 1, -1 } do
    local heights = spans_along(grey, 1, sign)
    for _, u in ipairs(spans_along(grey, 2, sign)) do
      for _, v in ipairs(heights) do
        local area = (u[2] - u[1]) * (v[2] - v[1])
        local outline = area > 0.04 and square:part { { u[1], v[1] }, { u[2], v[1] }, { u[2], v[2] }, { u[1], v[2] } }
        if outline and upright(outline, aspect, ROUGH_PROPORTIONS) then
          found[#found + 1] = { outline = outline, sign = sign, order = area + 1e-9 * #found }
        end
      end
    end
  end
  table.sort(found, function(a, b)
    return a.order < b.order
  end)
  return found
end

---The view of the preform, or nil if the picture shows none.
---@param picture weft.Tensor
---@param lens weft.Lens
---@param aspect number the plate's width over its height
---@return weft.View?
return function(picture, lens, aspect)
  for _, angle in ipairs(likely_angles(picture, lens)) do
    for _, candidate in ipairs(candidates(picture, lens, angle, aspect)) do
      local outline = core.scope(refined, picture, candidate.outline, candidate.sign)
      outline = outline and upright(outline, aspect, PROPORTIONS)
      if outline then
        return outline
      end
    end
  end
end
