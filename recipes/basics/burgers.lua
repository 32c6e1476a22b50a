local weft = require "weft"
local nn, pinn = weft.nn, weft.pinn

local p, run = weft.recipe({
  name = "basics/burgers",
  about = "Burgers' equation from its residual alone: u_t + u u_x = (0.01 / π) u_xx, with u(x, 0) = -sin πx",
  parameters = {
    reference = { "text?", help = "a table to score against: times in its first row, and x in its first column" },
    points = { "count", 5000, help = "at which the equation must hold" },
    rounds = { "count", 20, help = "each with fresh points" },
    steps = { "count", 500, help = "in each round" },
  },
}, ...)
local reference = p.reference and weft.read.table(p.reference, { header = false }).values

local field =
  pinn.field({ { "x", -1, 1 }, { "t", 0, 1 }, net = nn.mlp { 2, 20, 20, 20, 20, 1, activation = "tanh" } }):to "f64"

-- The initial and boundary values hold by construction.
local function solution(points)
  local x, t = pinn.columns(points)
  return t * (1 - x * x) * field(points) - (math.pi * x):sin()
end

local function residual(points)
  local u = pinn.derivatives(solution, points, { x = "x", linear = { t = 1, xx = -0.01 / math.pi } }, field.axes)
  return u.linear + u.value * u.x
end

local optimizer, losses, progress = weft.optim.broyden(field:parameters()), {}, weft.progress("training", p.rounds)
local checkpoint = weft.checkpoint(run:checkpoint "training", { optimizer, losses })
for round = #losses + 1, p.rounds do
  -- Points gather where the residual is large, which is at the shock.
  local candidates = field:sample(20 * p.points)
  local points = candidates:take(1, pinn.choose_by_residual(weft.no_grad(residual, candidates), p.points))
  losses[round] = optimizer:minimize(function()
    return residual(points):square():mean()
  end, { steps = p.steps })
  progress:update(round, ("loss %.3g"):format(losses[round]))
  checkpoint:update()
end
progress:finish()

local x = reference and reference:slice({ 2 }, 1) or weft.linspace(-1, 1, 256, { dtype = "f64" })
local t = reference and reference:slice(1, { 2 }) or weft.linspace(0, 1, 100, { dtype = "f64" })
local grid = weft.stack({ x:unsqueeze(2):expand(#x, #t), t:expand(#x, #t) }, 3):reshape(-1, 2)
local u, metrics = field:evaluating(solution, grid):reshape(#x, #t), { loss = losses[#losses], steps = optimizer.count }
local axes = { extent = { t[1], t[-1], x[1], x[-1] }, x_label = "t", y_label = "x", diverging = true, width = 120 }
local panels =
  { weft.plot.lines { { y = losses }, x_label = "round", y_label = "mean squared residual", log_y = true } }
local function draw(title, values)
  axes.title, axes.values = title, values
  panels[#panels + 1] = weft.plot.map(axes)
end
draw("u", u)
if reference then
  local exact = reference:slice({ 2 }, { 2 })
  metrics.relative_l2_error = ((u - exact):square():sum() / exact:square():sum()):sqrt():item()
  local summary = ("Relative L2 error against the reference solution: %.2g"):format(metrics.relative_l2_error)
  print(summary)
  run.report:text(summary)
  draw("error", u - exact)
end
run.report:figure(weft.plot.panels(panels))
run:finish(metrics)
