-- Finding, listing, copying and running recipes.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local util = require "weft.util"

local recipes = {}

local LARGEST_RECIPE = 2 ^ 24
local LIBRARY = debug.getinfo(1, "S").source:sub(2):gsub("command/recipes%.lua$", "")
-- LuaRocks installs the recipes inside the library; a checkout has them at its top.
local BUNDLED = files.kind(LIBRARY .. "recipes") and LIBRARY .. "recipes/" or LIBRARY:gsub("lua/weft/$", "recipes/")

---@return string[]
function recipes.names()
  local names = {}
  for _, group in ipairs(files.kind(BUNDLED) == "folder" and files.list(BUNDLED) or {}) do
    for _, file in ipairs(files.kind(BUNDLED .. group) == "folder" and files.list(BUNDLED .. group) or {}) do
      names[#names + 1] = file:find "%.lua$" and group .. "/" .. file:sub(1, -5) or nil
    end
  end
  return names
end

---The file of a recipe that is named by its path, or by its bundled name.
---@param name? string
---@return string
function recipes.find(name)
  if not name then
    return check.fail_in_file "name a recipe; `weft recipes` lists the bundled ones"
  end
  local stem = name:gsub("%.lua$", "")
  for _, path in ipairs { stem .. ".lua", BUNDLED .. stem .. ".lua", name } do
    if files.kind(path) == "file" then
      return path
    end
  end
  local _, advice = pcall(check.unknown, "", "", stem, recipes.names())
  return check.fail_in_file(
    "there is no file or bundled recipe %s; %s",
    name,
    advice:match "did you mean.*" or "`weft recipes` lists them"
  )
end

---Each bundled recipe, with the `about` that its text gives.
function recipes.list()
  for _, name in ipairs(recipes.names()) do
    local about = files.read_text(BUNDLED .. name .. ".lua", LARGEST_RECIPE):match 'about = "(.-)",?\n'
    print(("%-26s %s"):format(name, about or ""))
  end
end

---Copies a recipe, under the name of its new file.
---@param name? string
---@param target? string
function recipes.copy(name, target)
  local path = recipes.find(name)
  target = (target or ("my_" .. path:match "[^/]*$")):gsub("%.lua$", "") .. ".lua"
  if files.kind(target) then
    check.fail_in_file("%s already exists; name another file, as in `weft new %s other.lua`", target, name)
  end
  local text = core.read_file(path, LARGEST_RECIPE):gsub('(weft%.recipe%(%s*{%s*name = )"[^"\n]*"', function(start)
    return ("%s%q"):format(start, target:match "([^/]*)%.lua$")
  end, 1)
  core.make_folder(target:match "^(.+)/" or ".")
  core.write_file(target, text)
  print(("Wrote %s. Edit it, and then: weft run %s"):format(target, target))
end

---@param path string
---@param arguments any[]
function recipes.run(path, arguments)
  local recipe, problem = loadfile(path, "t")
  if not recipe then
    error(problem, 0)
  end
  package.path = ("%s;%s/?.lua"):format(package.path, path:match "^(.*)/" or ".") -- modules beside the recipe
  rawset(_G, "arg", util.merge(arguments, { [0] = path })) -- as the plain interpreter would set it
  recipe(util.unpack(arguments))
end

---Runs a recipe as far as its call of weft.recipe, and returns what that declares.
---@param path string
---@return weft.RecipeDefinition
function recipes.definition(path)
  local declares = files.read_text(path, LARGEST_RECIPE):find "recipe%s*%(%s*%b{}%s*,%s*%.%.%.%s*%)"
  local _, raised = pcall(declares and recipes.run or error, path, { { wants_definition = true } })
  if type(raised) ~= "table" then
    check.fail_in_file(
      "%s",
      declares and raised or path .. " does not declare its parameters with weft.recipe({ ... }, ...)"
    )
  end
  return raised --[[@as weft.RecipeDefinition]]
end

return recipes
