-- Mutations of whole words and lines, which keep a text file plausible where libFuzzer's changes of bytes would not.
local NUMBERS = [[
  nan inf -inf -1 0 1 2 3 0.5 1e308 -1e308 1e999 1e-320 1e15 1e20 0x10 65536 2147483648 4294967296 99999999
  9007199254740991 -9007199254740991 9223372036854775807 -9223372036854775808 1,234 1.234,5 (3)
]]
local WORDS = [[
  null true false [] {} "" "a" [1] [0,0] °C °F K mK counts − N/A Total sep=; 12:00:00 1:02.5 01:00:00 29/02/2024
  2024-13-01 01-Jan-24 1:02:03:04 PM +01:00 (ms) (K) Frame [Data] ImageWidth ImageHeight Units THRU BY ALL SET SET1 SET3
  GRID* CQUAD8 ENDDATA GENERATE NSET ELSET PART INSTANCE Comments EndComments BOOL U8 U16 I8 I16 I32 U32 U64 I64
  F16 BF16 F32 F64 b1 u1 u2 i1 i2 i4 u4 u8 i8 f2 f4 f8 True circle ellipse rectangle measured
  same tensor number list layer
]]

local function matches(text, pattern)
  local found = {}
  for match in text:gmatch(pattern) do
    found[#found + 1] = match
  end
  return found
end

local function any_of(list)
  return list[math.random(math.max(#list, 1))] or ""
end

local WORD, LINE = "[%w_.+%-]+", "[^\n]*\n"
local numbers, words = matches(NUMBERS, "%S+"), matches(WORDS, "%S+")

---Changes the first match after a random place.
local function change(text, pattern, replace)
  local first, last = text:find(pattern, math.random(#text + 1))
  return first and text:sub(1, first - 1) .. replace(text:sub(first, last)) .. text:sub(last + 1) or text
end

local MUTATIONS = {
  function(text)
    return change(text, "%f[%w_.+%-]" .. WORD, function()
      return any_of(any_of { numbers, numbers, words, matches(text, WORD), {} })
    end)
  end,
  function(text)
    return change(text, "\n[^\n]*", function(line)
      return any_of { "", line .. line, line:rep(40), "\n" .. any_of(matches(text, LINE)):sub(1, -2) .. line }
    end)
  end,
  function(text)
    return change(text, any_of { '%b""', "%b[]", "%b{}", "%d+" }, function()
      return any_of(any_of { words, matches(text, any_of { '%b""', "%b[]", "%b{}" }) })
    end)
  end,
}

---@param text string
---@param seed integer
---@return string
return function(text, seed)
  math.randomseed(seed)
  return MUTATIONS[any_of { 1, 1, 1, 2, 3 }](text)
end
