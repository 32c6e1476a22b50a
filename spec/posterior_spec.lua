local support = require "spec.support"
local weft = require "weft"

local F64 = support.F64

describe("rtm.posterior", function()
  local function linear(count, size, options)
    local generator = weft.generator(3)
    local matrix, truth = generator:randn(count, size, F64), 2 * generator:randn(size, F64)
    local measured = matrix:matmul(truth) + 0.5 * generator:randn(count, F64)
    local posterior = weft.rtm.posterior {
      unknowns = { { name = "x", shape = { size }, deviation = options.prior, range = options.range } },
      errors = { { name = "noise", pattern = weft.eye(count, F64), deviation = options.noise, range = options.range } },
      residuals = function(values)
        return matrix:matmul(values.x) - measured
      end,
      steps = options.steps,
    }
    return posterior, matrix, measured
  end

  it("gives the exact mean and covariance of a linear problem", function()
    local posterior, matrix, measured = linear(2, 3, { prior = 2, noise = 0.5, steps = 1 })
    local covariance = (matrix:transpose():matmul(matrix) / 0.25 + weft.eye(3, F64) / 4):solve(weft.eye(3, F64))
    local mean = covariance:matmul(measured:matmul(matrix)) / 0.25
    support.near(mean, posterior.values.x, 1e-10)
    local generator, draws = weft.generator(1), {}
    for i = 1, 3000 do
      draws[i] = posterior:draw(generator).x - mean
    end
    local stacked = weft.stack(draws)
    support.near(covariance, stacked:transpose():matmul(stacked) / #draws, 0.1)
  end)

  it("gives the exact evidence of one measurement", function()
    local posterior, matrix, measured = linear(1, 3, { prior = 2, noise = 0.5, steps = 1 })
    local variance = 4 * matrix:square():sum():item() + 0.25
    assert.near(-(measured:item() ^ 2 / variance + math.log(2 * math.pi * variance)) / 2, posterior.evidence, 1e-10)
  end)

  it("finds the sizes of the prior and the noise from a wrong start", function()
    local posterior = linear(100, 40, { prior = 0.5, noise = 2, range = { 0.01, 100 }, steps = 7 })
    support.within_share(2, posterior.deviations.x, 0.25)
    support.within_share(0.5, posterior.deviations.noise, 0.25)
  end)

  it("refuses residuals that do not fit the errors", function()
    support.fails("residuals must return 2 values", weft.rtm.posterior, {
      unknowns = { { name = "x", shape = { 3 }, deviation = 1 } },
      errors = { { name = "noise", pattern = weft.eye(2), deviation = 1 } },
      residuals = function(values)
        return values.x
      end,
    })
  end)
end)

describe("rtm.line_plate", function()
  local plate = weft.rtm.line_plate { size = { 0.3, 0.1 }, cells = { 30, 4 } }
  local log = { times = weft.tensor({ 0, 30, 500 }, F64), inlet = weft.full({ 3 }, 1e5, F64) }
  log.positions = weft.tensor({ { 0.1, 0.05 } }, F64)
  local function pressures(gaps)
    local ones = weft.ones(4, 30, F64)
    local preform =
      { mobility = 6e-9 * ones, porosity = ones, anisotropy = 1e4, gaps = weft.full({ 2, 30 }, gaps, F64) }
    return plate:pressures(preform, log)
  end

  it("reads the exact pressure behind a straight front, and keeps the vent open once it is full", function()
    support.near({ 0, 1e5 * (1 - 0.1 / math.sqrt(2 * 6e-4 * 30)), 1e5 * 2 / 3 }, pressures(0), 2e-3)
  end)

  it("lets a gap carry the flow of its stated width of fabric", function()
    support.within_share(1e5 * (1 - 0.1 / math.sqrt(2 * 9e-4 * 30)), pressures(0.025 * 6e-9)[2]:item(), 0.01)
  end)

  it("is centred on its sensors unless a side is given", function()
    local around = weft.tensor({ { 0.05, 0.01 }, { 0.35, 0.19 } }, F64)
    support.near({ 0.4, 0.5 }, weft.rtm.line_plate({ around = around, size = { nil, 0.5 } }).size)
  end)
end)
