-- The frames of a video, decoded by ffmpeg.
local check = require "weft.check"
local core = require "weft.native"
local files = require "weft.files"
local shell = require "weft.shell"

local video = {}

video.EXTENSIONS = { "mp4", "mov", "m4v", "avi", "mkv", "webm", "mts", "mpg", "wmv" }
-- Playlists are left out, since they would make ffmpeg open other files.
local CONTAINERS = "mov,avi,matroska,mpegts,mpeg,asf"
local MOST_PIXELS = 128e6

---Runs ffmpeg or ffprobe on a file, and hands its output to `read`. Any complaint of the program is an error.
local function run(program, path, arguments, read)
  local log = os.tmpname()
  local command = "%s -v error -protocol_whitelist file -format_whitelist %s -i %s %s </dev/null 2>%s"
  local pipe = assert(
    io.popen(command:format(program, CONTAINERS, shell.command { "file:" .. path }, arguments, shell.command { log }))
  )
  local ok, result = pcall(read, pipe)
  pipe:close()
  local complaint = core.read_file(log, 2 ^ 26):match "[^\n]+"
  os.remove(log)
  if not ok then
    error(result, 0)
  elseif complaint and complaint:find(program .. ":.* not found") then
    check.fail_in_file("%s: reading a video needs ffmpeg; install it, or save the frames as photographs", path)
  elseif complaint then
    check.fail_in_file("%s cannot be read as a video: %s", path, complaint)
  end
  return result
end

---The mean frame rate, and the number of frames.
local function probe(path)
  local arguments = "-select_streams v:0 -count_packets -show_entries stream=avg_frame_rate,nb_read_packets -of json"
  local text = run("ffprobe", path, arguments, function(pipe)
    return pipe:read "*a"
  end)
  local stream = (core.json_decode(text, path).streams or {})[1] or {}
  local frames, seconds = (stream.avg_frame_rate or ""):match "^([1-9]%d*)/([1-9]%d*)$"
  if not frames then
    check.fail_in_file("%s holds no video with a frame rate", path)
  end
  return tonumber(frames) / tonumber(seconds), tonumber(stream.nb_read_packets) or 0
end

---The next picture of a stream of PPM files, or nil.
local function read_picture(pipe, path)
  local _, size, _ = pipe:read("*l", "*l", "*l")
  local columns, rows = (size or ""):match "^(%d+) (%d+)$"
  if not columns then
    return nil
  end
  columns, rows = tonumber(columns), tonumber(rows)
  if rows * columns > MOST_PIXELS then
    check.fail_in_file("%s has frames of %d x %d pixels, which is too many", path, columns, rows)
  end
  return check.within(path, core.picture_from_bytes, pipe:read(3 * rows * columns) or "", rows, columns)
end

---Whether a file's name is that of a video.
---@param path string
---@return boolean
function video.is_named(path)
  return (" " .. table.concat(video.EXTENSIONS, " ") .. " "):find(" " .. files.extension(path) .. " ", 1, true) ~= nil
end

---@param path string
---@param options { fps?: number, most_frames: integer } `fps` replaces the video's own rate
---@return weft.FrameSource
function video.open(path, options)
  local rate, count = probe(path)
  local step = math.max(math.ceil(count / options.most_frames), 1)
  -- The fps filter repeats a frame where one was dropped, so that a frame's number gives its time.
  local filter = ("fps=%d/1000000,framestep=%d"):format(math.floor(1e6 * rate + 0.5), step)
  local arguments = ("-map 0:v:0 -vf %s -frames:v %d -pix_fmt rgb24 -c:v ppm -f image2pipe -"):format(
    filter,
    2 * options.most_frames
  )
  local function each(action)
    run("ffmpeg", path, arguments, function(pipe)
      local number = 0
      while
        core.scope(function()
          local picture = read_picture(pipe, path)
          if picture then
            action(picture, number * step / (options.fps or rate), ("%s, frame %d"):format(path, number * step))
          end
          return picture ~= nil
        end)
      do
        number = number + 1
      end
    end)
  end
  local dating = options.fps and ("%g a second, in place of the video's own %.4g"):format(options.fps, rate)
    or ("the video's own clock, %.4g a second"):format(rate)
  return { each = each, count = count, dating = dating, warnings = {} }
end

return video
