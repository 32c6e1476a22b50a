-- A small thermal campaign, for the tests of the temperature models.
local util = require "weft.util"
local weft = require "weft"

local thermal = weft.thermal

local function waves(count, rows, columns)
  local phase = weft.generator(rows):rand(count, 1, 1) * 6
  return 0.5
    + 0.45 * (weft.linspace(0, 3, columns) + phase):sin() * (weft.linspace(0, 2, rows):unsqueeze(2) + 2 * phase):cos()
end

local function campaign(options)
  return thermal.campaign(util.merge({
    sheets = {
      { material = "PA66GF", thickness = 1.5e-3, temperature = { 160, 210 }, resistance = { 1 / 145, 1e-4 } },
      { material = "PPGF", thickness = { 2.2e-3, 2.4e-3 }, temperature = { 110, 140 }, resistance = { 1 / 140, 1e-4 } },
    },
    temperature = waves(8, 33, 33),
    quality = waves(8, 91, 59),
    count = 10,
    preset = "paper",
    seed = 1,
    progress = false,
  }, options))
end

return { campaign = campaign, waves = waves }
