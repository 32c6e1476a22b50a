---@meta
-- The core's function for heat conduction.

---@class weft.Core
---@field simulate_heat fun(problem: table): weft.Tensor, weft.Tensor, weft.Tensor, weft.Tensor, number
