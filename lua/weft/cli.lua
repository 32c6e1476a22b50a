-- The `weft` command.
local shell = require "weft.shell"
local util = require "weft.util"

local USAGE = [[
Usage:
  weft                                  the REPL
  weft run [-i] RECIPE [name=value ...] run a Lua file or a bundled recipe; -i then opens the REPL
  weft run RECIPE --help                list a recipe's parameters
  weft recipes                          list the bundled recipes
  weft new RECIPE [FILE]                copy a recipe, to edit
  weft rerun FOLDER [name=value ...]    repeat a run, and check its metrics
  weft sweep RECIPE name=a,b,c ...      run a recipe over a grid of parameters
  weft compare FOLDER ...               tabulate runs; metrics=WORD,WORD chooses, save=FILE writes .csv or .html
  weft inspect FILE [name=value ...]    say what a file or a folder of frames holds; draw=PICTURE.png draws it
  weft kernel install                   add Weft to Jupyter
  weft help NAME                        describe a function, such as rtm.fill
  weft reference [editor|pages=FOLDER]  print the reference, or the types that an editor completes from
  weft doctor                           print the libraries, vector instructions, threads and optional features
  weft path                             print the settings with which plain Lua finds Weft
  weft --version

A recipe is a program, so run only those that you trust. Model and data files are never programs.
]]
local INTERRUPTED = 130

local function path_settings()
  local suffix = _VERSION == "Lua 5.4" and "_5_4" or ""
  local path, cpath = shell.command { package.path }, shell.command { package.cpath }
  return ("export LUA_PATH%s=%s LUA_CPATH%s=%s"):format(suffix, path, suffix, cpath)
end

---A function that runs this same command in a new process, and returns its status.
local function starter(launch)
  local first = 0
  while launch[first - 1] do
    first = first - 1
  end
  return function(arguments)
    local words = shell.command { launch[first], launch[0], util.unpack(arguments) }
    local status, ending, code = os.execute(("%s; exec %s"):format(path_settings(), words))
    if type(status) == "number" then -- LuaJIT gives the raw status of wait()
      ending, code = status % 256 > 0 and "signal" or "exit", status % 256 > 0 and status % 128 or status / 256
    end
    return ending == "signal" and 128 + code or code
  end
end

local function recipes()
  return require "weft.command.recipes"
end

---@type table<string, fun(arguments: string[], launch: table): any>
local COMMANDS = {}

function COMMANDS.run(arguments)
  local interactive = false
  for position = #arguments, 1, -1 do
    interactive = arguments[position] == "-i" and table.remove(arguments, position) ~= nil or interactive
  end
  local path = recipes().find(table.remove(arguments, 1))
  if interactive then
    return require("weft.repl").start { recipe = path, arguments = arguments }
  end
  require("weft.interrupt").catch()
  recipes().run(path, arguments)
end

function COMMANDS.recipes()
  recipes().list()
end

function COMMANDS.new(arguments)
  recipes().copy(arguments[1], arguments[2])
end

function COMMANDS.rerun(arguments)
  require("weft.interrupt").catch()
  require "weft.command.rerun"(util.unpack(arguments))
end

function COMMANDS.sweep(arguments, launch)
  require "weft.command.sweep"(starter(launch), util.unpack(arguments))
end

function COMMANDS.compare(arguments)
  local folders, options = {}, {}
  for _, argument in ipairs(arguments) do
    local is_option = argument:find "^[%a_]+=" and not require("weft.files").kind(argument)
    table.insert(is_option and options or folders, argument)
  end
  require "weft.command.compare"(folders, require("weft.recipe.parameters").by_name("weft compare", options))
end

function COMMANDS.inspect(arguments)
  require "weft.inspect"(util.unpack(arguments))
end

function COMMANDS.kernel(arguments)
  return require("weft.notebook").command(arguments)
end

function COMMANDS.reference(arguments)
  local help, pages = require "weft.help", (arguments[1] or ""):match "^pages=(.+)"
  if pages then
    help.write_reference(pages)
  elseif arguments[1] and arguments[1] ~= "editor" then
    error("reference takes pages=FOLDER, editor, or nothing", 0)
  else
    io.stdout:write(arguments[1] and help.definitions() or help.reference())
  end
end

function COMMANDS.doctor()
  return require "weft.doctor"()
end

function COMMANDS.path()
  print(path_settings())
end

function COMMANDS.version()
  print("weft " .. require "weft.version")
end

function COMMANDS.help(arguments)
  if arguments[1] then
    require("weft.help").show(arguments[1])
  else
    io.stdout:write(USAGE)
  end
end

local function open_repl()
  return require("weft.repl").start {}
end

---@param launch table<integer, string> the interpreter's `arg`
---@return integer status
return function(launch)
  local name, arguments = launch[1], { util.unpack(launch, 2) }
  ---@type function?
  local command = not name and open_repl or COMMANDS[name == "-h" and "help" or name:gsub("^%-%-", "")]
  if not command and name:find "%.lua$" then
    io.stderr:write("weft: to run a file, type: weft run ", name, "\n")
    return 2
  elseif not command then
    io.stderr:write("weft: unknown command '", name, "'\n\n", USAGE)
    return 2
  elseif arguments[1] == "--help" or arguments[1] == "-h" then
    command, arguments = COMMANDS.help, {}
  end
  local finished, outcome = xpcall(function()
    return command(arguments, launch)
  end, os.getenv "WEFT_TRACEBACK" and debug.traceback or tostring)
  if finished then
    return type(outcome) == "number" and outcome or 0
  end
  io.stdout:flush()
  io.stderr:write("weft: ", tostring(outcome), "\n")
  return tostring(outcome):find "interrupted" and INTERRUPTED or 1
end
