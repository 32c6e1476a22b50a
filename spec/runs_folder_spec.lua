local support = require "spec.support"
local weft = require "weft"

local fails, near, rtm = support.fails, support.near, weft.rtm
local RIG = rtm.rig(support.small_rig())
local HEADER = "run,pressure_pa,viscosity_pa_s,vf,patch_x_mm,patch_y_mm,patch_width_mm,patch_height_mm,patch_vf,mask\n"

local function folder_with(sheet)
  local folder = support.folder()
  local frames = weft.full({ 30, 40 }, 11):set(1, 1, 0):set(1, 2, 65535):to "u16"
  weft.save(folder .. "/a.png", frames)
  weft.save(folder .. "/b.png", frames)
  support.write(folder .. "/runs.csv", sheet)
  return folder
end

local function read(folder, labels)
  return rtm.read_runs(folder, { rig = RIG, labels = labels })
end

describe("rtm.read_runs", function()
  it("reads plans with no patch or several, and frame numbers as times", function()
    local runs =
      read(folder_with(HEADER .. "a,1e5,0.1,0.45,,,,,,\nb,9e4,0.2,0.44,-50,0,20,10,0.6,\nb,,,,50,25,10,10,0.3,\n"))
    assert.same({ "a", "b" }, runs.name)
    near({ 0 / 0, math.huge, 10.5 / 20 }, runs.arrival[1][1]:slice { 1, 3 }, 1e-6)
    near({ 0, 8 + 2 * 4 }, runs.region:sum { 2, 3 })
    local vf = rtm.labels(runs):select(4, 1)
    near({ 0.45, 0.44, 0.6, 0.3 }, { vf:get(1, 15, 10), vf:get(2, 1, 1), vf:get(2, 15, 10), vf:get(2, 20, 30) }, 1e-6)
    near(80, runs.properties:get(1, 1, 2) * 1e12, 1e-6)
  end)

  it("takes patches from a mask image, also after a round trip", function()
    local folder = folder_with(HEADER .. "a,1e5,0.1,0.45,,,,,0.6,m.png\na,,,,,,,,0.3,\n")
    weft.save(folder .. "/m.png", weft.zeros(30, 40):set(3, 4, 90):set(5, 6, 255):to "u8")
    local runs, copy = read(folder), support.folder()
    local vf = rtm.labels(runs)[1]:select(3, 1)
    near({ 0.45, 0.6, 0.3 }, { vf:get(1, 1), vf:get(3, 4), vf:get(5, 6) }, 1e-6)
    rtm.write_runs(copy, runs)
    near(rtm.labels(runs):log(), rtm.labels(read(copy)):log(), 1e-6)
  end)

  it("needs no labels with labels = false", function()
    local folder = folder_with "Run;Pressure_Pa;Viscosity_Pa_s\r\na;95000;0,125\r\n"
    local runs = read(folder, false)
    assert.same({ 95000, 0.125 }, { runs.pressure[1], runs.viscosity[1], runs.region })
    fails("runs.csv:2: run a has no vf", read, folder)
  end)

  it("reads back what write_runs wrote, which never replaces runs", function()
    local runs, folder = rtm.campaign { count = 6, rig = RIG, seed = 2, progress = false }, support.folder()
    rtm.write_runs(folder, runs)
    local copy = read(folder)
    near(runs.arrival, copy.arrival, 1e-6)
    near(runs.pressure, copy.pressure, 1e-6)
    near(rtm.labels(runs):log(), rtm.labels(copy):log(), 1e-6)
    assert.equal("synthetic", copy.info.origin)
    fails("already holds runs", rtm.write_runs, folder, runs)
    fails("cannot name a run", rtm.write_runs, support.folder(), runs:subset({ 1 }):with { name = { "=cmd" } })
  end)

  it("takes the viscosity from a temperature, on the rig's curve", function()
    local given, folder = support.small_rig(), folder_with "run,pressure_pa,temperature_c\na,1e5,20\nb,1e5,35\n"
    fails("has no fluid.viscosity_curve", read, folder, false)
    given.fluid.viscosity_curve = { { 10, 0.2 }, { 30, 0.1 }, { 40, 0.08 } }
    near({ 0.15, 0.09 }, rtm.read_runs(folder, { rig = given, labels = false }).viscosity, 1e-7)
    given.fluid.viscosity_curve[3] = nil
    fails("runs.csv:3: 35 °C is outside", rtm.read_runs, folder, { rig = given, labels = false })
  end)

  it("turns times under a logged pressure into times at a constant one", function()
    local folder = folder_with "run,pressure_pa,pressure_log,viscosity_pa_s\na,1e5,ramp.csv,0.1\nb,,ramp.csv,0.1\n"
    support.write(folder .. "/ramp.csv", "Time (s);Pressure (bar)\n0;0\n7;0\n7,5;1\n8;2\n")
    local runs, time = read(folder, false), 10.5 / 20 -- the pressure is 2 bar/s times the time since its rise
    near({ 0 / 0, math.huge, time ^ 2 }, runs.arrival[1][1]:slice { 1, 3 }, 1e-6)
    near({ 1e5 * time, time }, { runs.pressure[2], runs.arrival:get(2, 1, 3) }, 1e-6)
    for log, message in pairs {
      ["time_s,pressure_pa\n0,1e5\n0.1,1e5\n"] = "ends after 0.1 s",
      ["time_s,pressure\n0,1\n1,1\n"] = "pressure with its unit",
      ["time_s,pressure_kpa\n0,90\n2,90\n1,90\n"] = "ramp.csv:4: the time goes backwards",
    } do
      support.write(folder .. "/ramp.csv", log)
      fails(message, read, folder, false)
    end
  end)

  it("names what is wrong", function()
    for sheet, message in pairs {
      ["run,pressure_pa\na,1\n"] = "needs the column viscosity_pa_s",
      [HEADER .. "a,-1,0.1,0.45,,,,,,\n"] = "runs.csv:2: pressure_pa must be positive",
      [HEADER .. "a,1,0.1,45,,,,,,\n"] = "runs.csv:2: vf must be at least 0 and below 1",
      [HEADER .. "a,1,0.1,0.45,,,,,,\na,2,,,,,,,,\n"] = "runs.csv:3: run a is also on an earlier row",
      [HEADER .. "a,1,0.1,0.45,0,0,10,10,,\n"] = "the patch needs patch_vf",
      [HEADER .. "c,1,0.1,0.45,,,,,,\n"] = "c.png",
      ["run,pressure_pa,viscosity_pa_s,vf,kx_mm2\na,1,0.1,0.45,1\n"] = "did you mean 'kx_m2'?",
    } do
      fails(message, read, folder_with(sheet))
    end
    fails("pass its file as rig=", rtm.read_runs, folder_with(HEADER .. "a,1,0.1,0.45,,,,,,\n"))
    fails("is 40 x 30 pixels, but the rig", rtm.read_runs, folder_with(HEADER .. "a,1,0.1,0.45,,,,,,\n"))
  end)
end)
