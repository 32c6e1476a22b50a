local annotations = require "weft.help.annotations"
local catalogue = require "weft.help.catalogue"
local help = require "weft.help"
local support = require "spec.support"
local weft = require "weft"

local function says(value, ...)
  local text = help.text(value):gsub("%s+", " ")
  for _, part in ipairs { ... } do
    assert.matches(part, text)
  end
end

describe("help", function()
  it("gives a function's signature, its options with their units, and an example", function()
    says(weft.rtm.fill, "^weft.rtm.fill%(options%)", "viscosity .- in Pa s", "in m²", "Example, from .*rtm.fill {")
  end)

  it("covers C functions, as methods and by name", function()
    says(weft.ones(1).slice, "^Tensor:slice%(%.%.%.%) %-> Tensor A view", "Example: x:slice")
    says(weft.matmul, "^weft.matmul%(a, b, bias%?%)", "matrix product")
    says(weft.threads, "number of threads")
    says(weft.ones(1), "^Tensor", " cumsum Running sums")
  end)

  it("reads a layer's options from its rules, also for the user's own", function()
    says(weft.nn.batch_norm, "momentum%? share 0.1 by default")
    local mine = weft.nn.layer {
      name = "my.wall",
      options = { "depth", depth = { "positive", unit = "m" } },
      forward = print,
    }
    says(mine(1), "^my.wall { depth }", "depth positive in m", " predict The model's answer")
  end)

  it("knows modules, objects, their methods and plain results", function()
    says(weft.nn, "^weft.nn: Layers", " dense ")
    local generator = weft.generator(1)
    says(generator, "^Generator", " fork An independent generator")
    says(generator.integer, "^Generator:integer%(low, high%)")
    says({ epoch = {}, loss = {}, validation_loss = {}, score = {}, best_epoch = 0, seconds = 1 }, "^History")
    says({ 1, 2 }, "plain table")
    says(nil, "That is nil")
    says(string.format, "part of Lua")
  end)

  it("finds names and words", function()
    assert.equal(help.text(weft.linspace), help.text "linspace")
    assert.equal(help.text(weft.rtm.fill), help.text "rtm.fill")
    says("gel_time", "weft.rtm.fill")
    says("%[", "^Nothing in Weft")
  end)

  it("reads the annotations of the user's own functions", function()
    local path = support.write(
      support.folder() .. "/mine.lua",
      "---Darcy's law.\n---@param k number in m²\n---@return number # in m/s\n"
        .. "local function speed(k, slope) end\nreturn speed"
    )
    says(dofile(path), "^function%(k, slope%) %-> number Darcy's law%.", "k number in m²", "number in m/s")
  end)

  it("tells a type from the note after it", function()
    for _, kind in ipairs { "T", "{ a: T, b?: T }[]", 'fun(x: T): T, "a b"|nil', "table<string, T> | T" } do
      assert.same({ kind, "in m, or so" }, { annotations.split_type(kind .. " in m, or so") })
    end
  end)

  it("has examples of the core's functions that run", function()
    local count = 0
    for _, entry in ipairs(catalogue.entries) do
      if entry.doc.example and entry.doc.type and not entry.class then
        local x = weft.tensor { { 1, 2 }, { 3, 4 } }
        local example = entry.doc.example:gsub("weft.threads%(1%)", "weft.threads()")
        local chunk = load("return " .. example, entry.name, "t", { weft = weft, x = x, math = math })
        assert(chunk or load(example, entry.name, "t", { weft = weft }))()
        count = count + 1
      end
    end
    assert.is_true(count > 60)
  end)

  it("has further examples that run", function()
    assert(loadfile("lua/weft/help/more_examples.lua", "t", { require = require, print = tostring }))()
    says(weft.data.occlude, "Example: print%(data.occlude {")
  end)
end)

describe("the reference", function()
  it("has no two types of one name, which would hide each other", function()
    assert.equal("", (support.shell "grep -rhoE '^---@(class|alias) [A-Za-z.]+' lua/weft | sort | uniq -d"))
  end)

  it("and the editor's definitions hold every function of every module", function()
    local reference, definitions = help.reference(), assert(load(help.definitions()))()
    for _, name in ipairs { "nn", "optim", "data", "plot", "rtm", "thermal" } do
      for key, value in pairs(weft[name]) do
        if type(value) == "function" then
          assert.matches(("`weft%%.%s%%.%s[ (]"):format(name, key), reference)
          assert.is_function(definitions[name][key], key)
        end
      end
    end
  end)
end)

describe("weft doctor", function()
  it("names the libraries and settings in use, and what a missing feature needs", function()
    local interpreter = support.shell("command -v " .. support.interpreter):gsub("\n", "")
    local output, status = support.shell(
      ("PATH=%s WEFT_PYTHON=none WEFT_SIMD=baseline OMP_NUM_THREADS=3 %s bin/weft doctor"):format(
        support.folder(),
        interpreter
      )
    )
    assert.equal(0, status, output)
    for _, line in ipairs {
      "oneDNN +%d+%.%d+",
      "Vector instructions +baseline",
      "Threads +3, of",
      "missing: install ffmpeg",
      "missing: install python3%-ipykernel",
    } do
      assert.matches(line, output)
    end
  end)
end)
