-- Checks against other programs' results and measurements. They need the folder that WEFT_FIELD_DATA names.
local support = require "spec.support"
local weft = require "weft"

local data = support.field_data
local check = data and it or pending

describe("field data:", function()
  check("the simulator matches PAM-RTM", function()
    local nodes, triangles =
      weft.read.table(data .. "/pamrtm/nodes.csv"), weft.read.table(data .. "/pamrtm/triangles.csv")
    assert.is_true(nodes:column("id"):eq(weft.range(1, #nodes.values)):all())
    local mesh = weft.mesh.new {
      nodes = weft.stack({ nodes:column "x_cm", nodes:column "y_cm" }, 2) / 100,
      triangles = triangles.values,
    }
    local run = weft.rtm.fill {
      mesh = mesh,
      kx = 1e-10,
      vf = 0.5,
      thickness = 5e-3,
      viscosity = 0.1,
      inlets = { { nodes = nodes:column("x_cm"):eq(0), pressure = 1e5 } },
    }
    support.within_share(624.61, run.fill_time, 0.005)
    assert.is_true((run.arrival - nodes:column "filling_time_s"):abs():mean():item() < 0.025 * 624.61)
  end)

  check("one fitted number matches 23 measured sensors within 3 kPa", function()
    local out, logs = support.folder(), data .. "/rtm_pressures"
    local output, status = support.weft(
      ("run rtm/pressure_log log=%s/control.data sensors=%s/sensors.csv unit=atm out=%s"):format(logs, logs, out)
    )
    assert.equal(0, status, output)
    local metrics = weft.read_json(out .. "/metrics.json")
    assert.is_true(metrics.rms_pa < 3000)
    support.within_share(6.1e-9, metrics.mobility_m2_per_pa_s, 0.03)
  end)

  check("frames and tables hold what NumPy and Pillow read", function()
    local folder = support.folder()
    support.python(folder, ("data = %q\n"):format(data) .. [[
import numpy as np
from PIL import Image
for name, options in {
    "thermal_frames/flir_still.csv": dict(delimiter=","),
    "thermal_frames/optris_matrix.csv": dict(delimiter=",", skiprows=1),
    "thermal_frames/irbis_lockin_amplitude.txt": dict(delimiter=";", skiprows=36, usecols=range(1280)),
    "logs/Black-Copper_q50_Temp.csv": dict(delimiter=",", skiprows=2),
    "logs/Black-Insulation_q50_Temp.csv": dict(delimiter=",", skiprows=2),
    "logs/usbtemp_quoted_8ch.csv": dict(delimiter=",", skiprows=7, usecols=range(2, 10), quotechar='"'),
    "logs/usbtemp_unquoted_6ch.csv": dict(delimiter=",", skiprows=7, usecols=range(2, 8)),
    "comsol/burgers1d.dat": dict(comments="%"),
    "comsol/poisson1_cg_data.dat": dict(comments="%"),
    "burgers/burgers_shock.csv": dict(delimiter=",", skiprows=1),
    **{f"rtm_pressures/{run}.data": {} for run in ("RT", "circular", "control")},
}.items():
    np.save(name.replace("/", "+") + ".npy", np.loadtxt(f"{data}/{name}", encoding="utf-8-sig", **options))
for name in ("float32.tif", "radiometric16.tiff"):
    np.save(f"thermal_frames+{name}.npy", np.array(Image.open(f"{data}/thermal_frames/{name}"), "f8"))
]])
    local compared = 0
    for name in support.shell("ls " .. folder):gmatch "(%S+)%.npy" do
      local expected, path = weft.load(("%s/%s.npy"):format(folder, name)), data .. "/" .. name:gsub("%+", "/")
      local values = name:find "^thermal" and weft.read.frames(path).values[1] or weft.read.table(path).values
      values = name:find "usbtemp" and values:narrow(2, 3, values:size(2) - 2) or values
      assert.same(expected:shape(), values:shape(), name)
      assert.is_true(values:eq(expected:to(values:dtype())):all(), name)
      compared = compared + 1
    end
    assert.equal(15, compared)
  end)

  check("every mesh fills, and those that meshio can read have its triangles", function()
    local folder = support.folder()
    support.python(folder, ("data = %q\n"):format(data) .. [[
import meshio, numpy as np
for name in ("Radial.msh", "quarter_annulus.msh", "mesh_spar2_byPrePoMax.inp", "mesh_8.dat",
             "mesh_annulusfiller1.bdf", "mesh_permeameter1.bdf"):
    mesh = meshio.read(f"{data}/meshes/{name}", {"sh": "gmsh", "np": "abaqus"}.get(name[-2:], "nastran"))
    np.save(name + ".npy", mesh.points[mesh.get_cells_type("triangle")])
]])
    for name, inlet in pairs {
      ["Radial.msh"] = "inner_rim",
      ["quarter_annulus.msh"] = "inlet",
      ["mesh_8.dat"] = "set1_elements",
      ["mesh_annulusfiller1.bdf"] = "pressureinlet",
      ["mesh_permeameter1.bdf"] = "pressureinlet",
      ["permeameter1_Gmsh.bdf"] = "property2",
      ["mesh_spar2_byPrePoMax.inp"] = { 1 },
    } do
      local mesh = weft.mesh.read(data .. "/meshes/" .. name, { quiet = true })
      local inlets = { { nodes = inlet, flow_rate = 1e-6 } }
      local run = weft.rtm.fill {
        mesh = mesh,
        kx = 1e-10,
        ky = 4e-11,
        vf = 0.5,
        thickness = 3e-3,
        viscosity = 0.1,
        inlets = inlets,
      }
      support.within_share(mesh:areas():sum():item() * 1.5e-3 / 1e-6, run.fill_time, 1e-9)
      if name ~= "permeameter1_Gmsh.bdf" then -- it has no BEGIN BULK
        support.near(weft.load(("%s/%s.npy"):format(folder, name)), mesh.nodes:take(1, mesh.triangles:flatten()))
      end
    end
  end)

  local with_hdf5 = pcall(require, "weft.hdf5") and check or pending
  with_hdf5("the PAM-RTM result holds what h5py reads, and loads as a run", function()
    local folder, path = support.folder(), data .. "/pamrtm/50x50.erfh5"
    support.python(folder, ("path = %q\n"):format(path) .. [[
import h5py, numpy as np
post = h5py.File(path)["post"]
def values(group): return next(iter(group.values()))["erfblock/res"][:, 0].astype("f8")
np.save("arrival.npy", values(post["constant/entityresults/NODE/FILLING_TIME"]))
states = [state["entityresults/NODE"] for state in post["singlestate"].values()]
np.save("pressures.npy", [values(state["PRESSURE"]) / 10 for state in states if "FILLING_FACTOR" in state])
]])
    local result, runs = weft.read.pamrtm(path), weft.rtm.read_pamrtm(path)
    support.near(weft.load(folder .. "/arrival.npy"), result.arrival)
    support.near(weft.load(folder .. "/pressures.npy"), result.pressures)
    support.near(
      { 1e5, 0.1, 0.5, 1, 1 },
      { runs.pressure[1], runs.viscosity[1], (runs.properties[1][1] * { 1, 1e10, 1e10 }):totable() },
      1e-6
    )
    local exact = weft.range(0.5, 127.5):square() * (625 / 128 ^ 2)
    assert.is_true((runs.arrival - exact):abs():mean():item() < 0.05 * 625)
  end)

  check("the permeameter's runs load, and hide what the bundled rig hides", function()
    local runs = weft.rtm.read_runs(data .. "/permeameter/train")
    assert.same({ 240, 145, 195 }, runs.arrival:shape())
    assert.is_true(runs.arrival:is_nan():eq(weft.rtm.rig():hidden()):all())
  end)
end)
