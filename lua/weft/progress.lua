-- A progress bar on standard error. In a log file it writes a plain line now and then instead.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"

local BAR_WIDTH = 24

-- Seconds between lines, and their form. A terminal is told not to wrap, since a wrapped line cannot be drawn over.
local TERMINAL = { period = 0.1, line = "\r\27[?7l%s\27[K\27[?7h", redraws = true }
local NOTEBOOK = { period = 0.5, line = "\r%-99s", redraws = true }
local LOG = { period = 20, line = "%s" }

---@class weft.Progress
---@field label string
---@field total number
---@field package started number
---@field package shown number
---@field package style { period: number, line: string, redraws?: boolean }
---@field package silent boolean
local Progress = {}
Progress.__index = Progress

local function clock_text(seconds)
  seconds = math.floor(seconds + 0.5)
  return ("%d:%02d"):format(math.floor(seconds / 60), seconds % 60)
end

local function show(progress, share, time, note, ending)
  local filled = math.floor(share * BAR_WIDTH)
  local bar = progress.style.redraws and " [" .. ("#"):rep(filled) .. ("-"):rep(BAR_WIDTH - filled) .. "]" or ""
  local line = ("%s%s %3d%%  %s  %s")
    :format(progress.label, bar, math.floor(100 * share), time, note or "")
    :gsub(" +$", "")
  io.stderr:write(progress.style.line:format(line) .. (progress.style.redraws and ending or "\n"))
  progress.shown = core.clock()
end

---Shows how far the work has come, with an estimate of the time left.
---@param done number out of `total`
---@param note? string
function Progress:update(done, note)
  local now = core.clock()
  if type(done) ~= "number" then
    check.fail("update: done must be a number, got %s", check.describe(done))
  elseif not self.silent and done > 0 and now - self.shown >= self.style.period then
    local share = math.min(done / self.total, 1)
    show(self, share, clock_text((now - self.started) * (1 / share - 1)) .. " left", note, "")
  end
end

---Ends the bar with the time taken.
---@param note? string
function Progress:finish(note)
  if not self.silent then
    show(self, 1, "in " .. clock_text(core.clock() - self.started), note, "\n")
  end
end

---A progress bar for a loop of your own.
---```lua
---local bar = weft.progress("simulating", 10)
---for done = 1, 10 do bar:update(done) end
---bar:finish()
---```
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
    style = core.stderr_is_terminal() and TERMINAL or os.getenv "WEFT_KERNEL_MARK" and NOTEBOOK or LOG,
    silent = not label or cluster.rank > 1,
  }, Progress)
end
