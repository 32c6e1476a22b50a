-- `weft kernel`: adds Weft's kernel to Jupyter, or removes it.
local core = require "weft.native"
local shell = require "weft.shell"

local notebook = {}

notebook.ADVICE = "install python3-ipykernel, or `pip install ipykernel`; WEFT_PYTHON names a Python that has it"

local KERNEL = debug.getinfo(1, "S").source:sub(2):gsub("init%.lua$", "kernel.py")
local USAGE = [[
Usage:
  weft kernel install [prefix=DIR]    add Weft to this user's Jupyter, or to the one installed under DIR
  weft kernel remove
]]

---The first Python that has ipykernel, and the version of that.
---@return string? python
---@return string? version
function notebook.find_python()
  local chosen = os.getenv "WEFT_PYTHON"
  for _, python in ipairs(chosen and { chosen } or { "python3", "/usr/bin/python3" }) do
    local found = shell.output({ python, "-c", "import ipykernel; print(ipykernel.__version__)" }):match "%S+"
    if found then
      return python, found
    end
  end
end

---How the kernel starts this interpreter, with this copy of Weft.
local function server_command()
  local arguments, first = rawget(_G, "arg"), 0
  while arguments[first - 1] do
    first = first - 1
  end
  local start = "package.path, package.cpath = %q, %q; require 'weft.notebook.server'()"
  return { arguments[first], "-e", start:format(package.path, package.cpath) }
end

---@param arguments string[] what follows `weft kernel`
---@return integer status
function notebook.command(arguments)
  local action, prefix = arguments[1], (arguments[2] or ""):match "^%-*prefix=(.+)$"
  if not (action == "install" and #arguments == (prefix and 2 or 1) or action == "remove" and #arguments == 1) then
    local asked = action == "--help" or action == "-h"
    (asked and io.stdout or io.stderr):write(USAGE)
    return asked and 0 or 2
  end
  local python = notebook.find_python()
  if not python then
    io.stderr:write("weft: notebooks need ipykernel; ", notebook.ADVICE, "\n")
    return 1
  end
  local settings = {
    name = rawget(_G, "jit") and "weft-luajit" or "weft",
    title = rawget(_G, "jit") and "Weft (LuaJIT)" or "Weft",
    prefix = prefix and prefix:gsub("^~/", function()
      return (os.getenv "HOME" or "~") .. "/"
    end),
    command = server_command(),
  }
  return shell.run { python, "-Xfrozen_modules=off", KERNEL, action, core.json_encode(settings) }
end

return notebook
