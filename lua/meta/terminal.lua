---@meta
-- The core's functions for the prompt, Ctrl-C and `weft doctor`.

---These wait for input, or change how the process takes signals.
---@class weft.Console
---@field catch_interrupts fun()
---@field call_interruptibly fun(action: function, handler: function): boolean, any, boolean
---@field open_editor fun(history_file?: string): boolean
---@field edit_line fun(prompt: string, completer: function, ahead: string): string|false|nil
---@field remember_line fun(text: string, history_file?: string)
---@field read_input fun(wait: boolean): string|false|nil

---@class weft.Core
---@field console weft.Console
---@field is_users_source fun(source: string): boolean
---@field libraries fun(): table<string, string>, string, integer
