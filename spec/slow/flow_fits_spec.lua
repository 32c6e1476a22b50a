local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local rtm, F64 = weft.rtm, support.F64

local metrics_of = support.metrics_of

describe("a fit to pressure sensors", function()
  local folder, positions, lines = support.folder(), {}, { "column,x_m,y_m" }
  for sensor = 1, 9 do
    positions[sensor] = { 0.05 + 0.1 * ((sensor - 1) % 3), 0.05 + 0.1 * math.floor((sensor - 1) / 3) }
    lines[sensor + 1] = ("%d,%g,%g"):format(sensor + 2, positions[sensor][1], positions[sensor][2])
  end
  local sensors = support.write(folder .. "/sensors.csv", table.concat(lines, "\n"))
  local fine = rtm.line_plate { size = { 0.3, 0.3 }, cells = 45 }
  local ones = weft.ones(45, 45, F64)
  local preform = { mobility = 6e-9 * ones, porosity = ones, anisotropy = 1, gaps = weft.zeros(2, 45, F64) }
  preform.mobility:set({ 1, 15 }, { 4, 24 }, 2e-9)
  local log = fine:log(preform, {
    positions = weft.tensor(positions, F64),
    mobility = 6e-9,
    pressure = 1e5,
    rows = 300,
    generator = weft.generator(1),
  })

  local function write_log(name, pascals)
    local rows = weft.concat({ log.inlet:unsqueeze(2), log.pressures }, 2):pad(1, 25, 0) / pascals
    rows:set({ 100, 140 }, 4, 0 / 0) -- a sensor drops out for a while
    local text = util.map(rows:totable(), function(row, number)
      return (log.times[2] * number .. "," .. table.concat(row, ",")):gsub("%-?nan", "")
    end)
    return support.write(folder .. "/" .. name, table.concat(text, "\n"))
  end

  it("rtm/sensors finds a slow patch, and predicts sensors that it has not seen", function()
    local metrics, out, output = metrics_of("rtm/sensors log=%s sensors=%s", write_log("atm.csv", 101325), sensors)
    assert.matches("taken as atm", output)
    assert.is_true(metrics.held_out_rms_pa < 0.8 * metrics.uniform_rms_pa)
    local map = weft.load(out .. "/map.safetensors")
    local inside, outside = map.mobility:slice({ 2, 7 }, { 5, 14 }), map.mobility:slice({ 14, 22 }, { 5, 14 })
    assert.is_true(inside:median():item() < 0.6 * outside:median():item())
    assert.is_true(map.low:lt(map.mobility):both(map.mobility:lt(map.high)):all())
  end)

  it("asks for a unit that it cannot tell, and names a sensor outside the plate", function()
    support.fails("give unit", rtm.read_pressure_log, { log = write_log("kpa.csv", 1e3), sensors = sensors })
    local narrow = rtm.line_plate { size = { 0.3, 0.2 } }
    support.fails("sensor at (0.05, 0.25) m lies outside", narrow.fit, narrow, log)
  end)

  it("rtm/sensor_study finds intervals that hold the truth, and are narrower than the prior", function()
    local metrics = metrics_of("rtm/sensor_study sensors=%s plates=3", sensors)
    assert.near(0.88, metrics.coverage, 0.1)
    assert.is_true(metrics.width_over_prior < 0.85 and metrics.log_error < metrics.uniform_log_error)
  end)

  it("rtm/sensor_net learns more as the front advances, and its file answers a running log", function()
    local metrics, out = metrics_of("rtm/sensor_net sensors=%s mobility=6e-9 simulations=900 epochs=15", sensors)
    assert.is_true(metrics.stages[5].log_rms < 0.92 * metrics.stages[1].log_rms)
    local model, rows = weft.nn.load(out .. "/model.safetensors"), { 1, 80 }
    local so_far =
      { times = log.times:slice(rows), inlet = log.inlet:slice(rows), pressures = log.pressures:slice(rows) }
    local shares = model:shares(util.merge(so_far, { positions = log.positions }))
    assert.equal(6 * 9, shares:is_finite():sum():item())
    assert.same({ 1, 24, 30, 2 }, model:predict(shares:unsqueeze(1)):shape())
  end)
end)

describe("field data: rtm/sensors", function()
  local check = support.field_data and it or pending
  check("predicts left-out sensors of a measured injection far better than a uniform plate", function()
    local logs = support.field_data .. "/rtm_pressures"
    local metrics = metrics_of("rtm/sensors log=%s/circular.data sensors=%s/sensors.csv", logs, logs)
    assert.is_true(metrics.held_out_rms_pa <= 0.55 * metrics.uniform_rms_pa)
  end)
end)

describe("a fit to a flow front", function()
  local rig = rtm.rig(support.small_rig())
  local patch = { x = -0.045, y = 0.01, width = 0.04, height = 0.04, vf = 0.58 }
  local runs = rtm.simulate { rig = rig, layups = { { patches = { patch } }, {} }, seed = 1 }
  local labels = rtm.labels(runs)
  local function refined(from, position, start)
    local fit = rtm.front_fit(from, position, start)
    local optimizer, misfit = weft.optim.lbfgs(fit.parameters), nil
    for _ = 1, 2 do
      optimizer:minimize(function()
        return fit:loss()
      end, { steps = 20 })
      misfit = fit:check()
    end
    return misfit, fit
  end

  it("agrees with the campaign's simulator, at a round inlet and at an edge", function()
    assert.is_true(rtm.front_fit(runs, 2, labels[2]).first_misfit < 0.04) -- this inlet spans only four pixels
    local edged = rtm.simulate {
      rig = util.merge(support.small_rig(), { inlet = { edge = "top", pressure = 1e5 } }),
      layups = { {} },
    }
    assert.is_true(rtm.front_fit(edged, 1, labels[2]).first_misfit < 0.01)
  end)

  it("corrects wrong values, but leaves a missed patch as misfit", function()
    local misfit, fit = refined(runs, 1, labels[1] * weft.where(runs.region[1]:gt(0):unsqueeze(3), { 1, 0.4, 0.4 }, 1))
    assert.is_true(misfit < fit.first_misfit / 2 and misfit < 0.03)
    assert.is_true(refined(runs, 1, labels[2]) > 2 * misfit)
  end)

  it("never counts a pixel that was hidden or completed", function()
    local completed = weft.rand(runs.arrival:shape()):lt(0.3)
    local hidden = runs:with { arrival = weft.where(completed, 0 / 0, runs.arrival) }
    local invented = runs:with { arrival = weft.where(completed, 1e3, runs.arrival), completed = completed }
    assert.equal((refined(hidden, 1, labels[1])), (refined(invented, 1, labels[1])))
  end)

  it("rtm/refine lowers the misfit of a network's maps, and keeps their IoU", function()
    local folder, model = support.folder(), rtm.unet { rig = rig, width = 4 }
    local data = rtm.campaign { rig = rig, count = 48, seed = 1, patches = 1, progress = false }
    weft.train { model = model, loss = model.loss, data = data, epochs = 8, batch_size = 8, progress = false }
    weft.nn.save(folder .. "/model.safetensors", model)
    rtm.write_runs(folder .. "/runs", data:subset { 1, 2 })
    local metrics = metrics_of("rtm/refine model=%s/model.safetensors runs=%s/runs labels=true", folder, folder)
    assert.is_true(metrics.misfit_after < 0.9 * metrics.misfit_before)
    assert.equal(metrics.iou_before, metrics.iou_after)
  end)
end)
