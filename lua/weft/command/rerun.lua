-- weft rerun: repeats a run from its folder, and says whether the metrics are the same.
local check = require "weft.check"
local cluster = require "weft.cluster"
local encoding = require "weft.encoding"
local files = require "weft.files"
local parameters = require "weft.recipe.parameters"
local recipes = require "weft.command.recipes"
local record = require "weft.recipe.record"
local util = require "weft.util"

---An input where it was typed, or else where it then lay, provided that it is unchanged.
local function locate(name, input, typed)
  for _, path in ipairs { tostring(typed or input.path), input.path } do
    if record.hash(path) == input.sha256 then
      return path
    end
  end
  local fate = files.kind(input.path) and "has changed since the run" or "is missing"
  return check.fail_in_file(
    "the input %s %s; pass %s=PATH to use it as it is, or from elsewhere",
    input.path,
    fate,
    name
  )
end

---Wall times never repeat.
local function comparable(folder)
  local metrics = record.metrics(folder)
  for path in pairs(metrics) do
    metrics[path] = not path:find "seconds" and metrics[path] or nil
  end
  return metrics
end

---The first repetition's folder that is free, or holds one that was cut off.
local function next_folder(folder)
  local function named(number)
    return ("%s-rerun%s"):format(
      folder:gsub("/+$", ""):gsub("^%.$", "./run"),
      number > 1 and ("%d"):format(number) or ""
    )
  end
  local function is_open(path)
    local found, stored = pcall(record.read, path)
    return not files.kind(path) or found and not stored.finished
  end
  local number = 1
  while not is_open(named(number)) do
    number = number + 1
  end
  return named(cluster.agree(number))
end

---@param folder string
---@param ... string parameters to change
return function(folder, ...)
  local stored, changes =
    record.read(folder or check.fail_in_file "name the folder of a run"), parameters.by_name("weft rerun", { ... })
  local script = files.join(folder, record.RECIPE)
  if not stored.recipe_sha256 then
    check.fail_in_file("the run in %s was typed at a prompt, so it has no recipe to repeat", folder)
  elseif record.hash(script) ~= stored.recipe_sha256 then
    check.fail_in_file("%s is not the recipe that the run used; to run it as it is, use `weft run`", script)
  end
  local texts = util.merge(stored.arguments, { threads = tostring(stored.threads), out = next_folder(folder) })
  for name, input in pairs(stored.inputs) do
    check.value(folder, "the path of " .. name, type(input) == "table" and input.path, "text")
    texts[name] = changes[name] or locate(name, input, stored.parameters[name])
  end
  texts = util.merge(texts, changes)
  local before = stored.finished and comparable(folder)
  recipes.run(script, parameters.arguments(texts))

  local again = cluster.rank == 1 and record.read(texts.out)
  if before and again and again.finished then
    local difference = encoding.difference(before, comparable(texts.out))
    print(
      difference and ("The metrics differ from those in %s: %s."):format(folder, difference)
        or ("The metrics are identical to those in %s."):format(folder)
    )
    for _, name in ipairs(difference and { "weft", "vector_code", "threads", "ranks" } or {}) do
      local changed = encoding.difference(stored[name], again[name], name)
      io.stdout:write(changed and "  " .. changed .. "\n" or "")
    end
  end
end
