-- Typed text as Lua: where its statements end, which are values to show, and how its locals outlive it.
local source = {}

---The name by which compiled text reaches the function that takes the values of an expression.
source.TAKE_VALUES = "_weft_values"

local DEPTH_CHANGE = { ["function"] = 1, ["do"] = 1, ["if"] = 1, ["repeat"] = 1, ["end"] = -1, ["until"] = -1 }

local function end_of_string(text, start)
  local quote, position = text:sub(start, start), start + 1
  while true do
    position = text:find("[\\" .. quote .. "]", position)
    if not position or text:sub(position, position) == quote then
      return position
    end
    position = position + 2
  end
end

---The next word, string or sign from `position` on, past any comments, and where it starts and ends.
---@param text string
---@param position integer
---@return string? token
---@return integer first
---@return integer last beyond the text, for a string that is still open
function source.token(text, position)
  local first = text:find("%S", position)
  if not first then
    return nil, #text + 1, #text
  end
  local is_comment = text:sub(first, first + 1) == "--"
  local level = text:match("^%[(=*)%[", is_comment and first + 2 or first)
  local last
  if level then
    last = select(2, text:find("]" .. level .. "]", first, true))
  elseif is_comment then
    last = text:find("\n", first, true)
  elseif text:find("^['\"]", first) then
    last = end_of_string(text, first)
  else
    last = select(2, text:find("^[%w_]+", first)) or first
  end
  last = last or #text + 1
  if is_comment then
    return source.token(text, last + 1)
  end
  return text:sub(first, last), first, last
end

---What follows `local` as an assignment, and where the declaration ends; or nil to leave it alone.
local function as_assignment(text, position)
  local names = {}
  repeat
    local name, _, last = source.token(text, position + 1)
    local attribute, after = text:match("^[ \t]*<%s*(%a+)%s*>()", last + 1)
    if name == "function" then
      return "", position
    elseif attribute == "close" then
      return nil
    end
    names[#names + 1], last = text:sub(position + 1, last), after and after - 1 or last
    local following, _, following_last = source.token(text, last + 1)
    if following ~= "," then
      return table.concat(names) .. (following == "=" and "" or following == "(" and " = nil;" or " = nil "), last
    end
    names[#names + 1], position = text:sub(last + 1, following_last), following_last
  until false
end

---Valid Lua with its outermost locals turned into variables of the environment. Every line keeps its number.
---@param text string
---@return string
function source.without_locals(text)
  local parts, copied, depth = {}, 0, 0
  local token, first, last = source.token(text, 1)
  while token do
    depth = depth + (DEPTH_CHANGE[token] or 0)
    if token == "local" and depth == 0 then
      local assignment, ending = as_assignment(text, last)
      if assignment and ending then
        parts[#parts + 1], copied = text:sub(copied + 1, first - 1) .. assignment, ending
      end
    end
    token, first, last = source.token(text, last + 1)
  end
  return table.concat(parts) .. text:sub(copied + 1)
end

local function is_statement(text)
  return load(text, "=", "t") ~= nil
end

local function is_expression(text)
  return source.token(text, 1) ~= nil and is_statement("return " .. text)
end

local function wants_more(text)
  local _, failure = load(text, "=", "t")
  return failure ~= nil and failure:find "<eof>'?$" ~= nil
end

---Whether more lines could still make the text valid, which it is not yet.
---@param text string
---@return boolean
function source.is_unfinished(text)
  if is_statement(text) or is_expression(text) then
    return false
  end
  return wants_more(text) or wants_more("return " .. text)
end

---Whether `following` carries on the last statement of `text`, as a line that starts with `:method()` or `or` does.
---@param text string
---@param following string
---@return boolean
function source.continues(text, following)
  local token, first = source.token(following, 1)
  if not token or not source.token(text, 1) then
    return false
  elseif token == "and" or token == "or" or token:find "^[:+*/%%^<>=~&|,;]" then
    return not following:find("^::", first)
  end
  -- These may also start an expression, so only an indented one carries on.
  return following:find("^%.%D", first) ~= nil
    or (token == "-" and following:sub(first - 1, first - 1):find "[ \t]" ~= nil)
end

---The text in pieces of whole lines, each a statement or an expression; the last may be neither.
local function pieces_of(text)
  local pieces, start = {}, 1
  for ending in (text .. "\n"):gmatch "()\n" do
    local piece, rest = text:sub(start, ending), text:sub(ending + 1)
    if not source.token(rest, 1) then
      break
    elseif (is_statement(piece) or is_expression(piece)) and not source.continues(piece, rest) then
      pieces[#pieces + 1], start = piece, ending + 1
    end
  end
  pieces[#pieces + 1] = text:sub(start)
  return pieces
end

---The expression as a call that hands over its values; one that ends with a semicolon hands over none.
local function as_call(expression)
  local token, _, last = source.token(expression, 1)
  local final, final_last = token, last
  while token do
    final, final_last = token, last
    token, _, last = source.token(expression, last + 1)
  end
  local silent = final == ";"
  return ("%s(%s, %s);%s"):format(
    source.TAKE_VALUES,
    tostring(not silent),
    expression:sub(1, final_last - (silent and 1 or 0)),
    expression:sub(final_last + 1)
  )
end

---Compiles typed text. It shows its last expression, and any other that Lua would not take as a statement.
---@param text string
---@param name string the chunk's
---@param environment table
---@return function? chunk
---@return string? failure
function source.compile(text, name, environment)
  local pieces = pieces_of(text)
  for position, piece in ipairs(pieces) do
    if is_expression(piece) and (position == #pieces or not is_statement(piece)) then
      pieces[position] = as_call(piece)
    end
  end
  local program = table.concat(pieces)
  local _, failure = load(program, name, "t")
  if not failure then
    return load(source.without_locals(program), name, "t", environment)
  elseif not source.token(pieces[#pieces], 1) or source.token(pieces[#pieces], 1):find "^[%a_]" then
    return nil, failure
  end
  pieces[#pieces] = "return " .. pieces[#pieces] -- it was meant as an expression, so that is the better message
  return nil, select(2, load(table.concat(pieces), name, "t")) or failure
end

return source
