-- The files that help reads. LuaRocks installs them all inside the library; a checkout has some beside it.
local files = require "weft.files"

local sources = {}

local LIBRARY = debug.getinfo(1, "S").source:sub(2):gsub("help/sources%.lua$", "")
local LARGEST = 2 ^ 24

local function folder_of(name, in_checkout)
  return files.kind(LIBRARY .. name) and LIBRARY .. name .. "/" or LIBRARY .. in_checkout
end

local function list(folder, suffix, prefix, found)
  for _, name in ipairs(files.kind(folder) == "folder" and files.list(folder) or {}) do
    if name:sub(-#suffix) == suffix then
      found[#found + 1] = { path = folder .. name, name = prefix .. name }
    elseif name ~= "meta" and name ~= "recipes" and name ~= "reference" then
      list(folder .. name .. "/", suffix, prefix .. name .. "/", found)
    end
  end
  return found
end

---@param path string
---@return string
function sources.read(path)
  return files.read_text(path, LARGEST)
end

---The library's modules, and the declarations of its C functions.
---@return { path: string, module: string? }[]
function sources.lua_files()
  local found = list(LIBRARY, ".lua", "weft/", {})
  for _, file in ipairs(found) do
    file.module = file.name:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")
  end
  return list(folder_of("meta", "../meta/"), ".lua", "", found)
end

---The manual's pages, help's own examples, and the recipes.
---@return { path: string, name: string? }[]
function sources.with_examples()
  local pages = list(folder_of("docs", "../../docs/"), ".md", "docs/", {})
  pages[#pages + 1] = { path = LIBRARY .. "help/more_examples.lua" }
  return list(folder_of("recipes", "../../recipes/"), ".lua", "recipes/", pages)
end

return sources
