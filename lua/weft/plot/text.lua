-- Users' text, made safe to draw and to put into a page.
local core = require "weft.native"

local text = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }
-- UTF-8, without the control codes from 128 to 159.
local SEQUENCES = {
  "^\194[\160-\191]$",
  "^[\195-\223].$",
  "^\224[\160-\191].$",
  "^[\225-\236\238]..$",
  "^\237[\128-\159].$",
  "^\239[\128-\190].$",
  "^\239\191[\128-\189]$",
  "^\240[\144-\191]..$",
  "^[\241-\243]...$",
  "^\244[\128-\143]..$",
}

local function checked(piece)
  for _, sequence in ipairs(SEQUENCES) do
    if piece:find(sequence) then
      return piece
    end
  end
  return "?"
end

---Control codes become spaces, and bytes that are not UTF-8, which cairo and XML refuse, become question marks.
---@param given string
---@return string
function text.printable(given)
  return (given:gsub("[%z\1-\31\127]", " "):gsub("[\128-\255][\128-\191]*", checked))
end

---Text for HTML or SVG, also inside quotes.
---@param given string
---@return string
function text.escaped(given)
  return (text.printable(given):gsub("[&<>\"']", ENTITIES))
end

---@param given string
---@param size number
---@return number width in points
function text.width(given, size)
  return core.text_width(text.printable(given), size)
end

---@param printable string
---@return string[]
function text.characters(printable)
  local characters = {}
  for character in printable:gmatch "[^\128-\191][\128-\191]*" do
    characters[#characters + 1] = character
  end
  return characters
end

---Shrinks text until it fits, and past the smallest size leaves out its middle.
---@param printable string
---@param size number
---@param smallest number
---@param room number in points
---@return string
---@return number size
function text.fitted(printable, size, smallest, room)
  local fitting = size * room / math.max(text.width(printable, size), room)
  if fitting >= smallest then
    return printable, fitting
  end
  local characters = text.characters(printable)
  local half = math.max(math.floor(0.45 * #characters * fitting / smallest), 0)
  return table.concat(characters, "", 1, half) .. "…" .. table.concat(characters, "", #characters - half + 1),
    smallest
end

return text
