-- A small injection with a patch, and folders of its photographs.
local assert = require "luassert"
local photographs = require "spec.support.photographs"
local support = require "spec.support"
local util = require "weft.util"
local weft = require "weft"

local rtm = weft.rtm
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

return {
  RIG = RIG,
  TRUTH = TRUTH,
  INTERVAL = INTERVAL,
  LAST = LAST,
  SMALL = SMALL,
  rig_with = rig_with,
  series = series,
  read = read,
  check_arrival = check_arrival,
}
