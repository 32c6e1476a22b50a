-- Gives tensors their methods and operators, and returns the functions that `weft` also offers by name.
local autodiff = require "weft.autodiff"
local check = require "weft.check"
local core = require "weft.native"
local jet = require "weft.jet"
local pointers = require "weft.pointers"
local printing = require "weft.printing"
local util = require "weft.util"

local functions = util.merge(core.ops, (require "weft.functions"), { concat = jet.concat })
local methods =
  util.merge(functions, { backward = autodiff.backward, keep = core.keep, data = pointers.data, map = pointers.map })
for name, method in pairs(methods) do
  core.methods[name] = method
end

core.set_metamethod("__unm", function(x)
  return core.ops.neg(x)
end)
core.set_metamethod("__tostring", printing)
core.set_metamethod("__concat", function(left, right)
  return tostring(left) .. tostring(right)
end)
for _, name in ipairs { "lt", "le" } do
  core.set_metamethod("__" .. name, function()
    check.fail "Lua's < and > cannot give a tensor; use x:lt(y) or x:gt(y) for a mask, or x:item() for a number"
  end)
end

for name, operation in pairs(functions) do
  local extended = jet.extend(name, operation)
  local is_composed = not core.ops[name] and name ~= "stack"
  functions[name] = is_composed and function(x, ...)
    return extended(check.tensor(name, "x", x), ...)
  end or extended
end
return functions
