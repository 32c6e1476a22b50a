-- Verdicts on preforms, and the parts that the recipes of the paper's studies share.
local laboratory = require "weft.rtm.study.laboratory"
local results = require "weft.rtm.study.results"
local training = require "weft.rtm.study.training"
local verdict_report = require "weft.rtm.study.verdict_report"

return {
  verdict = require "weft.rtm.study.verdict",
  add_verdict = verdict_report.add,
  save_findings = verdict_report.save,
  parameters = laboratory.parameters,
  laboratory = laboratory.read,
  study_sizes = laboratory.sizes,
  new_model = training.new_model,
  load_pretrained = training.load_pretrained,
  optimizer = training.optimizer,
  fit = training.fit,
  results = results.new,
  show_table = results.show_table,
}
