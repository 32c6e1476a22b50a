-- What a recipe needs besides its experiment: parameters from the command line, an output folder, and a record.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local files = require "weft.files"
local folder = require "weft.recipe.folder"
local new_report = require "weft.report"
local parameters = require "weft.recipe.parameters"
local plot = require "weft.plot"
local random = require "weft.random"
local record = require "weft.recipe.record"
local util = require "weft.util"

local LARGEST_RECIPE = 2 ^ 24

---@class weft.Run
---@field parameters table
---@field folder string
---@field report weft.Report
---@field package record weft.RunRecord
---@field package started number
---@field package restore_display? fun()
local Run = {}
Run.__index = Run

local function refuse_shard(run)
  if run.parameters.shard then
    check.fail_in_file(
      "%s has no stored campaign before its first result, so shard= has nothing to share",
      run.record.recipe
    )
  end
end

---The path of a file in the output folder. MPI ranks after the first get a scratch folder in its place.
---@param name string
---@return string
function Run:path(name)
  refuse_shard(self)
  local own = cluster.rank == 1 and self.folder
    or files.join(self.folder, ("%s/rank-%d"):format(folder.UNFINISHED, cluster.rank))
  core.make_folder(own)
  return files.join(own, check.value("run:path", "the name", name, "text"))
end

local function file_name(where, name)
  return (check.value(where, "the name", name, "text"):gsub("[^%w._%-\128-\255]+", "-"))
end

---The `checkpoint` of one stage of training, from which the recipe resumes if it is cut off.
---@param name string another for each stage
---@return weft.CheckpointFile
function Run:checkpoint(name)
  local path = ("%s/%s.safetensors"):format(folder.UNFINISHED, file_name("run:checkpoint", name))
  return { path = files.join(self.folder, path), every = self.parameters.save_every }
end

---The `store` of one campaign. It is removed when the run finishes, unless `campaigns=` or `shard=` asked for it.
---@param name string another for each campaign
---@return weft.Store
function Run:store(name)
  local shard, kept = self.parameters.shard, files.join(self.folder, "campaigns")
  local place = self.parameters.campaigns
    or (shard or files.kind(kept)) and kept
    or files.join(self.folder, folder.UNFINISHED)
  return {
    folder = files.join(place, file_name("run:store", name)),
    shard = shard,
    after_shard = function()
      print(
        ("Share %s of the campaign is in %s. Once all are there, run the recipe without shard=."):format(shard, place)
      )
      os.exit(0)
    end,
  }
end

local function save_report(run)
  local kept, rows = run.record, { { "Parameter", "Value" } }
  for _, name in ipairs(util.names(kept.parameters)) do
    rows[#rows + 1] = { name, parameters.text(kept.parameters[name]) }
  end
  run.report:heading "This run":text(
    ("%s, with Weft %s, in %g s on %d threads."):format(kept.recipe, kept.weft, kept.seconds, kept.threads * kept.ranks)
  )
  run.report:table(rows):save(run:path "report.html")
end

local function without_tensors(value)
  if core.is_tensor(value) then
    return value:totable()
  elseif type(value) ~= "table" then
    return value
  end
  local plain = {}
  for key, item in pairs(value) do
    plain[key] = without_tensors(item)
  end
  return plain
end

---Writes metrics.json and report.html, marks the run as finished, and removes its checkpoints.
---@param metrics? table a tensor in it becomes a number or a list
function Run:finish(metrics)
  metrics = without_tensors(check.value("run:finish", "the metrics", metrics, "table?"))
  refuse_shard(self)
  cluster.sum(0)
  if self.restore_display then
    self.restore_display()
  end
  if cluster.rank == 1 then
    self.record.seconds, self.record.finished = math.floor(10 * (core.clock() - self.started)) / 10, true
    files.write_json(self:path "metrics.json", metrics and next(metrics) and metrics or { recipe = self.record.recipe })
    save_report(self)
    files.write_json(self:path(record.FILE), self.record)
    core.remove_folder(files.join(self.folder, folder.UNFINISHED))
    core.unlock_folder()
    print(("Wrote %s in %g s."):format(self:path "report.html", self.record.seconds))
  end
end

---Figures that are shown go into the report, as well as to any notebook.
local function show_in_report(run)
  local previous
  previous = plot.display(function(figure)
    run.report:figure(figure)
    if previous then
      previous(figure)
    end
  end)
  run.restore_display = function()
    plot.display(previous)
  end
end

---The first rank chooses the folder for all.
local function shared_folder(wanted, options)
  local path, resumed = "", false
  if cluster.rank == 1 then
    path, resumed = folder.claim(wanted, options)
  else
    core.discard_output()
  end
  local number = cluster.agree(tonumber(path:match "%d+$") or 0)
  path = cluster.rank == 1 and path or options.out or folder.numbered(wanted, number)
  if resumed and not options.shard then
    io.stderr:write("Resuming the run in ", path, ".\n")
  end
  return path
end

---@class weft.RecipeDefinition
---@field name string
---@field about? string one line; also the report's title
---@field parameters? table<string, weft.Rule|string> besides those that every recipe takes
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
  for _, name in ipairs(definition.outputs) do
    check.value("weft.recipe", "each output", name, "text")
  end
  for _, argument in ipairs { ... } do
    if type(argument) == "table" and argument.wants_definition then
      error(definition)
    elseif argument == "--help" or argument == "-h" then
      print(parameters.help(definition))
      os.exit(0)
    end
  end
  local texts = parameters.by_name(definition.name, { ... })
  local values = parameters.read(definition, texts)
  if values.shard and not (values.out and values.shard:find "^%d+/%d+$") then
    check.fail_in_file("%s: shard= takes i/n, such as 3/8, and needs an out= that all the jobs share", definition.name)
  end
  core.threads(values.threads)
  random.seed(values.seed)

  local script = debug.getinfo(2, "S").source:match "^@(.+)"
  local source = script and core.file_stamp(script) and core.read_file(script, LARGEST_RECIPE) or nil
  local wanted = record.new(definition, texts, values, source)
  local run = setmetatable({
    parameters = values,
    record = wanted,
    folder = shared_folder(wanted, util.merge(values, { outputs = definition.outputs, source = source })),
    report = new_report(definition.about or definition.name),
    started = core.clock(),
  }, Run)
  if source then
    show_in_report(run)
  end
  return values, run
end
