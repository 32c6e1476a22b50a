local assert = require "luassert"
local support = require "spec.support"

---Runs spec/misuse/run.lua in a process and a folder of its own, and fails on any fault, crash or hang.
---@param seconds number for each function
---@param uses_manual? boolean
return function(seconds, uses_manual)
  local root, folder = support.shell("pwd"):gsub("\n", ""), support.folder()
  local run = ("%s '%s/bin/weft' run '%s/spec/misuse/run.lua' %g"):format(support.interpreter, root, root, seconds)
  local pages = uses_manual and "'" .. root .. "/docs'" or ""
  local output, status =
    support.shell(("ulimit -t 300; cd %s && HOME=$PWD TMPDIR=$PWD %s %s </dev/null"):format(folder, run, pages))
  assert.equal(0, status, output .. support.shell("head -n 1 " .. folder .. "/latest"))
  assert.equal("", table.concat({ output:match "FAULT.*\n" }))
  assert.is_true(tonumber(output:match "calls of (%d+) functions") > 300, output)
end
