local complete = require "weft.repl.complete"
local new_session = require "weft.repl.session"
local source = require "weft.repl.source"
local support = require "spec.support"
local weft = require "weft"

describe("a session", function()
  local session, written

  ---What the texts write, with the report of any failure.
  local function typed(...)
    written = {}
    for _, text in ipairs { ... } do
      local failure = session:run(text)
      written[#written + 1] = failure
    end
    return table.concat(written, "\n")
  end

  before_each(function()
    session = new_session(function(text)
      written[#written + 1] = text
    end)
  end)

  it("keeps outermost locals, shared with the functions that use them", function()
    assert.equal("2", typed("local n = 0", "local function count() n = n + 1 end", "count() count()", "n"))
    assert.equal("nil\tnil", typed("local n, m", "n, m"))
    assert.equal("nil", typed("do local inner = 1 end for i = 1, 2 do local inner = i end", "inner"))
    assert.equal('"local x = 1"', typed("local text = [==[local x = 1]==] -- do", "--[[ if ]] local y = text", "y"))
  end)

  it("keeps the user's names from the library", function()
    assert.equal("6 (f32)", typed("local table, type = 1, 2", "weft.ones(2, 3):sum()"))
    assert.is_table(table)
  end)

  it("keeps what an input set before it failed", function()
    assert.matches("input 1:2: no\n.*\n7$", typed("local before = 7\nerror 'no'", "before"))
  end)

  it("can load a module that failed before", function()
    typed 'package.preload.flaky = function() return assert(ready, "not yet") end'
    assert.matches("not yet.*\n5$", typed('require "flaky"', "ready = 5", '(require "flaky")'))
  end)

  it("gives any program the result that Lua gives it", function()
    local generator = weft.generator(1)
    local statements = {
      "local A = B + 1",
      "local A, B = B, A",
      "local A; A = 3",
      "local A,\n  C = B\n  * 2, 1",
      "do local A = 5; B = B + A end",
      "if A > B then local B = 2 A = B else A = #'end' end",
      "repeat local B = A until B",
      "local function f() local A = 2 return A end B = f()",
      'local A = #"\\" local do" + B -- function',
      "for B = 1, 2 do A = A + B end",
    }
    for _ = 1, 100 do
      local lines = { "local x, y = 1, 2" }
      for position = 2, 8 do
        local first = generator:integer(1, 2) == 1
        lines[position] = statements[generator:integer(1, #statements)]:gsub(
          "%u",
          { A = first and "x" or "y", B = first and "y" or "x", C = "z" }
        )
      end
      local program = table.concat(lines, "\n")
      assert.equal(("%d\t%d"):format(assert(load(program .. "\nreturn x, y"))()), typed(program, "x, y"), program)
    end
  end)

  it("shows the last value of a paste, but not those of the calls before it", function()
    assert.equal('"B"', typed 'local s = "b"\ns:rep(3)\ns\n  :upper() -- a comment')
    assert.equal("1\n2", typed "1\n1 + 1")
    assert.equal("5", typed("2 + 3", "9;"))
    assert.equal("10", typed "2 * ans")
  end)

  it("prints values readably", function()
    assert.equal('{ 1, 2.5, a = "x\\n", b = { true } }', typed '{ 1, 2.5, b = { true }, a = "x\\n" }')
    assert.equal("{ own = {...} }", typed("local t = {} t.own = t", "t"))
    assert.equal("{ big = tensor {50, 50} (f32) }", typed "{ big = weft.ones(50, 50) }")
    assert.matches("30, %.%.%. 99,970 more,\n}$", typed("weft.range(1, 1e5):totable()"):gsub("\n  ", " "), nil)
    assert.equal("weft.linspace(first, last, count, options?) -> Tensor", typed "weft.linspace")
  end)

  it("shows a figure that is the value of a line", function()
    local shown = {}
    weft.plot.display(function(figure)
      shown[#shown + 1] = figure.title
    end)
    typed('weft.plot.lines { { x = { 1, 2 }, y = { 1, 2 } }, title = "a" }', "ans;")
    weft.plot.display(nil)
    assert.same({ "a" }, shown)
  end)

  it("points at the user's lines", function()
    assert.equal(
      "input 1:2: matmul: cannot multiply shapes {2, 3} and {2, 3}\n"
        .. "    return 1 + x:matmul(x)\n  from input 2:1: f(weft.ones(2, 3))",
      typed("local function f(x)\n  return 1 + x:matmul(x)\nend", "f(weft.ones(2, 3))")
    )
    assert.matches("^input 3:1: weft.zeros: unknown option", typed "weft.zeros(2, { type = 1 })")
    assert.matches("^input 4:1: { code = 1 }", typed "error { code = 1 }")
    assert.matches("^input 5:2: .*Hint: Lua writes != as ~=", typed "print 'not run'\nif 1 != 2 then end")
    assert.matches("a method takes a colon, as x:sum%(%)", typed("x = weft.ones(1)", "x.sum()"))
  end)

  it("hints at misspelt functions, and at Python that Lua can compile", function()
    assert.matches("Hint: did you mean 'lines'?", typed "weft.plot.line { 1, 2 }", 1, true)
    assert.matches("Hint: did you mean 'dense'?", typed("local nn = weft.nn", "nn.dens(1, 2)"), 1, true)
    assert.matches("Hint: help(weft) lists", typed "weft.qqqqqq()", 1, true)
    assert.is_nil(typed("mine = {}", "mine.line()"):find "Hint")
    assert.matches("Hint: #x is the length", typed "len { 1 }", 1, true)
    assert.matches("Hint: comments start with --", typed "# comment", 1, true)
  end)

  it("knows an unfinished input from a wrong one", function()
    for _, text in ipairs { "if x then", "f(1,", "x = [[a", "1 +", "{ 1,", "local x =", "function f()\n return 1" } do
      assert.is_true(source.is_unfinished(text), text)
    end
    for _, text in ipairs { "", "x", "x = 1", "1 +* 2", "end", "-- a comment", 'x = "open\n' } do
      assert.is_false(source.is_unfinished(text), text)
    end
  end)

  it("completes variables, fields, methods, options and files", function()
    typed "local images, runs = weft.ones(2), { { net = weft.nn.dense(1, 1) } }"
    local folder = support.folder()
    support.write(folder .. "/log.csv", "")
    for text, expected in pairs {
      ["y = ima"] = { "images" },
      ["weft.nn.conv_t"] = { "conv_transpose2d" },
      ["images:res"] = { "reshape", "resize" },
      ["images:exp():cums"] = { "cumsum" },
      ["weft.tensor { 1 }:ite"] = { "item" },
      ['"a" .. images[1]:ite'] = { "item" },
      ["print(runs[1].net:pred"] = { "predict" },
      ["runs[1].net:wei"] = {},
      ["missing.field."] = {},
      ["weft.nn.conv2d { 1, 8, ker"] = { "kernel = " },
      ["weft.optim.adam(list, {\n  nest"] = { "nesterov = " },
      ['weft.read.table "' .. folder .. "/l"] = { "log.csv" },
    } do
      assert.same(expected, (complete.matches(text, session.workspace)), text)
    end
  end)
end)

describe("the prompt without a terminal", function()
  local function piped(text, arguments)
    return support.weft(("%s < %s"):format(arguments or "", support.write(support.folder() .. "/input", text)))
  end

  it("runs each statement, goes on after an error, and then fails", function()
    local output, status = piped 'local a = 1\r\n  + 2\r\na\r\nerror "no"\r\nfor i = 1, 2 do\r\nprint(i)\r\nend\r\na'
    assert.equal('3\ninput 3:1: no\n    error "no"\n1\n2\n3\n', output:gsub("\r", ""), nil)
    assert.equal(1, status)
  end)

  it("outlives a recipe's --help, but not the user's exit", function()
    local output, status = piped 'weft.recipe({ name = "mine" }, "--help")\n"still here"\nos.exit(3)\n"gone"'
    assert.matches('seed=1.*"still here"\n$', output)
    assert.equal(3, status)
  end)

  it("has the locals of a recipe that ran first, even if that failed", function()
    local recipe = support.write(support.folder() .. "/mine.lua", "local given = ...\nerror 'late'")
    assert.matches("mine.lua:2: late\n    error 'late'\n\"n=2\"\n$", (piped("given", "run -i " .. recipe .. " n=2")))
  end)
end)
