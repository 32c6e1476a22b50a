-- Chooses a run's folder, and never one whose results or checkpoints belong to another experiment.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local record = require "weft.recipe.record"

local folder = { UNFINISHED = "unfinished" }

local function stored_record(path)
  local found, stored = pcall(record.read, path)
  return found and stored or nil
end

local function resumes(path, wanted)
  local stored = stored_record(path)
  return stored ~= nil and not stored.finished and wanted.recipe_sha256 ~= nil and not record.difference(stored, wanted)
end

---@param wanted weft.RunRecord
---@param number number
---@return string
function folder.numbered(wanted, number)
  return ("weft-runs/%s-%d"):format(wanted.recipe:match "[^/]*$", number)
end

---The folder of the same experiment that was cut off, or else the next free number.
local function choose(wanted)
  for number = 1, math.huge do
    local path = folder.numbered(wanted, number)
    local is_new = not files.kind(path)
    if is_new or resumes(path, wanted) then
      core.make_folder(path)
      if core.lock_folder(path) and (resumes(path, wanted) or is_new and not stored_record(path)) then
        return path
      end
    end
  end
end

local function holds_files(path)
  return files.kind(path) == "folder" and #files.list(path) > 0
end

local function refuse_if_taken(path, wanted, outputs)
  local has_record = files.kind(files.join(path, record.FILE))
  local stored, advice = stored_record(path), "choose another out=, or pass overwrite=true"
  local unfinished = files.join(path, folder.UNFINISHED)
  if stored and not stored.finished and holds_files(unfinished) then
    local difference = record.difference(stored, wanted) or "it was typed at a prompt"
    check.fail_in_file("%s holds another run that was cut off (%s); %s", path, difference, advice)
  end
  local names = { "metrics.json", "report.html", has_record and not stored and record.FILE or nil }
  for _, list in ipairs { outputs, names } do
    for _, name in ipairs(list) do
      if files.kind(files.join(path, name)) then
        check.fail_in_file("%s already exists; %s", files.join(path, name), advice)
      end
    end
  end
end

---Takes a folder for the run, and writes its record there.
---@param wanted weft.RunRecord
---@param options { out?: string, overwrite: boolean, shard?: string, outputs: string[], source?: string }
---@return string path
---@return boolean resumed
function folder.claim(wanted, options)
  local path = options.out or choose(wanted)
  core.make_folder(path)
  if options.out and not options.shard and not core.lock_folder(path) then
    check.fail_in_file("another run is writing to %s", path)
  end
  local resumed, unfinished = resumes(path, wanted), files.join(path, folder.UNFINISHED)
  local copy = files.join(path, record.RECIPE)
  local in_the_way = files.kind(unfinished) and unfinished
    or options.source and files.kind(copy) and record.hash(copy) ~= wanted.recipe_sha256 and copy
  if in_the_way and not stored_record(path) then
    check.fail_in_file("%s already exists, and is not from a run; move it, or choose another out=", in_the_way)
  elseif not resumed and not options.overwrite then
    refuse_if_taken(path, wanted, options.outputs)
  elseif not resumed then
    core.remove_folder(unfinished)
    -- Old results must not pass for those of the new record, should this run be cut off.
    os.remove(files.join(path, "metrics.json"))
    os.remove(files.join(path, "report.html"))
  end
  if options.source then
    core.write_file(files.join(path, record.RECIPE), options.source)
  end
  files.write_json(files.join(path, record.FILE), wanted)
  return path, resumed and holds_files(unfinished)
end

return folder
