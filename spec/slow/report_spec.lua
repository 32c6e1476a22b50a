-- Reports in a real browser, and PDF files in a real reader.
local core = require "weft.native"
local support = require "spec.support"
local weft = require "weft"

local NAME = '"><script>document.title = "ran"</script>'
local FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
  .. "--disable-component-update --disable-sync --virtual-time-budget=20000 --dump-dom"

local LISTENER = [[<script>
const errors = [];
addEventListener("error", event => errors.push(event.message || "a file did not load"), true);
</script>]]
-- Moves the slider as a reader would, and compares the canvas with whole pictures of the same frames.
local PROBE = [[<script>
addEventListener("load", () => setTimeout(() => {
  const pixels = source => {
    const copy = Object.assign(document.createElement("canvas"), { width: 1000, height: 1000 }).getContext("2d");
    copy.drawImage(source, 0, 0);
    return copy.getImageData(0, 0, 1000, 1000).data;
  };
  const [first, second] = document.querySelectorAll(".sequence"), slider = first.querySelector("input");
  const wholes = [...document.querySelectorAll(".whole")].map(pixels);
  const state = () => {
    const shown = pixels(first.querySelector("canvas"));
    const same = wholes.map(whole => +whole.every((value, at) => value === shown[at])).join("");
    return `${first.querySelector("output").value} ${same}`;
  };
  const states = [state(), ...[2, 3, 1, 0].map(frame => {
    slider.value = frame;
    slider.dispatchEvent(new Event("input"));
    return state();
  })];
  first.querySelector("button").click();
  setTimeout(() => {
    document.body.textContent = "RESULT" + encodeURIComponent(JSON.stringify({
      states, errors, played: state(), title: document.title, other: second.querySelector("output").value,
      decoded: [...document.images].filter(image => image.naturalWidth > 100).length,
      visible: [...first.querySelectorAll("img, canvas, input")].flatMap(at => at.offsetWidth ? at.tagName : []),
    })) + "END";
  }, 5000);
}));
</script>]]

local function browse(folder, page)
  local sandbox = support.shell "id -u" == "0\n" and "--no-sandbox" or ""
  local output, status = support.shell(
    ("timeout 120 chromium %s %s --user-data-dir=%s file://%s"):format(
      sandbox,
      FLAGS,
      support.folder(),
      support.write(folder .. "/probed.html", page)
    )
  )
  assert.equal(0, status, output)
  local result = assert(output:match "RESULT(%%%S-)END", output:sub(-2000)):gsub("%%(%x%x)", function(code)
    return string.char(tonumber(code, 16))
  end)
  return core.json_decode(result, "the probe's result")
end

describe("a report in Chromium", function()
  it("decodes its pictures, scrubs and plays a fill, and runs no script but its own", function()
    local folder, report, wholes = support.folder(), weft.report(NAME), {}
    local mesh = weft.mesh.grid { size = { 0.3, 0.2 }, cells = { 15, 10 } }
    local fill = weft.rtm.fill {
      mesh = mesh,
      kx = 1e-10,
      vf = 0.5,
      thickness = 3e-3,
      viscosity = 0.1,
      inlets = { { nodes = mesh:nodes_near({ 0.1, 0.1 }, 0.03), pressure = 1e5 } },
    }
    report:heading(NAME):table({ { NAME }, { "=1+1" } }):figure(fill:figure { title = NAME, width = 150 }, NAME)
    report:sequence {
      times = { 1, 10, 30, 60 },
      caption = NAME,
      draw = function(time, position)
        local figure = fill:figure { up_to = time, title = time .. " s", width = 150 }
        wholes[position] = ('<img class="whole" src="data:image/png;base64,%s">'):format(
          core.base64(figure:png { dpi = 108 })
        )
        return figure
      end,
    }
    report:sequence {
      times = { NAME, "b" },
      draw = function(_, position)
        return weft.plot.lines { y = { 1, position }, width = 200 * position }
      end,
    }
    report:save(folder .. "/report.html")
    local page = support.read(folder .. "/report.html")
    assert.is_nil(page:gsub('src="data:[^"]*"', ""):find "src=")
    assert.is_nil(page:find "://")
    local head, rest = page:match "^(.-)(<title>.*)$"
    assert.same({
      errors = {},
      title = NAME,
      decoded = 1 + 4 + 2 + #wholes,
      visible = { "CANVAS", "INPUT" },
      states = { "1 s 1000", "30 s 0010", "60 s 0001", "10 s 0100", "1 s 1000" },
      played = "60 s 0001",
      other = NAME,
    }, browse(folder, head .. LISTENER .. rest .. table.concat(wholes) .. PROBE))
  end)
end)

describe("a PDF file in Poppler", function()
  it("has real text, and looks like the PNG file", function()
    local folder, x = support.folder(), weft.linspace(0, 6, 12)
    local figure = weft.plot.panels {
      weft.plot.lines { x = x, y = x:sin(), error = 0.3, label = "<script>", y_label = "T (°C)" },
      weft.plot.map { x:unsqueeze(2) * x:cos(), contours = true, title = "=1+1" },
      weft.plot.scatter(weft.generator(1):randn(6000), weft.generator(2):randn(6000)),
    }
    figure:save(folder .. "/a.pdf")
    figure:save(folder .. "/a.png")
    local text, status =
      support.shell(("cd %s && pdftoppm -r 144 -png -singlefile a.pdf b && pdftotext a.pdf -"):format(folder))
    assert.equal(0, status, text)
    for _, label in ipairs { "<script>", "=1+1", "T (°C)" } do
      assert.matches(label, text, 1, true)
    end
    local function blurred(name)
      return weft.load(folder .. name):to("f32"):unsqueeze(1):avg_pool2d(8)
    end
    local difference = (blurred "/a.png" - blurred "/b.png"):abs()
    assert.is_true(difference:mean():item() < 2, tostring(difference:mean()))
  end)
end)
