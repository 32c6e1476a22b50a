local support = require "spec.support"
local weft = require "weft"

local metrics, near = weft.metrics, support.near

describe("metrics", function()
  -- Two runs of 10 x 10 pixels and two channels. Only the first run has a patch, of 4 x 5 pixels.
  local label = weft.tensor({ 0.405, 0.655 }):expand(2, 10, 10, 2):clone():set(1, { 1, 4 }, { 1, 5 }, { 0.6, 0.1 })
  local predicted = label
    :slice(2)
    :expand(2, 10, 10, 2)
    :clone()
    :set(1, { 3, 6 }, { 1, 5 }, 1, 0.62)
    :set(1, { 1, 4 }, { 1, 5 }, 2, 0.15)
  local windows = { windows = { { 0.37, 0.43 }, { 0.5, 0.7 } } }

  it("count accurate values by channel", function()
    local score = metrics.accuracy(predicted, label)
    near({ 0.9, 0.9, 0.9 }, { score.channels, score.mean })
    near(0.85, metrics.accuracy(predicted, label, { tolerance = 0.01 }).channels[1])
    near(1, metrics.accuracy(predicted, label, { tolerance = 0.06 }).channels[2])
  end)

  it("take IoU by run and channel, and leave out runs with nothing to find", function()
    local score = metrics.iou(predicted, label, windows)
    near({ 1 / 3, 1, 0 / 0, 0 / 0, 2 / 3 }, { score.runs:totable(), score.mean })
    near({ 1 / 6, 1 }, metrics.iou(predicted:clone():set(2, 1, 1, 1, 0.9), label, windows).channels)
    near(0, metrics.iou(predicted * (0 / 0), label, windows).mean)
  end)

  it("find the windows from the labels' histogram", function()
    near({ 0.40, 0.41, 0.65, 0.66 }, metrics.windows(label))
    near({ 0.37, 0.42 }, metrics.windows(label:clone():set(2, {}, {}, 1, 0.385), { margin = 0.01 })[1])
    near(2 / 3, metrics.iou(predicted, label).mean)
    support.fails("scale them first", metrics.windows, label * 100)
  end)

  it("give the median relative error inside patches", function()
    near({ (0.02 + 0.195) / 2 / 0.6, 0.5 }, metrics.patch_error(predicted, label, windows).channels, 1e-6)
  end)

  it("agree with NumPy on random maps", function()
    local folder, a, b = support.folder(), weft.generator(1):rand(5, 9, 7, 3), weft.generator(2):rand(5, 9, 7, 3)
    weft.save(folder .. "/maps.npy", weft.stack { a, b })
    support.python(
      folder,
      [[
import numpy as np
a, b = np.load("maps.npy").astype(float)
pa, pb = (a < 0.25) | (a > 0.5), (b < 0.25) | (b > 0.5)
iou = ((pa & pb).sum((1, 2)) / (pa | pb).sum((1, 2))).mean()
error = np.median(np.nanmedian(np.where(pb, abs(a / b - 1), np.nan), (1, 2)), 0).mean()
np.save("scores.npy", [(abs(a - b) <= 0.03).mean(), iou, error])
]]
    )
    local same = { windows = weft.tensor({ 0.25, 0.5 }):expand(3, 2) }
    near(
      weft.load(folder .. "/scores.npy"),
      { metrics.accuracy(a, b).mean, metrics.iou(a, b, same).mean, metrics.patch_error(a, b, same).mean }
    )
  end)
end)

describe("connected regions", function()
  local regions = require("weft.native").inner.regions

  it("join across sides but not corners", function()
    local mask = weft.tensor { { 1, 0, 1, 0 }, { 1, 1, 1, 0 }, { 0, 0, 0, 1 }, { 1, 1, 0, 1 } }
    near({ { 1, 0, 1, 0 }, { 1, 1, 1, 0 }, { 0, 0, 0, 2 }, { 3, 3, 0, 2 } }, regions(mask))
    support.fails("expected a mask {rows, columns}", regions, weft.ones(3))
  end)

  it("are those that spreading the highest pixel number gives", function()
    local mask = weft.generator(1):rand(12, 17):lt(0.55):transpose()
    local highest = (weft.linspace(1, 204, 204):reshape(17, 12) * mask):round()
    for _ = 1, 80 do
      for axis = 1, 2 do
        local wide, size = highest:pad(axis, 1, 1), highest:size(axis)
        highest = highest:maximum(wide:narrow(axis, 1, size)):maximum(wide:narrow(axis, 3, size)) * mask
      end
    end
    local function together(numbers)
      return numbers:reshape(-1, 1):eq(numbers:reshape(1, -1))
    end
    assert.is_true(together(regions(mask)):eq(together(highest)):all())
  end)
end)
