-- The second question of Stieber et al. (2023): are a few laboratory runs enough, and how does simulation help?
local weft = require "weft"
local nn, rtm = weft.nn, weft.rtm

local p, run = weft.recipe({
  name = "rtm/few_runs",
  about = "Simulation alone, a few laboratory runs alone, and both",
  outputs = { "pretrained.safetensors" },
  parameters = rtm.parameters { -- adds those for the rig, the laboratory's runs and the model
    runs = { "count", 10, help = "laboratory runs in each draw" },
    seeds = { "count", 5, help = "draws, each with its own training" },
    pretrained = { "text?", help = "the pretrained.safetensors of an earlier job, in place of pre-training here" },
    simulations = { "count?", help = "injections: 1200 to pre-train on, or 300 to replay with pretrained=" },
    epochs = { "count", 8, help = "over the simulations" },
    tune_epochs = { "count", 20, help = "over the laboratory runs, when fine-tuning" },
    scratch_steps = { "count", 200, help = "of training on the laboratory runs alone" },
  },
}, ...)

local rig, lab, test = rtm.laboratory(p)
assert(lab:size() >= p.runs, ("runs=%d is more than the %d laboratory runs to learn from"):format(p.runs, lab:size()))
local pretrained = p.pretrained and rtm.load_pretrained(p, rig) or rtm.new_model(p, rig)
local count = p.simulations or p.pretrained and 300 or 1200
local simulated = rtm.campaign { rig = rig, count = count, seed = p.seed, store = run:store "simulations" }
if not p.pretrained then
  rtm.fit(pretrained, simulated, { epochs = p.epochs, run = run, progress = "training on simulations" })
end
nn.save(run:path "pretrained.safetensors", pretrained)

local results = rtm.results():add("Simulation alone", rtm.evaluate(pretrained, test))
local tuned, tuned_scores
for seed = 1, p.seeds do
  local few, label = lab:sample(p.runs), ("seed %d: "):format(seed)
  local scratch = rtm.new_model(p, rig)
  rtm.fit(scratch, few, { steps = p.scratch_steps, run = run, progress = label .. "from scratch" })
  results:add("Laboratory alone", rtm.evaluate(scratch, test), p.runs)

  tuned = nn.load(run:path "pretrained.safetensors")
  rtm.fit(tuned, few, { epochs = p.tune_epochs, replay = simulated, run = run, progress = label .. "fine-tuning" })
  tuned_scores = rtm.evaluate(tuned, test)
  results:add("Fine-tuned", tuned_scores, p.runs)
end

results:add_table(run.report)
run.report:text "Each seed draws its own runs. All fine-tuning starts from the one model of the first row."
rtm.figures.add_examples(run.report, tuned, test, tuned_scores)
run:finish(results:summary())
