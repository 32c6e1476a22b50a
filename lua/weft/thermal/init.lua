-- Thermo-stamping: heat conduction in a sheet, experiments, and models of its temperature.
require "weft.tensor"

return {
  simulate = require "weft.thermal.simulate",
  material = require("weft.thermal.material").new,
  coverage = require("weft.thermal.polygon").coverage,
}
