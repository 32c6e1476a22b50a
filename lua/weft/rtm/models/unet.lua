-- Weft's own model: a small U-Net over one arrival map. It answers three questions apart: where the patches are,
-- what values they have, and what the base fabric's values are.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local layup = require "weft.rtm.layup"
local mirror = require "weft.rtm.mirror"
local nn = require "weft.nn"
local read_rig = require("weft.rtm.rig").read
local simulate = require "weft.rtm.simulate"
local util = require "weft.util"

local ops = core.ops
local MULTIPLE = 8 -- the image is halved three times
local FEATURES, RINGS, SECTORS = 8, 10, 8
local PATCH_UNITS, BASE_UNITS = { 0.1, 2, 2 }, { 0.01, 0.1, 0.1 } -- of Vf, log kx and log ky

local function block(inputs, outputs, options)
  options = options or {}
  return nn.sequential {
    nn.conv2d {
      inputs,
      outputs,
      kernel = options.kernel or 3,
      stride = options.stride,
      dilation = options.dilation,
      padding = options.padding or "same",
      bias = false,
    },
    nn.batch_norm(outputs),
    nn.relu(),
  }
end

local INPUTS = { arrival = "tensor", pressure = "tensor", viscosity = "tensor" }

---Time integral of pressure over viscosity, which makes runs at different settings alike.
local function exposure_of(runs)
  return runs.arrival * (runs.pressure / runs.viscosity):reshape(-1, 1, 1)
end

---Cuts the plate into rings that the nominal front passes in turn, and those into sectors.
local function cells_of(rig, reference)
  local x, y = rig:coordinates()
  local ring = ((reference / reference:quantile(rig.camera.stop_at_fill)):sqrt() * RINGS):floor():minimum(RINGS - 1)
  local sector = (((y - (rig.inlet.y or 0)):atan2(x - (rig.inlet.x or 0)) / (2 * math.pi) + 0.5) * SECTORS):floor()
  return (ring * SECTORS + sector:clamp(0, SECTORS - 1) + 1):to("i64"):flatten()
end

local function build(self, options)
  options.rig = read_rig(options.rig)
  local rig, width = options.rig, options.width
  self.rig = rig
  self.reference =
    exposure_of(simulate.layups { rig = rig, layups = { {} }, effects = { ideal_camera = true }, seed = 0 })[1]
  self.cells = cells_of(rig, self.reference)
  self.down = {
    nn.sequential { block(FEATURES, width, { kernel = 4, stride = 2, padding = 1 }), block(width, width) },
    nn.sequential { nn.max_pool2d(2), block(width, 2 * width), block(2 * width, 2 * width) },
    nn.sequential {
      nn.max_pool2d(2),
      block(2 * width, 3 * width),
      block(3 * width, 3 * width, { dilation = 2 }),
      block(3 * width, 3 * width, { dilation = 4 }),
    },
  }
  self.lift = {
    nn.sequential { nn.conv2d { 2 * width, width, kernel = 1 }, nn.upsample(2) },
    nn.sequential { nn.conv2d { 3 * width, 2 * width, kernel = 1 }, nn.upsample(2) },
  }
  self.up = { nn.sequential { block(width, width), block(width, width) }, block(2 * width, 2 * width) }
  self.where_head = nn.conv2d { width, 4, kernel = 1 }
  self.value_head = nn.conv2d { 2 * width, 3, kernel = 1 }
  self.base_head = nn.mlp { 3 * width + RINGS * SECTORS, 64, 3, activation = "swish" }
  self.where_head.bias:detach():set(-3) -- patches are rare
end

---Differences to the next pixel along an axis, squashed; zero where either pixel is not wet.
local function slope(depth, axis)
  local size = depth:size(axis)
  local step = depth:narrow(axis, 2, size - 1) - depth:narrow(axis, 1, size - 1)
  return ops.where(step:is_finite(), step / (step:abs() / 4 + 1), 0):pad(axis, 0, 1)
end

local function padded(images)
  return images:pad(2, 0, -images:size(2) % MULTIPLE):pad(3, 0, -images:size(3) % MULTIPLE)
end

---The network's input, and each cell's mean delay against the nominal preform, which tells of the base fabric.
local function features(self, runs)
  local exposure, latest = exposure_of(runs), self.reference:max():item()
  local wet, rows, columns = exposure:is_finite(), self.rig:grid()
  -- The square root of time grows about evenly with distance; this scale makes its slope about 1 per pixel.
  local depth = (exposure / latest):sqrt() * math.max(rows, columns)
  local delay = ops.where(wet, ((exposure + latest / 200) / (self.reference + latest / 200)):log(), 0)
  local x, y = self.rig:coordinates()
  local planes = {
    slope(depth, 3),
    slope(depth, 2),
    delay * 4,
    wet,
    exposure:eq(math.huge),
    (self.reference / latest):sqrt() * 2,
    x / x:max(),
    y / y:max(),
  }
  local input = core.zeros({ #exposure, rows + -rows % MULTIPLE, columns + -columns % MULTIPLE, FEATURES }, "f32")
  for channel, plane in ipairs(planes) do
    input:set({}, { 1, rows }, { 1, columns }, channel, plane)
  end
  local function cell_sums(values)
    return values:flatten(2):scatter_add(2, self.cells, RINGS * SECTORS)
  end
  return input, 10 * cell_sums(delay) / cell_sums(wet:to "f32"):maximum(1)
end

local function heads(self, runs)
  local input, summary = features(self, runs)
  local fine = self.down[1](input)
  local middle = self.down[2](fine)
  local coarse = self.down[3](middle)
  middle = self.up[2](middle + self.lift[2](coarse))
  fine = self.up[1](fine + self.lift[1](middle))

  local count, rows, columns = #input, self.rig:grid()
  -- Each cell of the halved image gives the logits of its four pixels.
  local logits = self
    .where_head(fine)
    :reshape(count, fine:size(2), fine:size(3), 2, 2)
    :permute(1, 2, 4, 3, 5)
    :reshape(count, input:size(2), input:size(3))
  return logits:slice({}, { 1, rows }, { 1, columns }),
    self.value_head(middle),
    self.base_head(ops.concat({ coarse:mean { 2, 3 }, summary }, 2))
end

---Vf, and the logarithms of kx and ky, as distances from the nominal fabric in `units`.
local function encode(self, values, units)
  local nominal = self.rig:nominal()
  return ops.where({ true, false, false }, values - nominal, (values / nominal):log()) / units
end

local function decode(self, codes, units)
  local nominal, distances = self.rig:nominal(), codes * units
  return ops.where({ true, false, false }, distances + nominal, distances:exp() * nominal)
end

local function loss(self, runs)
  check.fields("rtm.unet", "runs", runs, util.merge(INPUTS, { region = "tensor", properties = "tensor" }))
  local logits, values, base = heads(self, runs)
  local inside = runs.region:gt(0):to "f32"
  local chance = logits:sigmoid()
  local overlap = (2 * cluster.total((chance * inside):sum()) + 1) / (cluster.total(chance:sum() + inside:sum()) + 1)
  local region = padded(runs.region):slice({}, { 3, -1, 4 }, { 3, -1, 4 })
  local value_loss = nn.huber(
    values,
    layup.look_up(region, encode(self, runs.properties, PATCH_UNITS)),
    { delta = 0.1, weight = region:gt(0):unsqueeze(4) }
  )
  local patch_cells = region:gt(0):to("f32"):sum() -- MPI ranks hold unequal shares of them
  value_loss = cluster.total(value_loss * patch_cells) / cluster.total(patch_cells):maximum(1)
  local base_loss = nn.huber(base, encode(self, runs.properties:select(2, 1), BASE_UNITS), { delta = 0.5 })
  return 5 * nn.binary_cross_entropy(logits, inside) + (1 - overlap) + 5 * value_loss + 0.3 * base_loss
end

---The heads' answers for runs that are seen mirrored in `directions`, turned back and at the camera's size.
local function view(self, runs, directions)
  local function mirrored(images)
    return mirror.images(images, directions)
  end
  local logits, values, base =
    heads(self, { arrival = mirrored(runs.arrival), pressure = runs.pressure, viscosity = runs.viscosity })
  local rows, columns = self.rig:grid()
  values = values:resize({ 4 * values:size(2), 4 * values:size(3) }):slice({}, { 1, rows }, { 1, columns })
  return { mirrored(logits), mirrored(values), base }
end

---Outside training, it averages over the mirror images that the rig allows, whose errors partly cancel.
local function forward(self, runs)
  check.fields("rtm.unet", "runs", runs, INPUTS)
  local others, sums = self.training and {} or mirror.allowed(self.rig), view(self, runs, {})
  for _, directions in ipairs(others) do
    for head, answer in ipairs(view(self, runs, directions)) do
      sums[head] = sums[head] + answer
    end
  end
  return ops.where(
    sums[1]:gt(0):unsqueeze(4),
    decode(self, sums[2] / (#others + 1), PATCH_UNITS),
    decode(self, sums[3] / (#others + 1), BASE_UNITS):reshape(-1, 1, 1, 3)
  )
end

return nn.layer {
  name = "rtm.unet",
  options = { rig = "any?", width = { "count", 16 } },
  rate = 5e-3,
  batch_size = 8,
  build = build,
  forward = forward,
  loss = loss,
}
