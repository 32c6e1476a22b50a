-- A schedule takes the share of the planned steps that is done, from 0 to 1, and gives a factor for the rate.
local check = require "weft.check"

local schedules = {}

---@alias weft.Schedule fun(progress: number): number

local function define(name, rules, decay)
  rules.warmup = { "fraction", 0 }
  return function(options)
    options = check.options("optim." .. name, options, rules)
    return function(progress)
      if progress < options.warmup then
        return progress / options.warmup
      end
      return decay((progress - options.warmup) / (1 - options.warmup), options)
    end
  end
end

---Half a cosine, down to `final`. Every schedule can first rise from 0 over the share `warmup`.
---@type fun(options?: { warmup?: number, final?: number }): weft.Schedule
schedules.cosine = define("cosine", { final = { "size", 0 } }, function(progress, options)
  return options.final + (1 - options.final) * (1 + math.cos(math.pi * progress)) / 2
end)

---A straight line from 1 to `final`.
---@type fun(options?: { warmup?: number, final?: number }): weft.Schedule
schedules.linear = define("linear", { final = { "size", 0 } }, function(progress, options)
  return 1 + (options.final - 1) * progress
end)

---Falls by the same factor at each step, from 1 to `final`.
---@type fun(options?: { warmup?: number, final?: number }): weft.Schedule
schedules.exponential = define("exponential", { final = { "positive", 0.01 } }, function(progress, options)
  return options.final ^ progress
end)

---Multiplies the rate by `factor` at each share in `at`.
---@type fun(options: { at: number[], factor?: number, warmup?: number }): weft.Schedule
schedules.steps = define("steps", { at = "list", factor = { "positive", 0.1 } }, function(progress, options)
  local factor = 1
  for _, share in ipairs(options.at) do
    factor = progress >= check.value("optim.steps", "each of at", share, "share") and factor * options.factor or factor
  end
  return factor
end)

return schedules
