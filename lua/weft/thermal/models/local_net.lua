-- Weft's own model. Heat moves only about a pixel sideways, so a point's temperature follows from what lies around it:
-- the latest frame there, and the contact nearby. The network works in dimensionless groups, and adds the mould's
-- effect to the exact cooling of a free sheet. That sum starts at the right temperature by construction.
local concat = require("weft.jet").concat
local core = require "weft.native"
local nn = require "weft.nn"
local pinn = require "weft.pinn"
local points_of = require "weft.thermal.points"
local process = require "weft.thermal.process"
local util = require "weft.util"

local MODES, STEFAN_BOLTZMANN, KELVIN = 5, 5.670374e-8, 273.15
local RINGS = { 1, 2, 4, 9 } -- squared distances, in pixels
local REACH, MOVING_FEATURES, FIXED_FEATURES = 3, 6, 6 + #RINGS

local function ring_means()
  local weights = core.zeros({ #RINGS, 2 * REACH + 1, 2 * REACH + 1, 1 }, "f32")
  local offsets = (core.count_up(2 * REACH + 1) - REACH):square()
  for ring, squared in ipairs(RINGS) do
    weights[ring] = (offsets + offsets:unsqueeze(2)):eq(squared):unsqueeze(3) / 4
  end
  return weights:keep()
end
local RING_MEANS = ring_means()

local known_surroundings = setmetatable({}, { __mode = "k" })

---For each node: its contact on two scales, its coverage, and how the contact differs in rings around it.
local function surroundings_of(contact, resistance)
  local known = known_surroundings[contact]
  if not known or known.resistance ~= resistance then
    local biot = contact:narrow(3, 2, 1) * contact:narrow(3, 3, 1) * resistance
    local strength = biot / (biot + 3)
    local padded = strength
    for axis = 1, 2 do -- the sheet's edges are insulated, and so act as mirrors
      padded = core.ops.concat(
        { padded:narrow(axis, REACH + 1, REACH, -1), padded, padded:narrow(axis, padded:size(axis) - 1, REACH, -1) },
        axis
      )
    end
    local rings = padded:unsqueeze(1):conv2d(RING_MEANS)[1] - strength
    known = {
      resistance = resistance,
      map = concat({ 2 * strength - 1, biot / (biot + 0.3) - 0.5, contact:narrow(3, 2, 1), 3 * rings }, 3):keep(),
    }
    known_surroundings[contact] = known
  end
  return known.map
end

---The series for a slab that cools from both faces: roots of x tan x = Biot / 2, and each mode's share of a uniform
---start.
local function free_modes(biot)
  local multiples, half = core.count_up(MODES):to "f32" * math.pi, biot / 2
  local roots = core.ops.where(multiples:eq(0), (half / (1 + half / 2.6)):sqrt(), multiples + (half / multiples):atan())
  for _ = 1, 2 do
    roots = roots - (roots - multiples - (half / roots):atan()) / (1 + half / (roots:square() + half:square()))
  end
  return 2 * roots, 2 * roots:sin() / (roots + roots:sin() * roots:cos())
end

local function field(self, batch, pixels, frame_count)
  points_of.check_query("thermal.local_net", batch, pixels, frame_count)
  local air, frame_time = process.AIR.temperature, process.FRAME_TIMES[frame_count]
  local conductivity, capacity, in_plane, emissivity = pinn.columns(points_of.by_case(batch.nominal, pixels))
  local thickness, mould =
    points_of.by_case(batch.thickness, pixels), points_of.by_case(batch.mould_temperature, pixels)
  local latest = points_of.look_up(
    util.map(batch.frames, function(frames)
      return frames[frame_count]
    end),
    pixels
  )
  local surroundings = points_of.look_up(
    util.map(batch.contact, function(contact, case)
      return surroundings_of(contact, batch.thickness[case] / batch.nominal[case][1])
    end),
    pixels
  )

  local hot, cold = latest + KELVIN, air + KELVIN
  local air_biot = (process.AIR.h + STEFAN_BOLTZMANN * emissivity * (hot:square() + cold ^ 2) * (hot + cold))
    * thickness
    / conductivity
  local rate = conductivity / (capacity * thickness:square())
  local waves, shares = free_modes(air_biot)
  local decays = waves:square() * rate
  -- The share of the excess heat that the frame still shows. At time 0 a cut-off series would miss the 1.
  local left = frame_time == 0 and 1
    or (shares * (waves / 2):cos() * core.ops.exp(-decays * frame_time)):sum(2, { keep = true })
  shares = shares * (latest - air) / left
  local pixel = points_of.by_case(batch.side, pixels) / (select(2, points_of.grid(batch)) - 1)
  local sideways = (in_plane / conductivity):sqrt() * thickness / pixel
  local fixed = concat({ surroundings, (air_biot * 10):log(), sideways:log(), (latest - air) / 100 - 1 }, 2)

  return function(points)
    local height, time = points:narrow(2, 3, 1) / thickness, points:narrow(2, 4, 1)
    local free = air
      + (((height - 0.5) * waves):cos() * ((time + process.TRANSFER) * -decays):exp() * shares):sum(2, { keep = true })
    -- The cold front has reached about this share of the thickness; the offset keeps its slope finite at contact.
    local depth = (time * rate + 1e-4):sqrt()
    local front = (height / depth * -0.5):exp()
    local moving =
      concat({ 2 * height - 1, 3 * depth - 1.5, 0.7 * depth:log() + 1, 2 * front - 1, front:square(), time / 5 - 1 }, 2)
    local of_mould, of_rest = pinn.columns(self.net(concat({ moving, fixed }, 2)))
    return free + (1 - 0.01 / depth) * (of_mould * (mould - latest) + of_rest * 10)
  end
end

return nn.layer {
  name = "thermal.local_net",
  options = { width = { "count", 64 } },
  build = function(self, options)
    local width = options.width
    self.net = nn.mlp { MOVING_FEATURES + FIXED_FEATURES, width, width, width, 2, activation = "swish" }
    self.net[#self.net].weight:detach():set(0)
  end,
  forward = field,
  ---It sees x and y only through what it looks up at the nodes, so sideways conduction is taken by differences.
  on_nodes = true,
}
