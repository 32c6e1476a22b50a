-- The `weft` command.
local files = require "weft.files"
local util = require "weft.util"
local version = require "weft.version"

local USAGE = [[
Usage:
  weft                                a Lua prompt with `weft` loaded
  weft run RECIPE [name=value ...]    run a Lua file, or a bundled recipe by its name
  weft run RECIPE --help              list a recipe's parameters
  weft inspect FILE [name=value ...]  say what a file or a folder of frames holds; draw=PICTURE.png draws it
  weft path                           print the settings with which plain Lua finds Weft
  weft --version

Bundled recipes:]]

local LIBRARY = debug.getinfo(1, "S").source:sub(2):gsub("cli%.lua$", "")

-- LuaRocks installs the recipes inside the library; a checkout has them at its top.
local RECIPES = files.kind(LIBRARY .. "recipes") and LIBRARY .. "recipes/" or LIBRARY:gsub("lua/weft/$", "recipes/")

---Lists each bundled recipe with the `about` that its text gives.
local function usage()
  local lines = { USAGE }
  for _, group in ipairs(files.kind(RECIPES) == "folder" and files.list(RECIPES) or {}) do
    for _, file in ipairs(files.kind(RECIPES .. group) == "folder" and files.list(RECIPES .. group) or {}) do
      local name = file:find "%.lua$" and group .. "/" .. file:sub(1, -5)
      local about = name and files.read_text(RECIPES .. name .. ".lua", 2 ^ 20):match 'about = "(.-)",?\n'
      lines[#lines + 1] = name and ("  %-24s %s"):format(name, about or "") or nil
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

local function find_recipe(name)
  for _, start in ipairs { "", RECIPES } do
    local path = start .. name:gsub("%.lua$", "") .. ".lua"
    if files.kind(path) == "file" then
      return path
    end
  end
  return files.kind(name) == "file" and name or nil
end

---Runs a command, and reports its failure.
---@return integer status
local function attempt(action)
  local finished, failure = xpcall(action, os.getenv "WEFT_TRACEBACK" and debug.traceback or tostring)
  if not finished then
    io.stdout:flush()
    io.stderr:write("weft: ", (tostring(failure):gsub("^[^\n:]*bin/weft:%d+: ", "")), "\n")
  end
  return finished and 0 or 1
end

local function run(name, ...)
  local path = name and find_recipe(name)
  if not path then
    io.stderr:write(
      "weft: ",
      name and "there is no file or bundled recipe " .. name or "run needs a recipe",
      "\n\n",
      usage()
    )
    return 2
  end
  local arguments = { [0] = path, ... }
  return attempt(function()
    local recipe = assert(loadfile(path, "t"))
    rawset(_G, "arg", arguments) -- as the plain interpreter would set it
    recipe(util.unpack(arguments))
  end)
end

local function quoted(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

local function path_settings()
  local suffix = _VERSION == "Lua 5.4" and "_5_4" or ""
  return ("export LUA_PATH%s=%s LUA_CPATH%s=%s"):format(suffix, quoted(package.path), suffix, quoted(package.cpath))
end

local function prompt(arguments)
  local first = 0
  while arguments[first - 1] do
    first = first - 1
  end
  local start = ("weft = require 'weft'; print 'Weft %s is loaded as `weft`.'"):format(version)
  local status = os.execute(("%s; exec %s -e %s -i"):format(path_settings(), quoted(arguments[first]), quoted(start)))
  return (status == true or status == 0) and 0 or 1
end

---@param arguments table<integer, string> the interpreter's `arg`
---@return integer status
return function(arguments)
  local command = arguments[1]
  if command == nil then
    return prompt(arguments)
  elseif command == "run" then
    return run(util.unpack(arguments, 2))
  elseif command == "inspect" then
    return attempt(function()
      require "weft.inspect"(util.unpack(arguments, 2))
    end)
  elseif command == "path" then
    print(path_settings())
  elseif command == "--version" or command == "version" then
    print("weft " .. version)
  elseif command == "--help" or command == "-h" or command == "help" then
    io.stdout:write(usage())
  else
    io.stderr:write("weft: unknown command '", command, "'\n\n", usage())
    return 2
  end
  return 0
end
