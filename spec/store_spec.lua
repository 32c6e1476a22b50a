local support = require "spec.support"
local weft = require "weft"

local data, fails, near = weft.data, support.fails, support.near

-- Sample k is known from k alone, with a list field that holds tensors and numbers which JSON lacks.
local function make(first, count)
  local numbers, notes = weft.range(first, first + count - 1):to "i64", {}
  for place, number in ipairs(numbers:totable()) do
    notes[place] = { "item " .. number, far = 1 / 0, ramp = weft.zeros(number % 3) + number, [7] = false }
  end
  return data.set { number = numbers, image = numbers:to "f32":reshape(-1, 1, 1) * weft.ones(2, 3), note = notes }
end

local function generate(store, changes)
  local options = { store = store, count = 23, shard_size = 5, make = make, settings = { a = 1 }, progress = false }
  return data.generate(require("weft.util").merge(options, changes))
end

local function assert_samples(numbers, batch)
  assert.same(numbers, batch.number:totable())
  for place, number in ipairs(numbers) do
    near(weft.full({ 2, 3 }, number), batch.image[place])
    local note = batch.note[place]
    assert.same({ "item " .. number, 1 / 0, false }, { note[1], note.far, note[7] })
    near(weft.zeros(number % 3) + number, note.ramp)
  end
end

describe("a stored data set", function()
  local folder = support.folder()
  local stored, in_memory = generate(folder), make(1, 23)

  it("gives the samples that were made, in any order, and through any view", function()
    local generator = weft.generator(5)
    local function view(set, seed)
      local part = select(2, set:split { 0.3, 0.7, seed = seed })
      return data.concat({ part, in_memory:subset { 4, 2 }, set:sample(6, { seed = seed }) }):sample(17, { seed = 1 })
    end
    for seed = 1, 5 do
      local positions = (generator:rand(9) * 17):floor():add(1):totable()
      assert_samples(view(in_memory, seed):batch(positions).number:totable(), view(stored, seed):batch(positions))
    end
    assert_samples({ 4, 5, 6, 7, 23, 23 }, stored:batch { 4, 5, 6, 7, -1, 23 })
    assert_samples({}, stored:batch {})
    fails("no sample 24 among 23", stored.batch, stored, { 24 })
  end)

  it("stays on disk until a whole field is asked for", function()
    local opened = data.open(folder):with { extra = weft.range(1, 23) }
    assert.matches("image: on disk", tostring(opened:split { 0.5, 0.5 }))
    assert.same({ 23, 2, 3 }, opened.image:shape())
    assert.matches("image: f32.*note: on disk", tostring(opened))
    assert.equal(9, opened:batch({ 9 }).extra:item())
    assert_samples(in_memory.number:totable(), opened.fields)
  end)

  it("is the same file for file when jobs share it out, and makes only what is missing", function()
    local shared, made = support.folder(), {}
    assert.is_nil(generate { folder = shared, shard = "2/2" })
    fails("shard-000001.safetensors is missing", data.open, shared)
    generate(shared, {
      make = function(first, count)
        made[#made + 1] = first
        return make(first, count)
      end,
    })
    assert.same({ 1, 11, 21 }, made)
    assert.equal(0, select(2, support.shell(("diff -r %s %s"):format(folder, shared))))
    fails("such as 3/8", generate, { folder = shared, shard = "0/2" })
  end)

  it("is never reused for other parameters", function()
    fails("settings.a is 1 there, and 2 here", generate, folder, { settings = { a = 2 } })
    fails("count is 23 there, and 24 here", generate, folder, { count = 24 })
    fails("cannot hold a function", generate, support.folder(), { settings = { law = math.exp } })
    fails("must not draw from the default generator", generate, support.folder(), {
      make = function(_, count)
        return data.set { x = weft.rand(count) }
      end,
    })
    local other = support.folder()
    generate(other, { settings = { a = weft.ones(2) } })
    fails("other parameters", generate, other, { settings = { a = weft.zeros(2) } })
    support.write(other .. "/shard-000002.safetensors", support.read(folder .. "/shard-000002.safetensors"))
    fails("shard-000002.safetensors belongs to another campaign", data.open, other)
  end)

  it("refuses a shard by name, wherever one bit of it is wrong", function()
    local copy, generator = support.folder(), weft.generator(1)
    local in_use, path = generate(copy, { count = 5 }), copy .. "/shard-000001.safetensors"
    local whole = support.read(path)
    for _ = 1, 40 do
      local at = generator:integer(1, #whole)
      local byte = whole:byte(at)
      support.write(path, whole:sub(1, at - 1) .. string.char(byte + 1 - 2 * (byte % 2)) .. whole:sub(at + 1))
      local opened, found = pcall(data.open, copy)
      if opened then -- only a change to the checksum's own name, or to padding, passes
        assert_samples({ 1, 2, 3, 4, 5 }, found.fields)
      else
        assert.matches("shard-000001.safetensors", found, 1, true)
      end
    end
    support.write(path, whole:sub(1, -9))
    fails("shard-000001.safetensors is cut off", data.open, copy)
    fails("was changed or removed while it was in use", in_use.batch, in_use, { 1 })
  end)

  it("reads rows that are large enough to be mapped", function()
    local values = weft.generator(2):rand(3, 20001)
    local large = generate(support.folder(), {
      count = 3,
      make = function()
        return data.set { x = values }
      end,
    })
    assert.is_true(large:batch({ 3, 2 }).x:eq(values:take(1, { 3, 2 })):all())
  end)
end)
