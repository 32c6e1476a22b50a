-- The Lua side of the Jupyter kernel. It answers the requests of kernel.py, which come as lines of JSON.
local complete = require "weft.repl.complete"
local core = require "weft.native"
local new_session = require "weft.repl.session"
local plot = require "weft.plot"
local source = require "weft.repl.source"

local MARK = os.getenv "WEFT_KERNEL_MARK"

-- Messages share standard output with `print`, behind a mark, so that text and pictures keep their order.
local function send(message)
  io.stdout:write(MARK .. core.json_encode(message) .. "\n")
  io.stdout:flush()
end

local function without_zeros(text)
  return (text:gsub("%z", "\\0"))
end

local answers = {}

function answers.execute(session, request)
  local failure, interrupted = session:run(request.code, math.floor(request.number))
  return { failure = failure and without_zeros(failure), interrupted = interrupted }
end

function answers.complete(session, request)
  local matches, start = complete.matches(request.code, session.workspace)
  return { matches = matches, start = start }
end

function answers.inspect(session, request)
  local value = complete.value_before(request.code, session.workspace)
  value = value == nil and complete.callee(request.code, session.workspace) or value
  return { text = value and type(value) ~= "string" and require("weft.help").text(value) or nil }
end

function answers.is_complete(_, request)
  return { unfinished = source.is_unfinished(request.code) }
end

return function()
  io.stdout:setvbuf "line"
  local session = new_session(function(text)
    send { kind = "value", text = without_zeros(text) }
  end)
  plot.display(function(figure)
    send { kind = "picture", png = core.base64(figure:png()), width = figure.width, title = figure.title }
  end)
  for line in io.lines(os.getenv "WEFT_KERNEL_REQUESTS") do
    local request = core.json_decode(line, "a request")
    local answered, answer = pcall(answers[request.kind], session, request)
    answer = answered and answer or { failure = tostring(answer) }
    answer.kind = "answer"
    send(answer)
  end
end
