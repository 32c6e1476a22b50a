-- spec/slow/misuse_spec.lua tries every public function.
local support = require "spec.support"
local weft = require "weft"

describe("a wrong argument", function()
  it("is named from the annotations, at the caller's line", function()
    local message = support.fails("rtm.flips: rig must be a Rig, got 3", function()
      weft.rtm.flips(3)
    end)
    assert.matches("^spec/misuse_spec.lua:%d+: ", message)
    support.fails("extent[1] must be a number, got nil", weft.plot.map, { weft.ones(2, 2), extent = { nil, 1, 2, 3 } })
    support.fails("is called with a colon", weft.mesh.grid({ size = { 1, 1 }, cells = 1 }).areas)
  end)

  it("is not blamed for an error in the user's own function", function()
    local mesh, own = weft.mesh.grid { size = { 1, 1 }, cells = 1 }, {}
    local function faulty(x)
      return x.y
    end
    assert.equal(select(2, pcall(faulty, 0)), select(2, pcall(mesh.nodes_where, mesh, faulty)))
    assert.equal(
      own,
      select(
        2,
        pcall(mesh.nodes_where, mesh, function()
          error(own)
        end)
      )
    )
  end)
end)
