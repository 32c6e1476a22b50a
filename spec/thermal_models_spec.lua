local losses = require "weft.thermal.losses"
local small = require "spec.support.thermal_cases"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, thermal = support.fails, support.near, weft.thermal
local campaign, waves = small.campaign, small.waves

describe("the VAE", function()
  it("has the sizes of the paper's tables", function()
    assert.same(
      { 2435729, 12 * 8 * 128 },
      { thermal.vae(161, 161):parameter_count(), thermal.vae(91, 59).decoder[1].weight:size(2) }
    )
  end)

  it("learns a few images, samples new ones, and interpolates", function()
    weft.seed(1)
    local images = waves(5, 16, 16)
    local model = thermal.train_vae(images, { steps = 200, progress = false })
    local measured = thermal.diversity(model, images)
    assert.is_true(measured.diversity > 0.4 and measured.novelty > 0.05 and measured.reconstruction < 0.4)
    near(model:predict(images:slice { 1, 2 }), model:interpolate(images[1], images[2], 4):take(1, { 1, 4 }), 1e-4)
    fails("the samples collapsed", thermal.train_vae, images, { steps = 1, progress = false })
  end)
end)

describe("the thermal campaign", function()
  local cases = campaign {}

  it("has the paper's times and heights, and depends on its seed alone", function()
    assert.same(
      { 20, { 5, 33, 33 }, { 11, 5, 33, 33 } },
      { cases:size(), cases.frames[1]:shape(), cases.temperature[1]:shape() }
    )
    near(cases.frames[1][5], cases.temperature[1]:slice(1, 5), 0)
    near(cases.temperature[20], campaign({}).temperature[20], 0)
    local vf_effect = weft.tensor(cases.actual):select(2, 1) / weft.tensor(cases.nominal):select(2, 1)
    assert.is_true(vf_effect:std():item() > 0.005 and (vf_effect - 1):abs():max():item() < 0.04)
  end)

  it("is the same from a store, which refuses other patterns", function()
    local store, small_one = support.folder(), campaign { count = 5 }
    for _ = 1, 2 do
      local kept = campaign { count = 5, store = store }
      near(small_one.temperature[10], kept.temperature[10], 0)
      assert.same({ small_one.name, small_one.polygon, "synthetic" }, { kept.name, kept.polygon, kept.info.origin })
    end
    fails("other parameters", campaign, { count = 5, store = store, quality = 1 - waves(8, 91, 59) })
  end)

  it("takes a user's own material, which radiates", function()
    local own = {
      name = "CF",
      conductivity = 0.6,
      in_plane_conductivity = 4,
      density = 1550,
      heat_capacity = 1100,
      emissivity = 0.8,
    }
    local wide = campaign {
      sheets = { { material = own, thickness = 3e-3, temperature = 300, resistance = { 0, 1e-3 } } },
      count = 1,
      preset = "radiating",
    }
    assert.same({ 0.6, 1550 * 1100, 4, 0.8 }, wide.nominal[1])
    near(wide.temperature[1][1], thermal.predict(thermal.local_net(), wide, 1, { times = { 0 } }), 5e-4)
  end)
end)

describe("models of temperature", function()
  local _, test = campaign({}):split { 0.8, 0.2, seed = 1 }

  local function probe_of(model)
    return losses.probe(model, test:batch { 1, 4 }, 2, { generator = weft.generator(1), focus = 0.5 })
  end

  it("local_net starts at the right temperature for any weights and any number of frames", function()
    local model = thermal.local_net()
    model.net[#model.net].weight:detach():set(weft.randn(64, 2))
    local known = campaign { count = 1, vf_spread = 0 }
    for frames = 1, 5 do
      assert.is_true(
        (thermal.predict(model, known, 1, { times = { 0 }, frames = frames }) - known.temperature[1][1])
          :abs()
          :max()
          :item() < 0.05
      )
    end
  end)

  for _, on_nodes in ipairs { false, true } do
    it(
      "have no residual for an exact solution, with sideways terms by " .. (on_nodes and "differences" or "jets"),
      function()
        local function exact(_, batch, pixels)
          local by_case = require("weft.thermal.points").by_case
          local through, capacity = weft.pinn.columns(by_case(batch.actual, pixels))
          local wave, across = math.pi / by_case(batch.thickness, pixels), 2 * math.pi / 0.207
          return function(points)
            local x, _, z, t = weft.pinn.columns(points)
            -- The second term decays sideways only, so slowly that it needs a large amplitude to count.
            return 50 * (z * wave):cos() * (t * (-wave:square() * through / capacity)):exp()
              + 1e3 * (x * across):cos() * (t * (-(across ^ 2) * through / capacity)):exp()
          end
        end
        local residual =
          losses.collocation(probe_of(setmetatable({ on_nodes = on_nodes }, { __call = exact })), 200, true)
        assert.is_true(residual:abs():max():item() < 0.005)
      end
    )
  end

  it("name what a query lacks", function()
    fails("thermal.local_net: batch", thermal.local_net())
    fails("pixels", thermal.local_net(), test:batch { 1 })
  end)

  it("never see H/4 or 3H/4 after t = 0", function()
    local batch = test:batch { 1 }
    batch.temperature[1] = weft.zeros(11, 5, 33, 33):set({ 2, -1 }, { 2, 4, 2 }, 1e6)
    local probe = losses.probe(thermal.local_net(), batch, 1, { generator = weft.generator(1), focus = 0 })
    for _, errors in pairs(losses.data_errors(probe, { supervised = 999, initial = 999, boundary = 999 })) do
      assert.is_true(errors:abs():max():item() < 300)
    end
  end)

  it("are scored by Eq. 11 to 16", function()
    local model = thermal.local_net()
    local scores = thermal.evaluate(model, test, { frames = 3 })
    local errors = weft.stack(util.map(test.temperature, function(truth, case)
      return (thermal.predict(model, test, case, { frames = 3 }) - truth):abs()
    end))
    near(errors:mean(), scores.mae_c, 1e-5)
    near((100 * errors / weft.stack(test.temperature)):mean(), scores.mape_percent, 1e-5)
    near(errors:mean({ 4, 5 }):sort(1)[2], scores.across_cases.absolute.median, 1e-5) -- the 2nd of 4, not a midpoint
    near(
      errors:select(3, 5):flatten(3):sort():select(3, math.ceil(0.9 * 33 * 33)),
      scores.top_surface.absolute.p90,
      1e-4
    )
    near({ 2, 1, 3 }, weft.metrics.errors(weft.tensor { 1, 9, 3 }, weft.tensor { 0, 0 / 0, 0 }))
  end)
end)

describe("Algorithm 1", function()
  it("needs 18,430 good steps to raise λ to 1, and lowers it by 1% for a bad one", function()
    local control, steps = thermal.algorithm_one { threshold = 1 }, 0
    control:update(2)
    assert.equal(0, control.physics_weight)
    control:update(0)
    assert.equal(1e-8, control.physics_weight)
    while control.physics_weight < 1 do
      control:update(0)
      steps = steps + 1
    end
    control:update(2)
    assert.same({ 18430, 0.99 }, { steps, control.physics_weight })
  end)

  it("follows the paper's rates, and a time scale only shortens it", function()
    local plain, scaled =
      thermal.algorithm_one { threshold = 1 }, thermal.algorithm_one { threshold = 1, time_scale = 50 }
    for step = 1, 5000 do
      plain:update(0)
      if step % 50 == 0 then
        scaled:update(0)
      end
    end
    near(1e-3 * 0.99992 ^ 5000 * 0.9, plain.rate, 1e-15)
    assert.same({ plain.rate, plain.physics_weight }, { scaled.rate, scaled.physics_weight })
  end)
end)
