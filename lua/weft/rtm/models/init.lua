-- The models that map a flow front to the preform's properties.
return {
  unet = require "weft.rtm.models.unet",
  cnn = require "weft.rtm.models.cnn",
  convlstm = require "weft.rtm.models.convlstm",
  transformer = require "weft.rtm.models.transformer",
  frames = require("weft.rtm.models.frames").sample,
  fit_for = require "weft.rtm.models.timed_fit",
}
