local camera = require "weft.thermal.camera"
local laboratory = require "weft.thermal.laboratory"
local process = require "weft.thermal.process"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, thermal = support.fails, support.near, weft.thermal

-- An experiment that follows the model of Eq. 3 exactly, with the given quality.
local function ideal_experiment(quality, resistance)
  local stamping = {
    size = 0.207,
    material = thermal.material "PPGF",
    thickness = 2.3e-3,
    polygon = { { 0.05, 0.04 }, { 0.15, 0.04 }, { 0.15, 0.17 }, { 0.05, 0.17 } },
    mould_temperature = 30,
    quality = quality,
    resistance = resistance,
  }
  local times, initial = weft.range(0, 17), weft.linspace(125, 135, 65):expand(65, 65)
  local frames =
    process.simulate(stamping, initial, { times = times:totable(), heights = { 1 } }).temperature:squeeze(2)
  return util.merge(
    stamping,
    { name = "ideal", origin = "synthetic", material = "PPGF", frames = frames, times = times:to "f64" - 2 }
  )
end

describe("registration", function()
  it("finds the sheet, the mould, the contact and the clamps of stand-in recordings", function()
    local results = laboratory.each(
      { counts = { 1, 1 }, grid = 65, seed = 3, progress = false },
      function(recording, truth)
        local experiment = thermal.register(recording)
        local found = experiment.found
        assert.is_true((weft.tensor(found.corners) - truth.corners):abs():max():item() < 1)
        assert.is_true((weft.tensor(found.mould_place) - truth.mould_place):abs():lt({ 2e-3, 2e-3, 2 }):all())
        assert.near(truth.contact_time, found.contact_time, 0.35)
        assert.near(truth.logger_contact_time, found.logger_contact_time, 0.35)
        assert.near(truth.stamping.mould_temperature, experiment.mould_temperature, 0.1)
        local masked = experiment.frames[1]:is_nan()
        assert.same(
          { true, true, false },
          { masked:get(33, 1), masked:get(33, 65), masked:slice({}, { 10, 55 }):any() }
        )
        return true
      end
    )
    assert.equal(2, #results)
  end)

  it("corrects the emissivity, and masks saturated pixels", function()
    local function radiance(celsius)
      return 1 / (math.exp(0.01438777 / (4e-6 * (celsius + 273.15))) - 1)
    end
    local seen = 0.01438777 / (4e-6 * math.log(1 + 1 / (0.8 * radiance(200) + 0.2 * radiance(25)))) - 273.15
    near(
      200,
      camera.correct_emissivity(
        weft.tensor(seen, support.F64),
        { camera = 1, sheet = 0.8, wavelength = 4e-6, reflected = 25 }
      ),
      1e-9
    )
    local frames = weft.generator(1):rand(2, 20, 20) * 200
    assert.is_false(camera.mask_saturated(frames):is_nan():any())
    assert.same(frames:ge(150):totable(), camera.mask_saturated(frames:minimum(150)):is_nan():totable())
  end)
end)

describe("another material on a hot mould", function()
  local material = { conductivity = 0.65, density = 1560, heat_capacity = 1400, emissivity = 0.9, thickness = 3e-3 }
  local mould = { { 0.04, 0.04 }, { 0.16, 0.04 }, { 0.16, 0.1 }, { 0.1, 0.1 }, { 0.1, 0.16 }, { 0.04, 0.16 } }
  local air, times = process.AIR, weft.range(0, 17, { step = 0.5 })
  local frames = thermal
    .simulate({
      size = { 0.2, 0.2 },
      material = material,
      initial = weft.full({ 33, 33 }, 380),
      stages = {
        { duration = 2, top = air, bottom = air },
        { duration = 15, top = air, bottom = { h = 700, temperature = 180, polygon = mould, elsewhere = air } },
      },
      times = times,
      heights = { 1 },
    }).temperature
    :squeeze(2)
  local function register(changes)
    local setup = { material = material, mould = mould, mould_temperature = 180, sheet_size = 0.2, square = 0.2 }
    setup.grid, setup.corners = 33, camera.outline { 32, 32 }
    return thermal.register { name = "PEEK", frames = frames, times = times, setup = util.merge(setup, changes) }
  end

  it("says so if a frame is saturated all over", function()
    fails("PEEK: every pixel of the sheet is saturated", register, { saturation = 375 })
    fails("give a higher saturation", register)
  end)

  it("is simulated at the temperature of that mould", function()
    local experiment = register { saturation = 500 }
    local sheets, flat = thermal.fit_sheets { experiment }, weft.ones(1, 17, 17)
    assert.near(700, 1 / sheets[1].resistance[2], 70)
    local function moulds(changes)
      local options = { sheets = sheets, like = experiment, count = 4, temperature = flat, quality = flat }
      return weft.tensor(thermal.campaign(util.merge(options, { progress = false }, changes)).mould_temperature)
    end
    assert.is_true((moulds() - 180):abs():le(5):all())
    near({ 150, 150, 150, 150 }, moulds { mould_temperature = 150 })
  end)
end)

describe("a folder of experiments", function()
  local folder = support.folder() .. "/lab"
  local options = { counts = { 0, 1 }, grid = 33, seed = 1, progress = false }
  thermal.write_example(folder, options)

  it("gives what the recordings themselves give", function()
    local read, direct = thermal.read_experiments(folder)[1], thermal.stand_in(options)[1]
    assert.same({ "PPGF-1", "synthetic", "PPGF" }, { read.name, read.origin, read.material })
    near(direct.frames, read.frames, 1e-3)
    near(direct.log.times, read.log.times, 2e-3)
    near(direct.times, read.times, 0.05)
  end)

  it("takes stated values in place of found ones, and names what is wrong", function()
    local function read_with(changes)
      weft.write_json(folder .. "/PPGF-1/setup.json", util.merge({ material = "PPGF" }, changes))
      return thermal.read_experiments(folder)[1]
    end
    local stated = read_with {
      contact_time = 2.5,
      mould_place = { 0.1, 0.1 },
      mould_temperature = 40,
      masks = { { 0, 0, 0.1, 0.01 } },
    }
    near({ -2.5, 40, 0.0625 }, { stated.times[1], stated.mould_temperature, stated.polygon[1][1] })
    assert.is_true(stated.frames:slice({}, 1, { 1, 15 }):is_nan():all())
    fails("did you mean 'thickness'?", read_with, { thicknes = 1 })
    fails("all are in metres", read_with, { thickness = 2.3 })
    fails("check frames.frame_rate", read_with, { frames = { frame_rate = 4 } })
    fails("masks must be", read_with, { masks = { { 10, 10, 50, 50 } } })
    fails("mould_place must be", read_with, { mould_place = { 73, 115 } })
    fails("contact_time must", read_with, { contact_time = 36002.8 })
    fails("is its outline mirrored", read_with, { mould = { { 0, 0 }, { 0.03, 0 }, { 0.03, 0.03 }, { 0, 0.03 } } })
    fails("holds no experiments", thermal.read_experiments, support.folder())
  end)
end)

describe("the thermocouples' rise", function()
  it("is found past a spike, a gap and a channel that is not on the mould", function()
    local times = weft.range(0, 20, { step = 0.25, dtype = "f64" })
    local mould = 30 + 3 * (times - 4):relu():sqrt()
    local channels = weft.stack({ mould:clone():set(7, 900), mould:clone():set({ 10, -1 }, 0 / 0), 0 * times + 21 }, 2)
    near({ 4, 30 }, { require("weft.thermal.events").find_rise("a", { times = times, temperatures = channels }) }, 0.07)
  end)
end)

describe("contact", function()
  local step = weft.range(1, 91):gt(45):to("f32"):unsqueeze(2):expand(91, 59)

  it("quality spans 0 to 1, and the fit finds A and B", function()
    local experiment = ideal_experiment(step, { 0.005, 6e-4 })
    local quality, uniform = thermal.contact_quality(experiment)
    assert.is_false(uniform)
    near({ 0, 1 }, { quality:slice({ 1, 35 }):min():item(), quality:slice({ 56, 91 }):max():item() }, 0.02)
    local sheets = thermal.fit_sheets { ideal_experiment(step, { 0.005, 6e-4 }) }
    support.within_share(0.0056, sheets[1].resistance[1] + sheets[1].resistance[2], 0.1)
    assert.is_true(sheets[1].fit_error < 2)
  end)

  it("that is uniform is not stretched, and gets its own resistance", function()
    local experiment = ideal_experiment(weft.ones(91, 59), { 0, 0.003 })
    assert.is_true(select(2, thermal.contact_quality(experiment)))
    local cases = thermal.cases({ experiment }, { { material = "PPGF", resistance = { 0.007, 1e-4 } } })
    support.within_share(1 / 0.003, cases.contact[1]:get(33, 33, 3), 0.02)
  end)
end)

describe("holding experiments out", function()
  it("leaves each out in exactly one fold, and keeps some of every material", function()
    local experiments, counts, varied =
      {}, {}, ideal_experiment(weft.linspace(0, 1, 59):expand(91, 59), { 0.005, 1e-4 })
    for number = 1, 10 do
      experiments[number] = util.merge(varied, { material = number <= 6 and "PA66GF" or "PPGF" })
    end
    experiments[11] = ideal_experiment(weft.ones(91, 59), { 0, 0.003 })
    for fold = 1, 4 do
      local fitted, held_out = thermal.hold_out(experiments, { fold = fold })
      assert.same({ 11, "PA66GF", "PPGF" }, { #fitted + #held_out, fitted[1].material, fitted[#fitted].material })
      for _, experiment in ipairs(held_out) do
        counts[experiment] = (counts[experiment] or 0) + 1
      end
    end
    for number, experiment in ipairs(experiments) do
      assert.equal(number <= 10 and 1 or nil, counts[experiment])
    end
    local steel = { name = "PPGF", conductivity = 45, density = 7850, heat_capacity = 475 }
    fails("give each its own name", thermal.hold_out, { varied, util.merge(varied, { material = steel }) })
  end)
end)
