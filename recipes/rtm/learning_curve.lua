-- The third question of Stieber et al. (2023): how many laboratory runs does a model need?
local weft = require "weft"
local nn, rtm = weft.nn, weft.rtm

local p, run = weft.recipe({
  name = "rtm/learning_curve",
  about = "Scores against the number of laboratory runs, from scratch and pre-trained",
  outputs = { "pretrained.safetensors", "learning_curve.png" },
  parameters = rtm.parameters { -- adds those for the rig, the laboratory's runs and the model
    sizes = { "list", { 10, 40, 240 }, help = "numbers of laboratory runs; one that is too large means all of them" },
    seeds = { "count", 3, help = "draws of each size, each with its own training" },
    pretrained = { "text?", help = "the pretrained.safetensors of an earlier job, in place of pre-training here" },
    simulations = { "count?", help = "injections: 1200 to pre-train on, or 300 to replay with pretrained=" },
    epochs = { "count", 8, help = "over the simulations" },
    tune_epochs = { "count", 10, help = "over the laboratory runs, when fine-tuning" },
    scratch_steps = { "count", 300, help = "of training on the laboratory runs alone, whatever their number" },
  },
}, ...)

local rig, lab, test = rtm.laboratory(p)
local sizes = rtm.study_sizes(p.sizes, lab)
local pretrained = p.pretrained and rtm.load_pretrained(p, rig) or rtm.new_model(p, rig)
local count = p.simulations or p.pretrained and 300 or 1200
local simulated = rtm.campaign { rig = rig, count = count, seed = p.seed, store = run:store "simulations" }
if not p.pretrained then
  rtm.fit(pretrained, simulated, { epochs = p.epochs, run = run, progress = "training on simulations" })
end
nn.save(run:path "pretrained.safetensors", pretrained)

local results = rtm.results():add("Simulation alone", rtm.evaluate(pretrained, test))
for seed = 1, p.seeds do
  local order = weft.generator(p.seed):fork(seed):permutation(lab:size()) -- each draw contains the smaller ones
  for _, size in ipairs(sizes) do
    local some, label = lab:subset(order:slice { 1, size }), ("seed %d, %d runs: "):format(seed, size)
    local scratch = rtm.new_model(p, rig)
    rtm.fit(scratch, some, { steps = p.scratch_steps, run = run, progress = label .. "from scratch" })
    results:add("From scratch", rtm.evaluate(scratch, test), size)

    local tuned = nn.load(run:path "pretrained.safetensors")
    rtm.fit(tuned, some, { epochs = p.tune_epochs, replay = simulated, run = run, progress = label .. "fine-tuning" })
    results:add("Pre-trained", rtm.evaluate(tuned, test), size)
  end
end

local curve = results:figure()
curve:save(run:path "learning_curve.png")
run.report:figure(curve, "Lines join the means, and bands span the seeds. All fine-tuning starts from one model.")
results:add_table(run.report)
run:finish(results:summary())
