-- Calls every public function wrongly, and prints each kind of fault once. Run it in an empty folder:
--   weft run ROOT/spec/misuse/public_calls.lua SECONDS_FOR_EACH [FOLDER_OF_PAGES [NAME_PATTERN]]
-- The file `latest` names the call in progress, in case that ends the process.
local root = debug.getinfo(1, "S").source:match "^@(.-)spec/misuse/public_calls%.lua$"
package.path = root .. "?.lua;" .. package.path
local catalogue = require "spec.misuse.catalogue"
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"
local weft = require "weft"

require "weft.help.mismatch" -- now, or the limit on a call's time would keep cutting its loading short

local seconds, pages, pattern = ...
local MEMORY_BUDGET, LONGEST_CALL, HANG = 2 ^ 28, 0.02, 3 -- bytes, and CPU seconds
local MOST_FIELDS = 12 -- of one table, with the first two of a list
local OUT_OF_TIME = "the call was stopped"

local freed
weft.scope(function()
  freed = weft.ones(2)
end)

local function nothing() end

-- No text here is empty or has a slash, so that no path made from it leaves the folder.
local function oddities()
  -- stylua: ignore
  return {
    n = 18, nil, 0 / 0, "x", {}, freed, -1, true, weft.ones(2, 3), 0, { "x" }, 2.5, math.huge, nothing,
    { 0 / 0, 0 / 0 }, weft.ones(0), { {} }, weft.tensor(0 / 0), 2 ^ 40,
  }
end

local latest, findings, calls = assert(io.open("latest", "w")), {}, 0
local report = io.stdout
local function note(entry, call, message)
  local key = message:match "^[^\n]-%.lua:%d+: " or entry.name .. message:gsub("%d+", "")
  key = key:find "lua/weft/" and key or entry.name .. key
  if not findings[key] then
    findings[key] = true
    report:write(
      "FAULT ",
      entry.name,
      " with ",
      call,
      ": ",
      (message:gsub("[^%s]*/lua/weft/", ""):gsub("\n.*", "")),
      "\n"
    )
  end
end

local function run_for(limit, entry, arguments)
  local deadline = os.clock() + limit
  debug.sethook(function()
    if os.clock() > deadline then
      deadline = os.clock() + 0.01 -- time to clean up
      error(OUT_OF_TIME, 0)
    end
  end, "", 100)
  local ok, result = pcall(core.with_memory_budget, MEMORY_BUDGET, entry.action, util.unpack(arguments, 1, arguments.n))
  debug.sethook()
  return ok, result, not ok and type(result) == "string" and result:find(OUT_OF_TIME, 1, true) ~= nil
end

---`may_last` says that the call asks for much work, and so need only be possible to stop.
local function try(entry, arguments, call, may_last)
  latest:seek "set"
  latest:write(entry.name, " with ", call, "\n")
  latest:flush()
  calls = calls + 1
  local ok, result, was_stopped = run_for(LONGEST_CALL, entry, arguments)
  if was_stopped and not may_last then
    ok, result, was_stopped = run_for(HANG, entry, arguments)
    result = was_stopped and note(entry, call, "it does not end") or result
  end
  local is_in_example = not ok and tostring(result):find "^[%w%-]+%.md:%d+: " -- whose own function got the value
  if ok then
    catalogue.meet(result)
  elseif not (was_stopped or is_in_example) and (type(result) ~= "string" or check.lua_fault(result)) then
    note(entry, call, tostring(result))
  end
end

---The paths to the values in the arguments: each argument, and the fields of plain tables.
local function places_in(value, path, places)
  local keys = util.names(value)
  for position = #path == 0 and value.n + 1 or math.min(#value, 2), 1, -1 do
    table.insert(keys, 1, position)
  end
  for number, key in ipairs(keys) do
    if number <= MOST_FIELDS and not (#path == 0 and key == "n") then
      places[#places + 1] = util.merge(path, { [#path + 1] = key })
      if type(value[key]) == "table" and not getmetatable(value[key]) and #path < 3 then
        places_in(value[key], places[#places], places)
      end
    end
  end
  return places
end

local function with_change(example, path, value)
  local arguments = catalogue.copy(example)
  local holder = arguments
  for depth = 1, #path - 1 do
    holder = holder[path[depth]]
  end
  holder[path[#path]], arguments.n = value, math.max(example.n, path[1])
  return arguments
end

---Spoils one value of the example at a time. The likeliest mistakes come first, in case time runs out.
local function spoil_example(entry, deadline)
  local places, is_slow =
    places_in(entry.example, {}, {}), select(3, run_for(LONGEST_CALL / 4, entry, catalogue.copy(entry.example)))
  for number = 1, oddities().n do
    for _, path in ipairs(places) do
      local value = oddities()[number]
      if os.clock() < deadline and not (entry.object and path[1] == 1) then
        local call = ("argument %s = %s"):format(table.concat(path, "."), check.describe(value))
        local asks_for_much = is_slow or type(value) == "number" and value > 1 and value < math.huge or value == nil
        try(entry, with_change(entry.example, path, value), call, asks_for_much)
      end
    end
  end
end

local function call_blindly(entry, deadline)
  local generator, count = weft.generator(1):fork(entry.name), oddities().n
  for round = 1, 5 * count do
    local values, arguments, shown = oddities(), { entry.object, n = entry.object and 1 or 0 }, {}
    for position = 1, round <= count and 1 or generator:integer(2, 4) do
      local value = values[round <= count and round or generator:integer(1, count)]
      arguments[arguments.n + 1], arguments.n = value, arguments.n + 1
      shown[position] = check.describe(value)
    end
    if round <= count or os.clock() < deadline then
      try(entry, arguments, "(" .. table.concat(shown, ", ") .. ")", true)
    end
  end
end

-- luacheck: push ignore 12
if rawget(_G, "jit") then
  rawget(_G, "jit").off() -- compiled code calls no hook
end
print, io.stdout, io.stderr = nothing, assert(io.open("output", "w")), assert(io.open("errors", "w"))
io.output(io.stdout)
-- luacheck: pop
if pages then
  catalogue.learn_from(pages)
end
for _, entry in ipairs(catalogue.entries) do -- the list grows as new objects are met
  if entry.name:find(pattern or "") then
    weft.threads(1)
    entry.action = entry.object and entry.object[entry.name:match "[^:]*$"] or entry.action -- it may be guarded by now
    if entry.example then
      spoil_example(entry, os.clock() + seconds)
    end
    call_blindly(entry, os.clock() + seconds / 2)
  end
end
assert((weft.ones(2) * 2):sum():item() == 4)
report:write(("made %d calls of %d functions\n"):format(calls, #catalogue.entries))
