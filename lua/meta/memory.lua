---@meta
-- The core's controls over memory.

---@class weft.Core
---@field with_memory_budget fun(bytes: number, action: function, ...): ...
---@field set_allocation_failure fun(number: integer, lasts?: boolean): integer
---@field find_memory_limit fun(root: string): number
