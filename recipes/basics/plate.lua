local weft = require "weft"
local nn, pinn = weft.nn, weft.pinn

local p, run = weft.recipe({
  name = "basics/plate",
  about = "NAFEMS T4: a plate that is held at 100 °C on one edge, insulated on one, and cooled on two",
  parameters = {
    points = { "count", 2000, help = "at which the equation must hold" },
    steps = { "count", 2500, help = "of the optimiser" },
  },
}, ...)

local width, height, conductivity, h = 0.6, 1, 52, 750
local net = nn.mlp { 3, 20, 20, 20, 1, activation = "tanh" }
local field =
  pinn.field({ { "x", 0, width }, { "y", 0, height }, { "corner", -0.1, 0.1 }, net = net, output = { -200, 200 } })
field:to "f64"

-- Where the held edge meets a cooled one, the temperature goes as y log r, so the network is also given log r.
local function temperature(points)
  local x, y = pinn.columns(points)
  local r = ((width - x) ^ 2 + y ^ 2 + 1e-12):sqrt()
  return 100 + y * (field(weft.concat({ points, 0.03 * r:log() + 0.07 }, 2)) - 100)
end

local function sample(count, edge)
  return field:sample(count, edge):narrow(2, 1, 2)
end
local function derivatives(points, wanted)
  return pinn.derivatives(temperature, points, wanted, { "x", "y" })
end
local inside = sample(p.points)
local insulated, side, far = sample(200, { x = 0 }), sample(400, { x = width }), sample(200, { y = height })

-- Each term is scaled to kelvins. The weight falls near the corner, where the curvature is singular.
local weight = ((inside - { width, 0 }):square():sum(2, { keep = true }):sqrt() * 0.3):minimum(0.06)
local loss = weft.optim.broyden(field:parameters()):minimize(function()
  local at_side, at_far = derivatives(side, { x = "x" }), derivatives(far, { y = "y" })
  return nn.mse(weight * derivatives(inside, { laplacian = { xx = 1, yy = 1 } }).laplacian, 0)
    + nn.mse(conductivity / h * derivatives(insulated, { x = "x" }).x, 0)
    + nn.mse(at_side.value + conductivity / h * at_side.x, 0)
    + nn.mse(at_far.value + conductivity / h * at_far.y, 0)
end, { steps = p.steps, progress = "training" })

local found = field:evaluating(temperature, weft.tensor({ { 0.6, 0.2 } }, { dtype = "f64" })):item()
local summary = ("At (0.6, 0.2) the network gives %.3f °C; the reference value is 18.254 °C."):format(found)
print(summary)
local grid = weft.mesh.grid({ size = { width, height }, cells = { 60, 100 } }).nodes
local map = field:evaluating(temperature, grid):reshape(101, 61)
run.report:text(summary)
run.report:figure(
  weft.plot.map { map, unit = "°C", extent = { 0, width, 0, height }, x_label = "x (m)", y_label = "y (m)" }
)
run:finish { temperature_c = found, loss = loss }
