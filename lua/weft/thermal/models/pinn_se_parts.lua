-- The networks of PINN-SE (Elaarabi et al., Tables 5 to 12). Their inputs are scaled to about 1.
local concat = require("weft.jet").concat
local image_encoder = require "weft.thermal.image_encoder"
local nn = require "weft.nn"
local pinn = require "weft.pinn"

local parts = {}

parts.CONTACT_SIZE = { 91, 59 }
local CODE, NEARBY = 104, 2

local function mlp(widths)
  widths.activation = "swish"
  return nn.mlp(widths)
end

---From one case's { frames, times, contact, scalars, polygon } to its code, for any number of frames.
parts.encoder = nn.layer {
  name = "thermal.pinn_se_encoder",
  options = { "rows", "columns", rows = "count", columns = "count", corners = { "count", 8 } },
  build = function(self, options)
    self.frame_net, self.deep_set =
      image_encoder({ options.rows, options.columns, 1 }, 32, 8), mlp { 9, 64, 64, 64, 32 }
    self.contact_net = image_encoder({ parts.CONTACT_SIZE[1], parts.CONTACT_SIZE[2], 3 }, 64, 8)
    self.scalar_net, self.polygon_net = mlp { 2, 64, 64, 32 }, mlp { 2 * options.corners, 64, 64, 32 }
    self.mix = mlp { CODE, 128, 128, CODE }
  end,
  forward = function(self, inputs)
    local cases, count = inputs.frames:size(1), inputs.frames:size(2)
    local frames = self.frame_net(inputs.frames:reshape(cases * count, self.options.rows, self.options.columns, 1))
    local sequence = self.deep_set(concat({ frames:reshape(cases, count, -1), inputs.times:unsqueeze(3) }, 3)):max(2)
    local codes =
      { sequence, self.contact_net(inputs.contact), self.scalar_net(inputs.scalars), self.polygon_net(inputs.polygon) }
    return self.mix(concat(codes, 2))
  end,
}

---Gives each head its half of the case's code, and the contact at the point. Cases have equal runs of points.
---@param codes weft.Tensor {cases, 104}
---@param nearby weft.Tensor {points, 2}: the contact quality, and the share that touches the mould
---@return weft.Tensor first
---@return weft.Tensor second
function parts.head_inputs(codes, nearby)
  local cases, each = #codes, #nearby / #codes
  local function half(first)
    local code = codes:narrow(2, first, CODE / 2):unsqueeze(2):expand(cases, each, CODE / 2)
    return concat({ code, nearby:reshape(cases, each, NEARBY) }, 3):reshape(#nearby, -1)
  end
  return half(1), half(CODE / 2 + 1)
end

---The space-time encoder and the two summed heads: from points {n, 4} of x, y, z and t to one value each.
parts.field = nn.layer {
  name = "thermal.pinn_se_field",
  options = { fourier_scale = { "positive", 0.1 } },
  build = function(self, options)
    self.fourier, self.query = pinn.fourier { 2, 30, scale = options.fourier_scale }, mlp { 32, 100, 100, 32 }
    self.heads = {}
    for head = 1, 2 do
      self.heads[head] = mlp { 32 + CODE / 2 + NEARBY, 100, 100, 100, 100, 100, 1 }
    end
  end,
  forward = function(self, points, first, second)
    local query = self.query(concat({ self.fourier(points:narrow(2, 1, 2)), points:narrow(2, 3, 2) }, 2))
    return self.heads[1](concat({ query, first }, 2)) + self.heads[2](concat({ query, second }, 2))
  end,
}

return parts
