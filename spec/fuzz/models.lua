-- Small models, whose files are the seeds of the `model` target.
local weft = require "weft"

local nn = weft.nn
local twice = nn.dense { 2, 2 }
twice.notes = { unit = "m", sizes = { 1, 2 } }

return {
  twice,
  nn.sequential { twice, nn.swish(), twice, nn.dropout(0.1), nn.mlp { 2, 3, 1, activation = "tanh" } },
  nn.sequential { nn.conv2d { 1, 2, kernel = 3, padding = "same" }, nn.batch_norm(2), nn.max_pool2d(2), nn.flatten() },
  weft.rtm.unet { rig = require "spec.fuzz.rig", width = 2 },
}
