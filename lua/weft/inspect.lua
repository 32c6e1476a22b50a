-- `weft inspect`: says what a file holds, and draws it.
local check = require "weft.check"
local files = require "weft.files"
local mesh_formats = require("weft.mesh.read").FORMATS
local util = require "weft.util"
local weft = require "weft"

local MOST_LINES, MOST_CURVES, NARROWEST_FRAME = 24, 12, 32
local USAGE = [[
Usage: weft inspect FILE_OR_FOLDER [name=value ...]
  draw=PICTURE.png   draws what it holds; overwrite=true replaces that file
  as=KIND            frames, table, mesh, pamrtm, runs, tensors or image, where the name does not tell
  Other settings go to the reader, such as unit=mm, scale=0.04, frame_rate=50 or decimal=,]]

local function say(format, ...)
  print((format:format(...):gsub("%c", " ")))
end

local function say_each(items, describe)
  for position = 1, math.min(#items, MOST_LINES) do
    say("  %s", describe(items[position], position))
  end
  if #items > MOST_LINES then
    say("  and %d more", #items - MOST_LINES)
  end
end

local function range_of(values)
  values = values:to("f64"):flatten()
  local known = values:masked(values:is_finite())
  if #known == 0 then
    return "no numbers"
  end
  local missing = #known < #values and (", %d missing"):format(#values - #known) or ""
  return ("%.6g to %.6g%s"):format(known:min():item(), known:max():item(), missing)
end

local function say_settings(settings, clock)
  if clock then
    local start = clock.start
    say(
      "clock starts at %s %02d:%02d:%06.3f",
      clock.date or "(no certain date)",
      math.floor(start / 3600),
      math.floor(start / 60) % 60,
      start % 60
    )
  end
  say_each(util.names(settings), function(name)
    return name .. " = " .. settings[name]:sub(1, 80)
  end)
end

-- Each prints, and returns a function that gives the figure.
local kinds = {}

function kinds.frames(path, options)
  local frames = weft.read.frames(path, options)
  local count = #frames.values
  say("%s: %s", path, tostring(frames))
  say("values: %s%s", range_of(frames.values), frames.times and "; times: " .. range_of(frames.times) .. " s" or "")
  for _, note in ipairs(frames.notes) do
    say("note: %s", note)
  end
  say_settings(frames.metadata, frames.clock)
  return function()
    return weft.plot.panels(
      util.map(count > 2 and { 1, math.ceil(count / 2), count } or { 1, count == 2 and 2 or nil }, function(number)
        return weft.plot.map { frames.values[number], title = "frame " .. number, unit = frames.unit, width = 320 }
      end)
    )
  end
end

function kinds.table(path, options)
  local sheet = weft.read.table(path, options)
  local along, curves = sheet.clock and sheet.clock.column or 1, {}
  say("%s: table of %d rows and %d columns", path, #sheet.values, #sheet.names)
  say_each(sheet.names, function(name, position)
    local values, unit = sheet.values:select(2, position), sheet.units and sheet.units[position] or ""
    if position > along and #curves < MOST_CURVES and values:is_finite():any() then
      curves[#curves + 1] = position
    end
    return ("%-28s %s %s"):format(name, range_of(values), sheet.clock and position == along and "s" or unit)
  end)
  say_settings(sheet.metadata, sheet.clock)
  return function()
    local x = sheet.values:select(2, along)
    local is_ordered = x:is_finite():all() and x:slice({ 2 }):ge(x:slice { 1, -2 }):all()
    local panels = util.map(curves[1] and curves or { 1 }, function(position)
      return weft.plot.lines {
        { x = is_ordered and position ~= along and x or nil, y = sheet.values:select(2, position) },
        title = sheet.names[position],
        x_label = is_ordered and position ~= along and (sheet.clock and "time (s)" or sheet.names[along]) or "row",
        width = 280,
        height = 180,
      }
    end)
    return weft.plot.panels(util.merge(panels, { columns = math.min(#panels, 3) }))
  end
end

local function say_sets(mesh)
  say("area: %.4g m²", mesh:areas():sum():item())
  for _, kind in ipairs { "node", "triangle" } do
    local sets = mesh[kind .. "_sets"]
    say_each(util.names(sets), function(name)
      return ("set %-24s %d %ss"):format(name, #sets[name], kind)
    end)
  end
end

function kinds.mesh(path, options)
  local mesh, marks = weft.mesh.read(path, util.merge(options, { quiet = true })), {}
  say("%s: %s%s", path, tostring(mesh), options.unit and "" or "; if that size is wrong, pass unit=mm, cm or in")
  say_sets(mesh)
  return function()
    for _, name in ipairs(util.names(util.merge(mesh.node_sets, mesh.triangle_sets))) do
      marks[#marks + 1] = #marks < 6 and 2 * #mesh:select_nodes(name) < #mesh.nodes and { label = name, nodes = name }
        or nil
    end
    return weft.plot.mesh { mesh, marks = marks, title = path:match "[^/]*$", width = 480 }
  end
end

function kinds.pamrtm(path, options)
  check.options("inspect", options, {})
  local result = weft.read.pamrtm(path)
  say("%s: PAM-RTM result on a %s", path, tostring(result.mesh))
  say_sets(result.mesh)
  local units = { arrival = "s", vf = "", kx = "m²", ky = "m²", thickness = "m", times = "s", pressures = "Pa" }
  say_each(util.names(units), function(name)
    return ("%-10s %s"):format(name, result[name] and range_of(result[name]) .. " " .. units[name] or "not in the file")
  end)
  return function()
    return weft.plot.mesh {
      result.mesh,
      values = result.arrival,
      title = "Filling time",
      unit = "time (s)",
      bands = true,
    }
  end
end

function kinds.runs(path, options)
  local runs = weft.rtm.read_runs(path, util.merge({ labels = false }, options))
  say("%s: %d runs (%s) on %s", path, runs:size(), runs.info.origin, tostring(runs.info.rig))
  say("pressure: %s Pa; viscosity: %s Pa s", range_of(runs.pressure), range_of(runs.viscosity))
  return function()
    return weft.plot.map { runs.arrival[1], title = runs.name[1], unit = "arrival (s)", width = 320 }
  end
end

function kinds.image(path, options)
  check.options("inspect", options, {})
  local image = weft.load(path)
  say(
    "%s: image of %d x %d pixels, %d channels of %s, %s",
    path,
    image:size(2),
    image:size(1),
    image:size(3),
    image:dtype(),
    range_of(image)
  )
  return function()
    return weft.plot.map { image:to("f32"):mean(3), unit = "mean of the channels", width = 320 }
  end
end

function kinds.tensors(path, options)
  check.options("inspect", options, {})
  local loaded, metadata = weft.load(path)
  local tensors = weft.is_tensor(loaded) and { array = loaded } or loaded
  local names = util.names(tensors)
  say("%s: %d tensor%s", path, #names, #names == 1 and "" or "s")
  say_each(names, function(name)
    local tensor = tensors[name]
    return ("%-28s %s %s, %s"):format(name, tensor:dtype(), util.shape_text(tensor:shape()), range_of(tensor))
  end)
  say_settings(metadata or {})
  return function()
    local tensor = tensors[names[1]] or check.fail_in_file("%s holds nothing to draw", path)
    while tensor:rank() > 2 do
      tensor = tensor:select(tensor:size(-1) <= 4 and tensor:rank() or 1, 1)
    end
    return tensor:rank() == 2 and weft.plot.map { tensor, title = names[1] }
      or weft.plot.lines { { y = tensor }, title = names[1] }
  end
end

local BY_EXTENSION = {
  erfh5 = "pamrtm",
  safetensors = "tensors",
  tif = "frames",
  tiff = "frames",
  asc = "frames",
  jpg = "image",
  jpeg = "image",
}

local function kind_of_text(path, options)
  local text = require("weft.read.cells").read_file(path)
  if files.extension(path) == "dat" and text:find "%f[^%z\n]GRID[ *,]" then
    return "mesh"
  end
  local start = text:sub(1, 2 ^ 16)
  if
    start:find "%[Data%]"
    or start:find "\nUnits = "
    or start:find "%f[^%z\n]Frame 1[,;\t]"
    or start:find "^%d+[,;]%d+%s*\n[^\n]*[,;][^\n]*[,;]"
  then
    return "frames"
  end
  local is_table, sheet = pcall(
    weft.read.table,
    path,
    { separator = options.separator, decimal = options.decimal or start:find "^[^.]*$" and "," or nil }
  )
  return is_table and sheet.names[1] == "1" and sheet.names[2] == "2" and #sheet.names >= NARROWEST_FRAME and "frames"
    or "table"
end

local function kind_of(path, options)
  local extension = files.extension(path)
  if extension == "json" then
    check.fail_in_file("%s: inspect reads no JSON; to check a rig file, give it as rig= with a folder of runs", path)
  elseif files.kind(files.join(path, "run.json")) then
    check.fail_in_file("%s holds a recipe's results; open its report.html, or inspect one of its files", path)
  elseif files.kind(path) == "folder" then
    return files.kind(files.join(path, "runs.csv")) and "runs" or "frames"
  elseif extension == "npy" or extension == "png" then
    local has_options = next(options) ~= nil
    return (has_options or extension == "png" and weft.load(path):dtype() == "u16") and "frames"
      or extension == "npy" and "tensors"
      or "image"
  end
  return BY_EXTENSION[extension]
    or extension ~= "dat" and mesh_formats[extension] and "mesh"
    or kind_of_text(path, options)
end

---@param path? string
---@param ... string settings, as name=value
return function(path, ...)
  if path == "--help" or path == "-h" then
    return print(USAGE)
  end
  path = path or check.fail_in_file("inspect needs a file\n%s", USAGE)
  local options = {}
  for _, argument in ipairs { ... } do
    local name, text = argument:match "^%-?%-?([%w_]+)=(.+)$"
    if not name then
      check.fail_in_file("inspect: expected name=value, got '%s'\n%s", argument, USAGE)
    end
    options[name] = text == "true" or text ~= "false" and (tonumber(text) or text)
  end
  local kind, picture, overwrite = options.as, options.draw and tostring(options.draw), options.overwrite
  options.as, options.draw, options.overwrite = nil, nil, nil
  if picture and files.kind(picture) and not overwrite then
    check.fail_in_file("%s already exists; choose another draw=, or pass overwrite=true", picture)
  end
  local draw =
    kinds[check.value("inspect", "kind", kind or kind_of(path, options), { util.names(kinds) })](path, options)
  if picture then
    draw():save(picture)
    say("Wrote %s.", picture)
  end
end
