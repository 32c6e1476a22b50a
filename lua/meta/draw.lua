---@meta
-- The core's functions for drawing.

---@class weft.Core
---@field render fun(marks: table[], format: "pixels"|"svg"|"pdf", width: number, height: number, scale: number): any
---@field pixels_png fun(pixels: weft.Tensor, previous?: weft.Tensor): string
---@field text_width fun(text: string, size: number): number
---@field contour fun(values: weft.Tensor, level: number): weft.Tensor
---@field terminal_size fun(): integer?, integer?
