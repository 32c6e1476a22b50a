-- Ctrl-C for scripts. The prompt and the notebook kernel set it up themselves.
local core = require "weft.native"

local interrupt = {}

---From now on, Ctrl-C raises the error "interrupted". If a pcall catches it, it is raised again.
---A second Ctrl-C ends the process, if one long operation has kept the first waiting.
function interrupt.catch()
  core.console.catch_interrupts()
end

return interrupt
