-- A progress bar on standard error. In a log file it writes a plain line now and then instead.
local check = require "weft.check"
local core = require "weft.native"

local BAR_WIDTH, TERMINAL_PERIOD, LOG_PERIOD = 24, 0.1, 20

---@class weft.Progress
---@field label string
---@field total number
---@field package started number
---@field package shown number
---@field package on_terminal boolean
---@field package silent boolean
local Progress = {}
Progress.__index = Progress

local function clock_text(seconds)
  seconds = math.floor(seconds + 0.5)
  return ("%d:%02d"):format(math.floor(seconds / 60), seconds % 60)
end

local function show(progress, share, time, note, ending)
  local filled = math.floor(share * BAR_WIDTH)
  local bar = progress.on_terminal and " [" .. ("#"):rep(filled) .. ("-"):rep(BAR_WIDTH - filled) .. "]" or ""
  local line = ("%s%s %3d%%  %s  %s")
    :format(progress.label, bar, math.floor(100 * share), time, note or "")
    :gsub(" +$", "")
  -- A terminal is told not to wrap, since a wrapped line cannot be drawn over.
  io.stderr:write(progress.on_terminal and "\r\27[?7l" .. line .. "\27[K\27[?7h" .. ending or line .. "\n")
  progress.shown = core.clock()
end

---@param done number out of `total`
---@param note? string
function Progress:update(done, note)
  local now = core.clock()
  if not self.silent and done > 0 and now - self.shown >= (self.on_terminal and TERMINAL_PERIOD or LOG_PERIOD) then
    local share = math.min(done / self.total, 1)
    show(self, share, clock_text((now - self.started) * (1 / share - 1)) .. " left", note, "")
  end
end

---@param note? string
function Progress:finish(note)
  if not self.silent then
    show(self, 1, "in " .. clock_text(core.clock() - self.started), note, "\n")
  end
end

---@param label string|false false shows nothing
---@param total number
---@return weft.Progress
return function(label, total)
  local now = core.clock()
  return setmetatable({
    label = label or "",
    total = check.value("weft.progress", "the total", total, "size"),
    started = now,
    shown = now,
    on_terminal = core.stderr_is_terminal(),
    silent = not label,
  }, Progress)
end
