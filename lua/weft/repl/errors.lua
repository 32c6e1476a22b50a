-- An error as the prompt reports it: the message, the user's lines that led to it, and perhaps a hint.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local util = require "weft.util"

local errors = {}

local MOST_PLACES, LARGEST_SOURCE = 4, 2 ^ 24

-- Habits from Python and MATLAB, by what the line holds.
local SYNTAX_HINTS = {
  { "!=", "Lua writes != as ~=" },
  { "%*%*", "Lua writes ** as ^" },
  { "%.[*/^]", "* / and ^ already act on each value; a:matmul(b) is the matrix product" },
  { "[%w_%]]%s*[-+*/]=", "Lua has no +=; write x = x + 1" },
  { "[=(,]%s*%[[^[=]", "lists go in braces, as { 1, 2, 3 }" },
  { "%b[]", "x:slice(2, { 1, 3 }) takes a part of a tensor, and x:get(i, j) one value", near = "[,:]" },
  { "%(.*[%w_]%s*=[^=]", "named options go in braces, as f { size = 3 }", near = "=" },
  { "^%s*[#%%]", "comments start with --" },
  { "^%s*import%s", 'modules load with local name = require "name"' },
  { "^%s*def%s", "a function is written function name(x) ... end" },
}

-- The same for lines that compile, by what the message holds.
local RUN_HINTS = {
  { "global 'len'", "#x is the length of a list, or of a tensor's first axis" },
  { "attempt to get length of", "comments start with --", line = "^#%s" },
}

---The nearest name to a function that one of Weft's modules lacks.
local function nearest_function(message, line)
  local name = message:match "attempt to call .*field '([%w_]+)'"
  local path = name and line:match("([%w_.]+)%." .. name .. "%f[^%w_]")
  local module = path and require "weft" ---@type any
  for part in (path or ""):gsub("^weft%f[^%w_]", ""):gmatch "[^.]+" do
    module = type(module) == "table" and module[part] or nil
  end
  if type(module) == "table" then
    local _, advice = pcall(check.unknown, "", "", name, util.names(module))
    return advice:match "did you mean.*" or ("help(%s) lists its functions"):format(path)
  end
end

local function hint_for(message, line, is_syntax)
  for _, hint in ipairs(is_syntax and SYNTAX_HINTS or {}) do
    if line:find(hint[1]) and (not hint.near or message:find("near '" .. hint.near .. "'")) then
      return hint[2]
    end
  end
  for _, hint in ipairs(RUN_HINTS) do
    if message:find(hint[1]) and line:find(hint.line or "") then
      return hint[2]
    end
  end
  local object, method = line:match "([%w_]+)%.([%w_]+)%(%)"
  if method and (message:find "local 'self'" or message:find(method .. ": .* got nil")) then
    return ("a method takes a colon, as %s:%s()"):format(object, method)
  end
  return nearest_function(message, line)
end

---A message handler, which notes the user's lines on the stack.
---@param failure any
---@return { value: any, places: { name: string, line: integer }[], traceback: string? }
function errors.capture(failure)
  local places = {}
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Slf")
    if not frame or frame.func == core.console.call_interruptibly then
      break
    elseif frame.currentline > 0 and core.is_users_source(frame.source) then
      places[#places + 1] = { name = frame.short_src, line = frame.currentline, source = frame.source }
    end
  end
  return { value = failure, places = places, traceback = os.getenv "WEFT_TRACEBACK" and debug.traceback("", 2) }
end

local function line_at(place, inputs)
  local path = (place.source or ("@" .. place.name)):match "^@(.*%.lua)$"
  local text = inputs[place.name] or path and files.kind(path) == "file" and files.read_text(path, LARGEST_SOURCE)
  local number = 0
  for line in ((text or "") .. "\n"):gmatch "(.-)\r?\n" do
    number = number + 1
    if number == place.line then
      return line:match "^%s*(%S.*)"
    end
  end
end

---@param message string
---@param places table[]? from `capture`; nil for a syntax error
---@param inputs table<string, string> the texts typed so far, by their chunks' names
---@return string
function errors.report(message, places, inputs)
  local name, number = message:match "^([^\n]-):(%d+): "
  local named = name and { name = name, line = tonumber(number) }
  local is_users = named and (inputs[name] or name:find "%.lua$" and not name:find "/weft/" or name:find "recipes/")
  local shown = { is_users and named or nil }
  for _, place in ipairs(places or {}) do
    local last = shown[#shown]
    if last and last.name == place.name and last.line == place.line then
      shown[#shown] = place
    elseif #shown < MOST_PLACES then
      shown[#shown + 1] = place
    end
  end
  local first = shown[1]
  if first and not (first.name == name and first.line == tonumber(number)) then
    message = ("%s:%d: %s"):format(first.name, first.line, message)
  end
  local lines = { message }
  for position, place in ipairs(shown) do
    local line = line_at(place, inputs)
    if position > 1 then
      lines[#lines + 1] = ("  from %s:%d%s"):format(place.name, place.line, line and ": " .. line or "")
    elseif line then
      local hint = hint_for(message, line, places == nil)
      lines[#lines + 1] = "    " .. line .. (hint and "\n  Hint: " .. hint or "")
    end
  end
  return table.concat(lines, "\n")
end

return errors
