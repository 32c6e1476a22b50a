-- The parsers that scripts/fuzz tries, by the name of their folder in seeds/. Each has the name of its `file` and
-- `read(path, size)`, where the input's size chooses among options. `write(path, input)` makes the file, if it is
-- not just the input, and `prepare(folder)` adds other files or seeds.
local files = require "weft.files"
local rig = require "spec.fuzz.rig"
local util = require "weft.util"
local weft = require "weft"

local targets = {}

local function one_of(choices, size)
  return choices[size % #choices + 1]
end

---A stated length survives almost no mutation, so an input that starts with { is a line of header and the data.
local function with_header_length(format, magic)
  return function(path, bytes)
    local header, data = bytes:match "^({[^\n]*)\n?(.*)$"
    files.write_text(path, header and magic .. string.pack(format, header) .. data or bytes) -- luacheck: ignore
  end
end

targets.npy = {
  file = "input.npy",
  write = with_header_length("<s2", "\x93NUMPY\1\0"),
  read = function(path)
    weft.load(path):clone()
  end,
}

targets.safetensors = {
  file = "input.safetensors",
  write = with_header_length("<s8", ""),
  read = function(path)
    for _, tensor in pairs((weft.load(path))) do
      tensor:clone()
    end
  end,
}

local TEXT_OPTIONS = { {}, {}, {}, {}, { separator = " " }, { separator = ",", decimal = "." }, { dates = "dmy" } }

targets.table = {
  file = "input.csv",
  read = function(path, size)
    local options =
      one_of({ { header = true }, { header = false }, { decimal = "," }, util.unpack(TEXT_OPTIONS) }, size)
    local sheet = weft.read.table(path, options)
    local name = one_of(sheet.names, size)
    sheet:text(name)
    sheet[one_of({ "column", "celsius", "seconds" }, size)](sheet, name)
  end,
}

targets.frames = {
  file = "input.txt",
  read = function(path, size)
    local options = one_of({ { frame_rate = 10 }, { unit = "K", scale = 0.5 }, util.unpack(TEXT_OPTIONS) }, size)
    assert(tostring(weft.read.frames(size % 2 == 0 and path or { path, path }, options)))
  end,
}

local models = {}

-- The input is the architecture, then a line of notes. The tensors are those of the seed that it starts most like.
targets.model = {
  file = "model.safetensors",
  prepare = function(folder)
    for _, model in ipairs(require "spec.fuzz.models") do
      weft.nn.save(folder .. "/seed.safetensors", model)
      local tensors, metadata = weft.load(folder .. "/seed.safetensors")
      metadata.checksum = nil -- with it, no changed input would reach the parser
      models[#models + 1] = { tensors = tensors, metadata = metadata }
      files.write_text(
        ("%s/seeds/%d"):format(folder, #models),
        #models .. metadata.architecture .. "\n" .. metadata.notes
      )
    end
  end,
  write = function(path, bytes)
    local model = one_of(models, (bytes:byte() or 0) - ("1"):byte())
    local architecture, notes = bytes:gsub("\0", ""):match "^.?([^\n]*)\n?(.*)$"
    weft.save(path, model.tensors, util.merge(model.metadata, { architecture = architecture, notes = notes }))
  end,
  read = function(path)
    assert(tostring(weft.nn.load(path)))
  end,
}

targets.runs = {
  file = "runs.csv",
  prepare = function(folder)
    local ramp = weft.range(1, 16 * 16):reshape(16, 16)
    weft.save(folder .. "/a.png", ramp:to "u16")
    weft.save(folder .. "/b.png", ramp:to "u16")
    weft.save(folder .. "/mask.png", (ramp / 100):floor():to "u8")
  end,
  read = function(path, size)
    weft.rtm.read_runs(path:match "^(.*)/", { rig = rig, labels = size % 8 > 0 })
  end,
}

local function read_mesh(path)
  assert(tostring(weft.mesh.read(path, { quiet = true })))
end

targets.gmsh = { file = "input.msh", read = read_mesh }
targets.nastran = { file = "input.bdf", read = read_mesh }
targets.abaqus = { file = "input.inp", read = read_mesh }

return targets
