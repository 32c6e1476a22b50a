local files = require "weft.files"
local support = require "spec.support"
local weft = require "weft"

local JOB = support.interpreter .. " bin/weft run spec/fixtures/long_job.lua threads=1 "

local function succeeds(command)
  local output, status = support.shell(command)
  assert.equal(0, status, output)
  return output
end

local function assert_same_files(first, second)
  succeeds(("diff -r -x '.weft-*' %s %s"):format(first, second))
end

describe("a run that is killed", function()
  local folder = support.folder()
  local job = JOB .. "count=1000 epochs=2 save_every=0 "

  it("at 50 moments of its campaign and its training ends as if it never was", function()
    succeeds(job .. ("out=%s/whole campaigns=%s/whole_samples"):format(folder, folder))
    local generator, kills = weft.generator(1), { campaign = 0, training = 0 }
    for round = 1, 10 do
      local out, samples = ("%s/cut%d"):format(folder, round), ("%s/samples%d"):format(folder, round)
      local function run(stage)
        local kill = ("KILL='%s %.4f' "):format(stage, generator:uniform(0, 0.01))
        return support.shell(kill .. job .. ("out=%s campaigns=%s; exit $?"):format(out, samples))
      end
      repeat
        local simulated = files.kind(samples .. "/shard-000200.safetensors")
        local stage = not simulated and kills.campaign < 25 and "campaign"
          or kills.training < 25 and "training"
          or "none"
        local output, status = run(stage)
        assert.is_true(status == 0 or status == 137, output)
        kills[stage] = status == 137 and kills[stage] + 1 or kills[stage]
      until weft.read_json(out .. "/run.json").finished
      assert.equal(support.read(folder .. "/whole/model.safetensors"), support.read(out .. "/model.safetensors"))
      assert.equal(weft.read_json(folder .. "/whole/metrics.json").draw, weft.read_json(out .. "/metrics.json").draw)
      assert_same_files(folder .. "/whole_samples", samples)
      if kills.campaign + kills.training == 50 then
        break
      end
    end
    assert.same({ campaign = 25, training = 25 }, kills)
  end)
end)

describe("a disk that takes no more", function()
  it("gives a clear error, and leaves the earlier files whole", function()
    local out = support.folder()
    local job = JOB .. "widths=400 out=" .. out
    local output, status = support.shell("ulimit -f 60; trap '' XFSZ; " .. job)
    assert.equal(1, status, output)
    assert.matches("cannot write .*unfinished/first.safetensors: File too large", output)
    assert.equal(24, weft.data.open(out .. "/unfinished/samples"):size())
    assert.equal("", succeeds(("find %s -name '*.tmp'"):format(out)))
    assert.matches("Resuming", succeeds(job))
  end)
end)

describe("under mpirun", function()
  local has_mpi = package.searchpath("weft.mpi", package.cpath) and select(2, support.shell "command -v mpirun") == 0
  local with_mpi = has_mpi and it or pending
  local function mpirun(ranks, arguments)
    local as_root = support.shell "id -u" == "0\n" and "--allow-run-as-root" or ""
    local launcher = ("timeout 100 mpirun %s --oversubscribe --bind-to none --mca btl self,vader -n %d "):format(
      as_root,
      ranks
    )
    return support.shell(launcher .. JOB .. arguments)
  end

  with_mpi("ranks match one rank with their whole batch, and only the first reports", function()
    local folder = support.folder()
    succeeds(JOB .. ("count=27 batch=6 out=%s/one campaigns=%s/one_samples"):format(folder, folder))
    local expected = weft.load(folder .. "/one/model.safetensors")
    for ranks = 2, 3 do
      local out = ("%s/%d"):format(folder, ranks)
      local output, status =
        mpirun(ranks, ("count=27 batch=%d out=%s campaigns=%s_samples"):format(6 / ranks, out, out))
      assert.equal(0, status, output)
      assert.same({ 1, 2 }, { select(2, output:gsub("Wrote", "")), (select(2, output:gsub("training 100", ""))) })
      for name, tensor in pairs((weft.load(out .. "/model.safetensors"))) do
        support.near(expected[name], tensor, 1e-11, name)
      end
      assert_same_files(folder .. "/one_samples", out .. "_samples")
    end
  end)

  with_mpi("a rank that fails, or leaves early, ends the job", function()
    for argument, message in pairs { fail_on_rank = "this rank fails", leave_on_rank = "another rank has ended" } do
      local output, status = mpirun(2, ("%s=2 out=%s"):format(argument, support.folder()))
      assert.is_true(status ~= 0 and status ~= 124, output)
      assert.matches(message, output, 1, true)
    end
  end)
end)
