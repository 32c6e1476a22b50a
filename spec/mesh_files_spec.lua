local support = require "spec.support"
local weft = require "weft"

local fails, near = support.fails, support.near

local function read(extension, text, unit)
  return weft.mesh.read(support.write(support.folder() .. "/part." .. extension, text), { unit = unit, quiet = true })
end

-- Each is a square and a triangle beside it, with gaps in the ids and one unused node.
local FILES = {
  ["Gmsh 2.2"] = {
    "msh",
    '$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n2\n1 1 "inlet"\n2 2 "tip"\n$EndPhysicalNames\n$Nodes\n6\n'
      .. "1 0 0 0\n2 10 0 0\n5 10 10 0\n7 0 10 0\n8 9 9 9\n9 20 0 -0.02115\n$EndNodes\n$Elements\n4\n1 1 2 1 1 1 7\n"
      .. "2 3 2 3 1 1 2 5 7\n3 2 2 3 1 2 9 5\n4 2 2 2 1 2 9 5\n$EndElements\n",
  },
  ["Gmsh 4.1"] = {
    "msh",
    '$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$PhysicalNames\n2\n1 1 "inlet"\n2 2 "tip"\n$EndPhysicalNames\n$Entities\n'
      .. "0 1 2 0\n1 0 0 0 0 1 0 1 1 0\n1 0 0 0 1 1 0 0 0\n2 0 0 0 1 1 0 1 2 0\n$EndEntities\n$Nodes\n"
      .. "1 6 1 9\n2 1 0 6\n"
      .. "1\n2\n5\n7\n8\n9\n0 0 0\n10 0 0\n10 10 0\n0 10 0\n9 9 9\n20 0 -0.02115\n$EndNodes\n$Elements\n3 3 1 3\n"
      .. "1 1 1 1\n1 1 7\n2 1 3 1\n2 1 2 5 7\n2 2 2 1\n3 2 9 5\n$EndElements\n",
  },
  Nastran = {
    "bdf",
    'CEND\r\nSET 1 = 1,\r\n  7\r\n$HMSET        1        1 "inlet" 18\r\nSET 2 = 30 THRU 99999999\r\n'
      .. '$HMSET        2        2 "tip" 18\r\nBEGIN BULK\r\nGRID           1             0.0     0.0     0.0\r\n'
      .. "GRID,2,,1.+1,0.\r\nGRID*                  5                            10.0           1.0D1\r\n"
      .. "*                    0.0\r\n"
      .. "grid\t7\t\t0.\t10.\r\nGRID,8,,9.,9.,9.\r\nGRID           9        20.000000.000000-2.115-2\r\n"
      .. "CQUAD4        20       1       1       2       5       7\r\nCTRIA3  30      1       2       9       5\r\n"
      .. "ENDDATA\r\n",
  },
  Abaqus = {
    "inp",
    "*Heading\n** a comment\n*NODE\n1, 0, 0, 0\n2, 10., 0, 0\n5, 1.0E+001, 10, 0\n7, 0, 10, 0\n8, 9, 9, 9\n"
      .. "9, 20, 0, -0.02115\n"
      .. "*Element, type=S4R\n1, 1, 2, 5, 7\n*Element, Type=S3, Elset=Last\n4, 2, 9, 5\n*Element, type=B31\n5, 1, 8\n"
      .. "*Nset, nset=inlet, generate\n1, 7, 6\n*Elset, elset=tip\nLAST,\n*Node Output\nU\n",
  },
}

describe("mesh.read", function()
  for name, file in pairs(FILES) do
    it("reads " .. name, function()
      local mesh = read(file[1], file[2], "mm")
      near({ 0, 0, 0, 10, 0, 0, 10, 10, 0, 0, 10, 0, 20, 0, -0.02115 }, mesh.nodes * 1e3)
      assert.same({ { 1, 2, 3 }, { 1, 3, 4 }, { 2, 5, 3 } }, mesh.triangles:totable())
      assert.same({ 1, 2, 5, 7, 9 }, mesh.node_ids:totable())
      assert.same({ { 1, 4 }, { 3 } }, { mesh:select_nodes("INLET"):totable(), mesh.triangle_sets.tip:totable() })
    end)

    it("reads or refuses by name each beginning of " .. name, function()
      for length = 0, #file[2], 7 do
        local done, message = pcall(read, file[1], file[2]:sub(1, length))
        assert.is_true(done or message:find("^/.*/part%." .. file[1]) ~= nil, message)
      end
    end)
  end

  it("names the line of a fault", function()
    fails("part.inp:5: element 1 names node 3", read, "inp", "*Node\n1,0,0\n2,1,0\n*Element,type=S3\n1,1,2,3\n")
    fails("part.inp:3: node 1 is defined twice", read, "inp", "*Node\n1,0,0\n1,1,0\n")
    fails("the file is cut off", read, "msh", "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n1e15\n1 0 0 0\n")
    fails("no ENDDATA", read, "bdf", (FILES.Nastran[2]:gsub("ENDDATA", "")))
    fails("part.bdf:1: the node is in coordinate system 4", read, "bdf", "GRID,1,4,0.,0.,0.\n")
    fails("part.bdf:1: node 1 has a coordinate that is not a number", read, "bdf", "GRID,1,,1e999,0.,0.\n")
  end)

  it("reads sets that name each other again and again", function()
    local text = "*Node\n1,0,0\n2,1,0\n3,0,1\n*Element,type=S3\n1,1,2,3\n*Nset,nset=a\n1\n*Nset,nset=c\nA,2\n"
    local sets = read("inp", text .. ("*Nset,nset=b\na,a\n*Nset,nset=A\nb,b,3\n"):rep(50)).node_sets
    assert.same({ { 1, 3 }, { 1, 3 }, { 1, 2 } }, { sets.a:totable(), sets.b:totable(), sets.c:totable() })
  end)

  it("splits a dart along its inner diagonal", function()
    local dart = weft.mesh.new { nodes = { { 0, -1 }, { 9, 0 }, { 0, 1 }, { 1, 0 } }, quads = { { 1, 2, 3, 4 } } }
    near(8, dart:areas():sum())
  end)
end)

describe("other programs:", function()
  it("meshio reads our .vtu, and we read its Gmsh, Nastran and Abaqus files", function()
    local folder, grid = support.folder(), weft.mesh.grid { size = { 2, 1 }, cells = { 4, 2 } }
    local mesh = weft.mesh.new { nodes = grid.nodes, triangles = grid.triangles, node_sets = { ["a<b"] = { 1, 6 } } }
    local inlets = { { nodes = "a<b", pressure = 1 } }
    local run = weft.rtm.fill { mesh = mesh, kx = 1, vf = 0.5, thickness = 1, viscosity = 1, inlets = inlets }
    weft.save(folder .. "/fill.vtu", run)
    support.python(
      folder,
      [[
import meshio, numpy as np
read = meshio.read("fill.vtu")
np.save("arrival.npy", read.point_data["arrival_s"])
assert read.point_data["set a<b"].nonzero()[0].tolist() == [0, 5] and (read.cell_data["vf"][0] == 0.5).all()
bare = meshio.Mesh(read.points, read.cells)
bare.write("old.msh", file_format="gmsh22", binary=False)
bare.write("new.msh", file_format="gmsh", binary=False)
bare.write("a.bdf")
bare.write("a.inp")
]]
    )
    near(run.arrival, weft.load(folder .. "/arrival.npy"), 0)
    for _, name in ipairs { "old.msh", "new.msh", "a.bdf", "a.inp" } do
      local copy = weft.mesh.read(folder .. "/" .. name, { quiet = true })
      near(mesh:points(), copy.nodes)
      near(mesh.triangles, copy.triangles)
    end
  end)

  local with_hdf5 = pcall(require, "weft.hdf5") and it or pending
  with_hdf5("a PAM-RTM result that h5py wrote loads in SI units, and as a run that trains", function()
    local folder = support.folder()
    support.python(
      folder,
      [[
import h5py, numpy as np
y, x = np.mgrid[0:21:10, 0:41:10].reshape(2, -1)
ids = 10 * np.arange(15) + 3
first = np.array([0, 1, 2, 3, 5, 6, 7, 8])
with h5py.File("a.erfh5", "w") as file:
    def result(group, values, own, time=0):
        block = file.create_group(f"post/{group}/ZONE1_set1/erfblock")
        block.create_dataset("res", data=np.reshape(values, (len(own), -1))[::-1].astype("f4"), compression="gzip")
        block["entid"], block["indexval"] = own[::-1], [time]
    file["post/constant/system/erfblock/ubcon"] = np.float32([0.01, 0.001, 1, 1])
    file["post/constant/connectivities/SHELL/erfblock/ic"] = ids[first[:, None] + [0, 1, 6, 5] ]
    result("constant/entityresults/NODE/COORDINATE", np.c_[x, y, 0 * x], ids)
    result("constant/entityresults/NODE/FILLING_TIME", 2 * x, ids)
    shells = {"FIBER_FRACTION": [0.6] + [0.5] * 7, "THICKNESS": [0.3] * 8,
              "PERMEABILITY1": [0, 2e-6, 0] * 8, "PERMEABILITY2": [1e-6, 0, 0] * 8}
    for name, values in shells.items():
        result(f"constant/entityresults/SHELL/{name}", values, np.arange(1, 9))
    for name, values in {"FILLING_FACTOR": x < 25, "PRESSURE": 1e6 * (x == 0), "VISCOSITY": x < 25}.items():
        result(f"singlestate/state000000000007/entityresults/NODE/{name}", values, ids, 50)
    result("singlestate/state000000000009/entityresults/NODE/PRESSURE", x, ids, 60)
with h5py.File("huge.erfh5", "w") as file:
    file.create_dataset("post/constant/system/erfblock/ubcon", (10**8,), "f8")
]]
    )
    local result = weft.read.pamrtm(folder .. "/a.erfh5")
    near(result.mesh.nodes:select(2, 1) * 200, result.arrival)
    near(
      { 50, 1e5, 0.1, 2, 3e-3 },
      { result.times[1], result.inlet_pressure, result.viscosity, 1e10 * result.kx[1], result.thickness[1] },
      1e-6
    )
    local runs = weft.rtm.read_pamrtm(folder .. "/a.erfh5", { pixels = 40 })
    near((weft.range(0.5, 39.5) * 2):expand(20, 40), runs.arrival, 1e-6)
    local labels = weft.rtm.labels(runs)[1] * { 1, 1e10, 1e10 }
    near({ 0.6, 1, 2, 0.5, 1, 2 }, { labels[10][10]:totable(), labels[11][10]:totable() }, 1e-6)
    assert.equal("left", runs.info.rig.inlet.edge)
    assert.is_true(weft.rtm.unet({ rig = runs.info.rig }):loss(runs.fields):is_finite():all())
    fails("larger than the file could hold", weft.read.pamrtm, folder .. "/huge.erfh5")
  end)

  it("names the package when the HDF5 module is absent", function()
    local script = "package.cpath = ''; weft.read.pamrtm 'a.erfh5'"
    local path = support.write(support.folder() .. "/a.lua", "local weft = require 'weft'; " .. script)
    assert.matches("libhdf5-dev", (support.weft("run " .. path)), 1, true)
  end)
end)
