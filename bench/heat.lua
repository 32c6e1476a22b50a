-- The heat workload of bench/peers/fem_baselines.py: a sheet on 161 x 161 nodes, 2 s in air and then 10 s on a mould.
local weft = require "weft"

local SIDE, NODES = 0.207, 161

return function()
  local facts = { parameters = 0 }
  return function()
    local x = weft.linspace(0, SIDE, NODES)
    local from_centre = (x - SIDE / 2):abs()
    local mould = from_centre:lt(0.04):both(from_centre:lt(0.06):unsqueeze(2))
    local air = { h = 10, temperature = 26.85 }
    local contact = { h = weft.where(mould, 500, air.h), temperature = weft.where(mould, 30, air.temperature) }
    local cooled = weft.thermal.simulate {
      size = { SIDE, SIDE, 2.3e-3 },
      material = { conductivity = 0.36, density = 1745, heat_capacity = 1033 },
      initial = (130 + 5 * (x * (math.pi / SIDE)):cos()):expand(NODES, NODES),
      stages = { { duration = 2, top = air, bottom = air }, { duration = 10, top = air, bottom = contact } },
      -- The paper's outputs. The peer keeps only its last step.
      times = { 0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 },
      heights = { 0, 0.25, 0.5, 0.75, 1 },
    }
    facts.top_centre_c = cooled.temperature:get(15, 5, 81, 81)
  end,
    facts
end
