local core = require "weft.native"
local figures = require "weft.plot.figure"
local scale = require "weft.plot.scale"
local support = require "spec.support"
local weft = require "weft"

local plot, F64, NAN = weft.plot, support.F64, 0 / 0
local BLUE, WHITE = { 0x00, 0x72, 0xb2 }, { 255, 255, 255 }

-- The figure's PNG, decoded by another library than the one that wrote it.
local function picture_of(figure)
  return weft.load(support.write(support.folder() .. "/figure.png", figure:png()))
end

local function labels_of(figure)
  local labels = {}
  for _, mark in ipairs(figures.marks(figure)) do
    labels[mark.text or ""] = labels[mark.text or ""] or mark
  end
  return labels
end

-- Reads the colour at two tick labels, as a reader would.
local function reader(figure)
  local picture, labels = picture_of(figure), labels_of(figure)
  return function(x, y)
    return picture[math.floor(2 * labels[y].y) + 1][math.floor(2 * labels[x].x) + 1]:totable()
  end
end

describe("a chart", function()
  local ranges = { x_range = { 10, 16 }, y_range = { 0, 6 } }
  local function chart(kind, options)
    return reader(kind(require("weft.util").merge(ranges, options)))
  end

  it("puts lines, bands and dots where its axes say", function()
    local at = chart(plot.lines, { x = { 10, 16 }, y = { 0, 6 }, error = 1.5 })
    assert.same(BLUE, at("13", "3"))
    assert.is_true(at("13", "4")[3] > at("13", "4")[1] + 20 and at("13", "2")[3] > at("13", "2")[1] + 20)
    assert.equal(at("13", "5")[1], at("13", "5")[3])
    at = chart(plot.scatter, { x = { 11, 15 }, y = { 1, 5 }, colour = "#102030" })
    assert.same({ { 16, 32, 48 }, { 16, 32, 48 } }, { at("11", "1"), at("15", "5") })
    assert.equal(at("13", "3")[1], at("13", "3")[3])
  end)

  it("draws error bars from low to high, and level lines across", function()
    local at = chart(plot.scatter, { { x = { 12 }, y = { 2 }, low = 1.5, high = 4.5 }, { y = 5, colour = 1 } })
    support.near({ BLUE, BLUE }, { at("12", "4"), at("15", "5") }, 0.1)
    assert.equal(at("12", "1")[1], at("12", "1")[3])
  end)

  it("spaces decades evenly, and says what a log axis leaves out", function()
    local figure = plot.lines { x = { 1e-12, 1e-8, 1e-7 }, y = { 1, 1e4, -1 }, log_x = true, log_y = true }
    assert.same(BLUE, reader(figure)("1e−10", "100"))
    assert.is_not_nil(labels_of(figure)["not shown: 1 at or below 0"])
  end)

  it("keeps the slope of a line whose ends are far outside", function()
    assert.same(BLUE, chart(plot.lines, { x = { 10 - 1e9, 10 + 1e9 }, y = { -1e9, 1e9 } })("14", "4"))
  end)

  it("keeps one spike among many points, and one dot apart from a cloud", function()
    local x, y = weft.linspace(10, 16, 60001, F64), weft.ones(60001)
    y[30001] = 5.5
    assert.same(BLUE, chart(plot.lines, { x = x, y = y })("13", "5"))
    y[30001] = 5
    local at = chart(plot.scatter, { x = x, y = y, size = 4 })
    assert.is_true(at("13", "5")[3] > at("13", "5")[1] + 20)
    assert.same(BLUE, at("12", "1"))
  end)

  it("has distinct ticks within any range", function()
    local random = weft.generator(1)
    for _ = 1, 200 do
      local low, log = random:normal() * 10 ^ random:uniform(-200, 200), random:uniform(0, 1) < 0.5
      low = log and math.abs(low) or low
      local ticks = scale.new(low, low + math.abs(low) * 10 ^ random:uniform(-11, 9), log):ticks(random:integer(2, 9))
      assert.is_true(#ticks >= 1 and #ticks <= 12)
      for position = 2, #ticks do
        assert.is_true(ticks[position].share > ticks[position - 1].share)
        assert.is_not.equal(ticks[position].text, ticks[position - 1].text)
      end
    end
  end)
end)

describe("a histogram", function()
  it("counts as a plain loop does", function()
    local values = (weft.generator(2):randn(500) * 3):round()
    for _, bins in ipairs { false, 7, { -2, 0, 1, 3 } } do
      local figure = plot.histogram { values, bins = bins or nil }
      local edges, total = figure.edges, 0
      for bin, count in ipairs(figure.counts[1]) do
        local below = bin == #edges - 1 and values:le(edges[bin + 1]) or values:lt(edges[bin + 1])
        assert.equal(values:ge(edges[bin]):both(below):sum():item(), count)
        total = total + count
      end
      assert.is_true(type(bins) == "table" or total == 500)
    end
    assert.same({ 0.5, 1.5, 2.5, 3.5 }, plot.histogram({ 1, 2, 2, 3 }).edges)
    assert.is_not_nil(labels_of(plot.histogram { 1, NAN })["not shown: 1 missing or outside the bins"])
  end)
end)

describe("a contour", function()
  it("of a cone is one closed circle", function()
    local x = weft.linspace(-20, 20, 41, F64)
    local points = core.contour((x:square() + x:unsqueeze(2):square()):sqrt(), 12.3)
    assert.equal(1, points:select(2, 1):is_nan():sum():item())
    assert.same(points[1]:totable(), points[-2]:totable())
    assert.is_true(((points:slice { 1, -2 } - 20):square():sum(2):sqrt() - 12.3):abs():max():item() < 0.02)
  end)

  it("crosses each edge that straddles the level once, at that level", function()
    local values = weft.generator(3):rand(9, 7):to "f64"
    local high, seen, count = values:ge(0.5), {}, 0
    for _, point in ipairs(core.contour(values, 0.5):totable()) do
      if point[1] == point[1] and not seen[point[1] .. " " .. point[2]] then
        seen[point[1] .. " " .. point[2]], count = true, count + 1
        local from = values:get(math.floor(point[2]) + 1, math.floor(point[1]) + 1)
        local to = values:get(math.ceil(point[2]) + 1, math.ceil(point[1]) + 1)
        assert.near(0.5, from + (to - from) * (point[1] % 1 + point[2] % 1), 1e-12)
      end
    end
    local down = high:narrow(1, 1, 8):ne(high:narrow(1, 2, 8)):sum():item()
    assert.equal(down + high:narrow(2, 1, 6):ne(high:narrow(2, 2, 6)):sum():item(), count)
    assert.equal(0, #core.contour(weft.tensor { { 0, 1 }, { 0, NAN } }, 0.5))
  end)
end)

describe("a map", function()
  local extent = { 10, 14, 20, 24 }

  it("has row 1 at the top, viridis's ends, and white where a value is missing or left out", function()
    local options = { { { 0, 9 }, { NAN, 4.5 } }, extent = extent }
    local at = reader(plot.map(options))
    assert.same({ { 0x44, 0x01, 0x54 }, { 0xfd, 0xe7, 0x25 } }, { at("11", "21"), at("13", "21") })
    assert.same({ WHITE, { 0x21, 0x91, 0x8c } }, { at("11", "23"), at("13", "23") })
    options.up_to = 5
    assert.same(WHITE, reader(plot.map(options))("13", "21"))
  end)

  it("gets lighter evenly from low values to high", function()
    local shades = require("weft.plot.colours").bar("", weft.zeros(1), {}):shades():narrow(1, 1, 17, 16) / 255
    local lightness = 116 * (((shades + 0.055) / 1.055) ^ 2.4 * { 0.2126, 0.7152, 0.0722 }):sum(2) ^ (1 / 3)
    local steps = lightness:slice { 2, -1 } - lightness:slice { 1, -2 }
    assert.is_true(steps:min():item() > 0.8 * steps:mean():item())
  end)

  it("outlines a mask along its edge, over a photograph", function()
    local mask = weft.zeros(40, 40):set({ 11, 30 }, { 11, 30 }, 1)
    local photograph = weft.tensor({ { { 9, 99, 199 } } }, { dtype = "u8" })
    local at = reader(plot.map { photograph, extent = extent, overlays = { { mask = mask, colour = "blue" } } })
    assert.same({ BLUE, BLUE, { 9, 99, 199 } }, { at("11", "22"), at("12", "23"), at("12", "22") })
  end)

  it("of a mesh has the colour of the value at each place", function()
    local mesh = weft.mesh.grid { size = { 4, 3 }, cells = 4 }
    mesh = weft.mesh.new { nodes = mesh.nodes + { 0, 20 }, triangles = mesh.triangles }
    local at = reader(plot.mesh { mesh, values = mesh.nodes:select(2, 1) + 10, range = { 10, 14 }, width = 190 })
    support.near({ 0x21, 0x91, 0x8c }, at("2", "22"), 0.02)
  end)
end)

describe("any figure", function()
  it("draws empty, constant, missing, infinite and extreme data", function()
    local mesh = weft.mesh.grid { size = { 1, 1 }, cells = 1 }
    local lists = { {}, { 0 }, { 5, 5 }, { NAN }, { 1, math.huge, -1 / 0 }, { -1.7e308, 1.7e308 }, { 0, 5e-324 } }
    for _, list in ipairs(lists) do
      for _, log in ipairs { false, true } do
        local values = weft.tensor(list, F64)
        local four = weft.concat({ values, values, values, values, weft.zeros(4) }):narrow(1, 1, 4)
        local figure = plot.panels {
          plot.lines { y = values, error = values, log_y = log },
          plot.scatter { x = values, y = values, error = 1, values = values, log_x = log },
          plot.histogram { values, log_x = log, log_y = log },
          plot.map { four:reshape(2, 2), log = log, contours = true, bands = true, diverging = true },
          plot.mesh { mesh, values = four, log = log, contours = true, width = 20 },
        }
        local svg = figure:svg()
        assert.is_nil(svg:gsub('base64,[^"]*', ""):find "%f[%a]nan%f[%A]", svg)
        assert.equal(#list == 0 or list[1] ~= list[1], labels_of(figure)["no data"] ~= nil)
      end
    end
  end)

  it("outlives the scope that made it, and does not follow later changes to its data", function()
    local values = weft.rand(4, 4):to "f64"
    local figure = weft.scope(function()
      local overlays = { { mask = values:gt(0.5) } }
      return plot.panels {
        plot.lines { y = values, error = 1 },
        plot.histogram(values),
        plot.map { values, contours = true, overlays = overlays },
        plot.mesh { weft.mesh.grid { size = { 1, 1 }, cells = 3 }, values = values:flatten(), width = 40 },
      }
    end)
    local before = figure:png { dpi = 36 }
    values:set(0)
    assert.equal(before, figure:png { dpi = 36 })
  end)

  it("names the cause of bad input", function()
    support.fails("series 1 has 3 values of x, but 2 of y", plot.lines, { 1, 2, 3 }, { 1, 2 })
    support.fails("x_label", plot.lines, { y = { 1 }, xlabel = "t" })
    support.fails("both low and high", plot.lines, { y = { 1 }, low = 0 })
    support.fails(
      "y_range on a log scale must be positive",
      plot.lines,
      { y = { 1 }, log_y = true, y_range = { 0, 1 } }
    )
    support.fails("must be {rows, columns}, got shape {3}", plot.map, weft.ones(3))
    support.fails("width must be from 10 to 4000 points", plot.lines, { y = { 1 }, width = 1e9 })
    support.fails("rising numbers", plot.histogram, { { 1 }, bins = { 2, 1 } })
    support.fails("panel 2 must be a figure", plot.panels, { plot.lines { 1 }, weft.ones(2) })
    support.fails(".png, .svg or .pdf", plot.lines({ 1 }).save, plot.lines { 1 }, "a.jpg")
  end)
end)

describe("a user's text", function()
  local NAMES = { "<script>alert(1)</script>", "=1+1", '"&]]>\27[2J\176C' }

  it("stays text in SVG, HTML and CSV, as Python's parsers read them", function()
    local folder, report = support.folder(), weft.report(NAMES[1])
    local figure = plot.lines { { y = { 1, 2 }, label = NAMES[1] }, title = NAMES[2], x_label = NAMES[3] }
    figure:save(folder .. "/a.svg")
    report:heading(NAMES[1]):text(NAMES[2]):table({ NAMES }):figure(figure, NAMES[3]):save(folder .. "/a.html")
    weft.save(
      folder .. "/a.csv",
      { { "=1+1", { "<script>", "=1+1", " @a", "-x", "\t+1" } }, { "k", { -1, 2, 3, 4, 5 } } }
    )
    support.python(
      folder,
      [==[
import csv, html.parser, xml.etree.ElementTree as tree
names = {"<script>alert(1)</script>", "=1+1", '"&]]> [2J?C'}
svg = list(tree.parse("a.svg").iter())
assert names <= {node.text for node in svg} and not any("script" in node.tag for node in svg)
page, tags, texts = html.parser.HTMLParser(), [], set()
page.handle_starttag, page.handle_data = lambda tag, _: tags.append(tag), texts.add
page.feed(open("a.html", encoding="utf-8").read())
assert names <= texts and "script" not in tags and "img" in tags
rows = list(csv.reader(open("a.csv")))
assert [row[0] for row in rows] == ["'=1+1", "<script>", "'=1+1", "' @a", "'-x", "'\t+1"] and rows[1][1] == "-1", rows
]==]
    )
  end)

  it("never stops a figure, whatever its bytes", function()
    local random = weft.generator(4)
    for _ = 1, 300 do
      local title = string.char(random:integer(192, 255), random:integer(128, 191), random:integer(100, 191))
      title = title .. string.char(random:integer(0, 191))
      assert.is_true(require("weft.plot.text").width(title, 10) >= 0)
    end
  end)
end)

describe("show", function()
  it("hands the sink a figure that suits the value, and display gives back the sink before", function()
    local shown
    local function sink(figure)
      shown = labels_of(figure)
    end
    assert.is_nil(plot.display(sink))
    finally(function()
      assert.equal(sink, plot.display(nil))
    end)
    local cases = {
      { plot.lines { y = { 1 }, title = "mine" }, "mine" },
      { { 100, 300 }, "200" },
      { weft.ones(9, 2), "column 2" },
      { weft.ones(1, 9, 9, 2), "channel 2 of 2" },
      { weft.ones(20, 9, 9), "frame 20 of 20" },
      { weft.mesh.grid { size = { 3, 1 }, cells = 1 }, "x (m)" },
      { { epoch = { 1 }, loss = { 1 } }, "epoch" },
    }
    for _, case in ipairs(cases) do
      plot.show(case[1])
      assert.is_not_nil(shown[case[2]], case[2])
    end
    support.fails("cannot draw shape {2, 2, 2, 2}", plot.show, weft.ones(2, 2, 2, 2))
  end)

  local folder = support.folder()
  local script = support.write(
    folder .. "/show.lua",
    ([[local figure = require("weft").plot.lines { y = { 1, 3, 2 }, title = "a\27[2Jb" }
    figure:save "%s/truth.png"
    figure:show()]]):format(folder)
  )
  local command = ("%s bin/weft run %s"):format(support.interpreter, script)
  local function on_terminal(environment)
    local clean = "env -u TMUX -u TERM_PROGRAM -u LC_TERMINAL -u WEFT_GRAPHICS"
    return (
      support.shell(("%s %s script -qec 'stty cols 60; %s' /dev/null </dev/null"):format(clean, environment, command))
    )
  end

  it("sends kitty and iTerm2 the PNG file", function()
    local pieces, more = {}, {}
    for flag, piece in on_terminal("TERM=xterm-kitty"):gmatch "\27_G[^;]*m=(%d);([^\27]*)\27\\" do
      pieces[#pieces + 1], more[#more + 1] = piece, flag
      assert.is_true(#piece <= 4096)
    end
    local truth = core.base64(support.read(folder .. "/truth.png"))
    assert.equal(truth, table.concat(pieces))
    assert.matches("^1+0$", table.concat(more))
    assert.equal(truth, on_terminal("TERM=xterm TERM_PROGRAM=iTerm.app"):match "\27%]1337;File=inline=1[^:]*:(.-)\a")
  end)

  it("fills the width of any other terminal with half blocks and legible labels", function()
    local plain = on_terminal("TERM=xterm-kitty TMUX=1"):gsub("\27%[[%d;]*m", ""):gsub("▀", "#")
    assert.matches("#a [2Jb#", plain, 1, true)
    for line in plain:gmatch "[^\r\n]+" do
      assert.equal(60, #line)
    end
  end)

  it("writes a file, and no escape codes, without a terminal", function()
    local output = support.shell("env -u WEFT_GRAPHICS TERM=xterm-kitty " .. command)
    local path = output:match '^figure "a %[2Jb", [^:]*: (.*%.png)\n$'
    assert.equal(support.read(folder .. "/truth.png"), support.read(path))
    os.remove(path)
  end)
end)
