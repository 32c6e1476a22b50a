-- A call from each part of the core. Each entry takes a folder, and returns a function that gives numbers to
-- compare, and perhaps the bytes that this may leave in use.
local support = require "spec.support"
local weft = require "weft"

local nn = weft.nn
local calls = {}

local function gradients(loss, inputs)
  local sums = { loss:detach():reshape(1) }
  loss:backward()
  for position, input in ipairs(inputs) do
    sums[position + 1] = input.grad:square():sum():reshape(1)
  end
  return weft.concat(sums)
end

calls["operations"] = function()
  return function()
    local x = weft.rand(4, 4, { dtype = "f64" })
    local solved = (x + 4 * weft.eye(4)):solve(x:transpose():matmul(x)):take(1, { 2, 1, 2 }):cumsum():sort()
    return weft.concat { solved:softmax(2):flatten(), solved:median(1), x:gt(0.5):nonzero():to "f64" }
  end
end

calls["the backward pass"] = function()
  return function()
    local x, y = weft.rand(3, 4, { grad = true }), weft.rand(4, { grad = true })
    local slope = weft.grad((x * y):tanh():sum(), x, { graph = true })
    return gradients(x:matmul(x:transpose()):max() + slope:square():mean() + y:slice({ 1, 2 }):sum(), { x, y })
  end
end

calls["a user's operation"] = function()
  local cube = weft.operation {
    forward = function(x)
      return x ^ 3
    end,
    gradient = function(grad, _, x)
      return grad * 3 * x ^ 2
    end,
  }
  local function call()
    local x = weft.rand(3, { grad = true })
    return gradients(cube(x):sum(), { x })
  end
  return call, 66 * 512 -- the records of finished calls are dropped 64 at a time
end

calls["convolutions"] = function()
  return function()
    local images = weft.rand(2, 16, 16, 1, { grad = true })
    local thin, wide = weft.rand(16, 3, 3, 1, { grad = true }), weft.rand(16, 3, 3, 16, { grad = true })
    local hidden = images:conv2d(thin, { padding = 1 }):conv2d(wide, { padding = 1 }):max_pool2d(2)
    hidden = hidden
      :conv2d(wide, { stride = 2 })
      :conv2d(wide, { upsample = true })
      :resize({ 5, 5 }, { mode = "bilinear" })
    return gradients(hidden:mean(), { images, thin, wide })
  end
end

calls["a training step"] = function()
  return function()
    local model = nn.sequential { nn.dense { 3, 4 }, nn.batch_norm(4), nn.dropout(0.2), nn.mlp { 4, 4, 1 } }
    local optimizer, x = weft.optim.adam(model:parameters(), { clip = 1 }), weft.rand(8, 3)
    optimizer:minimize(nn.mse(model(x), 1))
    return model:predict(x)
  end
end

calls["resin filling"] = function()
  return function()
    local mesh, inlets = weft.mesh.grid { size = { 0.1, 0.1 }, cells = 5 }, { { nodes = { 1, 2 }, pressure = 1e5 } }
    return weft.rtm.fill({
      mesh = mesh,
      kx = 9e-11,
      ky = 4e-11,
      angle = 30,
      vf = 0.4,
      thickness = 3e-3,
      viscosity = 0.1,
      inlets = inlets,
    }).arrival
  end
end

calls["a campaign"] = function()
  local rig = weft.rtm.rig(support.small_rig())
  return function()
    return weft.rtm.campaign({ rig = rig, count = 2, progress = false }).arrival:slice({}, 3)
  end
end

calls["heat conduction"] = function()
  local air = { h = 10, temperature = 20 }
  return function()
    return weft.thermal.simulate({
      size = { 0.1, 0.1, 2e-3 },
      material = { conductivity = 0.36, density = 1745, heat_capacity = 1033 },
      initial = 100 + weft.rand(4, 4),
      stages = { { duration = 1, top = air, bottom = { h = 100 * weft.rand(4, 4), temperature = 30 } } },
      times = { 1 },
      heights = { 0, 1 },
    }).temperature
  end
end

calls["files of tensors"] = function(folder)
  return function()
    local x = (255 * weft.rand(3, 4)):floor():transpose()
    weft.save(folder .. "/a.safetensors", { x = x }, { note = "n" })
    weft.save(folder .. "/a.npy", weft.load(folder .. "/a.safetensors").x)
    weft.save(folder .. "/a.png", weft.load(folder .. "/a.npy"):to "u8")
    weft.write_json(folder .. "/a.json", { x = weft.load(folder .. "/a.png"):totable() })
    return weft.read_json(folder .. "/a.json").x
  end
end

calls["a model file"] = function(folder)
  return function()
    nn.save(folder .. "/model.safetensors", nn.mlp { 2, 3, 1 })
    return nn.load(folder .. "/model.safetensors"):predict(weft.ones(1, 2))
  end
end

calls["the readers"] = function(folder)
  local mesh = support.write(folder .. "/part.inp", support.read "spec/fuzz/seeds/abaqus/part")
  return function()
    return {
      weft.read.table("spec/fuzz/seeds/table/logger"):column("T2"):totable(),
      weft.read.frames("spec/fuzz/seeds/frames/irbis").values:totable(),
      weft.mesh.read(mesh, { quiet = true }).triangles:totable(),
    }
  end
end

calls["drawing"] = function(folder)
  return function()
    local map, lines =
      weft.plot.map { weft.rand(4, 4), width = 200 }, { { y = weft.rand(5) }, width = 200, height = 150 }
    weft.plot.panels({ map, weft.plot.lines(lines) }):save(folder .. "/figure.png")
    return weft.load(folder .. "/figure.png"):sum()
  end
end

return calls
