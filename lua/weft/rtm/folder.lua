-- A folder of laboratory runs: runs.csv, and an arrival image or footage for each run.
-- docs/rtm.md and docs/camera.md give the layout.
local check = require "weft.check"
local core = require "weft.native"
local csv = require "weft.csv"
local files = require "weft.files"
local footage = require "weft.rtm.camera.footage"
local layup = require "weft.rtm.layup"
local read_pressure = require("weft.rtm.inlet_pressure").read
local read_rig = require("weft.rtm.rig").read
local read_table = require "weft.read.table"
local set = require "weft.data.set"
local simulate = require "weft.rtm.simulate"
local util = require "weft.util"

local ops = core.ops
local folder = {}

local HIDDEN, DRY = 0, 65535
local HEADER = "run,origin,pressure_pa,viscosity_pa_s"
local UNIT_MISTAKE = 30 -- a value this many times off the rig's range
local ORIGINS = { "measured", "synthetic" }
folder.UNSTATED_ORIGIN = "not stated as measured or synthetic"

-- Each is { column, field, factor to SI, rule }.
local RUN_COLUMNS = { { "pressure_pa", "pressure", 1, "positive" }, { "viscosity_pa_s", "viscosity", 1, "positive" } }
local CONDITION_COLUMNS = {
  { "temperature_c", "temperature", 1, "number" },
  { "fps", "fps", 1, "positive" },
  { "start_s", "start", 1, "number" },
}
local BASE_COLUMNS =
  { { "vf", "vf", 1, "fraction" }, { "kx_m2", "kx", 1, "permeability" }, { "ky_m2", "ky", 1, "permeability" } }
local PATCH_COLUMNS = {
  { "patch_x_mm", "x", 1e-3, "number" },
  { "patch_y_mm", "y", 1e-3, "number" },
  { "patch_width_mm", "width", 1e-3, "positive" },
  { "patch_height_mm", "height", 1e-3, "positive" },
  { "patch_vf", "vf", 1, "fraction" },
  { "patch_kx_m2", "kx", 1, "permeability" },
  { "patch_ky_m2", "ky", 1, "permeability" },
  { "patch_turn_deg", "turn", 1, "number" },
}

---Returns functions that give one row's numbers as fields, and one cell's text. An empty cell gives nil.
local function row_readers(sheet)
  local numbers, texts = {}, {}
  local function read_numbers(row, columns)
    local fields = {}
    for _, column in ipairs(columns) do
      local name = column[1]
      numbers[name] = numbers[name] or (sheet:find(name) and sheet:column(name):totable() or {})
      local value = numbers[name][row]
      fields[column[2]] = value and value == value and column[3] * check.value(sheet:place(row), name, value, column[4])
        or nil
    end
    return fields
  end
  local function read_text(row, name)
    texts[name] = texts[name] or (sheet:find(name) and sheet:text(name) or {})
    return texts[name][row] ~= "" and texts[name][row] or nil
  end
  return read_numbers, read_text
end

---A misspelt label column would otherwise be replaced by the fabric law, or drop a patch, without a word.
local function check_column_names(sheet, with_labels)
  local known = { "run", "origin", "mask", "patch_shape", "pressure_log" }
  for _, columns in ipairs { RUN_COLUMNS, CONDITION_COLUMNS, BASE_COLUMNS, PATCH_COLUMNS } do
    for _, column in ipairs(columns) do
      known[#known + 1] = column[1]
    end
  end
  for _, names in ipairs { { "run" }, { "pressure_pa", "pressure_log" }, { "viscosity_pa_s", "temperature_c" } } do
    if not (sheet:find(names[1]) or names[2] and sheet:find(names[2])) then
      check.fail_in_file(
        "%s needs the column %s, but has %s",
        sheet.path,
        table.concat(names, " or "),
        table.concat(sheet.names, ", ")
      )
    end
  end
  sheet:refuse_near_misses(known, with_labels and { "patch", "kx", "ky" } or {})
end

local function merge_row(run, part, fields, place)
  for name, value in pairs(fields) do
    if run[part][name] ~= nil and run[part][name] ~= value then
      check.fail_in_file("%s: run %s is also on an earlier row, with another %s", place, run.name, name)
    end
    run[part][name] = value
  end
end

---One entry for each run, in the order of their first rows. Further rows of a run add patches.
local function read_plans(sheet, with_labels)
  local runs, by_name, read_numbers, read_text = {}, {}, row_readers(sheet)
  for row = 1, #sheet.values do
    local place = sheet:place(row)
    local name = read_text(row, "run") or check.fail_in_file("%s: the run has no name", place)
    if not by_name[name] then
      by_name[name] = { name = name, place = place, plan = { patches = {} }, conditions = {} }
      runs[#runs + 1] = by_name[name]
    end
    local run, origin = by_name[name], read_text(row, "origin")
    merge_row(run, "plan", read_numbers(row, RUN_COLUMNS), place)
    merge_row(run, "conditions", read_numbers(row, CONDITION_COLUMNS), place)
    merge_row(run, "conditions", { pressure_log = read_text(row, "pressure_log") }, place)
    run.origin = origin and check.value(place, "origin", origin:lower(), { ORIGINS }) or run.origin
    if with_labels then
      merge_row(run, "plan", read_numbers(row, BASE_COLUMNS), place)
      run.mask = read_text(row, "mask") or run.mask
      local patch, shape = read_numbers(row, PATCH_COLUMNS), read_text(row, "patch_shape")
      patch.shape = shape and shape:lower()
      if next(patch) and not (patch.vf or patch.turn or (patch.kx and patch.ky)) then
        check.fail_in_file("%s: the patch needs patch_vf, patch_turn_deg or both permeabilities", place)
      elseif patch.width and not patch.height and patch.shape ~= "circle" then
        check.fail_in_file("%s: the patch has a width but no patch_height_mm", place)
      end
      run.plan.patches[#run.plan.patches + 1] = next(patch) and patch or nil
    end
  end
  return runs
end

local function read_plane(path, rig)
  local image, rows, columns = core.read_image(path), rig:grid()
  if image:size(1) ~= rows or image:size(2) ~= columns then
    check.fail_in_file(
      "%s is %d x %d pixels, but the rig (%s) needs %d x %d; if it is from another rig, pass its file as rig=",
      path,
      image:size(2),
      image:size(1),
      rig.name,
      columns,
      rows
    )
  end
  return image
end

local function read_arrival(path, rig)
  local image = read_plane(path, rig)
  local frame = image:select(3, 1)
  if image:dtype() ~= "u16" or (image:size(3) > 2 and image:narrow(3, 1, 3):ne(frame:unsqueeze(3)):any()) then
    check.fail_in_file(
      "%s must be a 16-bit grey image of frame numbers, but is %s",
      path,
      image:dtype() == "u8" and "8-bit" or "in colour"
    )
  elseif not frame:ne(HIDDEN):both(frame:ne(DRY)):any() then
    check.fail_in_file("%s has no wet pixel", path)
  end
  return ops.where(frame:eq(HIDDEN), 0 / 0, ops.where(frame:eq(DRY), math.huge, (frame - 0.5) / rig.camera.frame_rate))
end

---With one patch, it is the brighter half of the mask's range. With several, each grey level is one, darkest first.
local function read_mask(path, rig, patch_count)
  local image = read_plane(path, rig)
  local grey = image:narrow(3, 1, image:size(3) > 2 and 3 or 1):max(3)
  grey = image:size(3) % 2 == 0 and grey * image:select(3, -1):gt(0) or grey
  if patch_count == 1 and grey:max():item() > 0 then
    return grey:gt(grey:max():item() / 2)
  end
  local levels =
    core.ops.scatter_add(core.tensor(1):expand(grey:size()), 1, grey:flatten() + 1, DRY + 1):slice({ 2 }):nonzero()
  if #levels ~= patch_count then
    check.fail_in_file(
      "%s has %d grey levels besides black, but runs.csv gives values for %d patches",
      path,
      #levels,
      patch_count
    )
  end
  return ops.where(grey:eq(0), 0, grey:bucket(levels))
end

local function add_labels(fields, runs, path, rig)
  fields.layup = util.map(runs, function(run)
    if not run.plan.vf then
      check.fail_in_file("%s: run %s has no vf, so it has no label", run.place, run.name)
    end
    for _, patch in ipairs(run.plan.patches) do
      if run.mask then
        patch.x, patch.y, patch.width, patch.height = 0, 0, rig.camera.pixel, rig.camera.pixel
      elseif patch.width and math.max(patch.width, patch.height or 0) < rig.camera.pixel then
        check.fail_in_file("%s: a patch of run %s is smaller than a pixel; its sizes are in mm", run.place, run.name)
      end
    end
    return layup.complete(run.place, rig, run.plan)
  end)
  fields.region, fields.properties = layup.labels(rig, fields.layup)
  for position, run in ipairs(runs) do
    if run.mask then
      fields.region[position] = read_mask(files.join(path, run.mask), rig, #run.plan.patches)
      fields.layup[position].patches, fields.layup[position].masked_patches = {}, #run.plan.patches
    end
  end
end

local function check_units(run, rig)
  for position, range in ipairs { rig.inlet.pressure, rig.fluid.viscosity } do
    local column = RUN_COLUMNS[position]
    local value = run.plan[column[2]]
    if value < range[1] / UNIT_MISTAKE or value > range[2] * UNIT_MISTAKE then
      check.fail_in_file(
        "%s: %s is %g, but the rig's is %g to %g; check its unit",
        run.place,
        column[1],
        value,
        range[1],
        range[2]
      )
    end
  end
end

---The frame in which each pixel is first wet, where frame k is taken at k / `frame_rate`.
local function frame_numbers(arrival, frame_rate)
  return (arrival * frame_rate):ceil():maximum(1)
end

---A run's pressure log, and its viscosity if it gives a temperature.
local function read_conditions(run, path, rig)
  local plan, given = run.plan, run.conditions
  if not plan.viscosity and given.temperature then
    plan.viscosity = check.within(run.place, rig.viscosity, rig, given.temperature)
  elseif not plan.viscosity then
    check.fail_in_file("%s: run %s has neither viscosity_pa_s nor temperature_c", run.place, run.name)
  end
  if not plan.pressure and not given.pressure_log then
    check.fail_in_file("%s: run %s has neither pressure_pa nor pressure_log", run.place, run.name)
  end
  return given.pressure_log and read_pressure(files.join(path, given.pressure_log))
end

---The run's arrival times, and its footage if they come from there. With a frame rate, footage goes before an image.
local function read_front(run, path, options)
  local name, given, rig = run.name:gsub("%.png$", ""), run.conditions, options.rig
  local image, fps = files.join(path, name .. ".png"), given.fps or options.fps
  local source = (fps or not files.kind(image)) and footage.find(path, name)
  if source then
    local clip = footage.read(source, { rig = rig, fps = fps, start = given.start, pressure = options.pressure })
    clip.name = run.name
    -- Models learn from the time steps of the rig's camera, so footage gets the same steps.
    return (frame_numbers(clip.arrival, rig.camera.frame_rate) - 0.5) / rig.camera.frame_rate, clip
  elseif not files.kind(image) then
    check.fail_in_file("%s: found no %s, and no folder of photographs or video of that name", run.place, image)
  end
  return read_arrival(image, rig)
end

---@class weft.ReadRunsOptions
---@field rig? weft.Rig|string
---@field labels? boolean false if runs.csv gives only each run's name, pressure and viscosity
---@field origin? "measured"|"synthetic" for runs that do not say
---@field fps? number frames taken each second, for photographs without time stamps and for time-lapse video

---Reads a folder of runs. Each is an arrival image, a folder of photographs or a video.
---`info.footage` holds the weft.Footage of the latter two, by name.
---@param path string
---@param options? weft.ReadRunsOptions
---@return weft.DataSet
function folder.read(path, options)
  options = check.options(
    "rtm.read_runs",
    options,
    { rig = "any?", labels = { "flag", true }, origin = "text?", fps = { "positive?", unit = "1/s" } }
  )
  if files.kind(check.value("rtm.read_runs", "the folder", path, "text")) ~= "folder" then
    check.fail_in_file("%s is not a folder; expected one with runs.csv and an image for each run", path)
  end
  local rig, sheet = read_rig(options.rig), read_table(files.join(path, "runs.csv"))
  check_column_names(sheet, options.labels)
  local runs, rows, columns = read_plans(sheet, options.labels), rig:grid()
  local fields, clips = { name = {}, arrival = core.zeros({ #runs, rows, columns }, "f32") }, {}
  local origin = options.origin and check.value("rtm.read_runs", "origin", options.origin, { ORIGINS })
  local plans = util.map(runs, function(run, position)
    local log = read_conditions(run, path, rig)
    local arrival, clip = core.scope(read_front, run, path, { rig = rig, fps = options.fps, pressure = log })
    if log then
      arrival, run.plan.pressure = log:steady(arrival, run.plan.pressure)
    end
    fields.name[position], fields.arrival[position], clips[run.name] = run.name, arrival, clip
    run.origin = run.origin or origin or folder.UNSTATED_ORIGIN
    check_units(run, rig)
    return run.plan
  end)
  if options.labels then
    add_labels(fields, runs, path, rig)
  end
  return simulate.run_set(plans, fields, { rig = rig, origin = set.origin_of(runs), footage = next(clips) and clips })
end

local function image_of(name, arrival, frame_rate)
  local frame = frame_numbers(arrival, frame_rate)
  if frame:ge(DRY):both(frame:is_finite()):any() then
    check.fail("run %s lasts over %d frames; lower the rig's frame rate", name, DRY - 1)
  end
  return frame:to "u16" -- NaN becomes HIDDEN, and infinity DRY
end

local function csv_text(text)
  if text:find "^[=+@%-]" or text:find "[/%c]" then
    check.fail(
      "rtm.write_runs: %s cannot name a run, since a spreadsheet or the file system would act on it",
      check.describe(text)
    )
  end
  return csv.cell(text)
end

local function rows_of(runs, position, save)
  local name, plan = runs.name[position], runs.layup and runs.layup[position]
  local origin = (runs.info.origin == "measured" or runs.info.origin == "synthetic") and runs.info.origin or ""
  local start = ("%s,%s,%.9g,%.9g"):format(csv_text(name), origin, runs.pressure[position], runs.viscosity[position])
  save(name .. ".png", image_of(name, runs.arrival[position], runs.info.rig.camera.frame_rate))
  if not plan then
    return start
  end
  local rows, properties = {}, runs.properties[position]:totable()
  if plan.masked_patches then
    save(name .. "_mask.png", (runs.region[position] * math.floor(255 / math.max(plan.masked_patches, 1))):to "u8")
  end
  for number = 1, math.max(plan.masked_patches or #plan.patches, 1) do
    local patch = plan.patches[number]
    local place = patch
      and ("%s,%.9g,%.9g,%.9g,%.9g"):format(
        patch.shape,
        1e3 * patch.x,
        1e3 * patch.y,
        1e3 * patch.width,
        1e3 * patch.height
      )
    local values = (patch or (plan.masked_patches or 0) > 0)
      and ("%.9g,%.9g,%.9g"):format(util.unpack(properties[number + 1]))
    rows[number] = table.concat({
      start,
      ("%.9g,%.9g,%.9g"):format(util.unpack(properties[1])),
      place or ",,,,",
      values or ",,",
      plan.masked_patches and csv_text(name .. "_mask.png") or "",
    }, ",")
  end
  return table.concat(rows, "\n")
end

---Writes runs.csv from the header and from what `rows(position, save)` gives for each run, which saves its images.
local function write_folder(path, header, count, rows)
  local sheet = files.join(check.value("rtm.write_runs", "the folder", path, "text"), "runs.csv")
  if files.kind(sheet) then
    check.fail("rtm.write_runs: %s already holds runs", path)
  end
  core.make_folder(path)
  local lines = { header }
  local function save(name, image)
    if files.kind(files.join(path, name)) then
      check.fail("rtm.write_runs: %s already exists; do two runs have the same name?", files.join(path, name))
    end
    files.save(files.join(path, name), image)
  end
  for position = 1, count do
    lines[position + 1] = core.scope(rows, position, save)
  end
  files.write_text(sheet, table.concat(lines, "\n") .. "\n")
end

---Writes runs as a folder that `rtm.read_runs` reads. It refuses a folder that already holds runs.
---@param path string
---@param runs weft.DataSet
function folder.write(path, runs)
  local labels = ",vf,kx_m2,ky_m2,patch_shape,patch_x_mm,patch_y_mm,patch_width_mm,patch_height_mm,"
    .. "patch_vf,patch_kx_m2,patch_ky_m2,mask"
  write_folder(path, HEADER .. (runs.layup and labels or ""), runs:size(), function(position, save)
    return rows_of(runs, position, save)
  end)
end

---Writes footage as a folder of runs, whose runs.csv leaves the pressures and viscosities for the user to enter.
---@param path string
---@param clips weft.Footage[]
function folder.write_footage(path, clips)
  write_folder(path, HEADER, #check.value("rtm.write_footage", "the footage", clips, "list"), function(position, save)
    local clip = clips[position]
    local row = csv_text(clip.name) .. ",,,"
    save(clip.name .. ".png", image_of(clip.name, clip.arrival, clip.frame_rate))
    return row
  end)
end

return folder
