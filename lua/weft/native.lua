-- The C core, set up so that its errors point at the user's line.

---@type weft.Core
local core = require "weft.core"

core.set_library_folder((debug.getinfo(1, "S").source:gsub("native%.lua$", "")))

return core
