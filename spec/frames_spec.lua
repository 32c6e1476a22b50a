local support = require "spec.support"
local weft = require "weft"

local fails, near = support.fails, support.near
local PIXELS = { 20.5, 21.125, 22, 23.25, -4.5, 25 }

local function read(text, options)
  return weft.read.frames(support.write(support.folder() .. "/frame.csv", text), options)
end

local function irbis(unit, time, rows)
  local settings = "[Settings]\r\nImageWidth=3\r\nImageHeight=2\r\nShotRange=16.85;36.85\r\nTempUnit=" .. unit
  return ("%s\r\n[Parameter]\r\nRecDate=12.10.2021\r\nRecTime=%s\r\n[Data]\r\n%s"):format(settings, time, rows)
end

describe("read.frames", function()
  for name, text in pairs {
    IRBIS = irbis("\176C", "13:48:49", "20,5\t21,125\t22\t\r\n23,25\t-4,5\t25\t\r\n"),
    ["IRBIS in kelvin"] = irbis("K", "13:48:49", "293.65;294.275;295.15\n296.4;268.65;298.15\n"),
    ["a FLIR still"] = "\239\187\19120.5,21.125,22\n23.25,-4.5,25\n",
    ["a padded matrix under a title"] = "Plate 3\n\n 20.5  21.125 22\n23.25 -4.5    25\n",
    ResearchIR = "Filename = a.seq\nUnits = Temperature (F)\nFrameNumber = 1\n\n68.9,70.025,71.6\n73.85,23.9,77\n",
    ["Optris in Europe"] = "20,5;21,125;22;\r\n23,25;-4,5;25;\r\n",
    ["Optris with its size"] = "3,2\n20.5,21.125,22\n23.25,-4.5,25\n",
  } do
    it("reads " .. name, function()
      local frames = read(text)
      assert.same({ { 1, 2, 3 }, "°C" }, { frames.values:shape(), frames.unit })
      near(PIXELS, frames.values, 1e-6)
    end)
  end

  it("reads a FLIR video", function()
    local header = "Parameters:,Emissivity:,1.00\n,Refl. temp.:,5.0 °C\n\nBox 1\nParameters:,Distance:,1.0\n\n"
    local frames = read(header .. "Frame 1,1,2\n,3,4\n\nFrame 2,5,6\n,7,\n", { frame_rate = 4 })
    assert.same({ { 2, 2, 2 }, "1.00" }, { frames.values:shape(), frames.metadata.Emissivity })
    near({ 1, 2, 3, 4, 5, 6, 7, 0 / 0 }, frames.values)
    near({ 0, 0.25 }, frames.times)
    fails("frame.csv:9: frame 2 has 1 rows", read, header .. "Frame 1,1,2\n,3,4\nFrame 2,5,6\n")
  end)

  it("never takes an amplitude for a temperature", function()
    local frames = read(irbis("mK", "1:00:00", "1;2;3\n4;5;6\n"))
    assert.same({ "mK", 6 }, { frames.unit, frames.values:max():item() })
    assert.equal("K", read(irbis("K\r\nContent=Amplitude", "1:00:00", "1;2;3\n4;5;6\n")).unit)
  end)

  it("reads a folder in natural order, with times from stamps or a frame rate", function()
    local folder = support.folder()
    for number, time in pairs { [8] = "13:48:49", [9] = "13:48:50", [10] = "13:48:50", [11] = "13:48:51" } do
      support.write(("%s/f_%d.asc"):format(folder, number), irbis("°C", time, number .. ";0;0\n0;0;0\n"))
    end
    support.write(folder .. "/log.csv", "t,T\n0,20\n")
    local frames = weft.read.frames(folder)
    near({ 8, 9, 10, 11 }, frames.values:max { 2, 3 })
    assert.is_nil(frames.times)
    assert.matches("log.csv.*pass frame_rate", table.concat(frames.notes))
    frames = weft.read.frames(folder, { frame_rate = 2 })
    near({ 0, 0.5, 1, 1.5 }, frames.times)
    assert.same({ date = "2021-10-12", start = 49729.5 }, frames.clock)
    near({ 0, 1 }, weft.read.frames(folder, { pattern = "f_?.asc" }).times)
  end)

  it("reads TIFF, PNG and .npy files that Python wrote", function()
    local folder = support.folder()
    support.python(
      folder,
      [[
import numpy as np
from PIL import Image
counts = (7000 + np.arange(600).reshape(2, 15, 20)).astype(np.uint16)
first, second = (Image.fromarray(page) for page in counts)
first.save("a.tif", compression="tiff_lzw", tiffinfo={317: 2}, save_all=True, append_images=[second])
first.save("a.png")
Image.fromarray(counts[0].astype(np.float32) / 8).save("float.tif")
np.save("a.npy", counts)
data = open("float.tif", "rb").read()
open("cut.tif", "wb").write(data[:400])
]]
    )
    local expected = weft.range(7000, 7599, support.F64) * 0.04 - 273.15
    near(expected, weft.read.frames(folder .. "/a.tif", { scale = 0.04 }).values, 1e-6)
    near(expected, weft.read.frames(folder .. "/a.npy", { scale = 0.04 }).values, 1e-6)
    near(expected:slice { 1, 300 }, weft.read.frames(folder .. "/a.png", { scale = 0.04 }).values, 1e-6)
    near(weft.range(7000, 7299) / 8, weft.read.frames(folder .. "/float.tif").values)
    assert.equal("counts", weft.read.frames(folder .. "/a.tif").unit)
    fails("cut.tif is too short for 1 pages of 20 x 15", weft.read.frames, folder .. "/cut.tif")
  end)

  it("refuses ragged, cut-off and overstated frames", function()
    fails("frame.csv:3: row has 2 values, but the rows above have 3", read, "1,2,3\n4,5,6\n7,8\n9,1,2\n")
    fails("frame.csv:10: the frame has 1 rows, but the header says 2", read, irbis("K", "1:00:00", "1;2;3\n"))
    fails("but the header says 2000000000", read, "2000000000,2000000000\n1,2,3\n")
    fails("frame.csv:1: '#DIV/0!' is not a number", read, "#DIV/0!,2,3\n4,5,6\n")
  end)
end)

describe("weft inspect", function()
  it("says what a file holds, and draws it without replacing a picture", function()
    local folder = support.folder()
    for name, case in pairs {
      ["a.asc"] = { irbis("K", "1:00:00", "300;301;302\n303;304;305\n"), "1 frame of 3 x 2 pixels in °C" },
      ["b.csv"] = { "t,T\n0,1\n1,2\n", "table of 2 rows and 2 columns" },
      ["c.dat"] = { "GRID,1,,0.,0.\nGRID,2,,1.,0.\nGRID,3,,0.,2.\nCTRIA3,1,1,1,2,3\n", "1 x 2 x 0 m" },
    } do
      local path = support.write(folder .. "/" .. name, case[1])
      local command = ("inspect %s draw=%s.png"):format(path, path)
      assert.matches(case[2], (support.weft(command)), 1, true)
      assert.is_true(weft.load(path .. ".png"):to("f32"):std():item() > 10)
      assert.matches("already exists", (support.weft(command)))
    end
  end)
end)
