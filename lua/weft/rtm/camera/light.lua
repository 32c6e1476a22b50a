-- Follows the light through a series of frames, as a smooth gain for each colour, so that only the resin changes.
local core = require "weft.native"
local filters = require "weft.rtm.camera.filters"

local light = {}

local SAMPLES = 2000
local FIT = { least_spread = 0.004, steps = 4 } -- in log brightness
local BLACK = 0.05 -- as a share of the mean brightness
local MOST_MISFIT, MOST_REFUSALS = 0.12, 2

---The terms {pixels, 6} of a quadratic surface.
local function quadratic_terms(rows, columns)
  local function axis(size)
    return (core.count_up(size):to "f32" + 0.5) * (2 / size) - 1
  end
  local x, y = axis(columns):expand(rows, columns):flatten(), axis(rows):unsqueeze(2):expand(rows, columns):flatten()
  return core.methods.stack({ x * 0 + 1, x, y, x * x, x * y, y * y }, 2)
end

---@class weft.Light
---@field package terms weft.Tensor
---@field package places weft.Tensor the pixels that are sampled
---@field package reference weft.Tensor their log colours in the first frame's light, since they last changed
---@field package gain weft.Tensor {terms, colours}
---@field package refusals integer
local Light = {}
Light.__index = Light

local function sampled(self, frame)
  return frame:reshape(-1, 3):take(1, self.places):maximum(BLACK * frame:mean() + 1e-6):log()
end

---Fits a surface to sampled log colours, starting from `start` shifted to their median.
local function fit(self, values, start)
  local terms, shifted = self.terms:take(1, self.places), start:clone()
  shifted[1] = start[1] + (values - terms:matmul(start)):median(1)
  local surface, weights = filters.robust_fit(terms, values, shifted, FIT)
  return surface, terms:matmul(surface), weights
end

---@param first weft.Tensor {rows, columns, 3}
---@return weft.Light
function light.follow(first)
  local grey = first:mean(3):flatten()
  local lit = grey:ge(4 * BLACK * grey:mean()):nonzero()
  -- Steps of the golden ratio spread the samples evenly, whatever the length of a row.
  local shares = core.count_up(math.min(SAMPLES, #lit)):to "f64" * ((math.sqrt(5) - 1) / 2)
  local self = setmetatable({
    terms = quadratic_terms(first:size(1), first:size(2)):keep(),
    places = lit:take(1, ((shares - shares:floor()) * #lit):floor():to "i64" + 1):keep(),
    gain = core.zeros({ 6, 3 }, "f32"):keep(),
    refusals = 0,
  }, Light)
  self.reference = sampled(self, first):keep()
  return self
end

---The next frame as it would look in the first one's light. Nil if most of it is blacked out or covered.
---@param frame weft.Tensor
---@return weft.Tensor?
function Light:correct(frame)
  local colours = sampled(self, frame)
  local gain, explained, weights = fit(self, colours - self.reference, self.gain)
  local misfit = (colours - self.reference - explained):abs():mean(2):median():item()
  local is_dark = gain[1]:mean():item() < self.gain[1]:mean():item() + math.log(4 * BLACK)
  if (misfit > MOST_MISFIT or is_dark) and self.refusals < MOST_REFUSALS then
    self.refusals = self.refusals + 1
    return nil
  end
  self.refusals = 0
  self.gain:set(gain)
  self.reference:set(core.ops.where(weights:lt(0.25), colours - explained, self.reference))
  return frame * self.terms:matmul(gain):neg():exp():reshape(frame:shape())
end

---A frame's smooth background, without whatever covers a smaller part of it.
---@param frame weft.Tensor
---@return weft.Tensor
function Light:background(frame)
  return self.terms:matmul((fit(self, sampled(self, frame), self.gain * 0))):exp():reshape(frame:shape())
end

return light
