local weft = require "weft"
local nn, pinn = weft.nn, weft.pinn

local p, run = weft.recipe({
  name = "basics/burgers",
  about = "Burgers' equation from its residual alone: u_t + u u_x = (0.01 / π) u_xx, with u(x, 0) = -sin πx",
  outputs = { "model.safetensors" },
  parameters = {
    reference = { "text?", help = "a table to score against: times in its first row, and x in its first column" },
    points = { "count", 5000, help = "at which the equation must hold" },
    rounds = { "count", 24, help = "each with fresh points" },
    steps = { "count", 500, help = "in each round" },
  },
}, ...)
local reference = p.reference and weft.read.table(p.reference, { header = false }).values

local field = pinn.field({ { "x", -1, 1 }, { "t", 0, 1 }, net = nn.mlp { 2, 20, 20, 20, 20, 1, activation = "tanh" } }):to "f64"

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
for round = 1, p.rounds do
  -- Points gather where the residual is large, which is at the shock.
  local candidates = field:sample(20 * p.points)
  local points = candidates:take(1, pinn.choose_by_residual(weft.no_grad(residual, candidates), p.points))
  losses[round] = optimizer:minimize(function()
    return residual(points):square():mean()
  end, { steps = p.steps })
  progress:update(round, ("loss %.3g"):format(losses[round]))
  if reference then local x,t=reference:slice({2},1),reference:slice(1,{2}); local u=field:evaluating(solution,weft.stack({x:unsqueeze(2):expand(#x,#t),t:expand(#x,#t)},3):reshape(-1,2)):reshape(#x,#t); local e=reference:slice({2},{2}); print(round,optimizer.count,losses[round],((u-e):square():sum()/e:square():sum()):sqrt(),weft.clock()-run.started) io.flush() end
end
