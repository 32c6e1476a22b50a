local footage = require "spec.support.footage"
local photographs = require "spec.support.photographs"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local fails, rtm = support.fails, weft.rtm
local RIG, TRUTH, INTERVAL, LAST, SMALL = footage.RIG, footage.TRUTH, footage.INTERVAL, footage.LAST, footage.SMALL
local rig_with, series, read, check_arrival = footage.rig_with, footage.series, footage.read, footage.check_arrival

describe("rtm.read_footage", function()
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

  it("follows a line inlet", function()
    local given = support.small_rig()
    given.inlet = { edge = "right", pressure = 1e5 }
    local rig = rtm.rig(given)
    local truth = rtm.simulate { rig = rig, layups = { {} }, effects = { ideal_camera = true } }.arrival[1]
    check_arrival(read(series { camera = photographs.camera(rig, truth, SMALL) }, { rig = rig }).arrival, truth)
  end)

  it("warns of a camera that was knocked", function()
    local camera = photographs.camera(
      RIG,
      TRUTH,
      { size = { 120, 90 }, bars = { RIG.camera.hidden[1], { x = -0.06, y = 0, width = 0.01, height = 0.2 } } }
    )
    local knocked = series {
      camera = function(time)
        return time > 40 and camera(time):pad(2, 1, 0):slice({}, { 1, -2 }) or camera(time)
      end,
    }
    assert.matches("moved at 45 s", read(knocked).warnings[1])
  end)

  it("finds the start when the camera ran early or late", function()
    for _, delay in ipairs { -29, 19 } do
      local clip =
        read(series { delay = delay, numbers = weft.range(0, LAST - math.floor(delay / INTERVAL)):totable() })
      assert.near(-delay, clip.start, 1.5)
      check_arrival(weft.where(clip.arrival:gt(LAST * INTERVAL), math.huge, clip.arrival))
    end
    assert.equal(-2, read(series(), { start = -2 }).start)
  end)
end)
