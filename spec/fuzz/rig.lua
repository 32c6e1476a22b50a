-- The smallest rig there can be.
return require("weft").rtm.rig {
  name = "tiny",
  plate = { width = 0.08, height = 0.08, cavity = 0.002 },
  inlet = { radius = 0.006, pressure = { 90e3, 110e3 } },
  camera = { pixel = 0.005, frame_rate = 20 },
  fabric = { vf = { 0.44, 0.46 }, reference_vf = 0.45, k1 = 80e-12, k2 = 40e-12, k1_decay = 12, k2_decay = 15 },
  fluid = { viscosity = 0.1 },
  patches = { width = { 0.01, 0.02 }, height = { 0.01, 0.02 } },
}
