-- Runs other programs. Each argument reaches them as it is, whatever it holds.
local util = require "weft.util"

local shell = {}

---@param words string[]
---@return string
function shell.command(words)
  return table.concat(
    util.map(words, function(word)
      return "'" .. word:gsub("'", "'\\''") .. "'"
    end),
    " "
  )
end

---What a program writes to its standard output; nothing if it is not installed.
---@param words string[]
---@return string
function shell.output(words)
  local pipe = assert(io.popen(shell.command(words) .. " 2>/dev/null </dev/null"))
  local text = pipe:read "*a"
  pipe:close()
  return text or ""
end

---@param words string[]
---@return integer status 0 or 1
function shell.run(words)
  io.stdout:flush()
  local outcome = os.execute(shell.command(words))
  return (outcome == true or outcome == 0) and 0 or 1
end

return shell
