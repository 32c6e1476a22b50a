-- Whole statements from standard input: edited at a terminal, and read as they come from anything else.
local complete = require "weft.repl.complete"
local core = require "weft.native"
local screen_width = require "weft.repl.width"
local source = require "weft.repl.source"

local PROMPT, CONTINUATION, INDENT = "weft> ", "  ... ", "  "
local BRACKET_PASTES, PLAIN_PASTES, PASTE_START = "\27[?2004h", "\27[?2004l", "\27[200~"
local ENOUGH_AHEAD = 4096

---@class weft.Input
---@field is_terminal boolean
---@field package workspace table
---@field package ahead string what has arrived and is not yet used
---@field package history_file string?
local Input = {}
Input.__index = Input

local function history_file()
  local home = os.getenv "HOME"
  local state = os.getenv "XDG_STATE_HOME" or home and home .. "/.local/state"
  local path = os.getenv "WEFT_HISTORY" or state and state .. "/weft/history"
  return path ~= "" and path or nil
end

local function in_columns(names)
  local widest, rows = 0, {}
  for _, name in ipairs(names) do
    widest = math.max(widest, #name + 2)
  end
  local height = math.ceil(#names / math.max(math.floor((screen_width() - 1) / widest), 1))
  for position, name in ipairs(names) do
    local row = (position - 1) % height + 1
    rows[row] = (rows[row] or "") .. name:gsub("%c", "?") .. (" "):rep(widest - #name)
  end
  return table.concat(rows, "\n")
end

---What Tab inserts, and what it lists.
local function on_tab(earlier, typed, workspace)
  if not typed:match("[^\n]*$"):find "%S" then
    return INDENT
  end
  local matches, start = complete.matches(earlier .. typed, workspace)
  local shared = matches[1] or ""
  while #matches > 0 and matches[#matches]:sub(1, #shared) ~= shared do
    shared = shared:gsub(".[\128-\191]*$", "")
  end
  return shared:sub(#start + 1), #matches > 1 and #shared == #start and in_columns(matches) or nil
end

---Reads ahead without waiting, to see whether the next line carries on this one.
local function take_ready_bytes(input)
  local bytes = #input.ahead < ENOUGH_AHEAD and core.console.read_input(false) or ""
  input.ahead = input.ahead .. (input.is_terminal and bytes:gsub("\r\n?", "\n") or bytes)
end

local function edited_line(input, earlier)
  local keys = input.ahead:match "^[^\n]*\n?"
  if keys:find(PASTE_START, 1, true) then
    keys = input.ahead:match "^.-\27%[201~[^\n]*\n?" or input.ahead
  end
  input.ahead = input.ahead:sub(#keys + 1)
  local brackets = os.getenv "TERM" ~= "dumb"
  io.stdout:write(brackets and BRACKET_PASTES or "")
  io.stdout:flush()
  local line = core.console.edit_line(earlier == "" and PROMPT or CONTINUATION, function(typed)
    return on_tab(earlier, typed, input.workspace)
  end, keys)
  io.stdout:write(brackets and PLAIN_PASTES or "", line and "" or "\n")
  io.stdout:flush()
  return line and (line:gsub("\n$", ""))
end

local function plain_line(input)
  while not input.ahead:find "\n" do
    local bytes = core.console.read_input(true)
    if bytes == false or (bytes == nil and input.ahead == "") then
      return bytes
    end
    input.ahead = input.ahead .. (bytes or "\n")
  end
  local line, rest = input.ahead:match "^(.-)\n(.*)$"
  input.ahead = rest
  return line
end

---Drops what was typed ahead, as a terminal does at Ctrl-C.
function Input:discard()
  repeat
    self.ahead = ""
    take_ready_bytes(self)
  until self.ahead == ""
end

---@return string? text nil at the end of the input
function Input:read()
  local text = ""
  repeat
    local line = (self.is_terminal and edited_line or plain_line)(self, text)
    if line == nil then
      return text ~= "" and text or nil
    elseif line == false then
      self.ahead = ""
      return ""
    end
    text = text .. line .. "\n"
    take_ready_bytes(self)
  until not source.is_unfinished(text) and not source.continues(text, self.ahead)
  text = text:gsub("%s+$", "")
  if self.is_terminal and text ~= "" then
    core.console.remember_line(text, self.history_file)
  end
  return text
end

---@param workspace table for completion
---@return weft.Input
return function(workspace)
  local path = history_file()
  local is_terminal = core.console.open_editor(path)
  if is_terminal and path and path:find "./" then
    pcall(core.make_folder, path:match "^(.*)/") -- a read-only home costs only the history
  end
  return setmetatable({ is_terminal = is_terminal, workspace = workspace, ahead = "", history_file = path }, Input)
end
