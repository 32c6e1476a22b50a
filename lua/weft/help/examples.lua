-- Finds an example of a function among the statements of the manual and the recipes.
local source = require "weft.repl.source"
local sources = require "weft.help.sources"

local LONGEST_IN_LINES = 14
-- The manual's whole examples are run by the tests, so they come first. A span in its prose may be only a sketch.
local RANKS = { block = 1, recipe = 2, span = 3 }

local texts = {}
for _, file in ipairs(sources.with_examples()) do
  local text = sources.read(file.path)
  local function add(kind, code)
    texts[#texts + 1] = { rank = RANKS[kind], code = code, origin = file.name }
    return ""
  end
  if file.path:find "%.lua$" then
    add("recipe", text)
  else
    local prose = text:gsub("```(%a*)\n(.-)```", function(language, code)
      return language == "lua" and add("block", code) or ""
    end)
    for span in prose:gmatch "`([^`\n]+)`" do
      add("span", span)
    end
  end
end

---The whole lines of the statement, or of the field of a table, that starts on the line of `position`.
local function statement_at(code, position)
  local start = code:sub(1, position):match "^.*\n()" or 1
  local indent, count = code:match("^ *", start), 0
  for ending in (code:sub(start) .. "\n"):gmatch "()\n" do
    local text = code:sub(start + #indent, start + ending - 2):gsub("\n" .. indent, "\n"):gsub(",$", "")
    count = count + 1
    if count > LONGEST_IN_LINES then
      return nil
    elseif not source.is_unfinished(text) then
      return (load(text) or load("return " .. text)) and text or nil
    end
  end
end

---Patterns for a call. A name that several things share must follow a word that tells which is meant.
local function call_patterns(entry, is_shared)
  local owner, name = entry.name:match "([%w_]+)[.:]([%w_]+)$"
  local call = name .. ' ?[({"]'
  if not entry.class then
    local first = entry.doc.parameters[1]
    call = first and first.name == "options" and not first.optional and name .. " ?%(?{" or call -- spelt out
    return { "%f[%w_]" .. owner .. "%." .. call, entry.is_method_too and (is_shared and "x:" or ":") .. call or nil }
  end
  local word = ({ Layer = "model", Tensor = "x", DataSet = "set", FillResult = "fill" })[owner]
    or owner:match("%u%l*$"):lower()
  return { (is_shared and "%f[%w_]" .. word or "") .. ":" .. call, owner == "Tensor" and "weft%." .. call or nil }
end

---@param entry weft.DocEntry
---@param is_shared boolean whether several classes have a method of its name
---@return string? code
---@return string? origin the file that it is from
return function(entry, is_shared)
  local best
  for _, pattern in ipairs(call_patterns(entry, is_shared)) do
    for _, text in ipairs(texts) do
      for position in text.code:gmatch("()" .. pattern) do
        local code = (not best or text.rank <= best.rank) and statement_at(text.code, position)
        if code and (not best or text.rank < best.rank or #code < #best.code) then
          best = { code = code, rank = text.rank, origin = text.origin }
        end
      end
    end
  end
  return best and best.code, best and best.origin
end
