-- The models that map a flow front to the preform's properties.
return {
  unet = require "weft.rtm.models.unet",
  cnn = require "weft.rtm.models.cnn",
}
