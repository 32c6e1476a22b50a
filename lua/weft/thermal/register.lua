-- From what the instruments recorded to an experiment: frames of the working square, timed from the contact.
local camera = require "weft.thermal.camera"
local check = require "weft.check"
local core = require "weft.native"
local events = require "weft.thermal.events"
local process = require "weft.thermal.process"
local util = require "weft.util"

---@class weft.Recording
---@field name string
---@field frames weft.Tensor {n, rows, columns}, in °C
---@field times weft.Tensor|number[] in s, on any clock
---@field log? { times: weft.Tensor, temperatures: weft.Tensor } of the mould, {rows, channels}, on any clock
---@field setup table docs/thermal.md lists its fields

---@class weft.Experiment
---@field name string
---@field origin string
---@field material string|table
---@field thickness number
---@field size number the side of the square
---@field frames weft.Tensor {n, grid, grid}; NaN where masked
---@field times weft.Tensor from contact
---@field polygon number[][] the mould, on the square
---@field outline number[][] the mould as the setup gives it
---@field probes? number[][] the thermocouples' { x, y, depth }, measured as the outline is
---@field mould_temperature number
---@field log? { times: weft.Tensor, temperatures: weft.Tensor } timed from contact
---@field found table the corners, the mould's place and the contact time that were used
---@field later? { frames: weft.Tensor, times: weft.Tensor } the frames that `seconds` left out
---@field truth? { conductance: weft.Tensor, mid_plane: weft.Tensor } of a stand-in; the mid-plane at every frame

local SETUP = {
  material = "any",
  thickness = { "positive?", unit = "m" },
  mould = "list",
  probes = "list?",
  origin = { { "measured", "synthetic" }, "measured" },
  sheet_size = { "any", 0.25 },
  square = { "positive", 0.207, unit = "m" },
  grid = { "count", 161 },
  corners = "list?",
  mould_place = "list?",
  mould_temperature = { "number?", unit = "°C" },
  contact_time = { "number?", unit = "s" },
  saturation = { "number?", unit = "°C" },
  masks = { "list", {} },
  emissivity = "table?",
}
local EMISSIVITY = {
  camera = "share",
  sheet = "share",
  wavelength = { "positive", unit = "m" },
  reflected = { "number", 25, unit = "°C" },
}

local function check_table(where, name, values, wanted, fits)
  local numbers = check.within(where .. ": " .. name, core.tensor, values, "f64")
  if not fits(numbers:shape()[1], numbers:shape()[2], numbers) or not numbers:is_finite():all() then
    check.fail("%s: %s must be %s", where, name, wanted)
  end
end

local function read_setup(name, given)
  local setup = check.options(name, given, SETUP)
  local size = type(setup.sheet_size) == "table" and setup.sheet_size or { setup.sheet_size, setup.sheet_size }
  setup.sheet_size =
    { check.value(name, "sheet_size", size[1], "positive"), check.value(name, "sheet_size", size[2], "positive") }
  setup.thickness = check.value(
    name,
    "thickness",
    setup.thickness or process.material(setup.material, "radiating").thickness,
    { "positive", unit = "m" }
  )
  check_table(name, "mould", setup.mould, "a list of at least 3 corners [x, y]", function(count, pair)
    return count >= 3 and pair == 2
  end)
  check_table(name, "probes", setup.probes or { { 0, 0, 0 } }, "a list of points [x, y, depth]", function(_, each)
    return each == 3
  end)
  local first, last = process.bounds(setup.mould)
  if
    setup.square > math.min(size[1], size[2])
    or math.max(last[1] - first[1], last[2] - first[2]) > 2 * setup.square
    or setup.thickness > setup.square / 4
  then
    check.fail(
      "%s: the square must fit the sheet, and the mould and the thickness must suit it; all are in metres",
      name
    )
  elseif setup.grid < 16 or setup.grid > 1024 then
    check.fail("%s: grid must be from 16 to 1024, got %d", name, setup.grid)
  end
  check_table(name, "corners", setup.corners or camera.outline(size), "four points [x, y]", function(count, pair)
    return count == 4 and pair == 2
  end)
  check_table(
    name,
    "mould_place",
    setup.mould_place or { 0, 0 },
    "[x, y] or [x, y, angle], in metres on the square",
    function(count, inner, place)
      return (count == 2 or count == 3) and not inner and place:narrow(1, 1, 2):abs():le(setup.square):all()
    end
  )
  check_table(
    name,
    "masks",
    setup.masks,
    "boxes [left, top, right, bottom], in metres on the square",
    function(count, each, boxes)
      return count == 0 or (each == 4 and boxes:narrow(2, 1, 2):le(boxes:narrow(2, 3, 2):minimum(setup.square)):all())
    end
  )
  return setup
end

local function register(recording)
  recording = check.options(
    "thermal.register",
    recording,
    { name = "text", frames = "tensor", times = "any", log = "table?", setup = "table" }
  )
  local name, frames, times = recording.name, recording.frames:to "f32", core.tensor(recording.times, "f64")
  local setup, onset = read_setup(name, recording.setup), nil
  if
    frames:rank() ~= 3
    or times:rank() ~= 1
    or #times ~= #frames
    or #times < 2
    or not times:slice({ 2 }):gt(times:slice { 1, -2 }):all()
  then
    check.fail(
      "%s: expected at least 2 frames, at times that increase; if the time stamps are whole seconds, give frame_rate",
      name
    )
  end
  times = times - times[1]
  if setup.contact_time and (setup.contact_time < 0 or setup.contact_time > times[-1]) then
    check.fail("%s: contact_time must count seconds from the first frame, up to %g", name, times[-1])
  end
  if recording.log then
    local resting
    onset, resting = events.find_rise(name, recording.log)
    setup.mould_temperature = setup.mould_temperature or resting
  end
  check.value(name, "mould_temperature, or a log of the thermocouples,", setup.mould_temperature, "number")

  frames = camera.mask_saturated(frames, setup.saturation)
  if setup.emissivity then
    frames = camera.correct_emissivity(frames, check.options(name .. ": emissivity", setup.emissivity, EMISSIVITY))
  end
  setup.corners = setup.corners or camera.find_corners(name, frames[-1])
  frames = camera.crop(name, frames, setup)
  local place = setup.mould_place or events.find_mould(name, frames, setup)
  local contact_time = setup.contact_time or events.find_contact(name, frames, times, setup)
  return {
    name = name,
    origin = setup.origin,
    material = setup.material,
    thickness = setup.thickness,
    size = setup.square,
    frames = frames,
    times = times - contact_time,
    polygon = events.place_mould(setup.mould, place),
    outline = setup.mould,
    probes = setup.probes,
    mould_temperature = setup.mould_temperature,
    log = onset and { times = recording.log.times - onset, temperatures = recording.log.temperatures },
    found = { corners = setup.corners, mould_place = place, contact_time = contact_time, logger_contact_time = onset },
  }
end

---The recording as it stood after its first `count` frames. `whole` is its registration, which aligns the two clocks.
local function first_part(recording, whole, count)
  local log, last = recording.log, whole.times[count]
  local rows = log and whole.log.times:le(last):nonzero()
  return util.merge(recording, {
    frames = recording.frames:narrow(1, 1, count),
    times = whole.times:narrow(1, 1, count),
    log = log and { times = log.times:take(1, rows), temperatures = log.temperatures:take(1, rows) },
  })
end

---An experiment from what the instruments recorded. With `seconds`, all that is found in it comes from the frames up
---to that long after the contact, and the rest are set aside as `later`, to score a forecast.
---@param recording weft.Recording
---@param options? { seconds?: number }
---@return weft.Experiment
return function(recording, options)
  local seconds = check.options("thermal.register", options, { seconds = { "positive?", unit = "s" } }).seconds
  local whole = register(recording)
  local count = seconds and whole.times:le(seconds):sum():item() or #whole.times
  if count == #whole.times then
    return whole
  end
  local early = register(first_part(recording, whole, count))
  local found =
    { corners = early.found.corners, mould_place = early.found.mould_place, contact_time = early.found.contact_time }
  local all = register(util.merge(recording, { setup = util.merge(recording.setup, found) }))
  early.later = { frames = all.frames:slice { count + 1 }, times = all.times:slice { count + 1 } }
  return early
end
