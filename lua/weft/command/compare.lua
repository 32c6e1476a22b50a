-- weft compare: one table of several runs' parameters and metrics.
local check = require "weft.check"
local files = require "weft.files"
local new_report = require "weft.report"
local parameters = require "weft.recipe.parameters"
local record = require "weft.recipe.record"
local util = require "weft.util"

local LONGEST_LIST = 8

---The runs in these folders, or in the folders that they hold.
local function find_runs(folders)
  local runs = {}
  for _, folder in ipairs(folders) do
    local inside, count = { folder }, #runs
    if files.kind(folder) == "folder" and not files.kind(files.join(folder, record.FILE)) then
      inside = util.map(files.list(folder), function(name)
        return files.join(folder, name)
      end)
    end
    for _, path in ipairs(inside) do
      local stored = files.kind(files.join(path, record.FILE)) and record.read(path)
      if stored then
        local given = util.merge(stored.parameters, { recipe = stored.recipe, finished = stored.finished == true })
        runs[#runs + 1] = {
          name = path:gsub("/+$", ""),
          given = given,
          metrics = stored.finished and record.metrics(path) or {},
          seconds = stored.seconds,
        }
      end
    end
    if #runs == count then
      check.fail_in_file("%s is not the folder of a run, and holds none", folder)
    end
  end
  return runs
end

local function column(runs, name, value_of)
  local values, varies = {}, false
  for position, run in ipairs(runs) do
    local value = value_of(run)
    values[position] = type(value) == "number" and value or parameters.text(value)
    varies = varies or parameters.text(values[position]) ~= parameters.text(values[1])
  end
  return { name, values, varies = varies }
end

local function names_in(runs, part)
  return util.names(util.merge(util.unpack(util.map(runs, function(run)
    return run[part]
  end))))
end

---By default: the numbers that differ between the runs, without long lists such as one score for each sample.
local function is_wanted(name, found, filter, all_names)
  if filter then
    for word in filter:gmatch "[^,]+" do
      if name:find(word, 1, true) then
        return true
      end
    end
    return false
  end
  local list = name:match "^(.-)%.%d+"
  return found.varies and not (list and all_names[("%s.%d"):format(list, LONGEST_LIST + 1)])
end

local function columns_of(runs, filter)
  local columns = { { "run", util.map(runs, function(run)
    return run.name
  end) } }
  for _, name in ipairs(names_in(runs, "given")) do
    local found = column(runs, name, function(run)
      return run.given[name]
    end)
    columns[#columns + 1] = found.varies and found or nil
  end
  local names, known, before = names_in(runs, "metrics"), {}, #columns
  for _, name in ipairs(names) do
    for stop in name:gmatch "%.%d+()" do
      known[name:sub(1, stop - 1)] = true
    end
  end
  for _, name in ipairs(names) do
    local found = column(runs, name, function(run)
      return run.metrics[name]
    end)
    found.varies = found.varies or #runs == 1
    columns[#columns + 1] = is_wanted(name, found, filter, known) and found or nil
  end
  if filter and #columns == before then
    check.fail_in_file("no metric has %s in its name", filter)
  end
  columns[#columns + 1] = column(runs, "seconds", function(run)
    return run.seconds
  end)
  return columns, #columns == before + 1
end

---One row for each run or, if that is narrower, one for each field.
local function rows_of(columns)
  local rows, by_run = {}, #columns <= math.max(#columns[1][2], 6)
  for across, found in ipairs(columns) do
    for down, value in ipairs { found[1], util.unpack(found[2]) } do
      local row, place = by_run and down or across, by_run and across or down
      rows[row] = rows[row] or {}
      rows[row][place] = value
    end
  end
  return rows
end

local function print_table(rows)
  local widths = {}
  local function width_of(text)
    return #text:gsub("[\128-\191]", "")
  end
  local texts = util.map(rows, function(row)
    return util.map(row, function(value, place)
      local text = type(value) == "number" and util.number_text(value, value % 1 == 0 and 14 or 4)
        or value:gsub("%c", "?")
      widths[place] = math.max(widths[place] or 0, width_of(text))
      return text
    end)
  end)
  for _, row in ipairs(texts) do
    print((table
      .concat(
        util.map(row, function(text, place)
          return text .. (" "):rep(widths[place] - width_of(text))
        end),
        "  "
      )
      :gsub(" +$", "")))
  end
end

---@param folders string[]
---@param options { metrics?: string, save?: string }
return function(folders, options)
  options = check.options(
    "weft compare",
    options,
    { metrics = "text?", save = "text?", overwrite = { { "true", "false" }, "false" } }
  )
  local runs, verdict = find_runs(#folders > 0 and folders or { "weft-runs" }), "None of these runs has finished.\n"
  for _, run in ipairs(runs) do
    verdict = run.given.finished and "No metric differs between these runs.\n" or verdict
  end
  local columns, all_alike = columns_of(runs, options.metrics)
  print_table(rows_of(columns))
  io.stdout:write(all_alike and verdict or "")
  local kind = options.save
    and check.value("weft compare", "kind of file", files.extension(options.save), { { "csv", "html" } })
  if kind and files.kind(options.save) and options.overwrite == "false" then
    check.fail_in_file("%s already exists; name another file, or pass overwrite=true", options.save)
  elseif kind == "csv" then
    files.save(options.save, columns)
  elseif kind then
    new_report("Runs compared"):table(rows_of(columns)):save(options.save)
  end
end
