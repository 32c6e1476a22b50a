-- PINN-SE (Elaarabi et al., 2026): encoders turn a case into a code, from which two heads give the temperature at a
-- point.
local check = require "weft.check"
local core = require "weft.native"
local images = require "weft.thermal.images"
local nn = require "weft.nn"
local parts = require "weft.thermal.models.pinn_se_parts"
local points_of = require "weft.thermal.points"
local process = require "weft.thermal.process"
local util = require "weft.util"

local stack = core.methods.stack

local function scaled(values, range)
  return (values - range[1]) / math.max(range[2] - range[1], 1e-3 * math.abs(range[2]), 1e-12)
end

local function encode(self, batch, frame_count)
  local options = self.options
  local rows, columns = points_of.grid(batch)
  if rows ~= options.rows or columns ~= options.columns or #batch.polygon[1] ~= options.corners then
    check.fail(
      "thermal.pinn_se: it was built for frames of %d x %d and a mould of %d corners",
      options.columns,
      options.rows,
      options.corners
    )
  end
  local contact = util.map(batch.quality, function(quality, case)
    local size, first, last = parts.CONTACT_SIZE, process.bounds(batch.polygon[case])
    local x, y = images.grid(first, last, size)
    local resized = quality:reshape(1, quality:size(1), -1, 1):resize(size):reshape(size)
    return stack({ resized, (x / batch.side[case]):expand(size), (y / batch.side[case]):expand(size) }, 3):to "f32"
  end)
  local cases = #contact
  return self.encoder {
    frames = 4 * scaled(
      stack(util.map(batch.frames, function(frames)
        return frames:narrow(1, 1, frame_count)
      end)),
      options.frames
    ) - 2,
    times = (core.tensor(process.FRAME_TIMES):narrow(1, 1, frame_count) / process.TRANSFER):expand(cases, frame_count),
    contact = stack(contact),
    scalars = stack({
      scaled(core.tensor(batch.thickness), options.thickness),
      scaled(core.tensor(batch.mould_temperature), options.mould_temperature),
    }, 2),
    polygon = core.tensor(batch.polygon):flatten(2) / core.tensor(batch.side):unsqueeze(2),
  }
end

local function field(self, batch, pixels, frame_count, codes)
  points_of.check_query("thermal.pinn_se", batch, pixels, frame_count)
  -- The direct link: each point is told the contact quality under it.
  local contact = points_of.look_up(batch.contact, pixels)
  local coverage = contact:narrow(2, 2, 1)
  local first, second = parts.head_inputs(
    codes or encode(self, batch, frame_count),
    core.ops.concat({ contact:narrow(2, 1, 1) * coverage, coverage }, 2)
  )
  local extents = points_of.by_case(
    util.map(batch.side, function(side, case)
      return { side, side, batch.thickness[case], process.DURATION }
    end),
    pixels
  )
  local range = self.options.temperature
  return function(points)
    return self.field(points / extents, first, second) * (range[2] - range[1]) + range[1]
  end
end

local build = nn.layer {
  name = "thermal.pinn_se",
  options = {
    rows = "count",
    columns = "count",
    corners = "count",
    temperature = "range",
    frames = "range",
    thickness = "range",
    mould_temperature = "range",
    fourier_scale = "positive?",
  },
  build = function(self, options)
    self.encoder = parts.encoder { options.rows, options.columns, corners = options.corners }
    self.field = parts.field { fourier_scale = options.fourier_scale }
  end,
  encode = encode,
  forward = field,
}

local function range_of(list)
  local values = core.tensor(list, "f64")
  return { values:min():item(), values:max():item() }
end

---A PINN-SE whose sizes and scaling suit `cases`, the training set.
---@param options { cases: weft.DataSet, fourier_scale?: number }
---@return weft.Layer
return function(options)
  options = check.options("thermal.pinn_se", options, { cases = "table", fourier_scale = "positive?" })
  local cases, rows, columns = options.cases, points_of.grid(options.cases)
  local frames = range_of(util.map(cases.frames, function(seen)
    return { seen:min():item(), seen:max():item() }
  end))
  return build {
    rows = rows,
    columns = columns,
    corners = #cases.polygon[1],
    temperature = { range_of(cases.mould_temperature)[1], frames[2] },
    frames = frames,
    thickness = range_of(cases.thickness),
    mould_temperature = range_of(cases.mould_temperature),
    fourier_scale = options.fourier_scale,
  }
end
