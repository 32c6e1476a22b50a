-- Pictures of a mesh, flat or curved, coloured by values at its nodes or triangles.
local check = require "weft.check"
local colours = require "weft.plot.colours"
local core = require "weft.native"
local figure = require "weft.plot.figure"
local meshes = require "weft.mesh"
local scale = require "weft.plot.scale"
local util = require "weft.util"

local ops = core.ops
local LEFT, RIGHT, TOP, BOTTOM, PIXELS_PER_POINT, MARGIN = 52, 74, 26, 56, 2, 0.03
local BARE, MISSING, BANDS, MOST_MARKS, MOST_EDGES_DRAWN = 0xc9d3dd, 0xb5b5b5, 20, 400, 15000
local MARK_COLOURS = { 0xd55e00, 0x56b4e9, 0xcc79a7, 0x009e73, 0xe69f00, 0x000000 }
local AXES = { "x", "y", "z" }

---@class weft.MeshPlotOptions
---@field mesh weft.Mesh
---@field values? weft.Tensor by node or by triangle; grey where they are not finite. Without them, the edges are drawn
---@field title? string
---@field unit? string the colour bar's label
---@field range? number[]
---@field bands? boolean colours in steps, whose borders are contours
---@field missing? string what grey means
---@field marks? { label: string, nodes: string|integer[]|weft.Tensor }[]
---@field view? number[] the direction from the part to the eye
---@field width? number of the picture alone, in points

local RULES = {
  "mesh",
  mesh = "table",
  values = "tensor?",
  title = "text?",
  unit = "text?",
  range = "range?",
  bands = "flag?",
  missing = "text?",
  marks = { "list", {} },
  view = "list?",
  width = { "positive", 380 },
}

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

local function darkened(picture, light)
  local channels = (picture:to("f64"):unsqueeze(3) / { 65536, 256, 1 }):floor()
  channels = channels - (channels / 256):floor() * 256
  return ((channels * light:unsqueeze(3)):round():to "i64" * { 65536, 256, 1 }):sum(3)
end

local function colour_bar(mesh, options)
  local values = core.tensor(options.values, "f64")
  if values:rank() ~= 1 or (#values ~= #mesh.nodes and #values ~= #mesh.triangles) then
    check.fail(
      "plot.mesh: values must be one for each node or triangle of the %s, got %s",
      tostring(mesh),
      check.describe(values)
    )
  end
  return {
    scale = options.range and scale.new(util.unpack(options.range)) or scale.around(values),
    palette = colours.PALETTES.sequential,
    unit = options.unit,
    banded = options.bands and function(shares)
      return ((shares * BANDS):floor():clamp(0, BANDS - 1) + 0.5) / BANDS
    end or nil,
  }
end

local function paint(mesh, options, bar, view, size)
  local sample = mesh:sampler(view, size[2], size[1])
  local light = sample(shading(mesh, view), true)
  local picture, has_missing = core.tensor(BARE, "i64"):expand(size[2], size[1]), false
  if bar then
    local values = sample(options.values, #options.values ~= #mesh.nodes)
    local shares = bar.scale:share(values)
    picture =
      ops.where(values:is_finite(), colours.of(bar.banded and bar.banded(shares) or shares, bar.palette), MISSING)
    has_missing = light:is_finite():both(values:is_finite():eq(0)):any()
  elseif #mesh.triangles <= MOST_EDGES_DRAWN then
    local triangle = sample(core.count_up(#mesh.triangles), true)
    local same =
      triangle:eq(triangle:pad(1, 1, 0):slice { 1, -2 }):both(triangle:eq(triangle:pad(2, 1, 0):narrow(2, 1, size[1])))
    light = light * ops.where(same, 1, 0.65)
  end
  return ops.where(light:is_finite(), darkened(picture, light), 0xffffff):keep(), has_missing
end

local function diamond(sheet, x, y, colour, radius)
  sheet:path(
    { { x - radius, y }, { x, y + radius }, { x + radius, y }, { x, y - radius } },
    { colour = colour, width = 0 }
  )
end

local function draw_marks(sheet, marks, box)
  local x = LEFT + 4
  for _, mark in ipairs(marks) do
    for place = 1, #mark.points, math.max(math.ceil(#mark.points / MOST_MARKS), 1) do
      local point = mark.points[place]
      diamond(sheet, LEFT + point[1], TOP + point[2], mark.colour, #mark.points > 20 and 1.8 or 3.5)
    end
    diamond(sheet, x, TOP + box[4] + 44, mark.colour, 4)
    sheet:text(mark.label, x + 8, TOP + box[4] + 44, { align = 0, size = 9 })
    x = x + 24 + 5.2 * #mark.label
  end
end

---@param options weft.MeshPlotOptions
---@return weft.Figure
return function(options)
  options = check.options("plot.mesh", options, RULES)
  local mesh = meshes.is_mesh(options.mesh) and options.mesh or check.fail "plot.mesh: mesh must come from weft.mesh"
  local points = mesh:points()
  local extent = points:max(1) - points:min(1)
  local axes, names = camera(extent, options.view)
  local turned = points:matmul(axes:transpose())
  local middle, span = (turned:max(1) + turned:min(1)) / 2, (turned:max(1) - turned:min(1)) * (1 + 2 * MARGIN)
  local metres = math.max(span[1], span[2], 1e-300) / options.width -- in a point
  local box = { LEFT, TOP, options.width, math.ceil(math.max(span[2] / metres, options.width / 3)) }
  local placed = (turned - middle) * { 1 / metres, -1 / metres, 1 / metres } + { box[3] / 2, box[4] / 2, 0 }
  local bar = options.values and colour_bar(mesh, options)
  local size = { math.ceil(box[3] * PIXELS_PER_POINT), box[4] * PIXELS_PER_POINT }
  local picture, has_missing = paint(mesh, options, bar, placed * PIXELS_PER_POINT, size)
  local marks = util.map(options.marks, function(given, number)
    local mark = check.options("plot.mesh: mark " .. number, given, { label = "text", nodes = "any" })
    mark.points = placed:take(1, mesh:select_nodes(mark.nodes, "plot.mesh")):totable()
    mark.colour = MARK_COLOURS[(number - 1) % #MARK_COLOURS + 1]
    return mark
  end)
  marks[#marks + 1] = has_missing and options.missing and { label = options.missing, points = {}, colour = MISSING }
    or nil
  local centre, lengths, directions = middle:totable(), extent:totable(), axes:totable()

  return figure.new(LEFT + box[3] + RIGHT, TOP + box[4] + BOTTOM, options.title, function(sheet)
    sheet:image(picture, box)
    if names then
      local function along(axis)
        return scale.new(centre[axis] - metres * box[axis + 2] / 2, centre[axis] + metres * box[axis + 2] / 2)
      end
      local labels = { title = options.title, x_label = names[1] .. " (m)", y_label = names[2] .. " (m)" }
      scale.draw_axes(sheet, box, { x = along(1), y = along(2) }, labels)
    else
      sheet:text(options.title or "", LEFT + box[3] / 2, TOP - 11, { size = 11 })
      sheet:text(("%.3g x %.3g x %.3g m"):format(util.unpack(lengths)), LEFT + box[3] / 2, TOP + box[4] + 14)
      for axis, name in ipairs(AXES) do
        local x, y, right, up = LEFT / 2, TOP + box[4] - 14, directions[1][axis], directions[2][axis]
        sheet:path { { x, y }, { x + 14 * right, y - 14 * up } }
        sheet:text(name, x + 20 * right, y - 20 * up, { size = 9 })
      end
    end
    if bar then
      colours.draw_bar(sheet, box, bar)
    end
    draw_marks(sheet, marks, box)
  end)
end
