-- The files in spec/fixtures/formats are never rewritten: users hold files like them.
local support = require "spec.support"
local weft = require "weft"

local FOLDER = "spec/fixtures/formats/"

describe("version 1 of", function()
  it("a model opens, and Python confirms its checksum", function()
    assert.equal(6, weft.nn.load(FOLDER .. "model_v1.safetensors")(weft.ones(1, 2)):item())
    local folder = support.folder()
    support.write(folder .. "/model", support.read(FOLDER .. "model_v1.safetensors"))
    support.python(
      folder,
      [[
import json, zlib
raw = open("model", "rb").read()
end = 8 + int.from_bytes(raw[:8], "little")
header = json.loads(raw[8:end])
metadata = header.pop("__metadata__")
stated = metadata.pop("checksum")
parts = [f"{key}={value}\n".encode() for key, value in sorted(metadata.items())]
for name, entry in sorted(header.items()):
    parts.append(f"{name}:f32 {','.join(map(str, entry['shape']))}\n".encode())
    parts.append(raw[end:][slice(*entry["data_offsets"])])
assert int(stated, 16) == zlib.crc32(b"".join(parts))
]]
    )
  end)

  it("a checkpoint resumes, with its momentum", function()
    local model = weft.nn.dense(2, 1):set_state { weight = weft.tensor { { 2 }, { 3 } }, bias = weft.tensor { 1 } }
    local optimizer = weft.optim.sgd(model:parameters(), { rate = 0.25, momentum = 0.5 })
    local loop = { model = model, optimizer = optimizer, step = 0 }
    assert.is_true(weft.checkpoint(FOLDER .. "checkpoint_v1.safetensors", loop).resumed)
    optimizer:minimize(model(weft.ones(1, 2)):sum())
    assert.same({ 1, 1 - 0.25 - 0.25 * 1.5 }, { loop.step, model.bias:item() })
  end)

  it("a campaign opens", function()
    local set = weft.data.open(FOLDER .. "campaign_v1")
    assert.same({ "synthetic", { 10, 20, 30 } }, { set.info.origin, set.x:totable() })
    assert.same({ "run3", { 3, 3 } }, { set.about[3].name, set.about[3].curve:totable() })
  end)

  it("a run's folder can be repeated", function()
    assert.matches("identical", (support.weft(("rerun %srun_v1 out=%s"):format(FOLDER, support.folder()))))
  end)
end)
