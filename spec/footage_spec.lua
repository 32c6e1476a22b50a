local core = require "weft.native"
local footage = require "spec.support.footage"
local locate = require "weft.rtm.camera.locate"
local photographs = require "spec.support.photographs"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, near, rtm = support.fails, support.near, weft.rtm
local RIG, TRUTH, INTERVAL, LAST = footage.RIG, footage.TRUTH, footage.INTERVAL, footage.LAST
local rig_with, series, read, check_arrival = footage.rig_with, footage.series, footage.read, footage.check_arrival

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
