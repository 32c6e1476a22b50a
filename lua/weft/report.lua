-- A report: one HTML file that holds its own pictures. All text is escaped.
local check = require "weft.check"
local core = require "weft.native"
local figures = require "weft.plot.figure"
local texts = require "weft.plot.text"
local util = require "weft.util"

local STYLE = [[
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
img { max-width: 100%; height: auto; }
figure { margin: 1rem 0; }
figcaption { color: #555; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.8rem; border-bottom: 1px solid #ddd; text-align: right; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
.sequence canvas { max-width: 100%; }
.sequence div { display: flex; align-items: center; gap: 0.8rem; max-width: 36rem; }
.sequence input { flex: 1; }
.sequence button, .sequence output { min-width: 4.5rem; font: inherit; font-variant-numeric: tabular-nums; }
.sequence [hidden] { display: none; }
]]
-- A frame holds only the pixels that differ from the one before, so frames are painted in order onto a canvas.
local SCRIPT = [[
<script>
addEventListener("load", () => document.querySelectorAll(".sequence").forEach(sequence => {
  const frames = sequence.querySelectorAll("img");
  const [canvas, controls, button, slider, label] = sequence.querySelectorAll("canvas, div, button, input, output");
  let painted = -1, timer;
  const show = () => {
    const wanted = slider.valueAsNumber;
    if (wanted < painted) painted = -1;
    while (painted < wanted) canvas.getContext("2d").drawImage(frames[++painted], 0, 0);
    label.value = canvas.ariaLabel = slider.ariaValueText = frames[wanted].alt;
  };
  const stop = () => { timer = clearInterval(timer); button.textContent = "Play"; };
  const step = () => { slider.stepUp(); show(); if (slider.value === slider.max) stop(); };
  slider.oninput = () => { stop(); show(); };
  button.onclick = () => {
    if (timer) return stop();
    if (slider.value === slider.max) { slider.value = 0; show(); }
    button.textContent = "Pause";
    timer = setInterval(step, Math.min(400, 4000 / frames.length));
  };
  [canvas.width, canvas.height] = [frames[0].naturalWidth, frames[0].naturalHeight];
  frames[0].hidden = true;
  canvas.hidden = controls.hidden = false;
  show();
}));
</script>]]
local CONTROLS = '<canvas hidden role="img" style="width: %dpx"></canvas>\n<div hidden><button>Play</button>'
  .. '<input type="range" aria-label="Frame" value="0" max="%d"><output></output></div>'
local SHOWN_SCALE, FRAME_SCALE = 1.2, 1.5 -- pixels to a point, on the page and in the frames of a sequence

local function escaped(value)
  return texts.escaped(type(value) == "number" and util.number_text(value, 6) or tostring(value))
end

local function element(tag, value)
  return ("<%s>%s</%s>"):format(tag, escaped(value), tag)
end

local function image(png, width, description, hidden)
  return ('<img%s width="%d" alt="%s" src="data:image/png;base64,%s">'):format(
    hidden and " hidden" or "",
    math.floor(SHOWN_SCALE * width),
    escaped(description),
    core.base64(png)
  )
end

local function caption_of(caption)
  return caption and element("figcaption", caption) or ""
end

---@class weft.Report
---@field title string
---@field package parts string[]
---@field package has_sequence? boolean
local Report = {}
Report.__index = Report

---Starts a section.
---@param text string
---@return self
function Report:heading(text)
  table.insert(self.parts, element("h2", text))
  return self
end

---Adds a paragraph.
---@param text string
---@return self
function Report:text(text)
  table.insert(self.parts, element("p", text))
  return self
end

---Adds a table.
---@param rows (string|number)[][] the first is the header
---@return self
function Report:table(rows)
  local lines = util.map(check.value("report:table", "the rows", rows, "list"), function(row, number)
    return "<tr>"
      .. table.concat(util.map(check.value("report:table", "row " .. number, row, "list"), function(cell)
        return element(number == 1 and "th" or "td", cell)
      end))
      .. "</tr>"
  end)
  table.insert(self.parts, "<table>\n" .. table.concat(lines, "\n") .. "\n</table>")
  return self
end

---Adds a figure.
---@param figure weft.Figure
---@param caption? string
---@return self
function Report:figure(figure, caption)
  local png = figures.check("report:figure", "its argument", figure):png()
  local picture = image(png, figure.width, caption or figure.title or "")
  table.insert(self.parts, "<figure>" .. picture .. caption_of(caption) .. "</figure>")
  return self
end

---@class weft.SequenceOptions
---@field times weft.Tensor|number[]|string[] one for each frame
---@field draw fun(time: any, position: integer): weft.Figure give maps one `range`, so that a colour keeps its meaning
---@field unit? string of the times; "s" by default
---@field caption? string

---Adds a sequence of figures, with a slider to scrub through it and a button to play it.
---@param options weft.SequenceOptions
---@return self
function Report:sequence(options)
  local where = "report:sequence"
  options =
    check.options(where, options, { times = "any", draw = "callable", unit = { "text", "s" }, caption = "text?" })
  local given, width, height = options.times, 0, 0 ---@type any, number, number
  local times = check.value(where, "times", core.is_tensor(given) and given:flatten():totable() or given, "list")
  check.value(where, "the number of times", #times, "count")
  local frames = util.map(times, function(time, position)
    local figure = figures.check(where, "what draw returns", options.draw(time, position))
    width, height = math.max(width, figure.width), math.max(height, figure.height)
    return figure
  end)
  local previous
  local images = util.map(frames, function(figure, position)
    local pixels = core.scope(function()
      return core.render(figures.marks(figure), "pixels", width, height, FRAME_SCALE)
    end)
    local png, time = core.pixels_png(pixels, previous), times[position]
    previous = pixels
    local label = type(time) == "number" and util.number_text(time, 5) .. " " .. options.unit or time
    return image(png, width, label, position > 1)
  end)
  images[#images + 1] = CONTROLS:format(math.floor(SHOWN_SCALE * width), #frames - 1) .. caption_of(options.caption)
  table.insert(self.parts, '<figure class="sequence">' .. table.concat(images, "\n") .. "</figure>")
  self.has_sequence = true
  return self
end

---Writes the report as one HTML file, which needs no other file and no network.
---@param path string
function Report:save(path)
  core.write_file(
    path,
    table.concat({
      '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">',
      element("title", self.title),
      "<style>\n" .. STYLE .. "</style>",
      element("h1", self.title),
      table.concat(self.parts, "\n"),
      (self.has_sequence and SCRIPT or "") .. "</html>\n",
    }, "\n")
  )
end

---An empty report, which takes headings, text, tables, figures and sequences, and is saved as one HTML file.
---@param title string
---@return weft.Report
local function report(title)
  return setmetatable({ title = check.value("weft.report", "the title", title, "text"), parts = {} }, Report)
end

return report
