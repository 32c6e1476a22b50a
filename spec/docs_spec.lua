-- Every Lua example that starts by requiring Weft is a whole program, and must run.
local support = require "spec.support"

describe("the examples in", function()
  local root = support.shell("pwd"):gsub("\n", "")
  for page in support.shell("ls README.md docs/*.md"):gmatch "%S+" do
    it(page .. " run, and its links lead somewhere", function()
      local text = support.read(page)
      for example in text:gmatch '```lua\n(local weft = require "weft"\n.-)```' do
        local folder = support.folder()
        support.write(folder .. "/example.lua", example)
        local output, status =
          support.shell(("cd %s && %s %s/bin/weft run example.lua"):format(folder, support.interpreter, root))
        assert.equal(0, status, output)
      end
      for target in text:gmatch "%]%(([^)#]+)" do
        assert.is_not_nil(require("weft.files").kind((page:match ".*/" or "") .. target), target)
      end
    end)
  end
end)
