-- Tells a message written for a user from a fault of Lua's own, which shows that a check is missing.
local FAULTS = {
  "attempt to ",
  "bad argument",
  "bad 'for'",
  "'for' [%a ]+ must be",
  "'for' step is zero",
  "calling '[^']*' on bad self",
  "index is nil",
  "index is NaN",
  "has no integer representation",
  "invalid %a+ .*in table for 'concat'",
  "invalid conversion",
  "invalid option",
  "invalid order function",
  "invalid replacement value",
  "invalid use of '%%'",
  "invalid capture",
  "malformed pattern",
  "pattern too complex",
  "stack overflow",
  "too many results",
  "not enough memory",
  "resulting string too large",
  "assertion failed!",
  "'__tostring' must return",
}

---@param message any
---@return string? words that show the fault
return function(message)
  if type(message) ~= "string" then
    return "an error that is no text"
  end
  for _, pattern in ipairs(FAULTS) do
    if message:find(pattern) then
      return message:match(pattern)
    end
  end
end
