-- Examples for help, of what the manual and the recipes do not show. The tests run this file.
local weft = require "weft"
local data, metrics, nn, optim, rtm = weft.data, weft.metrics, weft.nn, weft.optim, weft.rtm

local x = weft.tensor { { 1, 2 }, { 3, 4 } }
print(x:gt(0):all(), x:is_nan():any())
print(x:flatten():median())
print(x:log_softmax(2))
print(x:unsqueeze(1):squeeze(1))
print(x:var(1))

local generator = weft.generator(7)
print(generator:choose { 0.7, 0.2, 0.1 })
print(generator:integer(1, 6))
print(20 + 0.5 * generator:normal())
print(generator:rand(2, 3), generator:randn(2, 3))

local images = weft.rand(2, 8, 8, 3)
local set = data.set { image = images }
print(set:with { name = { "A", "B" } })
print(data.crop { fields = { "image" }, size = 4 } { image = images })
print(data.flip { fields = { "image" }, x = 0.5, y = 0 } { image = images })
print(data.noise { fields = { "image" }, deviation = 0.01 } { image = images })
print(data.occlude { fields = { "image" }, size = 3, count = 2 } { image = images })

local label, windows = images, { { 0.2, 0.8 }, { 0.2, 0.8 }, { 0.2, 0.8 } }
local predicted = label + 0.02
print(metrics.accuracy(predicted, label, { tolerance = 0.03 }).mean)
print(metrics.iou(predicted, label, { windows = windows }).mean)
print(metrics.patch_error(predicted, label, { windows = windows }).mean)
print(metrics.errors(predicted:flatten(2), label:flatten(2)))
print(metrics.windows(label))

print(nn.sequential { nn.dense(2, 8), nn.swish(), nn.dense(8, 1), nn.sigmoid() })
print(nn.elu(1)(x), nn.leaky_relu(0.1)(x))
print(nn.gelu()(x), nn.softplus()(x), nn.sin()(x), nn.identity()(x))
print(nn.weight({ 8, 4 }, 8))
print(nn.smoothness(x), nn.total_variation(x))
print(nn.arrival_conv2d { 10, 4, kernel = 3 }(weft.ones(1, 8, 8)))
print(nn.conv_lstm { 1, 4, kernel = 3 }(weft.ones(1, 5, 8, 8, 1)))
print(weft.pinn.fourier { 2, 16, scale = 0.1 }(x))
local tokens = weft.rand(1, 5, 8)
print(nn.layer_norm(8)(nn.positions()(tokens)))
print(nn.attention { 8, heads = 2 }(tokens, { causal = true }))
print(nn.transformer_encoder { 8, heads = 2, layers = 1 }(tokens))
print(nn.transformer_decoder { 8, heads = 2, layers = 1 }(tokens, tokens))

local model = nn.mlp { 2, 8, 1 }
print(#model:all_layers(), model:plain_fields())
model:each_tensor(function(tensor, path)
  print(path, tensor:size())
end)
local schedule = optim.linear { warmup = 0.05, final = 0.1 }
local optimizer = optim.adam(model:parameters(), { schedule = schedule, steps = 1000 })
print(optimizer:current_rate())
print(optim.exponential { final = 0.01 }(0.5))
print(optim.steps { at = { 0.5, 0.8 }, factor = 0.1 }(0.6))
print(optim.gradient_norm(model:parameters()))
optimizer:zero_grad()
local newton = optim.lbfgs(model:parameters())
newton:minimize(function()
  return nn.mse(model(x), 1)
end, { steps = 5 })

local mesh = weft.mesh.grid { size = { 0.4, 0.3 }, cells = { 4, 3 } }
print(mesh:areas():sum(), mesh:points())
print(mesh:select_triangles(mesh:centres():select(2, 1):lt(0.2)))
print(mesh:select_nodes(mesh.nodes:select(2, 1):eq(0)))

local rig = rtm.rig()
print(rig:grid())
print(rig:coordinates())
print(rig:hidden():sum(), rig:symmetry().x)
print(rig:permeability(rig:nominal()[1], 45))
local runs = rtm.campaign { rig = rig, count = 2, progress = false }
local train, test = rtm.split(runs, { test = 0.5 })
rtm.check_held_out(test, train)
print(rtm.mirror(runs, { x = true }))
print(rtm.frames(runs.arrival))
print(rtm.fibre_fraction { layers = 6, areal_weight = 0.58, cavity = 3e-3, density = 2550 })
print(rtm.cnn { rig = rig, preset = "compact" })
print(rtm.convlstm { rig = rig, preset = "compact" })
print(rtm.transformer { rig = rig, preset = "compact" })
print(weft.thermal.vae { 32, 32, latent = 8 })

print(weft.cluster.sum(1), weft.cluster.agree(weft.clock()))
weft.cluster.agree_on(model)
weft.cluster.sum_gradients(model:parameters())
