-- Puts a clear message in place of a Lua fault, such as "attempt to index a nil value", that a wrong argument causes
-- deep inside the library. The annotations say what each argument must be, and are read only after such a fault.
local check = require "weft.check"
local core = require "weft.native"
local util = require "weft.util"

local guard = {}

local LIBRARY = debug.getinfo(1, "S").source:gsub("guard%.lua$", "")
local originals, wrappers, seen_classes = {}, {}, setmetatable({}, { __mode = "k" })
local wrap

-- These run at every training step, and check their arguments themselves. A recipe reads its caller's frame.
local UNGUARDED = [[
  autodiff cluster create data/set functions jet nn/layer nn/losses optim/init pinn/derivatives pinn/init progress
  random recipe/init tensor
]]

local function can_be_guarded(value)
  local source = type(value) == "function" and not originals[value] and debug.getinfo(value, "S").source or ""
  return source:sub(1, #LIBRARY) == LIBRARY and not UNGUARDED:find("%s" .. source:sub(#LIBRARY + 1, -5) .. "%s")
end

---A fault in the user's own function is the user's to read. One in a C function, such as ipairs, has no place.
local function is_our_fault(message)
  local place = check.lua_fault(message) and (message:match "^([^\n]-):%d+: " or "weft/guard.lua")
  return place and package.loaded[(place:match ".*(weft/.*)%.lua$" or ""):gsub("/init$", ""):gsub("/", ".")] ~= nil
end

---A class is guarded when the first of its objects is handed out; but not `forward`, which runs at every step.
local function guard_methods(object)
  local class = type(object) == "table" and getmetatable(object)
  if type(class) == "table" and not seen_classes[class] then
    seen_classes[class] = true
    for _, name in ipairs(util.names(class)) do
      if can_be_guarded(class[name]) and not (name:find "^__" or name:find "^forward") then
        class[name] = wrap(name, class[name])
      end
    end
  end
end

local function explained(message, name, action, arguments)
  local wrong = is_our_fault(message) and require "weft.help.mismatch"(action, arguments)
  return wrong and ("%s%s: %s"):format(core.caller(), name, wrong) or message
end

function wrap(name, action)
  -- The arguments are passed on singly, so that a call that succeeds makes no garbage.
  local function finish(a, b, c, d, e, f, ok, ...)
    local first, second = ...
    if not ok then
      error(explained(first, name, action, { a, b, c, d, e, f }), 0)
    end
    guard_methods(first)
    guard_methods(second)
    return ...
  end
  wrappers[action] = wrappers[action]
    or function(...)
      local a, b, c, d, e, f = ...
      return finish(a, b, c, d, e, f, pcall(action, ...))
    end
  originals[wrappers[action]] = action
  return wrappers[action]
end

---Guards the Lua functions of a module and of the modules in it, in place. WEFT_TRACEBACK leaves faults as they are.
---@generic T: table
---@param module T
---@param prefix string for the functions' names in messages
---@return T
function guard.module(module, prefix)
  for _, key in ipairs(os.getenv "WEFT_TRACEBACK" and {} or util.names(module)) do
    local value = module[key]
    if can_be_guarded(value) then
      module[key] = wrap((prefix == "" and "weft." or prefix) .. key, value)
    elseif type(value) == "table" and not getmetatable(value) then
      guard.module(value, prefix .. key .. ".")
    end
  end
  return module
end

---The function behind a guard; any other value as it is.
---@param value any
---@return any
function guard.original(value)
  return originals[value] or value
end

return guard
