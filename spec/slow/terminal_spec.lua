-- The prompt through a real terminal, under each interpreter.
local core = require "weft.native"
local shell = require "weft.shell"
local support = require "spec.support"

local ENTER, TAB, UP, LEFT, CTRL_A, CTRL_C, CTRL_D = "\r", "\t", "\27[A", "\27[D", "\1", "\3", "\4"
local PROMPT = "weft> "

local function line(keys)
  return { type = keys .. ENTER, expect = PROMPT }
end

local function pasted(text)
  return "\27[200~" .. text:gsub("\n", "\r") .. "\27[201~"
end

-- The work says when it has begun, in words that its echo does not hold.
local ANNOUNCE, BEGUN = "print('be' .. 'gun') ", "begun"
local function running(code)
  return { type = ANNOUNCE .. code .. ENTER, expect = BEGUN }, { pause = 0.3 }
end
local STOP = { type = CTRL_C, expect = PROMPT }

local TRAINING = [[
local x = weft.rand(64, 1)
local model = weft.nn.sequential { weft.nn.dense(1, 8), weft.nn.batch_norm(8), weft.nn.tanh(), weft.nn.dense(8, 1) }
local function fit(epochs)
  local data = weft.data.set { x = x, y = 2 * x }
  return weft.train { model = model, data = data, validation = data, epochs = epochs, progress = false,
    loss = function(net, batch) return weft.nn.mse(net(batch.x), batch.y) end }
end]]

for _, interpreter in ipairs { "lua5.4", "luajit" } do
  ---Returns all that the screen showed, and the exit status.
  local function drive(steps, options)
    options = options or {}
    local folder = options.folder or support.folder()
    local output, status = support.shell(shell.command {
      "env",
      "TERM=xterm",
      "WEFT_HISTORY=" .. folder .. "/state/history",
      "scripts/python",
      "spec/support/terminal.py",
      core.json_encode(steps),
      interpreter,
      "bin/weft",
      support.unpack(options.arguments or {}),
    })
    assert.equal(0, status, output)
    local result = core.json_decode(output, "the screens")
    return table.concat(result.screens, "|"), result.status
  end

  local function session(steps, options)
    table.insert(steps, 1, { expect = PROMPT })
    table.insert(steps, { type = CTRL_D })
    local screen, status = drive(steps, options)
    assert.equal(0, status, screen)
    return screen
  end

  local function stopped(setup, work, afterwards)
    local start, wait = running(work)
    local screen = session { line(pasted(setup)), start, wait, STOP, line(afterwards) }
    assert.matches("input %d:%d+: [^\n]*interrupted", screen)
    return screen:match "([^\n]*)\n$"
  end

  describe("the prompt of " .. interpreter, function()
    it("edits, completes and continues lines", function()
      local screen = session {
        line("2 * 3)" .. CTRL_A .. "(40 + "),
        line('#"20 °C"' .. LEFT .. LEFT .. "\127"),
        line("weft.linsp" .. TAB .. "(0, 1, 5):cums" .. TAB .. "()[5]"),
        { type = "weft.nn.conv" .. TAB, expect = "conv_transpose2d" },
        { expect = "weft.nn.conv" },
        { pause = 0.1 },
        STOP,
        { type = "for i = 1, 2 do" .. ENTER, expect = "... " },
        line(TAB .. "print(i * 111) end"),
      }
      assert.matches("\n46\n.*\n4\n.*\n2.5\n.*conv2d .*\n111\n222\n", screen)
    end)

    it("remembers earlier sessions, with their inputs of several lines whole", function()
      local place = { folder = support.folder() }
      session({ line(pasted 'local unit = "°C"\nunit .. 7 * 6') }, place)
      assert.matches('\n"°C42"\n', session({ line(UP) }, place))
    end)

    it("takes a paste whose lines carry on the ones before, with or without brackets", function()
      local text = 'local word = ("ab")\n  :upper()\n  :rep(2)\nprint(word)'
      assert.matches("\nABAB\n", session { line(pasted(text)) })
      session { { type = text:gsub("\n", "\r") .. ENTER, expect = "ABAB" }, { expect = PROMPT } }
    end)

    it("runs a pasted recipe, and keeps its variables", function()
      local folder = support.folder()
      local arguments = ('}, "steps=3", "points=50", "out=%s/out")'):format(folder)
      local recipe, changes = support.read("recipes/basics/plate.lua"):gsub("}, %.%.%.%)", arguments)
      assert.equal(1, changes)
      assert.matches("\n50\n$", session { line(pasted(recipe)), line "p.points" })
      assert.matches("temperature_c", support.read(folder .. "/out/metrics.json"))
    end)

    it("stops a fill at Ctrl-C, and can fill again", function()
      local setup = [[
local function fill(cells)
  return weft.rtm.fill { mesh = weft.mesh.grid { size = { 1, 1 }, cells = { cells, cells } }, kx = 1e-10, vf = 0.5,
    thickness = 3e-3, viscosity = 0.1, inlets = { { nodes = { 1 }, pressure = 1e5 } }, quiet = true }
end
local before = fill(8).fill_time]]
      assert.equal("true", stopped(setup, "fill(700)", "fill(8).fill_time == before"))
    end)

    it("stops a heat simulation", function()
      local setup = [[
local function cool(duration)
  local air = { h = 10, temperature = 20 }
  return weft.thermal.simulate { size = { 0.02, 0.02, 2e-3 }, initial = weft.full({ 200, 200 }, 300), heights = { 1 },
    material = { conductivity = 0.4, density = 1700, heat_capacity = 1000 }, times = { duration },
    stages = { { duration = duration, top = air, bottom = air } } }
end]]
      assert.equal("true", stopped(setup, "cool(2000)", "cool(0.1).temperature:max():item() < 300"))
    end)

    it("stops training, and leaves the best model so far, which can train on", function()
      local setup = TRAINING .. "\nlocal start = fit(0).validation_loss[1]"
      local afterwards =
        "model.training, fit(1).validation_loss[1] < start, x:requires_grad(true):sum():requires_grad()"
      assert.equal("false\ttrue\ttrue", stopped(setup, "fit(1e7)", afterwards))
    end)

    it("stops plain loops, whatever catches the error", function()
      assert.equal("true", stopped("local n = 0", "while true do n = n + 1 end", "n > 0"))
      assert.equal("1", stopped(TRAINING, "while true do pcall(fit, 1e7) end", "1"))
      local library = '"@" .. package.searchpath("weft.util", package.path)'
      local stubborn = 'local spin = load("pcall(function() while true do end end) while true do end", '
        .. library
        .. ")"
      assert.equal("1", stopped(stubborn, "spin()", "1"))
    end)

    it("is not there after a plain run, which Ctrl-C ends with the user's line", function()
      local recipe = support.write(support.folder() .. "/mine.lua", ANNOUNCE .. "\nwhile true do end")
      local screen, status = drive(
        { { expect = BEGUN }, { pause = 0.1 }, { type = CTRL_C, expect = "interrupted" } },
        { arguments = { "run", recipe } }
      )
      assert.matches("mine.lua:2: $", screen)
      assert.is_true(status > 0)
    end)
  end)
end
