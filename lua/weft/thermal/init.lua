-- Thermo-stamping: heat conduction in a sheet, experiments, and models of its temperature.
require "weft.tensor"
local contact = require "weft.thermal.contact"
local evaluate = require "weft.thermal.evaluate"
local folder = require "weft.thermal.folder"
local forecast = require "weft.thermal.forecast"
local patterns = require "weft.thermal.patterns"
local sheets = require "weft.thermal.sheets"

return {
  simulate = require "weft.thermal.simulate",
  material = require("weft.thermal.material").new,
  coverage = require("weft.thermal.polygon").coverage,

  read_experiments = folder.read,
  write_example = folder.write_example,
  register = require "weft.thermal.register",
  stand_in = require("weft.thermal.laboratory").experiments,
  hold_out = sheets.hold_out,
  frame_at = contact.frame_at,
  contact_quality = contact.quality,
  fit_contact = contact.fit,
  fit_sheets = sheets.fit,
  cases = sheets.cases,

  fit_frames = require "weft.thermal.frame_fit",
  forecast = forecast.run,
  time_left = forecast.time_left,
  score_fit = require "weft.thermal.fit_scores",
  thermocouples = require "weft.thermal.thermocouples",

  vae = require("weft.thermal.vae").model,
  patterns = patterns.images,
  train_vae = patterns.train,
  diversity = patterns.diversity,
  campaign = require "weft.thermal.campaign",

  local_net = require "weft.thermal.models.local_net",
  pinn_se = require "weft.thermal.models.pinn_se",
  algorithm_one = require "weft.thermal.algorithm_one",
  training = require "weft.thermal.objectives",
  predict = evaluate.predict,
  evaluate = evaluate.score,
  figures = require "weft.thermal.figures",
}
