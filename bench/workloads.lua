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

---A growing wet ellipse in each of four runs, as the first frame in which each pixel is wet.
local function first_frames(count, rows, columns)
  local x, y = weft.linspace(-1, 1, columns), weft.linspace(-1, 1, rows):unsqueeze(2)
  return ((x ^ 2 + 0.5 * y ^ 2) * (1 + 0.1 * weft.rand(4, rows, columns))):bucket(weft.linspace(0.01, 1.2, count))
end

local function flow_frames(count, rows, columns)
  local numbers = weft.range(1, count):reshape(count, 1, 1, 1)
  return first_frames(count, rows, columns):reshape(4, 1, rows, columns, 1):le(numbers):to "f32"
end

function workloads.rtm_cnn()
  local first_frame, target = first_frames(100, 111, 143), weft.rand(4, 111, 143, 3)
  local model = weft.rtm.cnn { preset = "paper" }
  model.head.maps.weight:detach():set(weft.randn(3, 5, 5, 16) / 20) -- it starts at zero, and the peer's does not
  return training(model, function()
    return nn.mse(model.head.maps(model.net(first_frame)), target)
  end)
end

function workloads.rtm_convlstm()
  local frames, target = flow_frames(25, 56, 72), weft.rand(4, 56, 72, 3)
  local net = nn.sequential {
    nn.conv_lstm { 1, 16, kernel = 3 },
    nn.conv_lstm { 16, 16, kernel = 3, last = true },
    nn.conv2d { 16, 3, kernel = 3, padding = 1 },
  }
  return training(net, function()
    return nn.mse(net(frames), target)
  end)
end

function workloads.rtm_transformer()
  local frames, target = flow_frames(50, 112, 144):reshape(200, 112, 144, 1), weft.rand(4, 112, 144, 3)
  local down, up = {}, { nn.dense(256, 64 * 7 * 9), nn.reshape(7, 9, 64) }
  for level, sizes in ipairs { { 1, 16, 64, 64 }, { 16, 32, 64, 32 }, { 32, 32, 32, 16 }, { 32, 16, 16, 16 } } do
    down[level] =
      nn.sequential { nn.conv2d { sizes[1], sizes[2], kernel = 3, padding = 1 }, nn.max_pool2d(2), nn.relu() }
    up[#up + 1] = nn.sequential {
      nn.conv_transpose2d { sizes[3], sizes[4], kernel = 4, stride = 2, padding = 1 },
      nn.batch_norm(sizes[4]),
      nn.leaky_relu(),
    }
  end
  local stack, positions = { 256, heads = 4, layers = 2, feed_forward = 512, dropout = 0.1 }, weft.randn(50, 256)
  local embed = nn.sequential { nn.sequential(down), nn.flatten(), nn.dense(16 * 7 * 9, 256) }
  local encoder, decoder = nn.transformer_encoder(stack), nn.transformer_decoder(stack)
  local draw = nn.sequential { nn.sequential(up), nn.conv2d { 16, 3, kernel = 3, padding = 1 } }
  return training(nn.sequential { embed, encoder, decoder, draw }, function()
    local memory = encoder(embed(frames):reshape(4, 50, 256) + positions)
    return nn.mse(draw(decoder(weft.ones(4, 1, 256), memory)), target)
  end)
end

-- One step of a paper preset, for its memory.
for _, name in ipairs { "cnn", "convlstm", "transformer" } do
  workloads["paper_" .. name] = function()
    local model = weft.rtm[name] { preset = "paper" }
    local batch = weft.rtm.campaign({ count = model.batch_size, progress = false }).fields
    local step, facts = training(model, function()
      return model:loss(batch)
    end)
    return function()
      step()
      local status = assert(io.open "/proc/self/status")
      facts.batch, facts.peak_gib = model.batch_size, status:read("*a"):match "VmHWM:%s*(%d+)" / 2 ^ 20
      status:close()
    end,
      facts,
      "once"
  end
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
