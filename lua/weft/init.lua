-- Weft: tensors, autodiff, layers, simulators and metrics for machine learning in composites manufacturing.
local autodiff = require "weft.autodiff"
local core = require "weft.native"
local create = require "weft.create"
local files = require "weft.files"
local random = require "weft.random"
local util = require "weft.util"

local weft = util.merge((require "weft.tensor"), {
  version = require "weft.version",

  tensor = create.tensor,
  zeros = create.zeros,
  ones = create.ones,
  full = create.full,
  range = create.range,
  linspace = create.linspace,
  eye = create.eye,
  is_tensor = core.is_tensor,
  from_pointer = require("weft.pointers").from_pointer,

  grad = autodiff.grad,
  no_grad = autodiff.no_grad,
  operation = autodiff.operation,
  scope = core.scope,

  seed = random.seed,
  generator = random.generator,
  threads = core.threads,
  memory = core.memory,
  clock = core.clock,

  save = files.save,
  load = files.load,
  read_json = files.read_json,
  write_json = files.write_json,

  nn = require "weft.nn",
  optim = require "weft.optim",
  pinn = require "weft.pinn",
  data = require "weft.data",
  train = require "weft.train",
  checkpoint = require "weft.checkpoint",
  trace_nan = require "weft.trace_nan",
  cluster = require "weft.cluster",
  progress = require "weft.progress",
  metrics = require "weft.metrics",
  read = require "weft.read",
  plot = require "weft.plot",
  report = require "weft.report",
  recipe = require "weft.recipe",
  mesh = require "weft.mesh",
  rtm = require "weft.rtm",
  thermal = require "weft.thermal",
})

for _, name in ipairs { "rand", "randn", "permutation" } do
  weft[name] = function(...)
    local generator = random.default()
    return generator[name](generator, ...)
  end
end

return require("weft.guard").module(weft, "")
