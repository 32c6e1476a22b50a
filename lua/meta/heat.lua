---@meta
-- The core's functions for heat conduction.

---@class weft.Core
---@field simulate_heat fun(problem: table): weft.Tensor, weft.Tensor, weft.Tensor, weft.Tensor, number, weft.Tensor
---@field reverse_heat fun(problem: table, pass: table): weft.Tensor
