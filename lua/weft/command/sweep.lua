-- weft sweep: a recipe over a grid of parameters, each run in its own process and folder.
local check = require "weft.check"
local cluster = require "weft.cluster"
local compare = require "weft.command.compare"
local core = require "weft.native"
local files = require "weft.files"
local parameters = require "weft.recipe.parameters"
local recipes = require "weft.command.recipes"
local record = require "weft.recipe.record"
local util = require "weft.util"

local MOST_RUNS, INTERRUPTED, LONGEST_NAME = 10000, 130, 120

---The values of each parameter. Commas separate them, unless they belong to one value; so does repeating the name.
local function read_grid(definition, arguments)
  local rules, grid = parameters.rules(definition), {}
  for _, argument in ipairs(arguments) do
    local name, text = parameters.split("weft sweep", argument)
    local whole = not rules[name]
      or not parameters.decides_result(definition, name)
      or parameters.takes_commas(rules[name])
      or files.kind(text)
    grid[name] = grid[name] or {}
    for value in text:gmatch(whole and ".+" or "[^,]+") do
      table.insert(grid[name], value)
    end
  end
  return grid
end

---Every combination, with a folder name that says what it varies.
local function combinations(grid)
  local points = { { texts = {}, labels = {} } }
  for _, name in ipairs(util.names(grid)) do
    if #points * #grid[name] > MOST_RUNS then
      check.fail_in_file("a sweep may have %d runs", MOST_RUNS)
    end
    local extended = {}
    for _, point in ipairs(points) do
      for _, text in ipairs(grid[name]) do
        local labels = util.merge(point.labels)
        labels[#labels + 1] = #grid[name] > 1 and name .. "=" .. text or nil
        extended[#extended + 1] = { texts = util.merge(point.texts, { [name] = text }), labels = labels }
      end
    end
    points = extended
  end
  for _, point in ipairs(points) do
    local label = #point.labels > 0 and table.concat(point.labels, ",") or "run"
    point.name = label:gsub("[^%w.,=+_%-]", "_")
    if point.name ~= label or #label > LONGEST_NAME then
      point.name = point.name:sub(1, LONGEST_NAME) .. "-" .. core.hash_text(label):sub(1, 6)
    end
  end
  return points
end

local function is_done(point, definition, source)
  local found, stored = pcall(record.read, point.texts.out)
  return found
    and stored.finished
    and not point.values.overwrite
    and not record.difference(stored, record.new(definition, point.texts, point.values, source))
end

---@param start fun(arguments: string[]): integer runs the weft command, and returns its status
---@param name? string
---@param ... string
return function(start, name, ...)
  if cluster.size > 1 then
    check.fail_in_file "a sweep starts its own processes; run it without mpirun"
  end
  local path = recipes.find(name)
  local definition = recipes.definition(path)
  local grid, source = read_grid(definition, { ... }), core.read_file(path, 2 ^ 24)
  local out = grid.out and grid.out[1]
    or ("weft-runs/%s-sweep-%s"):format(
      path:gsub("%.lua$", ""):match "[^/]*$",
      core.hash_text(source .. table.concat({ ... }, "\n")):sub(1, 6)
    )
  grid.out = nil
  local points, folders, failed = combinations(grid), {}, {}
  for _, point in ipairs(points) do -- a mistake in any of them shows before the first one runs
    point.texts.out = files.join(out, point.name)
    point.values = parameters.read(definition, point.texts)
  end
  for number, point in ipairs(points) do
    local done = is_done(point, definition, source)
    print(("== %d of %d: %s%s"):format(number, #points, point.name, done and ", already done" or ""))
    io.stdout:flush()
    local status = done and 0 or start { "run", path, util.unpack(parameters.arguments(point.texts)) }
    if status == INTERRUPTED then
      check.fail_in_file "interrupted; the same command carries on"
    end
    table.insert(status == 0 and folders or failed, point.texts.out)
  end
  if #folders > 0 then
    compare(folders, {})
  end
  if #failed > 0 then
    check.fail_in_file("%d of %d runs failed: %s", #failed, #points, table.concat(failed, " "))
  end
end
