local support = require "spec.support"
local weft = require "weft"

local data, fails, near, nn = weft.data, support.fails, support.near, weft.nn

local function numbered(count)
  local x = weft.range(1, count)
  return data.set { x = x, name = x:totable(), group = (x / 4):ceil() }
end

describe("data sets", function()
  it("give every sample once an epoch, with its fields together", function()
    local seen, sizes = {}, {}
    for batch, size in numbered(10):batches { size = 4, shuffle = true, seed = 1 } do
      assert.same(batch.name, batch.x:totable())
      seen[#seen + 1], sizes[#sizes + 1] = batch.x, size
    end
    assert.same({ 4, 4, 2 }, sizes)
    assert.is_not.same(weft.range(1, 10):totable(), weft.concat(seen):totable())
    assert.same(weft.range(1, 10):totable(), weft.concat(seen):sort():totable())
  end)

  it("split into disjoint parts by seed, and keep groups whole", function()
    local parts = { numbered(20):split { 0.7, 0.15, 0.15, seed = 1 } }
    assert.same({ 14, 3, 3 }, { parts[1]:size(), parts[2]:size(), parts[3]:size() })
    assert.same(weft.range(1, 20):totable(), data.concat(parts).x:sort():totable())
    assert.same(parts[1].name, numbered(20):split({ 0.7, 0.15, 0.15, seed = 1 }).name)
    local large, small = numbered(20):split { 0.99, 0.01, by = "group" }
    assert.same({ 4, false }, { small:size(), large.group:unsqueeze(2):eq(small.group):any() })
    assert.equal(3, numbered(20):sample(3):size())
  end)

  it("name what does not fit", function()
    fails("y has 2 samples, but x has 3", data.set, { x = weft.ones(3), y = weft.ones(2) })
    fails("must add up to 1", numbered(5).split, numbered(5), { 0.5, 0.2 })
    fails("same fields", data.concat, { numbered(1), data.set { x = { 1 } } })
  end)
end)

describe("augmentation", function()
  local images = weft.generator(1):rand(16, 5, 6, 1)

  it("flips labels along, and keeps slopes the slopes of the flipped image", function()
    local function slopes(x)
      local inner = { 2, -2 }
      return weft.concat({
        x:slice({}, inner, { 3 }) - x:slice({}, inner, { 1, -3 }),
        x:slice({}, { 3 }, inner) - x:slice({}, { 1, -3 }, inner),
      }, 4)
    end
    local batch = { image = images:slice({}, { 2, -2 }, { 2, -2 }), slopes = slopes(images) }
    local flipped = data.flip { fields = { "image", "slopes" }, negate = { slopes = { x = { 1 }, y = { 2 } } } }(
      batch,
      weft.generator(2)
    )
    local whole = data.flip { fields = { "image", "mask" } }(
      { image = images, mask = images:squeeze(4):gt(0.5) },
      weft.generator(2)
    )
    near(slopes(whole.image), flipped.slopes)
    assert.same(whole.image:squeeze(4):gt(0.5):totable(), whole.mask:totable())
    local changed = whole.image:ne(images):max({ 2, 3, 4 }):sum():item()
    assert.is_true(changed > 4 and changed < 16)
  end)

  it("crops and occludes the same place in every field", function()
    local cropped = data.crop { fields = { "a", "b" }, size = { 2, 3 } } { a = images, b = images:squeeze(4) * 2 }
    assert.same({ 16, 2, 3, 1 }, cropped.a:shape())
    near(cropped.a * 2, cropped.b)
    local covered = data.occlude { fields = { "a", "b" }, size = 3, value = -1 } { a = images, b = images:squeeze(4) }
    near(covered.a, covered.b)
    local counts = covered.a:eq(-1):sum { 2, 3, 4 }
    assert.is_true(counts:ge(1):both(counts:le(9)):all())
  end)

  it("adds noise of the stated size, and leaves the batch itself alone", function()
    local batch = { x = weft.full({ 1e5 }, 10) }
    near(0.5, data.noise { fields = { "x" }, deviation = 0.05, relative = true }(batch).x:std(), 0.01)
    assert.is_true(batch.x:eq(10):all())
  end)
end)

describe("weft.train", function()
  local x = weft.generator(1):rand(200, 1)
  local line = data.set { x = x, y = 3 * x - 1 }
  local function train(options)
    weft.seed(1)
    local model = nn.dense(1, 1)
    local history = weft.train(require("weft.util").merge({
      model = model,
      data = line,
      epochs = 40,
      progress = false,
      optimizer = weft.optim.adam(model:parameters(), { rate = 0.2, schedule = weft.optim.cosine() }),
      loss = function(net, batch)
        return nn.mse(net(batch.x), batch.y)
      end,
    }, options))
    return model, history
  end

  it("fits a line, and repeats exactly with the seed", function()
    local model, history = train {}
    near({ 3, -1 }, { model.weight:item(), model.bias:item() }, 1e-3)
    assert.equal(history.loss[41], select(2, train {}).loss[41])
    assert.is_false(model.training)
  end)

  it("starts the schedule again for an optimiser that is used twice", function()
    local model = nn.dense(1, 1)
    local optimizer = weft.optim.adam(model:parameters(), { rate = 0.2, schedule = weft.optim.cosine() })
    train { model = model, optimizer = optimizer }
    train { model = model, optimizer = optimizer, data = line:with { y = x } }
    near(1, model.weight, 1e-3)
  end)

  it("ends at the epoch that validated best, and stops when patience runs out", function()
    local other = data.set { x = x, y = x }
    local model, history = train { validation = other, patience = 3 }
    assert.equal(history.best_epoch + 4, #history.epoch)
    near(weft.tensor(history.validation_loss):min(), nn.mse(model(x), x), 1e-6)
  end)

  it("keeps the starting model if training only lowers the score", function()
    local model, history = train {
      validation = line,
      score = function(net)
        return nn.mse(net(x), line.y):item()
      end,
    }
    assert.same({ 0, 0 }, { history.best_epoch, model.bias:item() })
  end)

  it("reports progress with the time left", function()
    local script = support.write(
      support.folder() .. "/bar.lua",
      [[
      local bar = require("weft").progress("work", 4)
      bar.started, bar.shown = bar.started - 30, bar.shown - 30
      bar:update(1, "loss 2")
    ]]
    )
    assert.equal("work  25%  1:30 left  loss 2\n", (support.weft("run " .. script)))
  end)
end)
