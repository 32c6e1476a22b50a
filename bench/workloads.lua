-- The workloads of bench/peers, in Weft. Each returns the step to time, and facts to print beside the time.
local core = require "weft.native"
local util = require "weft.util"
local weft = require "weft"
local nn = weft.nn

local workloads = {}

local function training(model, loss)
  local optimizer = weft.optim.adam(model:parameters(), { rate = 1e-4 })
  return function()
    optimizer:minimize(loss())
  end, { parameters = model:parameter_count() }
end

function workloads.fill()
  local facts = { parameters = 0 }
  return function()
    local mesh = weft.mesh.grid { size = { 0.39, 0.29 }, cells = { 78, 58 } }
    local inlet = (mesh.nodes - { 0.195, 0.145 }):square():sum(2):lt(6.5e-3 ^ 2)
    facts.fill_time_s = weft.rtm.fill({
      mesh = mesh,
      kx = 96.6e-12,
      ky = 38.6e-12,
      vf = 0.417,
      thickness = 3e-3,
      viscosity = 0.062,
      inlets = { { nodes = inlet, pressure = 91e3 } },
    }).fill_time
  end,
    facts
end

workloads.heat = dofile((arg[0]:gsub("workloads%.lua$", "heat.lua")))

function workloads.campaign()
  return function()
    weft.rtm.campaign { count = 1000, progress = false }
  end,
    { parameters = 0, injections = 1000 },
    "once"
end

function workloads.rtm_cnn()
  local x, y = weft.linspace(-1, 1, 143), weft.linspace(-1, 1, 111):unsqueeze(2)
  local arrival = (x ^ 2 + 0.5 * y ^ 2) * (1 + 0.1 * weft.rand(4, 111, 143))
  local first_frame, target = arrival:bucket(weft.linspace(0.01, 1.2, 100)), weft.rand(4, 111, 143, 3)
  local net = weft.rtm.cnn().net
  net[#net].weight:detach():set(weft.randn(3, 5, 5, 16) / 20) -- it starts at zero, and the peer's does not
  return training(net, function()
    return nn.mse(net(first_frame), target)
  end)
end

function workloads.rtm_unet()
  local model, batch = weft.rtm.unet(), weft.rtm.campaign({ count = 8, progress = false }).fields
  return training(model, function()
    return model:loss(batch)
  end)
end

function workloads.vae()
  local model, images = require("weft.thermal.vae").model { 161, 161 }, weft.rand(10, 161, 161)
  return training(model, function()
    return model:loss(images)
  end)
end

local HEAT, AXES = { heat = { t = 1, xx = -1e-4, yy = -1e-4, zz = -0.5 } }, { "x", "y", "z", "t" }

local function mean_residual(net, points, first, second)
  return weft.pinn
    .derivatives(function(jet)
      return net(jet, first, second)
    end, points, HEAT, AXES).heat
    :abs()
    :mean()
end

function workloads.pinn_residual()
  local net, points, features =
    require("weft.thermal.models.pinn_se_parts").field(), weft.rand(8192, 4), weft.rand(8192, 54)
  return training(net, function()
    return mean_residual(net, points, features, features)
  end)
end

function workloads.pinn_se()
  local parts = require "weft.thermal.models.pinn_se_parts"
  local encoder, net = parts.encoder { 161, 161 }, parts.field()
  local inputs = {
    frames = weft.rand(4, 5, 161, 161),
    times = weft.rand(4, 5),
    contact = weft.rand(4, 91, 59, 3),
    scalars = weft.rand(4, 2),
    polygon = weft.rand(4, 16),
  }
  local points, supervised, target, nearby =
    weft.rand(8192, 4), weft.rand(8192, 4), weft.rand(8192, 1), weft.rand(8192, 2)
  local model = nn.sequential { encoder, net }
  return training(model, function()
    local first, second = parts.head_inputs(encoder(inputs), nearby)
    return 10 * nn.mse(net(supervised, first, second), target)
      + mean_residual(net, points, first, second)
      + 1e-6 * nn.l1_norm(model)
  end)
end

function workloads.small_mlp()
  local x, y, net = weft.rand(256, 2), weft.rand(256, 1), nn.mlp { 2, 30, 30, 30, 1, activation = "tanh" }
  return training(net, function()
    return nn.mse(net(x), y)
  end)
end

local name, precision = ...
if not workloads[name] or (precision or "f32") ~= "f32" then
  error("usage: bench/run " .. table.concat(util.names(workloads), "|") .. " [f32]", 0)
end
local step, facts, once = workloads[name]()

-- As bench/peers/timing.py does: two warm-up calls, then the median of at least five calls and one second.
local times, total = {}, 0
for _ = 1, once and 0 or 2 do
  weft.scope(step)
end
repeat
  local start = weft.clock()
  weft.scope(step)
  times[#times + 1] = weft.clock() - start
  total = total + times[#times]
until once or (#times >= 5 and total >= 1)
facts.workload, facts.ms = name, math.floor(1e7 * weft.tensor(times):median():item()) / 1e4
print(core.json_encode(facts))
