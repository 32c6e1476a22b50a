-- What a recipe needs besides its experiment: parameters from the command line, an output folder, and a record.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local new_report = require "weft.report"
local random = require "weft.random"
local util = require "weft.util"
local version = require "weft.version"

local COMMON = {
  out = { "text?", help = "the output folder; a new one under weft-runs/ by default" },
  overwrite = { "flag", false, help = "replace the results of an earlier run in that folder" },
  seed = { "integer", 1, help = "decides every random choice" },
  threads = { "count?", help = "all cores by default" },
}
local FLAGS = { ["true"] = true, yes = true, ["false"] = false, no = false }

local function value_of(text, rule)
  local kind = type(rule) == "table" and rule[1] or rule
  if type(kind) == "table" or kind:find "^text" then
    return text:find "^~/" and os.getenv "HOME" and os.getenv "HOME" .. text:sub(2) or text
  elseif FLAGS[text:lower()] ~= nil then
    return FLAGS[text:lower()]
  elseif not kind:find "list" and not (text:find "," and (kind:find "range" or kind:find "pair")) then
    return tonumber(text) or text
  end
  local items = {}
  for item in text:gmatch "[^,]+" do
    items[#items + 1] = tonumber(item) or item
  end
  return items
end

local function help_text(definition, rules)
  local lines = { definition.about or definition.name, "", "Parameters, as name=value:" }
  for _, group in ipairs { definition.parameters, COMMON } do
    for _, name in ipairs(util.names(group)) do
      local rule = type(rules[name]) == "table" and rules[name] or { rules[name] }
      local kind, default = rule[1], rule[2]
      local shown = type(default) == "table" and table.concat(default, ",")
        or type(default) == "number" and util.number_text(default)
        or default ~= nil and tostring(default)
        or ""
      local notes = (type(kind) == "table" and " (" .. table.concat(kind, ", ") .. ")" or "")
        .. (rule.unit and ", in " .. rule.unit or "")
      local required = default == nil and (type(kind) == "table" or not kind:find "%?$")
      lines[#lines + 1] = ("  %-22s %s%s%s"):format(
        name .. "=" .. shown,
        rule.help or "",
        notes,
        required and "; required" or ""
      )
    end
  end
  return table.concat(lines, "\n")
end

local function read_parameters(definition, arguments)
  local rules, given = util.merge(COMMON, definition.parameters), {}
  for _, argument in ipairs(arguments) do
    if argument == "--help" or argument == "-h" then
      print(help_text(definition, rules))
      os.exit(0)
    end
    local name, text = argument:match "^%-?%-?([%w_]+)=(.*)$"
    if not name or text == "" then
      check.fail_in_file("%s: expected name=value, got '%s'; --help lists the parameters", definition.name, argument)
    elseif given[name] ~= nil then
      check.fail_in_file("%s: %s is given twice", definition.name, name)
    end
    given[name] = value_of(text, rules[name] or "text")
  end
  local valid, parameters = pcall(check.options, definition.name, given, rules)
  return valid and parameters or check.fail_in_file("%s", check.without_place(parameters))
end

local function choose_folder(definition, parameters)
  local folder, number = parameters.out, 0
  while not folder or (not parameters.out and files.kind(folder)) do
    number = number + 1
    folder = ("weft-runs/%s-%d"):format(definition.name:match "[^/]*$", number)
  end
  for _, name in ipairs { "metrics.json", "report.html", util.unpack(definition.outputs) } do
    if files.kind(files.join(folder, name)) and not parameters.overwrite then
      check.fail_in_file("%s already exists; choose another out=, or pass overwrite=true", files.join(folder, name))
    end
  end
  core.make_folder(folder)
  local probe = files.join(folder, ".weft-probe") -- finds a read-only folder now, and not after the training
  core.write_file(probe, "")
  os.remove(probe)
  return folder
end

---@class weft.Run
---@field parameters table
---@field folder string
---@field report weft.Report
---@field package name string
---@field package started number
local Run = {}
Run.__index = Run

---The path of a file in the output folder.
---@param name string
---@return string
function Run:path(name)
  return files.join(self.folder, name)
end

---Writes metrics.json, with the recipe's name, parameters and time added, and report.html.
---@param metrics? table
function Run:finish(metrics)
  local seconds = math.floor(10 * (core.clock() - self.started)) / 10
  local record =
    { recipe = self.name, parameters = self.parameters, weft = version, threads = core.threads(), seconds = seconds }
  files.write_json(self:path "metrics.json", util.merge(metrics, { run = record }))
  local rows = { { "Parameter", "Value" } }
  for _, name in ipairs(util.names(self.parameters)) do
    local value = self.parameters[name]
    rows[#rows + 1] = { name, type(value) == "table" and table.concat(value, ", ") or value }
  end
  self.report
    :heading "This run"
    :text(("%s, with Weft %s, in %g s on %d threads."):format(self.name, version, seconds, core.threads()))
  self.report:table(rows):save(self:path "report.html")
  print(("Wrote %s in %g s."):format(self:path "report.html", seconds))
end

---@class weft.RecipeDefinition
---@field name string
---@field about? string one line; also the report's title
---@field parameters? table<string, weft.Rule|string> besides out, overwrite, seed and threads
---@field outputs? string[] the files that it writes besides metrics.json and report.html, so that none is overwritten

---Starts a recipe: `local p, run = weft.recipe({ ... }, ...)`. It seeds the default generator.
---@param definition weft.RecipeDefinition
---@param ... string the command line
---@return table parameters
---@return weft.Run run
return function(definition, ...)
  definition = check.options(
    "weft.recipe",
    definition,
    { name = "text", about = "text?", parameters = { "table", {} }, outputs = { "list", {} } }
  )
  local parameters = read_parameters(definition, { ... })
  core.threads(parameters.threads)
  random.seed(parameters.seed)
  return parameters,
    setmetatable({
      name = definition.name,
      parameters = parameters,
      folder = choose_folder(definition, parameters),
      report = new_report(definition.about or definition.name),
      started = core.clock(),
    }, Run)
end
