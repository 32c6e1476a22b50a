local weft = require "weft"

local p, run = weft.recipe({
  name = "rtm/fill_part",
  about = "The filling of a part, from its mesh, gates and materials",
  outputs = { "fill.vtu", "fill.csv", "fill.png" },
  parameters = {
    mesh = { "text", help = "a Gmsh, Nastran or Abaqus shell mesh; `weft inspect` lists its sets" },
    unit = { "text?", help = "of the mesh's lengths: m, cm, mm or in; m unless the file states it" },
    inlets = { "list", help = "sets, or points x:y:z in m" },
    vents = { "list", {}, help = "sets or points; without any, no air is trapped" },
    pressure = { "positive?", unit = "Pa", help = "at each inlet, over the vents" },
    flow_rate = { "positive?", unit = "m³/s", help = "through each inlet, in place of the pressure" },
    opens = { "list", {}, unit = "s", help = "when each inlet opens" },
    closes = { "list", {}, unit = "s", help = "when each of the first inlets closes" },
    viscosity = { "positive", unit = "Pa s", help = "at the start" },
    doubling_time = { "positive?", unit = "s", help = "of the viscosity; needs gel_time" },
    gel_time = { "positive?", unit = "s", help = "when the flow stops" },
    kx = { "positive?", unit = "m²", help = "along the fibres, outside the zones" },
    ky = { "positive?", unit = "m²", help = "across them; kx by default" },
    vf = { "fraction?", help = "the fibre volume fraction" },
    thickness = { "positive?", unit = "m", help = "of the cavity" },
    direction = { "list?", help = "x,y,z of the fibres, projected onto the surface" },
    zones = { "text?", help = "a table of plies: set, kx_m2, ky_m2, angle_deg, vf, thickness_mm" },
  },
}, ...)

local mesh = weft.mesh.read(p.mesh, { unit = p.unit })
local function nodes_at(place)
  local x, y, z = tostring(place):match "^([^:]+):([^:]+):?(.*)$"
  return tonumber(x or "") and mesh:nodes_near { tonumber(x), tonumber(y), tonumber(z) } or tostring(place)
end

local case = { mesh = mesh, inlets = {}, vents = {}, gel_time = p.gel_time, quiet = true }
case.kx, case.ky, case.vf, case.thickness, case.direction = p.kx, p.ky, p.vf, p.thickness, p.direction
case.zones = p.zones and weft.rtm.read_zones(p.zones)
case.viscosity = not p.doubling_time and p.viscosity
  or function(time)
    return p.viscosity * 2 ^ (time / p.doubling_time)
  end
for i, place in ipairs(p.inlets) do
  case.inlets[i] = { nodes = nodes_at(place), pressure = p.pressure, flow_rate = p.flow_rate }
  case.inlets[i].opens, case.inlets[i].closes = p.opens[i], p.closes[i]
end
for i, place in ipairs(p.vents) do
  case.vents[i] = nodes_at(place)
end
local fill = weft.rtm.fill(case)

print(fill)
fill:save(run:path "fill.vtu")
fill:save(run:path "fill.csv")
local figure, spots = fill:figure(), {}
figure:save(run:path "fill.png")
run.report:text(("Simulated on a %s: %s."):format(tostring(mesh), tostring(fill))):figure(figure)
run.report:sequence(fill:sequence())
for i, spot in ipairs(fill.dry_spots) do
  spots[i] = { time_s = spot.time, area_m2 = spot.area, centre_m = spot.centre }
  local place = ("(%.4g, %.4g, %.4g) m"):format(spot.centre[1], spot.centre[2], spot.centre[3])
  run.report:text(("Dry spot %d: %.3g cm² around %s, from %.4g s."):format(i, 1e4 * spot.area, place, spot.time))
end
local metrics = { fill_time_s = fill.fill_time, complete = fill.complete, dry_spots = spots, warnings = fill.warnings }
metrics.resin_m3, metrics.peak_pressures_pa = fill.injected_volume, fill.peak_pressures:totable()
run:finish(metrics)
