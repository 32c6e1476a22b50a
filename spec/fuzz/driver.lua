-- Returns the functions with which harness.c tries and changes an input. The first raises on a finding: a refusal that
-- is a Lua fault or does not name the file, or tensor memory that stays in use.
package.path = "lua/?.lua;lua/?/init.lua;./?.lua"
local check = require "weft.check"
local weft = require "weft"

local target = require("spec.fuzz.targets")[os.getenv "WEFT_FUZZ_TARGET"]
local folder = os.getenv "WEFT_FUZZ_FOLDER"
local write = target.write or require("weft.files").write_text
local path = folder .. "/" .. target.file
if target.prepare then
  target.prepare(folder)
end

local function read(bytes)
  local function judge(message)
    local fault = check.lua_fault(message)
    -- libFuzzer learns the words compared, and a target may drop the zero bytes between their letters.
    local is_quoted = fault and bytes:gsub("%z", ""):find(fault:match "^'?(.-)'?$", 1, true)
    local is_finding = fault and not is_quoted or not message:find(folder, 1, true)
    return is_finding and debug.traceback(message)
  end
  local _, finding = xpcall(target.read, judge, path, #bytes)
  assert(not finding, finding)
end

collectgarbage()
local usual_memory = weft.memory().live

local function try(bytes)
  write(path, bytes)
  weft.scope(read, bytes)
  if weft.memory().live > usual_memory then
    collectgarbage()
    assert(weft.memory().live <= usual_memory, "tensor memory has leaked")
  end
end

return try, (require "spec.fuzz.mutate")
