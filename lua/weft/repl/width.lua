-- How many characters go on a line of values, help or completions.
local core = require "weft.native"

local NARROWEST, WIDEST = 20, 100

---@return integer
return function()
  local columns = core.terminal_size() or 0
  return columns < NARROWEST and WIDEST or math.min(columns, WIDEST)
end
