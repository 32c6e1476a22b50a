local support = require "spec.support"
local weft = require "weft"

local fails, near = support.fails, support.near
local DTYPES = { bool = "bool", u8 = "uint8", u16 = "uint16", i64 = "int64", f32 = "float32", f64 = "float64" }

local function sample(dtype)
  return weft.range(0, 23):reshape(2, 3, 4):to(dtype):permute(3, 1, 2)
end

local function loaded(path)
  local tensor = weft.load(path)
  return { tensor:dtype(), tensor:totable() }
end

describe(".npy files", function()
  it("are read by NumPy", function()
    local folder = support.folder()
    for dtype, name in pairs(DTYPES) do
      weft.save(("%s/%s.npy"):format(folder, name), sample(dtype))
    end
    weft.save(folder .. "/scalar.npy", weft.tensor(2.5))
    weft.save(folder .. "/empty.npy", weft.zeros(0))
    support.python(
      folder,
      [[
import numpy as np
for name in "bool uint8 uint16 int64 float32 float64".split():
    x = np.load(name + ".npy")
    assert x.dtype == name and np.array_equal(x, np.arange(24).reshape(2, 3, 4).astype(name).transpose(2, 0, 1))
assert np.load("scalar.npy").shape == () and np.load("scalar.npy") == 2.5 and np.load("empty.npy").shape == (0,)
]]
    )
  end)

  it("are read from NumPy, in every layout, and objects are refused", function()
    local folder = support.folder()
    support.python(
      folder,
      [[
import numpy as np
x = np.array([ [1, -2, 3], [4, 5, -6] ])
for name in "<i1 <i2 >i4 <i8 <f2 >f4 >f8".split():
    np.save(name[1:], np.asfortranarray(x.astype(name)))
np.save("half", np.array([6e-8, 65504, -np.inf], "f2"))
np.save("objects", np.array([{}, 1], object))
]]
    )
    for name, dtype in pairs { i1 = "i64", i2 = "i64", i4 = "i64", i8 = "i64", f2 = "f32", f4 = "f32", f8 = "f64" } do
      assert.same({ dtype, { { 1, -2, 3 }, { 4, 5, -6 } } }, loaded(("%s/%s.npy"):format(folder, name)))
    end
    assert.same({ 2 ^ -24, 65504, -math.huge }, weft.load(folder .. "/half.npy"):totable())
    fails("does not hold plain real numbers", weft.load, folder .. "/objects.npy")
  end)
end)

describe("safetensors files", function()
  local function all_types()
    local tensors = { empty = weft.zeros(0, 2), ['odd "name" °'] = weft.tensor(1) }
    for dtype, name in pairs(DTYPES) do
      tensors[name] = sample(dtype)
    end
    return tensors
  end

  it("keep every type, shape, name and note", function()
    local path = support.folder() .. "/a.safetensors"
    weft.save(path, all_types(), { note = "line\nand °C" })
    local tensors, metadata = weft.load(path)
    assert.same({ note = "line\nand °C" }, metadata)
    for name, tensor in pairs(all_types()) do
      assert.same(
        { tensor:dtype(), tensor:shape(), tensor:totable() },
        { tensors[name]:dtype(), tensors[name]:shape(), tensors[name]:totable() }
      )
    end
  end)

  local with_library = select(2, support.shell "scripts/python -c 'import safetensors'") == 0 and it or pending
  with_library("go through the reference library and back", function()
    local folder = support.folder()
    weft.save(folder .. "/a.safetensors", all_types(), { note = "x" })
    support.python(
      folder,
      [[
import numpy as np
from safetensors.numpy import load_file, save_file
tensors = load_file("a.safetensors")
assert np.array_equal(tensors["uint16"], np.arange(24).reshape(2, 3, 4).transpose(2, 0, 1))
save_file({**tensors, "half": np.array([1.5, -2], "f2")}, "b.safetensors", {"by": "python"})
]]
    )
    local tensors, metadata = weft.load(folder .. "/b.safetensors")
    assert.same(
      { sample("f64"):totable(), { 1.5, -2 }, "python" },
      { tensors.float64:totable(), tensors.half:totable(), metadata.by }
    )
  end)

  it("allocate no more than the file holds", function()
    local header = '{"x":{"dtype":"F32","shape":[1000000,100000],"data_offsets":[0,4]}}'
    fails(
      "cut off",
      weft.load,
      support.write(support.folder() .. "/a.safetensors", string.char(#header) .. ("\0"):rep(7) .. header .. "1234")
    )
  end)
end)

describe("images", function()
  it("go to and from Pillow, with 8 and 16 bits", function()
    local folder, generator = support.folder(), weft.generator(1)
    local colour, deep = (generator:rand(7, 9, 3) * 256):to "u8", (generator:rand(7, 9) * 65536):to "u16"
    weft.save(folder .. "/colour.png", colour)
    weft.save(folder .. "/deep.png", deep)
    support.python(
      folder,
      [[
import numpy as np
from PIL import Image
for name in ("colour", "deep"):
    image = Image.open(name + ".png")
    np.save(name, np.array(image))
    image.save(name + "_again.png")
ramp = np.tile(np.arange(0, 256, 4, dtype="u1"), (32, 1))
Image.fromarray(ramp).convert("RGB").save("ramp.jpg", quality=95, progressive=True)
]]
    )
    near(
      { colour:totable(), deep:totable() },
      { weft.load(folder .. "/colour.npy"):totable(), weft.load(folder .. "/deep.npy"):totable() }
    )
    assert.same({ "u8", colour:totable() }, loaded(folder .. "/colour_again.png"))
    assert.same({ "u16", deep:unsqueeze(3):totable() }, loaded(folder .. "/deep_again.png"))
    local error_of_ramp = weft.load(folder .. "/ramp.jpg") - weft.range(0, 252, { step = 4 }):unsqueeze(2)
    assert.is_true(error_of_ramp:abs():max():item() <= 3)
    fails("cut off", weft.load, support.write(folder .. "/cut.jpg", support.read(folder .. "/ramp.jpg"):sub(1, -30)))
  end)
end)

describe("damaged files", function()
  it("are refused by name when their header contradicts itself", function()
    local function refuses(reason, header, data)
      local path = support.folder() .. "/a.safetensors"
      support.write(path, string.char(#header) .. ("\0"):rep(7) .. header .. data)
      fails("a.safetensors is damaged: " .. reason, weft.load, path)
    end
    local entry = '{"dtype":"U8","shape":[1],"data_offsets":[0,1]}'
    refuses("two tensors overlap", ('{"a":%s,"b":%s}'):format(entry, entry), "12")
    refuses("it names 'a' twice", '{"__metadata__":{"a":"1","a":"2"}}', "")
    refuses("its metadata 'a' is not text", '{"__metadata__":{"a":[1]}}', "")
  end)

  for _, extension in ipairs { "npy", "safetensors", "png" } do
    it("of type ." .. extension .. " are refused by name when cut, and never crash", function()
      local path, image = support.folder() .. "/file." .. extension, sample "u8"
      weft.save(path, extension == "safetensors" and { x = image } or image)
      local whole, generator = support.read(path), weft.generator(1)
      for length = 0, #whole - 1 do
        fails(path, weft.load, support.write(path, whole:sub(1, length)))
        local changed = string.char((whole:byte(length + 1) + generator:integer(1, 255)) % 256)
        local ok = pcall(weft.load, support.write(path, whole:sub(1, length) .. changed .. whole:sub(length + 2)))
        assert.is_false(ok and extension == "png")
      end
    end)
  end
end)

describe("writing", function()
  it("leaves the earlier file whole, and nothing else, when the disk refuses", function()
    local folder = support.folder()
    weft.save(folder .. "/x.npy", weft.tensor { 1, 2 })
    local script =
      support.write(support.folder() .. "/save.lua", 'local weft = require "weft"; weft.save(..., weft.ones(1e6))')
    local output = support.shell(
      ("trap '' XFSZ; ulimit -f 100; %s bin/weft run %s %s/x.npy"):format(support.interpreter, script, folder)
    )
    assert.matches("cannot write .*x.npy", output)
    assert.same({ "f32", { 1, 2 } }, loaded(folder .. "/x.npy"))
    assert.equal("x.npy\n", (support.shell("ls -A " .. folder)))
  end)

  it("keeps JSON numbers exact", function()
    local path, numbers =
      support.folder() .. "/a.json", (weft.generator(1):randn(300, support.F64) * 40):exp():totable()
    weft.write_json(path, { numbers = numbers, nested = { text = 'a\t"b": c', flag = false, missing = 0 / 0 } })
    assert.same({ numbers = numbers, nested = { text = 'a\t"b": c', flag = false } }, weft.read_json(path))
    fails("a.json:2: not valid JSON", weft.read_json, support.write(path, '{"a": 1,\n "b": 0,5}'))
  end)
end)
