-- A campaign of simulated stampings, from sampled patterns (Elaarabi et al., section 3.2).
local check = require "weft.check"
local core = require "weft.native"
local generate = require("weft.data.store").generate
local new_progress = require "weft.progress"
local process = require "weft.thermal.process"
local random = require "weft.random"
local util = require "weft.util"

local LARGEST_LOADED = 2 * 2 ^ 30
local WHERE = "thermal.campaign"
-- A case has 63 values at each node.
local SHARD_SIZE, BYTES_PER_NODE = 8, 63 * 4

---@class weft.ThermalCampaignOptions
---@field sheets weft.Sheets[]
---@field temperature weft.Layer|weft.Tensor a VAE, or patterns {n, rows, columns} from 0 to 1; it sets the grid
---@field quality weft.Layer|weft.Tensor the same, of the contact
---@field count? integer runs of each kind of sheet
---@field mould? number[][] its corners; each run moves it to a random place on the sheet
---@field size? number the side of the square, in m
---@field like? weft.Experiment whose mould and square to take, in place of those two
---@field mould_temperature? number|number[] in °C, in place of each kind of sheet's own
---@field vf_spread? number the fibre fraction varies by this share of itself, either way
---@field preset? "paper"|"radiating"
---@field seed? integer
---@field store? string|weft.Store a folder that keeps the cases, so that a later call makes only the missing ones
---@field progress? string|false

local RULES = {
  sheets = "list",
  temperature = "any",
  quality = "any",
  count = { "count", 100 },
  mould = { "list", process.MOULD },
  like = "table?",
  size = { "positive", 0.207, unit = "m" },
  mould_temperature = { "range?", unit = "°C" },
  vf_spread = { "fraction", 0.05 },
  preset = { process.PRESETS, "radiating" },
  seed = "integer?",
  store = "any?",
  progress = { "any", "simulating" },
}
local SHEET = {
  material = "any",
  thickness = { "positive_range", unit = "m" },
  temperature = { "range", unit = "°C" },
  mould_temperature = { "range", process.MOULD_TEMPERATURE, unit = "°C" },
  resistance = "list",
  fit_error = "number?",
}

local TIMES = { util.unpack(process.FRAME_TIMES) }
for position = 2, #process.TIMES do
  TIMES[#TIMES + 1] = process.TRANSFER + process.TIMES[position]
end

local function draw_patterns(name, source, count, generator)
  if type(source) == "table" and source.sample then
    return source:sample(count, generator:next_key())
  elseif
    not core.is_tensor(source)
    or source:rank() ~= 3
    or source:size() == 0
    or not source:ge(0):both(source:le(1)):all()
  then
    check.fail(
      "%s: %s must be a VAE or patterns {n, rows, columns} from 0 to 1, got %s",
      WHERE,
      name,
      check.describe(source)
    )
  end
  return source:take(1, (generator:rand(count, { dtype = "f64" }) * #source):floor() + 1)
end

local function placed_mould(options, generator)
  local first, last = process.bounds(options.mould)
  local shift = {}
  for axis = 1, 2 do
    local room = options.size - (last[axis] - first[axis])
    if room < 0 then
      check.fail(
        "%s: the mould is %g m long, and does not fit a square of %g m",
        WHERE,
        last[axis] - first[axis],
        options.size
      )
    end
    shift[axis] = generator:uniform(0, room) - first[axis]
  end
  return (core.tensor(options.mould, "f64") + shift):totable()
end

local function simulate_case(options, sheet, patterns, number, generator)
  local mould_temperature = options.mould_temperature or sheet.mould_temperature
  local stamping = {
    size = options.size,
    material = process.material(sheet.material, options.preset, 1 + options.vf_spread * generator:uniform(-1, 1)),
    thickness = generator:uniform(sheet.thickness[1], sheet.thickness[2]),
    polygon = placed_mould(options, generator),
    mould_temperature = generator:uniform(mould_temperature[1], mould_temperature[2]),
    quality = patterns.quality[number]:clone(),
    resistance = sheet.resistance,
  }
  local initial = sheet.temperature[1] + (sheet.temperature[2] - sheet.temperature[1]) * patterns.temperature[number]
  local temperature, frames =
    process.simulate(stamping, initial, { times = TIMES, heights = process.HEIGHTS }).temperature, #process.FRAME_TIMES
  local nominal = process.material(sheet.material, options.preset)
  return process.case(stamping, {
    name = ("%s %03d"):format(nominal.name, number),
    nominal = nominal,
    frames = temperature:slice({ 1, frames }, -1):clone(),
    temperature = temperature:slice({ frames }):clone(),
    heights = process.HEIGHTS,
    simulated = true,
  })
end

local function read_sheet(given, kind)
  local sheet = check.options(("%s: sheet %d"):format(WHERE, kind), given, SHEET)
  check.value(WHERE, "A", sheet.resistance[1], { "size", unit = "m² K / W" })
  check.value(WHERE, "B", sheet.resistance[2], { "positive", unit = "m² K / W" })
  return sheet
end

---The cases from the store, or nil if this job makes only a share of them. `drawn` decides them, with the options.
local function stored(options, drawn, make)
  local patterns, settings = drawn.patterns.temperature, util.merge(drawn)
  for _, name in ipairs { "count", "mould", "size", "mould_temperature", "vf_spread", "preset" } do
    settings[name] = options[name]
  end
  local cases = generate {
    store = options.store,
    count = #patterns,
    make = make,
    settings = settings,
    shard_size = SHARD_SIZE,
    info = { origin = "synthetic" },
    progress = options.progress,
  }
  -- A training step reads a few points of each case, so reading whole cases from disk would take most of its time.
  local fits = cases
    and BYTES_PER_NODE * patterns:size() < math.min(LARGEST_LOADED, (core.memory().limit - core.memory().live) / 2)
  return fits and cases:with(cases.fields) or cases
end

---@param options weft.ThermalCampaignOptions
---@return weft.DataSet
return function(options)
  options = check.options(WHERE, options, RULES)
  if options.like then
    options.mould, options.size = options.like.polygon, options.like.size
  end
  local generator, total, patterns = random.for_seed(options.seed), options.count * #options.sheets, {}
  check.value(WHERE, "the number of sheets", #options.sheets, "count")
  local sheets = util.map(options.sheets, read_sheet)
  for _, name in ipairs { "temperature", "quality" } do
    patterns[name] = draw_patterns(name, options[name], total, generator:fork(name))
  end
  local seconds, made = 0, 0
  local function make(first, count, progress)
    local started, cases = core.clock(), {}
    for number = first, first + count - 1 do
      local sheet = sheets[math.ceil(number / options.count)]
      cases[#cases + 1] = core.scope(simulate_case, options, sheet, patterns, number, generator:fork(number))
      if progress then
        progress:update(#cases)
      end
    end
    seconds, made = seconds + core.clock() - started, made + count
    return process.case_set(cases, { origin = "synthetic" })
  end

  local cases
  if options.store then
    cases = stored(options, { sheets = sheets, patterns = patterns, generator = generator }, make)
    if cases and made == 0 then
      core.scope(make, 1, 1) -- only to time the simulator
    end
  else
    local progress = new_progress(options.progress, total)
    cases = make(1, total, progress)
    progress:finish(total .. " stampings")
  end
  if cases then
    cases.info.seconds_per_case = seconds / made
  end
  return cases
end
