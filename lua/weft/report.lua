-- A report: one HTML file that holds its own pictures. All text is escaped.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local STYLE = [[
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
img { max-width: 100%; height: auto; }
figure { margin: 1rem 0; }
figcaption { color: #555; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.8rem; border-bottom: 1px solid #ddd; text-align: right; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
]]
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

local function escaped(value)
  return ((type(value) == "number" and util.number_text(value, 6) or tostring(value)):gsub("[&<>\"']", ENTITIES))
end

local function element(tag, value)
  return ("<%s>%s</%s>"):format(tag, escaped(value), tag)
end

---@class weft.Report
---@field title string
---@field package parts string[]
local Report = {}
Report.__index = Report

---@param text string
---@return self
function Report:heading(text)
  table.insert(self.parts, element("h2", text))
  return self
end

---@param text string
---@return self
function Report:text(text)
  table.insert(self.parts, element("p", text))
  return self
end

---@param rows (string|number)[][] the first is the header
---@return self
function Report:table(rows)
  local lines = util.map(check.value("report", "the rows", rows, "list"), function(row, number)
    return "<tr>"
      .. table.concat(util.map(row, function(cell)
        return element(number == 1 and "th" or "td", cell)
      end))
      .. "</tr>"
  end)
  table.insert(self.parts, "<table>\n" .. table.concat(lines, "\n") .. "\n</table>")
  return self
end

---@param figure weft.Figure
---@param caption? string
---@return self
function Report:figure(figure, caption)
  local image = ('<img width="%d" alt="%s" src="data:image/png;base64,'):format(
    math.floor(1.2 * figure.width),
    escaped(caption or figure.title or "")
  )
  table.insert(
    self.parts,
    "<figure>"
      .. image
      .. core.base64(figure:png())
      .. '">'
      .. (caption and element("figcaption", caption) or "")
      .. "</figure>"
  )
  return self
end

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
      "</html>\n",
    }, "\n")
  )
end

---@param title string
---@return weft.Report
return function(title)
  return setmetatable({ title = check.value("weft.report", "the title", title, "text"), parts = {} }, Report)
end
