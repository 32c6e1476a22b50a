local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, F64 = support.fails, support.near, support.F64

describe("tensors", function()
  it("are made from lists, and give them back", function()
    local x = weft.tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ "f32", { 2, 3 }, 6, 3, 2, 2 }, { x:dtype(), x:shape(), x:size(), x:size(-1), x:rank(), #x })
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, x:totable())
    assert.same({ 6, 4, 5 }, { x[2][3], x:get(-1, 1), x:slice(2, 2):item() })
    assert.same({ true, false }, weft.tensor({ true, false }):totable())
    assert.equal(0.1, weft.tensor(0.1, F64):item())
    assert.same({ 1, 3, 5 }, weft.range(1, 6, { step = 2 }):totable())
    assert.same({ 0, 0.5, 1 }, weft.linspace(0, 1, 3):totable())
    assert.same({ { 7, 7 } }, weft.full({ 1, 2 }, 7, { dtype = "u8" }):totable())
    assert.same({ 2, 3 }, weft.zeros(2, 3, F64):shape())
  end)

  it("promote types without losing values", function()
    local bytes, doubles = weft.tensor({ 200, 100 }, { dtype = "u8" }), weft.tensor({ 1, 1 }, F64)
    assert.same({ 400, 200 }, (bytes + bytes):totable())
    assert.same({ 100.5, 50.5 }, (bytes / 2 + 0.5):totable())
    assert.same({ 0.1, 0.2 }, (doubles * { 0.1, 0.2 }):totable())
    assert.same(
      { "f32", "f64", "i64" },
      { (weft.ones(2) * 0.1):dtype(), (weft.ones(2) * doubles):dtype(), bytes:gt(150):sum():dtype() }
    )
    assert.is_true(weft.tensor(0.1):eq(0.1):item())
    assert.same({ 0, 255, 0, 2 }, weft.tensor({ -5, 300, 0 / 0, 2.9 }):to("u8"):totable())
    local big = weft.tensor(2 ^ 60, { dtype = "i64" })
    assert.equal(1, (big + 1 - big):item())
  end)

  it("pass NaN on, and survive extreme values", function()
    local x = weft.tensor { 1, 0 / 0, 3 }:expand(40, 3):flatten()
    for _, name in ipairs { "relu", "sign", "sigmoid", "softplus", "swish", "gelu", "elu", "tanh", "leaky_relu" } do
      assert.equal(40, x[name](x):is_nan():sum():item(), name)
    end
    for _, name in ipairs { "max", "min", "sum", "median" } do
      assert.is_true(x[name](x):is_nan():item(), name)
    end
    assert.is_true(x:reshape(1, 2, 2, 30):max_pool2d(2):is_nan():any())
    local extreme = weft.tensor({ -1e4, 1e4 }, { grad = true })
    near(
      { 0, 1, 0, 1e4, 0, 1 },
      { extreme:sigmoid():totable(), extreme:softplus():totable(), extreme:softmax():totable() }
    )
    near({ 0, 1 }, weft.grad(extreme:swish():sum(), extreme))
    assert.same({ false, true }, { x:is_finite():all(), x:is_finite():any() })
  end)

  it("sum many f32 values without drift", function()
    near(1e6, weft.full({ 1e7 }, 0.1):sum(), 1e-7)
  end)

  it("share memory with their views", function()
    local x = weft.zeros(3, 4)
    x:transpose()[2] = { 1, 2, 3 }
    x:set({ 2, 3 }, { 4, 3, -1 }, { 9, 8 })
    x[1][1] = 5
    assert.same({ { 5, 1, 0, 0 }, { 0, 2, 8, 9 }, { 0, 3, 8, 9 } }, x:totable())
    local y = weft.range(1, 2000)
    y:set(y:flip(1))
    assert.is_true(y:eq(weft.range(2000, 1, { step = -1 })):all())
    fails("expanded tensor", y.set, y:expand(2, 2000), 0)
  end)

  it("agree with a copy after any chain of views", function()
    local generator = weft.generator(5)
    for _ = 1, 200 do
      local view = generator:rand(4, 6, 2, 6)
      local copy = view:clone()
      for _ = 1, 5 do
        local axis, other, choice =
          generator:integer(1, view:rank()), generator:integer(1, view:rank()), generator:integer(1, 5)
        local function change(x)
          return choice == 1 and x:transpose(axis, other)
            or choice == 2 and x:flip(axis)
            or choice == 3 and x:narrow(axis, 1, math.ceil(x:size(axis) / 2), 2)
            or choice == 4 and x:flatten(axis)
            or x:reshape(x:size() % 2 == 0 and 2 or 1, -1, x:size() % 3 == 0 and 3 or 1)
        end
        view, copy = change(view), change(copy):clone()
      end
      assert.same(copy:totable(), view:totable())
    end
  end)

  it("solve systems in mixed units, and refuse singular ones", function()
    near({ 1, 2 }, weft.tensor({ { 2e-20, 1e-20 }, { 1e9, 3e9 } }, F64):solve(weft.tensor({ 4e-20, 7e9 }, F64)))
    local a, x = weft.generator(1):randn(60, 60, F64), weft.generator(2):randn(60, 3, F64)
    near(x, a:solve(a:matmul(x)), 1e-9)
    fails("singular", weft.solve, weft.range(1, 9, F64):reshape(3, 3), weft.ones(3))
  end)

  it("sort long lanes, with NaN last", function()
    local values = weft.generator(1):randn(500, F64):set(7, 0 / 0):set(9, -math.huge)
    local expected = values:masked(values:eq(values)):totable()
    table.sort(expected)
    near({ expected, 0 / 0 }, values:sort())
  end)

  it("print readably", function()
    assert.equal(
      "tensor {2, 2} (f32)\n{ {   1, 2.5 },\n  { -30,   4 } }",
      tostring(weft.tensor { { 1, 2.5 }, { -30, 4 } })
    )
    assert.equal("loss: 3 (f64, grad)", "loss: " .. weft.tensor(3, { dtype = "f64", grad = true }))
    assert.equal("tensor {1000} (f32)\n{    1,    2,    3, ...,  998,  999, 1000 }", tostring(weft.range(1, 1000)))
    assert.is_true(#tostring(weft.zeros(50, 50, 50, 3)) < 2000)
  end)

  it("name the mistake, at the caller's line", function()
    local x = weft.zeros(2, 3)
    assert.matches(
      "^spec/tensor_spec.lua:%d+: matmul: cannot multiply shapes {2, 3} and {2, 3}",
      fails("", function()
        local product = x:matmul(x)
        return product
      end)
    )
    fails("shapes {2, 3} and {2} do not broadcast", weft.add, x, { 1, 2 })
    fails("positions count from 1", x.slice, x, 0)
    fails("position 4 is outside axis 2 of shape {2, 3}", x.slice, x, 1, { 2, 4 })
    fails("position 3 is not a whole number from 1 to 2", x.take, x, 1, { 3 })
    fails("unknown option 'dtpye'; did you mean 'dtype'?", weft.tensor, { 1 }, { dtpye = "f64" })
    fails("did you mean 'stride'?", weft.conv2d, x, x, { strides = 2 })
    fails("options come after the axes", x.sum, x, { keep = true })
    fails("ragged", weft.tensor, { { 1, 2 }, { 3 } })
    fails("300 does not fit u8", weft.tensor, { 300 }, { dtype = "u8" })
    fails("use x:lt(y)", function()
      return x < x
    end)
    fails("out of memory", weft.zeros, 1e6, 1e6)
    fails("too large for any memory", weft.zeros, 1e9, 1e9)
  end)
end)

describe("random numbers", function()
  it("are the same under both interpreters and on every machine", function()
    local generator = weft.generator(42)
    assert.same(
      { 802485, 106464, 924715 },
      { generator:integer(1, 1e6), generator:fork("a"):integer(1, 1e6), math.floor(1e6 * generator:rand(3, F64)[3]) }
    )
  end)

  it("repeat with the seed, and differ between draws and forks", function()
    weft.seed(3)
    local first, second = weft.randn(5):totable(), weft.randn(5):totable()
    weft.seed(3)
    assert.same(first, weft.randn(5):totable())
    assert.is_not.same(first, second)
    assert.is_not.equal(weft.generator(1):fork(1):uniform(), weft.generator(1):fork(2):uniform())
  end)

  it("have the right moments and no serial correlation", function()
    local normal, uniform = weft.generator(1):randn(1e6), weft.generator(1):rand(1e6)
    near(
      { 0, 1, 3, 0 },
      util.map({ normal, normal ^ 2, normal ^ 4, normal:slice { 2 } * normal:slice { 1, -2 } }, function(x)
        return x:mean():item()
      end),
      0.01
    )
    near({ 0.5, 1 / 12 }, { uniform:mean():item(), uniform:var():item() }, 1e-3)
    assert.is_true(uniform:min():item() >= 0 and uniform:max():item() < 1)
    assert.is_true(weft.permutation(100):sort():eq(weft.range(1, 100)):all())
  end)
end)

describe("element access", function()
  it("maps a Lua function", function()
    assert.same(
      { { 1, 9 }, { 4, 16 } },
      weft
        .tensor({ { 1, 2 }, { 3, 4 } })
        :transpose()
        :map(function(x)
          return x * x
        end)
        :totable()
    )
  end)

  if support.interpreter ~= "luajit" then
    it("says that pointers need LuaJIT", function()
      fails("needs LuaJIT", weft.zeros(1).data, weft.zeros(1))
    end)
    return
  end

  it("gives a pointer that keeps its memory, even past a scope", function()
    local x = weft.zeros(2, 2)
    x:data()[3] = 7
    assert.equal(7, x:get(2, 2))
    local pointer = weft.scope(function()
      return weft.full({ 1000 }, 3):data()
    end)
    collectgarbage()
    weft.full({ 1000 }, 4)
    assert.equal(3, pointer[999])
    fails("clone() it first", x.data, x:transpose())
  end)

  it("keeps gradients right when a pointer writes later", function()
    local w, x = weft.ones(2, { grad = true }), weft.full({ 2 }, 3)
    local early = (w * x):sum()
    local pointer = x:data()
    fails("changed in place", early.backward, early)
    local late = (w * x):sum()
    pointer[0] = 100
    assert.same({ 3, 3 }, weft.grad(late, w):totable())
  end)

  it("wraps a foreign buffer, and keeps it alive", function()
    local buffer = require("ffi").new("double[?]", 6, { 1, 2, 3, 4, 5, 6 })
    local row = weft.from_pointer(buffer, { 2, 3 }, F64)[2]
    row[1] = 40
    assert.equal(40, buffer[3])
    local watch = setmetatable({ buffer }, { __mode = "v" })
    buffer = nil -- luacheck: ignore
    collectgarbage()
    weft.from_pointer(require("ffi").new "float[1]", { 1 })
    collectgarbage()
    assert.same({ true, { 40, 5, 6 } }, { watch[1] ~= nil, row:totable() })
  end)
end)
