---@meta
-- The core's adjoint of resin filling.

---@class weft.Core
---@field fill_mesh_adjoint fun(history: weft.Tensor, grad: weft.Tensor, with_angle: boolean): weft.Tensor
