-- A line search for the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6).
local DECREASE, CURVATURE, MOST_TRIALS = 1e-4, 0.9, 25

---@class weft.Trial
---@field step number
---@field loss number
---@field slope number along the direction
---@field gradient weft.Tensor

---The minimum of the cubic through two trials, kept away from both ends.
local function interpolate(a, b)
  local width = b.step - a.step
  local bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
  local root = math.sqrt(bend ^ 2 - a.slope * b.slope) * (width > 0 and 1 or -1)
  local share = 1 - (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
  return a.step + width * (share == share and math.min(math.max(share, 0.1), 0.9) or 0.5)
end

---Returns a trial that meets the conditions or, failing that, the best one that lowers the loss; nil if none does.
---@param try fun(step: number): weft.Trial
---@param start weft.Trial at step 0
---@param step number the first to try
---@return weft.Trial?
return function(try, start, step)
  local best, bound = start, nil
  for _ = 1, MOST_TRIALS do
    local trial = try(step)
    local lowers = trial.loss <= start.loss + DECREASE * step * start.slope and trial.loss < best.loss
    if not lowers or trial.slope ~= trial.slope then
      bound = trial
    elseif math.abs(trial.slope) <= -CURVATURE * start.slope then
      return trial
    else
      if trial.slope * (bound and bound.step - best.step or 1) >= 0 then
        bound = best
      end
      best = trial
    end
    step = bound and interpolate(best, bound) or 3 * step
  end
  return best ~= start and best or nil
end
