-- Pictures of a mesh, flat or curved, coloured by values at its nodes or triangles.
local check = require "weft.check"
local colours = require "weft.plot.colours"
local contours = require "weft.plot.contours"
local core = require "weft.native"
local frame = require "weft.plot.frame"
local meshes = require "weft.mesh"
local scale = require "weft.plot.scale"
local util = require "weft.util"

local ops = core.ops
local PIXELS_PER_POINT, MARGIN, TALLEST = 2, 0.03, 1.25
local BARE, GREY, MOST_MARKS, MOST_EDGES_DRAWN = { 201, 211, 221 }, { 181, 181, 181 }, 400, 15000
local MARK_COLOURS = { 0xd55e00, 0x56b4e9, 0xcc79a7, 0x009e73, 0xe69f00, 0x000000 }
local AXES = { "x", "y", "z" }

---@class weft.MeshPlotOptions: weft.ColourOptions
---@field mesh? weft.Mesh
---@field values? weft.Tensor by node or by triangle; grey where they are not finite. Without them, the edges are drawn
---@field title? string
---@field contours? boolean|integer|number[] true, about how many, or their levels
---@field up_to? number makes higher values grey, as for the state of a fill at that time
---@field missing? string what grey means
---@field marks? { label: string, nodes: string|integer[]|weft.Tensor }[]
---@field view? number[] the direction from the part to the eye
---@field width? number of the picture alone, in points

local RULES = util.merge(colours.RULES, {
  "mesh",
  mesh = "table",
  values = "any?",
  title = "text?",
  contours = "any?",
  up_to = "number?",
  missing = "text?",
  marks = { "list", {} },
  view = "list?",
  width = { "positive", 380 },
})

local function unit_vector(vector)
  return vector / vector:square():sum():sqrt()
end

---The directions to the right, up and towards the eye, as rows; and the axes' names if the view is square on.
local function camera(size, view)
  local thinnest = size:argmin():item()
  if not view and size[thinnest] <= 1e-9 * size:max():item() then
    local right, up = thinnest == 1 and 2 or 1, thinnest == 3 and 2 or 3
    return core.count_up(3):eq({ { right - 1 }, { up - 1 }, { thinnest - 1 } }):to "f64", { AXES[right], AXES[up] }
  end
  local eye = check.within("plot.mesh: view", core.tensor, view or { 0.5, -0.7, 0.8 }, "f64")
  if eye:size() ~= 3 or not unit_vector(eye):is_finite():all() then
    check.fail "plot.mesh: view must be a direction { x, y, z }"
  end
  local x, y, z = util.unpack(unit_vector(eye):totable())
  local right = unit_vector(core.tensor(x == 0 and y == 0 and { 1, 0, 0 } or { -y, x, 0 }, "f64"))
  return core.tensor(
    { right:totable(), { -z * right[2], z * right[1], x * right[2] - y * right[1] }, { x, y, z } },
    "f64"
  )
end

---Less than 1 where the surface slopes away from the eye, which shows its folds.
local function shading(mesh, view)
  local turned = meshes.new { nodes = view, triangles = mesh.triangles }
  local flattened = meshes.new { nodes = view:narrow(2, 1, 2), triangles = mesh.triangles }
  return 0.55 + 0.45 * flattened:areas() / turned:areas():maximum(1e-300)
end

local function values_of(mesh, given)
  local values = check.within("plot.mesh: values", core.tensor, given, "f64")
  if values:rank() ~= 1 or (#values ~= #mesh.nodes and #values ~= #mesh.triangles) then
    check.fail(
      "plot.mesh: values must be one for each node or triangle of the %s, got %s",
      tostring(mesh),
      check.describe(values)
    )
  end
  return values
end

---Less than 1 at the pixels where one triangle meets another.
local function edge_shading(triangle)
  local above, beside = triangle:pad(1, 1, 0):slice { 1, -2 }, triangle:pad(2, 1, 0):narrow(2, 1, triangle:size(2))
  return ops.where(triangle:eq(above):both(triangle:eq(beside)), 1, 0.65)
end

---The picture; and with values, their colour bar, their contours and whether any are missing.
local function paint(mesh, options, view, size)
  local sample = mesh:sampler(view, math.ceil(size[2] * PIXELS_PER_POINT), math.ceil(size[1] * PIXELS_PER_POINT))
  local light, channels, painted = sample(shading(mesh, view), true), core.tensor(BARE), { lines = {} }
  if options.values then
    local values = values_of(mesh, options.values)
    local bar, seen = colours.bar("plot.mesh", values, options), sample(values, #values ~= #mesh.nodes)
    seen = options.up_to and ops.where(seen:le(options.up_to), seen, 0 / 0) or seen
    local shades = ops.concat { bar:shades(), core.tensor { GREY } }
    local rows = ops.where(seen:is_finite(), bar:shade_of(seen), #shades)
    channels, painted.bar = shades:take(1, rows:flatten()):reshape(seen:size(1), -1, 3), bar
    painted.has_missing = options.up_to or light:is_finite():both(seen:is_finite():eq(0)):any()
    painted.lines = options.contours and contours.new(seen, contours.levels("plot.mesh", options.contours, bar.scale))
      or {}
  elseif #mesh.triangles <= MOST_EDGES_DRAWN then
    light = light * edge_shading(sample(core.count_up(#mesh.triangles), true))
  end
  painted.picture =
    ops.where(light:is_finite(), colours.packed(channels * light:to("f32"):unsqueeze(3)), colours.WHITE):keep()
  return painted
end

local function read_mark(given, number, mesh, placed)
  local mark = check.options("plot.mesh: mark " .. number, given, { label = "text", nodes = "any" })
  local nodes = mesh:select_nodes(mark.nodes, "plot.mesh")
  local step = math.max(math.ceil(#nodes / MOST_MARKS), 1)
  mark.points = placed:narrow(2, 1, 2):take(1, nodes:narrow(1, 1, math.ceil(#nodes / step), step)):keep()
  mark.pen = { dots = true, colour = MARK_COLOURS[(number - 1) % #MARK_COLOURS + 1], width = #nodes > 20 and 3 or 6 }
  function mark.swatch(sheet)
    sheet:path({ { 13, 0 } }, util.merge(mark.pen, { width = 6 }))
  end
  return mark
end

local function draw_directions(sheet, directions)
  for axis, name in ipairs(AXES) do
    local right, up = directions[1][axis], directions[2][axis]
    sheet:path { { 0, 0 }, { 14 * right, -14 * up } }
    sheet:text(name, 20 * right, -20 * up, { size = 9 })
  end
end

local function build(options)
  frame.check_size("plot.mesh", options)
  local mesh = meshes.is_mesh(options.mesh) and options.mesh or check.fail "plot.mesh: mesh must come from weft.mesh"
  local points = mesh:points()
  local extent = points:max(1) - points:min(1)
  local axes, names = camera(extent, options.view)
  local turned = points:matmul(axes:transpose())
  local middle, span = (turned:max(1) + turned:min(1)) / 2, (turned:max(1) - turned:min(1)) * (1 + 2 * MARGIN)
  local metres = math.max(span[1], span[2] / TALLEST, 1e-300) / options.width -- in a point
  local size = { options.width, math.ceil(math.max(span[2] / metres, options.width / 3)) }
  local placed = (turned - middle) * { 1 / metres, -1 / metres, 1 / metres } + { size[1] / 2, size[2] / 2, 0 }
  local painted, directions = paint(mesh, options, placed * PIXELS_PER_POINT, size), axes:totable()
  local marks = util.map(options.marks, function(given, number)
    return read_mark(given, number, mesh, placed)
  end)
  local legend, labels = util.merge(marks), { title = options.title }
  legend[#legend + 1] = painted.has_missing and options.missing and frame.patch(options.missing, colours.GREY) or nil
  labels.x_label = names and names[1] .. " (m)" or ("%.3g x %.3g x %.3g m"):format(util.unpack(extent:totable()))
  labels.y_label = names and names[2] .. " (m)"

  local function along(axis)
    return names and scale.new(middle[axis] - metres * size[axis] / 2, middle[axis] + metres * size[axis] / 2)
  end
  local function draw(sheet, box)
    sheet:image(painted.picture, box)
    contours.draw(sheet, painted.lines, box, function()
      for _, mark in ipairs(marks) do
        sheet:at(box[1], box[2]):path(mark.points, mark.pen)
      end
    end)
    if not names then
      draw_directions(sheet:at(box[1] / 2, box[2] + box[4] - 14), directions)
    end
  end
  return frame.figure {
    size = size,
    x = along(1),
    y = along(2),
    bar = painted.bar,
    legend = legend,
    labels = labels,
    draw = draw,
  }
end

---A picture of a mesh, flat or curved: `plot.mesh { mesh, values = arrival, unit = "s" }`.
---@param options weft.MeshPlotOptions|weft.Mesh
---@return weft.Figure
local function plot_mesh(options)
  return core.scope(build, check.options("plot.mesh", meshes.is_mesh(options) and { options } or options, RULES))
end

return plot_mesh
