-- Fitting the filling simulator to measurements.
return {
  front_fit = require "weft.rtm.inverse.front_fit",
  line_plate = require "weft.rtm.inverse.line_plate",
  posterior = require "weft.rtm.inverse.posterior",
  sensor_net = require "weft.rtm.inverse.sensor_net",
}
