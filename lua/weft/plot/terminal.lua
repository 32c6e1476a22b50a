-- Draws a figure in a terminal: as a picture where the terminal has a protocol for that, and otherwise in half blocks.
local check = require "weft.check"
local core = require "weft.native"
local new_sheet = require "weft.plot.sheet"
local text = require "weft.plot.text"

local terminal = {}

local POINTS_PER_COLUMN, KITTY_CHUNK, USUAL_COLUMNS = 5, 4096, 80
local WHITE, INK = { 255, 255, 255 }, { 0, 0, 0 }

---How to draw, from the environment. tmux and screen do not pass pictures on.
---@param getenv fun(name: string): string?
---@param on_terminal boolean
---@return "kitty"|"iterm"|"blocks"|"file"
function terminal.method(getenv, on_terminal)
  local term, program, chosen = getenv "TERM" or "dumb", getenv "TERM_PROGRAM", getenv "WEFT_GRAPHICS"
  if chosen and chosen ~= "" then
    return check.value("show", "WEFT_GRAPHICS", chosen, { { "kitty", "iterm", "blocks", "file" } })
  elseif not on_terminal or term == "dumb" then
    return "file"
  elseif getenv "TMUX" or term:find "^screen" or term:find "^tmux" then
    return "blocks"
  elseif term == "xterm-kitty" or term == "xterm-ghostty" then
    return "kitty"
  end
  return (program == "iTerm.app" or program == "WezTerm" or getenv "LC_TERMINAL" == "iTerm2") and "iterm" or "blocks"
end

local function columns_for(figure, columns)
  return math.max(math.min(math.ceil(figure.width / POINTS_PER_COLUMN), columns), 1)
end

local function kitty(figure, columns)
  local data, pieces = core.base64(figure:png()), {}
  for first = 1, #data, KITTY_CHUNK do
    pieces[#pieces + 1] = ("\27_G%sm=%d;%s\27\\"):format(
      first == 1 and ("a=T,f=100,q=2,c=%d,"):format(columns) or "",
      first + KITTY_CHUNK <= #data and 1 or 0,
      data:sub(first, first + KITTY_CHUNK - 1)
    )
  end
  return table.concat(pieces) .. "\n"
end

local function iterm(figure, columns)
  local png = figure:png()
  return ("\27]1337;File=inline=1;size=%d;width=%d:%s\a\n"):format(#png, columns, core.base64(png))
end

---Writes a label into free cells as the terminal's own letters, which stay legible where drawn ones would not.
local function place_label(cells, mark, scale, columns)
  local characters, upright = text.characters(mark.text), mark.angle ~= 0
  local row, column = mark.y * scale / 2, mark.x * scale
  row = math.floor(upright and math.max(row - #characters / 2 + 0.5, 0) or row) + 1
  column = upright and math.min(column, columns - 1)
    or math.min(column - mark.align * #characters + 0.5, columns - #characters)
  local first, step = (row - 1) * columns + math.floor(math.max(column, 0)) + 1, upright and columns or 1
  local count = upright and #characters or math.min(#characters, columns)
  for place = upright and 0 or -1, upright and count - 1 or count do
    if cells[first + place * step] then
      return
    end
  end
  for place = 1, count do
    cells[first + (place - 1) * step] = characters[place]
  end
end

local function colour_code(pixel, true_colour)
  local blue, green, red = pixel[1], pixel[2], pixel[3]
  if true_colour then
    return ("2;%d;%d;%d"):format(red, green, blue)
  elseif math.max(red, green, blue) - math.min(red, green, blue) < 12 and green > 4 and green < 247 then
    return ("5;%d"):format(232 + math.min(math.floor((green - 3) / 10), 23))
  end
  local function level(value) -- the cube of 256-colour terminals has the levels 0, 95, 135, 175, 215 and 255
    return value < 48 and 0 or math.max(math.floor((value - 35) / 40), 1)
  end
  return ("5;%d"):format(16 + 36 * level(red) + 6 * level(green) + level(blue))
end

local function blocks(figure, columns)
  local sheet, shapes, cells, scale = new_sheet(), {}, {}, columns / figure.width
  local rows, true_colour = math.ceil(figure.height * scale / 2), (os.getenv "COLORTERM" or ""):find "^[t2]"
  figure.draw(sheet)
  for _, mark in ipairs(sheet.marks) do
    if mark.text then
      place_label(cells, mark, scale, columns)
    else
      if mark.points and mark.width >= 1 then -- the data's lines and dots must still cover a block
        mark.width = math.min(math.max(mark.width, (mark.dots and 1.4 or 1) / scale), 100)
      end
      shapes[#shapes + 1] = mark
    end
  end
  local pixels, pieces = core.render(shapes, "pixels", figure.width, 2 * rows / scale, scale):totable(), {}
  for row = 1, rows do
    local last
    for column = 1, columns do
      local letter, upper, lower = cells[(row - 1) * columns + column], pixels[2 * row - 1], pixels[2 * row]
      local code = ("\27[38;%s;48;%sm"):format(
        colour_code(letter and INK or upper[column], true_colour),
        colour_code(letter and WHITE or lower[column], true_colour)
      )
      pieces[#pieces + 1], last = (code == last and "" or code) .. (letter or "▀"), code
    end
    pieces[#pieces + 1] = "\27[0m\n"
  end
  return table.concat(pieces)
end

local function file(figure)
  local png, reserved = figure:png(), os.tmpname()
  core.write_file(reserved .. ".png", png)
  os.remove(reserved)
  return tostring(figure) .. ": " .. reserved .. ".png\n"
end

local METHODS = { kitty = kitty, iterm = iterm, blocks = blocks, file = file }

---@param figure weft.Figure
function terminal.show(figure)
  local columns = core.terminal_size()
  local method = terminal.method(os.getenv, columns ~= nil)
  columns = columns and columns > 0 and columns or USUAL_COLUMNS
  if method == "blocks" and figure.narrowed then
    figure = figure.narrowed(columns * POINTS_PER_COLUMN)
  end
  io.stdout:write(core.scope(METHODS[method], figure, columns_for(figure, columns)))
  io.stdout:flush()
end

return terminal
