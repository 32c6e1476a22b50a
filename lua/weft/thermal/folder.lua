-- A folder of experiments, as the camera and the logger left them. docs/thermal.md gives the layout.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local laboratory = require "weft.thermal.laboratory"
local read = require "weft.read"
local register = require "weft.thermal.register"
local util = require "weft.util"

local folder = {}

local POSSIBLE = { -100, 1000 } -- °C; loggers write values beyond these for a broken thermocouple
local LOG = {
  file = { "text", "thermocouples.csv" },
  time = "any?",
  columns = "list?",
  separator = "text?",
  decimal = "text?",
  dates = "text?",
}

local function setup_in(path)
  path = files.join(path, "setup.json")
  return files.kind(path) and check.value(path, "the setup", files.read_json(path), "table") or {}
end

---A column that counts the rows, as loggers put first.
local function is_counter(log, position)
  return log.names[position]:lower():find "^sample" or log.names[position]:lower():find "^scan"
end

local function read_log(path, given)
  local options = check.options(path .. ": log", given, LOG)
  local file = files.join(path, options.file)
  if not given and not files.kind(file) then
    return nil
  end
  local log = read.table(file, { separator = options.separator, decimal = options.decimal, dates = options.dates })
  local time = options.time or (log.clock and log.clock.column) or (is_counter(log, 1) and 2 or 1)
  local times, columns = log:seconds(time), options.columns or {}
  for position = 1, options.columns and 0 or #log.names do
    local is_channel = position ~= log:find(time)
      and not is_counter(log, position)
      and log.values:select(2, position):is_finite():any()
    columns[#columns + 1] = is_channel and position or nil
  end
  if #columns == 0 then
    check.fail_in_file("%s has no column of temperatures beside its time", file)
  end
  local temperatures = core.methods.stack(
    util.map(columns, function(column)
      local values = log:celsius(column)
      local impossible = values:lt(POSSIBLE[1]):either(values:gt(POSSIBLE[2])):nonzero()
      if #impossible > 0 then
        check.fail_in_file(
          "%s: column '%s' holds %g, which no mould reaches; clear that cell, or choose log.columns",
          log:place(impossible[1]),
          log.names[log:find(column)],
          values[impossible[1]]
        )
      end
      return values
    end),
    2
  )
  return { times = times, temperatures = temperatures }
end

local function read_experiment(path, name, shared, options)
  local own = setup_in(path)
  local setup = util.merge(shared, own)
  for _, group in ipairs { "frames", "log", "emissivity" } do
    if type(shared[group]) == "table" and type(own[group]) == "table" then
      setup[group] = util.merge(shared[group], own[group])
    end
  end
  local frames = read.frames(files.join(path, "frames"), setup.frames)
  if frames.unit ~= "°C" then
    check.fail_in_file("%s: the frames are in %s, not temperatures; give frames.scale in setup.json", path, frames.unit)
  elseif frames.time_doubt then
    check.fail_in_file("%s: %s; check frames.frame_rate, and that no frame is missing", path, frames.time_doubt)
  elseif not frames.times then
    check.fail_in_file("%s: the frames have no usable time stamps; give frames.frame_rate in setup.json", path)
  end
  local log = read_log(path, setup.log)
  setup.frames, setup.log = nil, nil
  return register({ name = name, frames = frames.values, times = frames.times, log = log, setup = setup }, options)
end

---Reads and registers every experiment in a folder, in the natural order of their names.
---@param path string
---@param options? { seconds?: number } as for thermal.register
---@return weft.Experiment[]
function folder.read(path, options)
  if files.kind(check.value("thermal.read_experiments", "the folder", path, "text")) ~= "folder" then
    check.fail_in_file("%s is not a folder", path)
  end
  local shared, experiments = setup_in(path), {}
  for _, name in ipairs(files.list(path)) do
    local inner = files.join(path, name)
    if name:sub(1, 1) ~= "." and files.kind(inner) == "folder" then
      if not files.kind(files.join(inner, "frames")) then
        check.fail_in_file("%s has no folder named frames; every folder in %s must be one experiment", inner, path)
      end
      experiments[#experiments + 1] = core.scope(read_experiment, inner, name, shared, options)
    end
  end
  return #experiments > 0 and experiments
    or check.fail_in_file("%s holds no experiments; each is a folder with frames/ in it", path)
end

local IRBIS_HEADER = "[Settings]\nImageWidth=%d\nImageHeight=%d\nTempUnit=\176C\n[Parameter]\nRecTime=%s\n[Data]\n"

local function clock_text(seconds, format)
  return format:format(math.floor(seconds / 3600), math.floor(seconds / 60) % 60, seconds % 60)
end

local function decimal_text(format, value)
  return (format:format(value):gsub(",", ".")) -- whatever the locale
end

local function write_recording(path, recording)
  local frames = recording.frames
  core.make_folder(files.join(path, "frames"))
  for number = 1, #frames do
    local rows = util.map(frames[number]:totable(), function(row)
      return table.concat(
        util.map(row, function(value)
          return decimal_text("%.2f", value)
        end),
        "\t"
      )
    end)
    local header = IRBIS_HEADER:format(
      frames:size(3),
      frames:size(2),
      clock_text(36000 + math.floor(recording.times[number]), "%02d:%02d:%02d")
    )
    files.write_text(("%s/frames/frame_%d.asc"):format(path, number), header .. table.concat(rows, "\n") .. "\n")
  end
  local lines = { "Sample Number,Date/Time,CHANNEL0,CHANNEL1,CHANNEL2,Events" }
  for row, values in ipairs(recording.log.temperatures:totable()) do
    local time = clock_text(36000 + recording.log.times[row], "%02d:%02d:%06.3f"):gsub(",", ".")
    lines[row + 1] = ("%d,01/24/2025 %s AM,%s"):format(
      row,
      time,
      table.concat(
        util.map(values, function(value)
          return decimal_text("%.3f", value)
        end),
        ","
      )
    )
  end
  files.write_text(files.join(path, "thermocouples.csv"), table.concat(lines, "\n") .. "\n")
  files.write_json(
    files.join(path, "setup.json"),
    { material = recording.setup.material, thickness = recording.setup.thickness }
  )
end

---Writes synthetic experiments as a camera and a logger would, to show the layout.
---@param path string a folder that does not exist yet
---@param options? weft.LaboratoryOptions by default two sheets of each material, on a coarse grid
function folder.write_example(path, options)
  if files.kind(check.value("thermal.write_example", "the folder", path, "text")) then
    check.fail("thermal.write_example: %s already exists", path)
  end
  local setups = laboratory.each(util.merge({ counts = { 2, 2 }, grid = 65 }, options), function(recording)
    write_recording(files.join(path, recording.name), recording)
    return {
      origin = "synthetic",
      mould = recording.setup.mould,
      probes = recording.setup.probes,
      grid = recording.setup.grid,
      frames = { frame_rate = 1 / (recording.times[2] - recording.times[1]) },
    }
  end)
  files.write_json(files.join(path, "setup.json"), setups[1])
end

return folder
