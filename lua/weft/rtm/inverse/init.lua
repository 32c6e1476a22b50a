-- Fitting the filling simulator to measurements.
return {
  line_plate = require "weft.rtm.inverse.line_plate",
  posterior = require "weft.rtm.inverse.posterior",
}
