-- The fourth question of Stieber et al. (2023): how much does the simulations' fidelity matter?
local weft = require "weft"
local rtm = weft.rtm

local p, run = weft.recipe({
  name = "rtm/fidelity",
  about = "Pre-training on simulations without and with race tracking",
  parameters = rtm.parameters { -- adds those for the rig, the laboratory's runs and the model
    sets = {
      "list",
      { "SimAniso", "SimAnisoChannel" },
      help = "to pre-train on; also SimIso, SimIsoCustom, and default, which is Weft's own campaign",
    },
    runs = { "count", 10, help = "laboratory runs to fine-tune on" },
    seeds = { "count", 3, help = "pre-trainings on each set, each with its own draw of laboratory runs" },
    simulations = { "count", 600, help = "injections in each set" },
    epochs = { "count", 6, help = "over the simulations" },
    tune_epochs = { "count", 20, help = "over the laboratory runs" },
  },
}, ...)

local rig, lab, test = rtm.laboratory(p)
assert(lab:size() >= p.runs, ("runs=%d is more than the %d laboratory runs to learn from"):format(p.runs, lab:size()))
local sets = {}
for number, name in ipairs(p.sets) do
  local preset, store = name ~= "default" and name or nil, run:store(tostring(name))
  sets[number] = rtm.campaign { rig = rig, preset = preset, count = p.simulations, seed = p.seed, store = store }
end

local results, shown, examples = rtm.results(), test:sample(3), {}
for number, name in ipairs(p.sets) do
  for seed = 1, p.seeds do
    weft.seed(weft.generator(p.seed):fork(seed):next_key()) -- every set gets the same weights and the same runs
    local model, few, label = rtm.new_model(p, rig), lab:sample(p.runs), ("%s, seed %d: "):format(name, seed)
    local function record(stage, runs)
      results:add(stage, rtm.evaluate(model, test), runs)
      examples[#examples + 1] = seed == 1 and { stage, rtm.predict(model, shown) } or nil
    end
    rtm.fit(model, sets[number], { epochs = p.epochs, run = run, progress = label .. "training on simulations" })
    record(name .. " alone")
    rtm.fit(model, few, { epochs = p.tune_epochs, replay = sets[number], run = run, progress = label .. "fine-tuning" })
    record(name .. " fine-tuned", p.runs)
  end
end

results:add_table(run.report)
run.report:heading "Test runs at random, as seen by the first seed's models"
run.report:figure(rtm.figures.side_by_side(shown, examples))
run:finish(results:summary())
