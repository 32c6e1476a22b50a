local assert = require "luassert"
local support = require "spec.support"

local root = support.shell("pwd"):gsub("\n", "")

---Runs a script of this folder in a process and a folder of its own, and fails if it crashes or hangs.
return function(script, arguments)
  local folder = support.folder()
  local run = ("%s '%s/bin/weft' run '%s/spec/misuse/%s'"):format(support.interpreter, root, root, script)
  local output, status = support.shell(
    ("ulimit -t 300; cd %s && HOME=$PWD TMPDIR=$PWD %s %s </dev/null"):format(folder, run, arguments or "")
  )
  assert.equal(0, status, output .. support.shell("head -n 1 " .. folder .. "/latest"))
  return output
end
