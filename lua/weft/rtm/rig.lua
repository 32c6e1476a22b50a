-- A rig: the plate, inlet, camera, fabric law and fluid that simulation, training and inference share.
-- Positions are in metres from the plate's centre; x grows with an image's column and y with its row.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local util = require "weft.util"

local rig = {}

local DEFAULT_FILE = (debug.getinfo(1, "S").source:sub(2):gsub("rig%.lua$", "permeameter.json"))
local FEWEST_PIXELS, MOST_PIXELS = 16, 2048

local LENGTH, PLACE = { "positive", unit = "m" }, { "number?", unit = "m" }
local SECTIONS = {
  plate = { width = LENGTH, height = LENGTH, cavity = LENGTH },
  inlet = {
    x = PLACE,
    y = PLACE,
    radius = { "positive?", unit = "m" },
    edge = "text?",
    pressure = { "positive_range", unit = "Pa" },
  },
  camera = {
    pixel = LENGTH,
    frame_rate = { "positive", unit = "1/s" },
    stop_at_fill = { "share", 1 },
    hidden = { "list", {} },
    corners = "list?",
    distortion = "list?",
  },
  fabric = {
    vf = "positive_range",
    reference_vf = "fraction",
    k1 = "permeability",
    k2 = "permeability",
    k1_decay = "size",
    k2_decay = "size",
    angle = { "number", 0, unit = "degrees" },
  },
  fluid = { viscosity = { "positive_range", unit = "Pa s" }, viscosity_curve = "list?" },
}
local BOX = { x = { "number", unit = "m" }, y = { "number", unit = "m" }, width = LENGTH, height = LENGTH }

---k1 and k2 hold at `reference_vf`, and fall by the factor exp(-decay) for each unit of Vf.
---@class weft.FabricLaw
---@field vf number[] the base fabric's range
---@field reference_vf number
---@field k1 number
---@field k2 number
---@field k1_decay number
---@field k2_decay number
---@field angle number of k1, in degrees from x towards y

---@class weft.RigCamera
---@field pixel number of the arrival map, in m
---@field frame_rate number in which arrival images count
---@field stop_at_fill number
---@field hidden table[]
---@field corners? number[][] of the preform in the photographs, in pixels
---@field distortion? number[] of the lens: k1 and k2

---@class weft.Rig
---@field name string
---@field plate { width: number, height: number, cavity: number }
---@field inlet { x?: number, y?: number, radius?: number, edge?: string, pressure: number[] }
---@field camera weft.RigCamera
---@field fabric weft.FabricLaw
---@field fluid { viscosity: number[], viscosity_curve?: number[][] }
---@field patches table<string, number[]> the ranges that campaigns draw from
---@field scoring { scale: number[], windows?: number[][] }
local Rig = {}
Rig.__index = Rig

---The size of the camera's images.
---@return integer rows
---@return integer columns
function Rig:grid()
  return math.floor(self.plate.height / self.camera.pixel + 0.5), math.floor(self.plate.width / self.camera.pixel + 0.5)
end

---The fabric law: the permeability tensor at `vf`, for plies turned by `turn` degrees from the base fabric.
---@param vf number
---@param turn? number
---@return number kx
---@return number ky
---@return number kxy
function Rig:permeability(vf, turn)
  local fabric = self.fabric
  local k1 = fabric.k1 * math.exp(-fabric.k1_decay * (vf - fabric.reference_vf))
  local k2 = fabric.k2 * math.exp(-fabric.k2_decay * (vf - fabric.reference_vf))
  local angle = fabric.angle + (turn or 0)
  local cosine, sine = math.cos(math.rad(angle)), math.sin(math.rad(angle))
  return k1 * cosine ^ 2 + k2 * sine ^ 2,
    k1 * sine ^ 2 + k2 * cosine ^ 2,
    angle % 90 == 0 and 0 or (k1 - k2) * sine * cosine
end

---Vf, kx and ky in the middle of the base fabric's range.
---@return number[]
function Rig:nominal()
  local vf = (self.fabric.vf[1] + self.fabric.vf[2]) / 2
  local kx, ky = self:permeability(vf)
  return { vf, kx, ky }
end

---The centres of the pixels.
---@return weft.Tensor x {1, columns}
---@return weft.Tensor y {rows, 1}
function Rig:coordinates()
  local function centres(count)
    return (core.count_up(count):to "f64" - (count - 1) / 2) * self.camera.pixel
  end
  local rows, columns = self:grid()
  return centres(columns):unsqueeze(1), centres(rows):unsqueeze(2)
end

---A mask {rows, columns} of the pixels that the camera cannot see.
---@return weft.Tensor
function Rig:hidden()
  local x, y = self:coordinates()
  local mask = core.zeros({ self:grid() }, "bool")
  for _, box in ipairs(self.camera.hidden) do
    mask = mask:either((x - box.x):abs():lt(box.width / 2):both((y - box.y):abs():lt(box.height / 2)))
  end
  return mask
end

---The share {rows, columns} of each pixel that is wet at the start. Along an inlet edge, it is one half.
---@return weft.Tensor
function Rig:inlet_pixels()
  local x, y = self:coordinates()
  local inlet = self.inlet
  if inlet.radius then
    local distance = ((x - inlet.x):square() + (y - inlet.y):square()):sqrt()
    return ((inlet.radius - distance) / self.camera.pixel + 0.5):clamp(0, 1)
  end
  local inwards = ({ left = x, right = -x, top = y, bottom = -y })[inlet.edge]
  return inwards:eq(inwards:min()):to("f64"):expand(self:grid()) / 2
end

---The fluid's viscosity in Pa s, interpolated on its curve.
---@param temperature number in °C
---@return number
function Rig:viscosity(temperature)
  local curve = self.fluid.viscosity_curve
    or check.fail("the rig (%s) has no fluid.viscosity_curve, so a temperature gives no viscosity", self.name)
  for row = 2, #curve do
    local cold, warm = curve[row - 1], curve[row]
    if cold[1] <= temperature and temperature <= warm[1] then
      return cold[2] + (warm[2] - cold[2]) * (temperature - cold[1]) / (warm[1] - cold[1])
    end
  end
  return check.fail(
    "%g °C is outside the rig's viscosity_curve, from %g to %g °C",
    temperature,
    curve[1][1],
    curve[#curve][1]
  )
end

---Whether a run mirrored in x or in y is also a run of this rig.
---@return { x: boolean, y: boolean }
function Rig:symmetry()
  local upright, edge = self.fabric.angle % 90 == 0, self.inlet.edge
  return {
    x = upright and (edge == "top" or edge == "bottom" or self.inlet.x == 0),
    y = upright and (edge == "left" or edge == "right" or self.inlet.y == 0),
  }
end

---Writes the rig file, with every default filled in.
---@param path string
function Rig:save(path)
  files.write_json(path, self)
end

function Rig:__tostring()
  local rows, columns = self:grid()
  return ("%s: %g x %g mm, %d x %d pixels"):format(
    self.name,
    1e3 * self.plate.width,
    1e3 * self.plate.height,
    columns,
    rows
  )
end

local function check_geometry(self, where)
  local rows, columns = self:grid()
  if math.min(rows, columns) < FEWEST_PIXELS or math.max(rows, columns) > MOST_PIXELS then
    check.fail(
      "%s: the plate is %.6g x %.6g pixels, but a side must have from %d to %d; are all lengths in metres?",
      where,
      columns,
      rows,
      FEWEST_PIXELS,
      MOST_PIXELS
    )
  end
  local inlet = self.inlet
  if inlet.edge and not (inlet.radius or inlet.x or inlet.y) then
    check.value(where .. ": inlet", "edge", inlet.edge, { { "left", "right", "top", "bottom" } })
  elseif inlet.radius and not inlet.edge then
    inlet.x, inlet.y = inlet.x or 0, inlet.y or 0
    if
      math.abs(inlet.x) + inlet.radius > self.plate.width / 2
      or math.abs(inlet.y) + inlet.radius > self.plate.height / 2
    then
      check.fail("%s: the inlet is not inside the plate; x and y are in metres from the plate's centre", where)
    end
  else
    check.fail("%s: the inlet needs either a radius, with x and y, or an edge", where)
  end
  self.camera.hidden = util.map(self.camera.hidden, function(box, number)
    return check.options(("%s: hidden area %d"):format(where, number), box, BOX)
  end)
  check.value(where .. ": camera", "stop_at_fill", self.camera.stop_at_fill, "positive")
end

local function check_pair(where, name, pair, form)
  if type(pair) ~= "table" or #pair ~= 2 or not (util.is_finite(pair[1]) and util.is_finite(pair[2])) then
    check.fail("%s: %s must be %s, got %s", where, name, form, check.describe(pair))
  end
end

local function check_optics(camera, where)
  if camera.distortion then
    check_pair(where, "distortion", camera.distortion, "[k1, k2]")
    if math.abs(camera.distortion[1]) + math.abs(camera.distortion[2]) > 0.5 then
      check.fail("%s: the distortion is too strong; its radius is 1 at the picture's corners", where)
    end
  end
  local corners = camera.corners or {}
  for number = 1, camera.corners and math.max(#corners, 4) or 0 do
    check_pair(where, "corner " .. number, corners[number], "[x, y] in pixels")
  end
  for number, a in ipairs(corners) do
    local b, c = corners[number % #corners + 1], corners[(number + 1) % #corners + 1]
    if #corners ~= 4 or (b[1] - a[1]) * (c[2] - b[2]) <= (b[2] - a[2]) * (c[1] - b[1]) then
      check.fail("%s: corners must be the plate's top left, top right, bottom right and bottom left, in turn", where)
    end
  end
end

local function check_viscosity_curve(curve, where)
  for row = 1, math.max(#curve, 2) do
    check_pair(where, "row " .. row, curve[row], "[°C, Pa s]")
    check.value(where, "viscosity " .. row, curve[row][2], { "positive", unit = "Pa s" })
    if row > 1 and curve[row][1] <= curve[row - 1][1] then
      check.fail("%s: the temperatures must ascend, but %g follows %g", where, curve[row][1], curve[row - 1][1])
    end
  end
end

local function read_patches(self, where)
  local width, height, vf = self.plate.width, self.plate.height, self.fabric.vf
  self.patches = check.options(where .. ": patches", self.patches, {
    x = { "range", { -width / 3, width / 3 }, unit = "m" },
    y = { "range", { -0.28 * height, 0.28 * height }, unit = "m" },
    width = { "positive_range", { 0.1 * width, 0.2 * width }, unit = "m" },
    height = { "positive_range", { 0.1 * height, 0.2 * height }, unit = "m" },
    added_vf = { "positive_range", { vf[2] + 0.2 * (1 - vf[2]), vf[2] + 0.34 * (1 - vf[2]) } },
    missing_vf = { "positive_range", { 0.72 * vf[1], 0.87 * vf[1] } },
  })
  for name, range in pairs { vf = vf, added_vf = self.patches.added_vf, missing_vf = self.patches.missing_vf } do
    check.value(where, name, range[2], "fraction")
  end
end

-- Without a stated scale, the base fabric's permeabilities are scaled to one half.
local function read_scoring(self, where)
  where = where .. ": scoring"
  local nominal = self:nominal()
  self.scoring =
    check.options(where, self.scoring, { scale = { "list", { 1, 2 * nominal[2], 2 * nominal[3] } }, windows = "list?" })
  for channel = 1, 3 do
    check.value(where, "scale " .. channel, self.scoring.scale[channel], "positive")
    if self.scoring.windows then
      check.value(
        where,
        "window " .. channel,
        check.value(where, "window " .. channel, self.scoring.windows[channel], "list"),
        "range"
      )
    end
  end
end

local function from_fields(fields, where)
  local rules = { name = { "text", "rig" }, patches = "table?", scoring = "table?" }
  for name in pairs(SECTIONS) do
    rules[name] = "table"
  end
  local self = setmetatable(check.options(where, fields, rules), Rig)
  for _, name in ipairs(util.names(SECTIONS)) do
    self[name] = check.options(where .. ": " .. name, self[name], SECTIONS[name])
  end
  check_geometry(self, where)
  check_optics(self.camera, where .. ": camera")
  if self.fluid.viscosity_curve then
    check_viscosity_curve(self.fluid.viscosity_curve, where .. ": fluid: viscosity_curve")
  end
  read_patches(self, where)
  read_scoring(self, where)
  return self
end

---A rig from a JSON file or from a table of the same form. Without either, the bundled radial permeameter.
---@param source? string|table
---@return weft.Rig
function rig.read(source)
  if getmetatable(source) == Rig then
    return source --[[@as weft.Rig]]
  elseif type(source) == "table" then
    return from_fields(source, "rtm.rig")
  end
  local path = check.value("rtm.rig", "the rig file", source, { "text", DEFAULT_FILE })
  return from_fields(files.read_json(path), path)
end

return rig
