local misuse = require "spec.misuse"
local support = require "spec.support"

describe("every public function", function()
  it("answers wrong arguments with a message, and no crash, hang or Lua fault", function()
    local pages = support.shell("pwd"):gsub("\n", "/docs")
    local output = misuse("public_calls.lua", ("%s '%s'"):format(os.getenv "WEFT_MISUSE_SECONDS" or "0.03", pages))
    assert.equal("", output:match "FAULT.*\n" or "")
    assert.is_true(tonumber(output:match "calls of (%d+) functions") > 400, output)
  end)
end)
