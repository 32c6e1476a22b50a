-- Algorithm 1 of Elaarabi et al.: the physics weight λ grows while the supervised loss stays under a threshold, and the
-- learning rate decays in two stages.
local check = require "weft.check"

local LEAST_WEIGHT = 1e-8

---@class weft.AlgorithmOne
---@field physics_weight number λ
---@field rate number
---@field epoch integer
---@field threshold number
---@field time_scale integer
local AlgorithmOne = {}
AlgorithmOne.__index = AlgorithmOne

---Takes the supervised loss of one step, which counts as `time_scale` of the paper's epochs.
---@param supervised number
function AlgorithmOne:update(supervised)
  for _ = 1, self.time_scale do
    local weight = self.physics_weight
    if supervised < self.threshold then
      self.physics_weight = weight == 0 and LEAST_WEIGHT or math.min(1, weight * (1 + 1e-3))
    elseif weight > 0 then
      self.physics_weight = math.max(LEAST_WEIGHT, weight * (1 - 1e-2))
    end
    self.epoch = self.epoch + 1
    self.rate = self.rate
      * (self.rate > 2e-4 and 0.99992 or self.rate > 1e-4 and 0.99999 or 1)
      * (self.epoch % 5000 == 0 and 0.9 or 1)
  end
end

---@param options { threshold: number, time_scale?: integer, rate?: number }
---@return weft.AlgorithmOne
return function(options)
  options = check.options(
    "thermal.algorithm_one",
    options,
    { threshold = "positive", time_scale = { "count", 1 }, rate = { "positive", 1e-3 } }
  )
  options.physics_weight, options.epoch = 0, 0
  return setmetatable(options, AlgorithmOne)
end
