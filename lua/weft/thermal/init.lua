-- Thermo-stamping: heat conduction in a sheet, experiments, and models of its temperature.
require "weft.tensor"

return {}
