-- The words around the numbers in users' files: names, units, settings and marks for missing values.
local labels = {}

local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do
    set[word] = true
  end
  return set
end

local MISSING = set_of "na n/a #n/a null none - -- — –"
local UNITS = set_of [[
  - s sec ms min h hh:mm:ss hz k c f °c °f degc degf deg ° rad % pa kpa mpa hpa bar mbar psi atm m cm mm µm um m2 m² mm2
  m^2 pas pa.s pa·s pa*s mpas cp v mv a ma w kw n kn g kg ml l m/s mm/s m3/s ml/min cc/min kw/m2 w/m2 darcy unit units
]]
local CELSIUS_FROM = { ["°C"] = { 1, 0 }, K = { 1, -273.15 }, ["°F"] = { 5 / 9, -160 / 9 } }
local TEMPERATURE_UNITS = { c = "°C", celsius = "°C", k = "K", kelvin = "K", f = "°F", fahrenheit = "°F" }

---A label with its degree sign and brackets in one spelling. Windows writes that sign as the lone byte 176.
---@param text string
---@return string
function labels.tidy(text)
  return (
    text
      :gsub("%f[\128-\255]\176", "°")
      :gsub("º", "°")
      :gsub("℃", "°C")
      :gsub("（", "(")
      :gsub("）", ")")
      :gsub("\194\160", " ")
  )
end

---Names match whatever their case, spaces and punctuation; only a point or sign before a digit counts.
---@param name string
---@return string
function labels.key(name)
  local text = labels.tidy(name):lower():gsub("°", ""):gsub("%.(%d)", "\1%1"):gsub("=%-", "\2"):gsub("^%-", "\2")
  return (text:gsub("[%s%p]", ""))
end

---@param text string
---@return boolean
function labels.is_missing(text)
  return text == "" or MISSING[text:lower()] == true
end

---"T (°C)" and "T [°C]" as a name and a unit.
---@param text string
---@return string name
---@return string? unit
function labels.split_unit(text)
  local start, unit, rest = text:match "()[%[(]([^%[%]()]*)[%])](.*)$"
  return start and (text:sub(1, start - 1):match "^.*%S" or "") .. rest or text, unit
end

---@param text string
---@return boolean
function labels.is_unit(text)
  return text:find "^[%[(].*[%])]$" ~= nil or UNITS[labels.tidy(text):lower():gsub(" ", "")] == true
end

---"°C", "K" or "°F" for any spelling of those; nil for other units, such as mK.
---@param unit string
---@return string?
function labels.temperature_unit(unit)
  return TEMPERATURE_UNITS[unit:lower():gsub("[^%a]", ""):gsub("^degr?e?e?s?", "")]
end

---@param values weft.Tensor
---@param unit string "°C", "K" or "°F"
---@return weft.Tensor
function labels.to_celsius(values, unit)
  return unit == "°C" and values or values * CELSIUS_FROM[unit][1] + CELSIUS_FROM[unit][2]
end

---The settings in the lines above a file's data: "name=value", "name: value", or "name:,value" in cells.
---@param text string
---@return table<string, string>
function labels.settings(text)
  local settings = {}
  for line in labels.tidy(text):gsub('"', ""):gmatch "[^\r\n]+" do
    local name, value = line:sub(1, 1000):gsub("^Parameters:", ""):match "^[%s%%#,;]*([^=:]+)[=:][%s,;]*(.*)$"
    name = name and name:match "^.*%S"
    if name and not settings[name] then
      settings[name] = value:match "^.*[^%s,;]" or ""
    end
  end
  return settings
end

return labels
