-- A tensor as text: its type and shape, then its values in the braces that would build it.
local core = require "weft.native"
local util = require "weft.util"

local EDGE, MOST_SHOWN = 3, 300
local GAP = "..."

---Nested lists of strings. Where `brief`, long axes keep only their ends.
local function cells_of(tensor, brief, widest)
  if tensor:rank() == 0 then
    local value, dtype = tensor:item(), tensor:dtype()
    local text = dtype == "bool" and tostring(value)
      or dtype:sub(1, 1) == "f" and util.number_text(value, dtype == "f32" and 6 or 10)
      or ("%d"):format(value)
    widest[1] = math.max(widest[1], #text)
    return text
  end
  local cells, size, edge = {}, tensor:size(1), tensor:rank() > 3 and 1 or tensor:rank() > 2 and 2 or EDGE
  local cut = brief and size > 2 * edge + 1
  for position = 1, cut and 2 * edge or size do
    cells[#cells + 1] =
      cells_of(tensor:slice(cut and position > edge and position - 2 * edge - 1 or position), brief, widest)
  end
  if cut then
    table.insert(cells, edge + 1, GAP)
  end
  return cells
end

local function layout(cells, width, indent)
  if type(cells) == "string" then
    return cells == GAP and GAP or (" "):rep(width - #cells) .. cells
  end
  local parts = util.map(cells, function(cell)
    return layout(cell, width, indent .. "  ")
  end)
  local per_line = type(cells[1]) == "table" and 1 or math.max(math.floor(100 / (width + 2)), 2 * EDGE + 1)
  for position = per_line + 1, #parts, per_line do
    parts[position] = "\n  " .. indent .. parts[position]
  end
  return "{ " .. table.concat(parts, ", "):gsub(" \n", "\n") .. " }"
end

---@param tensor weft.Tensor
---@return string
local function text_of(tensor)
  local kind = tensor:dtype() .. (tensor:requires_grad() and ", grad" or "")
  local widest = { 0 }
  local cells = tensor:size() > 0 and cells_of(tensor:detach(), tensor:size() > MOST_SHOWN, widest)
  if tensor:rank() == 0 then
    return ("%s (%s)"):format(cells, kind)
  end
  local title = ("tensor %s (%s)"):format(util.shape_text(tensor:shape()), kind)
  return cells and title .. "\n" .. layout(cells, widest[1], "") or title
end

---@param tensor weft.Tensor
---@return string
return function(tensor)
  return pcall(tensor.rank, tensor) and core.scope(text_of, tensor) or "tensor (freed by weft.scope)"
end
