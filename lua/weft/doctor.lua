-- `weft doctor`: what this installation runs on, and what each optional feature needs.
local core = require "weft.native"
local notebook = require "weft.notebook"
local shell = require "weft.shell"
local util = require "weft.util"
local version = require "weft.version"

local FOLDER = debug.getinfo(1, "S").source:sub(2):gsub("/doctor%.lua$", "")
local REBUILD = "install %s, and build Weft again"

local function module_state(name, package_name)
  local path = package.searchpath(name, package.cpath)
  if not path then
    return "missing: " .. REBUILD:format(package_name)
  end
  local linked, failure = package.loadlib(path, "*") -- without running it, which would join an MPI job
  return linked and "ready" or ("broken: %s; " .. REBUILD):format(failure, package_name)
end

local function ffmpeg_state()
  local found = shell.output({ "ffmpeg", "-version" }):match "^ffmpeg version (%S+)"
  return found and "ready, with ffmpeg " .. found or "missing: install ffmpeg"
end

local function notebook_state()
  local python, found = notebook.find_python()
  return python and ("ready, with ipykernel %s in %s; `weft kernel install` adds the kernel"):format(found, python)
    or "missing: " .. notebook.ADVICE
end

local function font_state()
  local font = shell.output({ "fc-match", "--format=%{family}", "sans" }):match "[^\n,]+"
  return font and "ready, with " .. font or "missing: install fontconfig and fonts-dejavu-core"
end

local function print_section(title, rows)
  print(title)
  for _, row in ipairs(rows) do
    print(("  %-22s %s"):format(row[1], row[2]))
  end
end

local function with_settings(text, ...)
  for _, name in ipairs { ... } do
    text = text .. (os.getenv(name) and ("; %s=%s"):format(name, os.getenv(name)) or "")
  end
  return text
end

---Prints the libraries, the vector instructions and threads in use, and the state of each optional feature.
---@return integer status 0, since all that can be missing here is optional
return function()
  local libraries, compiler, cores = core.libraries()
  local jit = rawget(_G, "jit")
  print_section("Weft " .. version, {
    { "Interpreter", jit and jit.version or _VERSION },
    { "Library", FOLDER },
    { "Compiler", compiler },
    { "Vector instructions", with_settings(core.simd, "WEFT_SIMD") },
    { "Threads", with_settings(("%d, of %d processors"):format(core.threads(), cores), "OMP_NUM_THREADS") },
    { "Memory for tensors", ("%.1f GB"):format(core.memory().limit / 1e9) },
  })
  print_section(
    "Libraries",
    util.map(util.names(libraries), function(name)
      return { name, (libraries[name]:match("[^\n]*"):gsub("^OpenBLAS ", ""):gsub("^LIBTIFF, Version ", "")) }
    end)
  )
  print_section("Optional features (package names are Debian's)", {
    { "Text in plots", font_state() },
    { "PAM-RTM files (HDF5)", module_state("weft.hdf5", "libhdf5-dev") },
    { "Clusters (MPI)", module_state("weft.mpi", "libopenmpi-dev") },
    { "Videos (ffmpeg)", ffmpeg_state() },
    { "Notebooks (Jupyter)", notebook_state() },
  })
  return 0
end
