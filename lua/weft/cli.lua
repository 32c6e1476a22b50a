-- The `weft` command.
local files = require "weft.files"
local util = require "weft.util"
local version = require "weft.version"

local BUNDLED = {
  { "rtm/sim_to_real", "train on simulated injections, fine-tune on laboratory runs, and evaluate" },
  { "rtm/infer", "property maps for new runs, from a trained model" },
  { "rtm/pressure_log", "the permeability of a uniform plate, from a log of pressure sensors" },
}

local USAGE = [[
Usage:
  weft                              a Lua prompt with `weft` loaded
  weft run RECIPE [name=value ...]  run a Lua file, or a bundled recipe by its name
  weft run RECIPE --help            list a recipe's parameters
  weft path                         print the settings with which plain Lua finds Weft
  weft --version

Bundled recipes:]]

local LIBRARY = debug.getinfo(1, "S").source:sub(2):gsub("cli%.lua$", "")

local function usage()
  return USAGE
    .. table.concat(util.map(BUNDLED, function(recipe)
      return ("\n  %-18s %s"):format(recipe[1], recipe[2])
    end))
    .. "\n"
end

local function find_recipe(name)
  -- LuaRocks installs the recipes inside the library; a checkout has them at its top.
  for _, start in ipairs { "", LIBRARY .. "recipes/", (LIBRARY:gsub("lua/weft/$", "recipes/")) } do
    local path = start .. name:gsub("%.lua$", "") .. ".lua"
    if files.kind(path) == "file" then
      return path
    end
  end
  return files.kind(name) == "file" and name or nil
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
  local finished, failure = xpcall(function()
    local recipe = assert(loadfile(path, "t"))
    rawset(_G, "arg", arguments) -- as the plain interpreter would set it
    recipe(util.unpack(arguments))
  end, os.getenv "WEFT_TRACEBACK" and debug.traceback or tostring)
  if not finished then
    io.stdout:flush()
    io.stderr:write("weft: ", tostring(failure), "\n")
  end
  return finished and 0 or 1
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
