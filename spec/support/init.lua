local assert = require "luassert"
local weft = require "weft"

local support = { unpack = require("weft.util").unpack, F64 = { dtype = "f64" } }
support.interpreter = rawget(_G, "jit") and "luajit" or "lua5.4"
support.field_data = os.getenv "WEFT_FIELD_DATA"

local function flatten(value, out)
  if type(value) ~= "table" then
    out[#out + 1] = value == true and 1 or value or 0
    return out
  end
  for _, item in ipairs(value) do
    flatten(item, out)
  end
  return out
end

function support.flat(value)
  return flatten(weft.is_tensor(value) and value:totable() or not weft.is_tensor(value) and value, {})
end

-- Each value must be within `tolerance` times the larger of 1 and the expected size.
function support.near(expected, actual, tolerance, label)
  expected, actual = support.flat(expected), support.flat(actual)
  assert.equal(#expected, #actual, label)
  for i, want in ipairs(expected) do
    local got = actual[i]
    local same = got == want or (got ~= got and want ~= want)
    if
      not same
      and not (
        math.abs(want) < math.huge and math.abs(got - want) <= (tolerance or 1e-12) * math.max(1, math.abs(want))
      )
    then
      error(("%svalue %d: expected %.12g, got %.12g"):format(label and label .. ", " or "", i, want, got), 2)
    end
  end
end

function support.within_share(expected, actual, share)
  assert.near(expected, actual, share * math.abs(expected))
end

function support.fails(text, action, ...)
  local ok, message = pcall(action, ...)
  assert.is_false(ok, "expected an error with: " .. text)
  assert.matches(text, tostring(message), 1, true)
  return message
end

function support.shell(command)
  local pipe = io.popen("(" .. command .. ') 2>&1; echo "status $?"')
  local output, status = pipe:read("*a"):match "^(.*)status (%d+)\n$"
  pipe:close()
  return output, tonumber(status)
end

function support.write(path, text)
  local file = assert(io.open(path, "wb"))
  file:write(text)
  file:close()
  return path
end

function support.read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read "*a"
  file:close()
  return text
end

local root, folders = nil, 0
function support.folder()
  if not root then
    root = support.shell("mktemp -d"):gsub("\n", "")
    require("busted").subscribe({ "exit" }, function()
      os.execute("rm -rf '" .. root .. "'")
      return nil, true
    end)
  end
  folders = folders + 1
  require("weft.native").make_folder(root .. "/" .. folders)
  return root .. "/" .. folders
end

function support.python(folder, code)
  local output, status = support.shell(
    ("scripts/python %s %s"):format(
      support.write(folder .. "/check.py", "import os, sys\nos.chdir(sys.argv[1])\n" .. code),
      folder
    )
  )
  assert.equal(0, status, output)
  return output
end

function support.weft(arguments)
  return support.shell(support.interpreter .. " bin/weft " .. arguments)
end

-- Runs a recipe into a new folder. Further values fill the arguments as a format.
function support.metrics_of(arguments, ...)
  local out = support.folder()
  local output, status = support.weft(("run %s out=%s"):format(... and arguments:format(...) or arguments, out))
  assert.equal(0, status, output)
  return weft.read_json(out .. "/metrics.json"), out, output
end

-- The fields of a rig whose runs take a millisecond.
function support.small_rig()
  return {
    name = "small",
    plate = { width = 0.2, height = 0.15, cavity = 0.002 },
    inlet = { radius = 0.006, pressure = { 90e3, 110e3 } },
    camera = { pixel = 0.005, frame_rate = 20, hidden = { { x = 0.0525, y = 0, width = 0.005, height = 0.15 } } },
    fabric = { vf = { 0.44, 0.46 }, reference_vf = 0.45, k1 = 80e-12, k2 = 40e-12, k1_decay = 12, k2_decay = 15 },
    fluid = { viscosity = 0.1 },
    patches = { width = { 0.03, 0.05 }, height = { 0.03, 0.04 } },
  }
end

return support
