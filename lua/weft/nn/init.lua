-- Layers, losses and model files.
require "weft.tensor"
local storage = require "weft.nn.storage"
local util = require "weft.util"

local nn = util.merge(
  (require "weft.nn.basic"),
  (require "weft.nn.image"),
  (require "weft.nn.containers"),
  (require "weft.nn.sequence"),
  (require "weft.nn.losses"),
  (require "weft.nn.priors")
)
nn.layer = require("weft.nn.layer").define
nn.save, nn.load = storage.save, storage.load

return nn
