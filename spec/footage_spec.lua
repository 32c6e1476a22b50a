local core = require "weft.native"
local locate = require "weft.rtm.camera.locate"
local photographs = require "spec.support.photographs"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, rtm = support.fails, support.near, weft.rtm
local RIG = rtm.rig(support.small_rig())
local LAYUP = { patches = { { x = -0.05, y = 0.03, width = 0.04, vf = 0.55 } } }
local TRUTH = rtm.simulate { rig = RIG, layups = { LAYUP }, effects = { ideal_camera = true } }.arrival[1]
local INTERVAL, LAST, SMALL = 9, 10, { size = { 96, 72 }, turn = 5 }
local CAMERA = photographs.camera(RIG, TRUTH, SMALL)

local function rig_with(section, fields)
  local given = support.small_rig()
  given[section] = util.merge(given[section], fields)
  return rtm.rig(given)
end

local function series(options)
  options = util.merge({ numbers = weft.range(0, LAST):totable(), interval = INTERVAL }, options)
  return photographs.save(options.folder or support.folder(), options.camera or CAMERA, options)
end

local function read(folder, options)
  return rtm.read_footage(folder, util.merge({ rig = RIG, fps = 1 / INTERVAL, quiet = true }, options))
end

-- Of the visible pixels that were wet in time, 95% must be within a quarter of the interval between photographs.
local function check_arrival(arrival, truth)
  truth = truth or TRUTH
  local errors = (arrival - truth):masked(truth:lt(LAST * INTERVAL - 10):both(RIG:hidden():eq(0)))
  assert.is_true(errors:abs():lt(INTERVAL / 4):to("f32"):mean():item() > 0.95)
  assert.is_false(arrival:is_finite():both(truth:gt(LAST * INTERVAL + 20)):any())
end

local function corner_error(look, corners)
  local expected = weft.tensor { { -1, -1 }, { 1, -1 }, { 1, 1 }, { -1, 1 } }
    * { RIG.plate.width / 2, RIG.plate.height / 2 }
  local found = util.map(corners, function(corner)
    return photographs.plate_point(RIG, look, corner)
  end)
  return (expected - found):abs():max():item()
end

describe("rtm.read_footage", function()
  local plain = series()

  it("times the front between photographs, and flags what it completes", function()
    local clip = read(plain)
    check_arrival(clip.arrival)
    assert.same({ 0, {} }, { clip.start, clip.warnings })
    near(RIG:hidden(), clip.completed)
    near(RIG:hidden(), clip.arrival:is_nan())
    near(clip.arrival:masked(clip.completed:eq(0)), clip.completed_arrival:masked(clip.completed:eq(0)))
    local under_bar = clip.completed:both(TRUTH:lt(80))
    assert.is_true((clip.completed_arrival - TRUTH):masked(under_bar):abs():lt(INTERVAL / 4):all())
  end)

  it("finds a bright or dark preform at any turn, shift and slant", function()
    local generator = weft.generator(3)
    for case = 1, 4 do
      local look = util.merge(case % 2 == 0 and { dry = { 50, 50, 55 }, surround = { 160, 150, 150 } } or nil, {
        size = { 160, 130 },
        cover = generator:uniform(0.5, 0.6),
        turn = generator:uniform(-40, 40),
        shift = { generator:uniform(-0.05, 0.05), generator:uniform(-0.05, 0.05) },
        tilt = generator:uniform(-0.1, 0.1),
      })
      local picture = photographs.camera(RIG, TRUTH, look)(0)
      local view = assert(locate(picture, { width = 160, height = 130, distortion = { 0, 0 } }, 4 / 3))
      assert.is_true(corner_error(look, view.corners) < RIG.camera.pixel / 5)
    end
  end)

  it("takes corners and a lens distortion from the rig, where no edge shows", function()
    local look, corners = util.merge(SMALL, { distortion = -0.12, surround = { 200, 200, 185 }, cover = 0.85 }), {}
    for number, corner in ipairs { { -0.1, -0.075 }, { 0.1, -0.075 }, { 0.1, 0.075 }, { -0.1, 0.075 } } do
      corners[number] = weft.tensor { 48, 36 }
      for _ = 1, 30 do
        local miss = weft.tensor(corner) - photographs.plate_point(RIG, look, corners[number]:totable())
        corners[number] = corners[number] + 300 * miss
      end
      corners[number] = corners[number]:totable()
    end
    local folder = series { camera = photographs.camera(RIG, TRUTH, look) }
    check_arrival(read(folder, { rig = rig_with("camera", { corners = corners, distortion = { -0.12, 0 } }) }).arrival)
    fails("give its corners as camera.corners", read, folder)
    local whole = read(folder, { allow_unmatched = true })
    assert.same({ { 72, 96 } }, { whole.arrival:shape(), whole.rig })
  end)

  it("is not misled by undyed resin, a passing hand, a black frame or a bar that the rig omits", function()
    local bars = { RIG.camera.hidden[1], { x = 0, y = -0.04, width = 0.3, height = 0.01 } }
    local camera = photographs.camera(
      RIG,
      TRUTH,
      util.merge(SMALL, { size = { 160, 120 }, wet = { 150, 150, 140 }, flicker = 0.12, bars = bars })
    )
    local clip = read(series {
      camera = function(time)
        local picture = camera(time)
        return time == 2 * INTERVAL and picture:set({ 80, 120 }, { 100, 150 }, 70)
          or time == 5 * INTERVAL and picture:set(3)
          or picture
      end,
    })
    assert.is_true(clip.completed[7]:all())
    check_arrival(clip.completed_arrival)
    assert.same({ "dark or covered frames, which were left out: 1" }, clip.warnings)
  end)

  it("dates frames by their numbers, across gaps", function()
    local clip = read(series { numbers = { 0, 1, 2, 3, 5, 6, 8, 9, 10 } })
    near({ 0, 9, 18, 27, 45, 54, 72, 81, 90 }, clip.times, 1e-9)
    assert.matches("dropped frames, by the numbers in the names: 2", clip.warnings[1])
    check_arrival(clip.arrival)
  end)

  it("dates frames by times.csv, or by the stamps in their names", function()
    local listed, stamped, rows = series(), support.folder(), { "File;Time" }
    for number = 0, LAST do
      local seconds = (86400 - 30 + number * INTERVAL) % 86400
      local hour, minute = math.floor(seconds / 3600), math.floor(seconds / 60) % 60
      table.insert(rows, ("frame%d.png;%02d:%02d:%02d"):format(number, hour, minute, seconds % 60))
      local name = ("%s/IMG_202402%d_%02d%02d%02d.png"):format(
        stamped,
        hour > 0 and 28 or 29,
        hour,
        minute,
        seconds % 60
      )
      support.write(name, support.read(("%s/frame%d.png"):format(listed, number)))
    end
    support.write(listed .. "/times.csv", table.concat(rows, "\r\n"))
    for _, folder in ipairs { listed, stamped } do
      near(weft.range(0, LAST) * INTERVAL, rtm.read_footage(folder, { rig = RIG }).times, 1e-9)
    end
  end)

  it("finds the start when the camera ran early or late", function()
    for _, delay in ipairs { -29, 19 } do
      local clip =
        read(series { delay = delay, numbers = weft.range(0, LAST - math.floor(delay / INTERVAL)):totable() })
      assert.near(-delay, clip.start, 1.5)
      check_arrival(weft.where(clip.arrival:gt(LAST * INTERVAL), math.huge, clip.arrival))
    end
    assert.equal(-2, read(plain, { start = -2 }).start)
  end)

  it("follows a line inlet", function()
    local given = support.small_rig()
    given.inlet = { edge = "right", pressure = 1e5 }
    local rig = rtm.rig(given)
    local truth = rtm.simulate { rig = rig, layups = { {} }, effects = { ideal_camera = true } }.arrival[1]
    check_arrival(read(series { camera = photographs.camera(rig, truth, SMALL) }, { rig = rig }).arrival, truth)
  end)

  it("warns of a camera that was knocked", function()
    local knocked = series {
      camera = function(time)
        return time > 40 and CAMERA(time):pad(2, 1, 0):slice({}, { 1, -2 }) or CAMERA(time)
      end,
    }
    assert.matches("moved at 45 s", read(knocked).warnings[1])
  end)

  it("names what is wrong", function()
    fails("give fps", rtm.read_footage, plain, { rig = RIG })
    fails("needs at least 3", read, series { numbers = { 0, 1 } })
    fails("frame9999.png cannot follow frame2.png", read, series { numbers = { 0, 1, 2, 9999 } })
    fails("shows no resin spreading", read, series { delay = -1000, numbers = { 0, 1, 2, 3 } })
    fails("is no folder of photographs, and no video", read, plain .. "/frame1.png")
    local mixed = series { numbers = { 0, 1, 2 } }
    weft.save(mixed .. "/frame3.png", weft.zeros(50, 50):to "u8")
    fails("frame3.png has another size", read, mixed)
    assert.matches("mm from the rig's inlet", read(plain, { rig = rig_with("inlet", { x = 0.03 }) }).warnings[1])
    fails("top left, top right", rig_with, "camera", { corners = { { 0, 0 }, { 9, 0 }, { 0, 9 }, { 9, 9 } } })
    fails("corner 3 must be [x, y]", rig_with, "camera", { corners = { { 0, 0 }, { 9, 0 } } })
    fails("do not suit wetness", core.time_fronts, weft.zeros(2, 3, 3), weft.zeros(3, 4), { 0, 1 })
  end)

  it("serves read_runs, beside arrival images, and adds no field to them", function()
    local folder = support.folder()
    series { folder = folder .. "/a" }
    weft.save(folder .. "/b.png", weft.full({ 30, 40 }, 11):to "u16")
    support.write(folder .. "/runs.csv", "run,pressure_pa,viscosity_pa_s\na,1e5,0.1\nb,1e5,0.1\n")
    local runs, report = rtm.read_runs(folder, { rig = RIG, labels = false, fps = 1 / INTERVAL }), weft.report "Sheets"
    check_arrival(runs.arrival[1])
    assert.same({ "arrival", "name", "pressure", "viscosity" }, util.names(runs.fields))
    rtm.add_contact_sheets(report, runs)
    report:save(folder .. "/report.html")
    assert.equal(1, select(2, support.read(folder .. "/report.html"):gsub("Footage of %a<", "")))
  end)
end)

describe("rtm.complete_fronts", function()
  it("carries tilted ellipses under a wide bar, and leaves the measurements alone", function()
    local given = support.small_rig()
    given.fabric.angle, given.camera.hidden = 30, { { x = 0.04, y = 0, width = 0.03, height = 0.15 } }
    local options = { rig = rtm.rig(given), layups = { {} } }
    local runs = rtm.complete_fronts(rtm.simulate(options))
    local truth = rtm.simulate(util.merge(options, { effects = { ideal_camera = true } })).arrival
    near(runs.arrival:is_nan(), runs.completed)
    local early = runs.completed:both(truth:lt(55))
    local function worst(arrival)
      return (arrival - truth):masked(early):abs():max():item()
    end
    local by_ellipses, by_lines =
      worst(runs.completed_arrival), worst(core.bridge_gaps(runs.arrival[1]:sqrt()):square())
    assert.is_true(by_ellipses < 1.5 and by_ellipses < by_lines / 2)
  end)
end)
