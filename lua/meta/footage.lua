---@meta
-- The core's functions for camera footage; csrc/sim/footage.h explains them.

---@class weft.Core
---@field picture_from_bytes fun(bytes: string, rows: integer, columns: integer): weft.Tensor
---@field rectify fun(picture: weft.Tensor, perspective: weft.Tensor, rows: integer, columns: integer): weft.Tensor
---@field time_fronts fun(wetness: weft.Tensor, first: weft.Tensor, clock: weft.Tensor): weft.Tensor
---@field bridge_gaps fun(values: weft.Tensor): weft.Tensor
