local files = require "weft.files"
local support = require "spec.support"

describe("the Jupyter kernel", function()
  local prefix = support.folder() .. "/my jupyter"

  local function succeeds(command)
    local settings = "export JUPYTER_PATH='%s/share/jupyter' JUPYTER_DATA_DIR='%s/user' IPYTHONDIR='%s/ipython'; "
    local output, status = support.shell(settings:format(prefix, prefix, prefix) .. command)
    assert.equal(0, status, output)
    return output
  end

  setup(function()
    succeeds(("lua5.4 bin/weft kernel install prefix='%s'"):format(prefix))
  end)

  it("runs cells, draws, completes, explains and stops", function()
    succeeds "scripts/python spec/support/kernel_check.py weft"
  end)

  it("does so under LuaJIT, installed for the user, and can be removed", function()
    succeeds "luajit bin/weft kernel install && scripts/python spec/support/kernel_check.py weft-luajit"
    assert.same({ "weft-luajit" }, files.list(prefix .. "/user/kernels"))
    succeeds "luajit bin/weft kernel remove"
    assert.same({}, files.list(prefix .. "/user/kernels"))
  end)

  for _, name in ipairs(files.list "notebooks") do
    if name:find "%.ipynb$" then
      it("executes " .. name .. ", which draws as many pictures as it has stored", function()
        local _, stored = support.read("notebooks/" .. name):gsub('"image/png": "', "")
        local output = succeeds("scripts/python spec/support/notebooks.py notebooks/" .. name)
        assert.is_true(stored > 0)
        assert.matches((": %d pictures"):format(stored), output)
      end)
    end
  end
end)
