-- The Weft column of docs/pytorch.md is code, and must run after the page's example.
local support = require "spec.support"

it("every row of the table from PyTorch to Weft runs", function()
  local page, folder = support.read "docs/pytorch.md", support.folder()
  local program = { "local function start()", page:match "```lua\n(.-)```", "end", 'weft = require "weft"' }
  for code in page:gmatch "\n| `[^\n]-` | `([^\n]-)` |" do
    program[#program + 1] = ("start(); do %s%s end"):format(load("return " .. code) and "local _ = " or "", code)
  end
  assert.is_true(#program > 80)
  support.write(folder .. "/rows.lua", table.concat(program, "\n"))
  local root = support.shell("pwd"):gsub("\n", "")
  local output, status =
    support.shell(("cd %s && %s %s/bin/weft run rows.lua"):format(folder, support.interpreter, root))
  assert.equal(0, status, output)
end)
