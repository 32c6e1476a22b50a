-- A workspace that runs typed text, for the prompt and for notebooks.
local core = require "weft.native"
local errors = require "weft.repl.errors"
local files = require "weft.files"
local is_figure = require("weft.plot.figure").is_figure
local screen_width = require "weft.repl.width"
local source = require "weft.repl.source"
local text_of = require "weft.repl.values"
local util = require "weft.util"
local weft = require "weft"

local LARGEST_RECIPE = 2 ^ 24
local STOPPED = {}

---@class weft.Session
---@field workspace table the user's variables
---@field package inputs table<string, string>
---@field package count integer
---@field package write fun(text: string)
local Session = {}
Session.__index = Session

local function help(...)
  return require("weft.help").show(...)
end

local function show_values(session, ...)
  local values, texts = util.pack(...), {}
  if values.n == 1 and rawequal(values[1], help) then
    return help()
  end
  for position = 1, values.n do
    local value = values[position]
    if is_figure(value) then
      value:show()
    elseif type(value) == "function" then
      texts[#texts + 1] = require("weft.help").signature(value)
    else
      texts[#texts + 1] = text_of(value, screen_width())
    end
  end
  if values[1] ~= nil then
    session.workspace.ans = values[1]
  end
  if #texts > 0 then
    session.write(table.concat(texts, table.concat(texts):find "\n" and "\n" or "\t"))
  end
end

---A recipe ends the process after its --help. Here that only ends the input; the user's own os.exit still leaves.
local function with_library_exits_caught(action)
  local exit = os.exit
  rawset(os, "exit", function(...)
    return core.is_users_source(debug.getinfo(2, "S").source) and exit(...) or error(STOPPED)
  end)
  local finished, failure, interrupted = core.console.call_interruptibly(action, errors.capture)
  rawset(os, "exit", exit)
  return finished, failure, interrupted
end

---LuaJIT marks a module that is loading, and after an error would refuse ever to load it again.
local function forget_failed_modules()
  for name, module in pairs(package.loaded) do
    if type(module) == "number" or type(module) == "userdata" then
      rawset(package.loaded, name, nil)
    end
  end
end

local function attempt(session, chunk, ...)
  local arguments, display = util.pack(...), weft.plot.display(nil)
  weft.plot.display(display)
  local finished, failure, interrupted = with_library_exits_caught(function()
    show_values(session, chunk(util.unpack(arguments, 1, arguments.n)))
  end)
  io.stdout:flush()
  if not finished then
    weft.plot.display(display) -- a recipe that stopped halfway would keep all figures for its report
    forget_failed_modules()
  end
  failure = type(failure) == "table" and failure or { value = failure, places = {} } -- memory ran out
  if finished or failure.value == STOPPED then
    return nil, interrupted
  end
  local printable, message = true, failure.value
  if type(message) ~= "string" then
    printable, message = pcall(text_of, message, screen_width())
  end
  local report = errors.report(printable and message or "an error", failure.places, session.inputs)
  return report .. (failure.traceback or ""), interrupted
end

---Runs text, and writes its values.
---@param text string
---@param number? integer what errors call this input; one more than the last by default
---@return string? failure
---@return boolean? interrupted
function Session:run(text, number)
  self.count = number or self.count + 1
  local name = ("input %d"):format(self.count)
  self.inputs[name] = text
  local chunk, failure = source.compile(text:gsub("^#![^\n]*", ""), "=" .. name, self.workspace)
  if not chunk then
    return errors.report(tostring(failure), nil, self.inputs)
  end
  return attempt(self, chunk)
end

---Runs a file, whose outermost locals stay in the workspace even if it fails.
---@param path string
---@param arguments string[]
---@return string? failure
---@return boolean? interrupted
function Session:run_file(path, arguments)
  local chunk, failure = loadfile(path, "t")
  if chunk then
    local text = files.read_text(path, LARGEST_RECIPE):gsub("^#[^\n]*", "")
    chunk, failure = load(source.without_locals(text), "@" .. path, "t", self.workspace)
  end
  if not chunk then
    return errors.report(tostring(failure), nil, self.inputs)
  end
  local before = rawget(_G, "arg")
  rawset(_G, "arg", util.merge(arguments, { [0] = path })) -- as the plain interpreter would set it
  local report, interrupted = attempt(self, chunk, util.unpack(arguments))
  rawset(_G, "arg", before)
  return report, interrupted
end

---@param write fun(text: string) takes the text of an input's values
---@return weft.Session
return function(write)
  local session = setmetatable({ inputs = {}, count = 0, write = write }, Session)
  local provided = { weft = weft, help = help, show = weft.plot.show }
  provided[source.TAKE_VALUES] = function(shown, ...)
    return shown and show_values(session, ...)
  end
  -- The user's names stay out of _G, where a variable called `table` would break the library.
  session.workspace = setmetatable({}, { __index = setmetatable(provided, { __index = _G }) })
  attempt(session, function() end) -- from here on, Ctrl-C cannot end the process
  return session
end
