-- The interactive prompt.
local check = require "weft.check"
local new_input = require "weft.repl.input"
local new_session = require "weft.repl.session"
local source = require "weft.repl.source"
local version = require "weft.version"

local repl = {}

local GREETING = "Weft %s, %s. Try help(). Tab completes, Ctrl-C stops, Ctrl-D leaves.\n"

local function asks_to_leave(text, workspace)
  local word = text:match "^%s*(%a+)%s*$" or text:match "^%s*(%a+)%(%)%s*$"
  return (word == "exit" or word == "quit") and workspace[word] == nil
end

---Runs the prompt until its input ends. A recipe runs first, and leaves its outermost locals in the workspace.
---@param options? { recipe?: string, arguments?: string[] }
---@return integer status 1 if anything failed and the input is not a terminal, and otherwise 0
function repl.start(options)
  options = check.options("repl.start", options, { recipe = "text?", arguments = { "table", {} } })
  local session = new_session(function(text)
    io.stdout:write(text, "\n")
  end)
  local input, status = new_input(session.workspace), 0

  local function settle(failure, interrupted)
    if interrupted then
      input:discard()
    end
    if failure then
      io.stderr:write(interrupted and input.is_terminal and "\n" or "", failure, "\n")
      status = input.is_terminal and 0 or 1
    end
  end

  if options.recipe then
    settle(session:run_file(options.recipe, options.arguments))
  end
  if input.is_terminal then
    io.stdout:write(GREETING:format(version, rawget(_G, "jit") and "LuaJIT" or _VERSION))
  end
  for text in input.read, input do
    if asks_to_leave(text, session.workspace) then
      break
    elseif source.token(text, 1) then
      settle(session:run(text))
    end
  end
  return status
end

return repl
