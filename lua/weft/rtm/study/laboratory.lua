-- The laboratory's runs, as the recipes that train take them from the command line.
local campaign = require "weft.rtm.campaign"
local check = require "weft.check"
local evaluate = require "weft.rtm.evaluate"
local folder = require "weft.rtm.folder"
local mirror = require "weft.rtm.mirror"
local read_rig = require("weft.rtm.rig").read
local util = require "weft.util"

local laboratory = {}

local PARAMETERS = {
  train = { "text?", help = "a folder of labelled runs to fine-tune on; a synthetic stand-in by default" },
  test = { "text?", help = "a folder of labelled runs to score; split from train by default" },
  split = { { "run", "paper" }, "run", help = "without test=: hold out a quarter of the runs, or score mirror images" },
  origin = { "text?", help = "measured or synthetic, for folders whose runs.csv does not say" },
  fps = { "positive?", unit = "1/s", help = "of runs that are folders of photographs" },
  stand_in = { "count", 160, help = "runs in the stand-in" },
  rig = { "text?", help = "a rig file; the bundled radial permeameter by default" },
  model = { { "unet", "cnn", "convlstm", "transformer" }, "unet", help = "Weft's model, or one of the paper's" },
  preset = { "text?", help = "the size of one of the paper's models: compact, the default, or paper" },
}

---A recipe's own parameters, with those that choose the rig, the laboratory's runs and the model.
---@param own table<string, weft.Rule|string>
---@return table<string, weft.Rule|string>
function laboratory.parameters(own)
  return util.merge(PARAMETERS, own)
end

---Reads the runs that a recipe's parameters name, or simulates a stand-in. No test run is among the others, unless
---the paper's split is asked for.
---@param parameters table those of `rtm.parameters`
---@return weft.Rig
---@return weft.DataSet train
---@return weft.DataSet test
function laboratory.read(parameters)
  local rig = read_rig(parameters.rig)
  local function read(path)
    return path and folder.read(path, { rig = rig, origin = parameters.origin, fps = parameters.fps })
  end
  if parameters.test and parameters.split == "paper" then
    check.fail_in_file "split=paper scores mirror images of the training runs, so it cannot go with test="
  end
  local test, train = read(parameters.test), read(parameters.train)
  train = train or campaign.stand_in { rig = rig, count = parameters.stand_in }
  if not test then
    train, test = mirror.split(train, { by = parameters.split })
  end
  if not test.info.mirrored then
    evaluate.check_held_out(test, train)
  end
  return rig, train, test
end

---Sizes for a learning curve, in rising order and each once. A size beyond the runs becomes all of them.
---@param sizes integer[]
---@param runs weft.DataSet
---@return integer[]
function laboratory.sizes(sizes, runs)
  local distinct, seen = {}, {}
  for _, size in ipairs(sizes) do
    size = math.min(check.value("sizes", "each", size, "count"), runs:size())
    distinct[#distinct + 1], seen[size] = not seen[size] and size or nil, true
  end
  table.sort(distinct)
  return distinct
end

return laboratory
