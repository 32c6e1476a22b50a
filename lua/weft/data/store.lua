-- Data sets that are made shard by shard into a folder, and read from there batch by batch.
local check = require "weft.check"
local cluster = require "weft.cluster"
local core = require "weft.native"
local encoding = require "weft.encoding"
local files = require "weft.files"
local new_progress = require "weft.progress"
local random = require "weft.random"
local sealed = require "weft.sealed"
local set = require "weft.data.set"
local shard = require "weft.data.shard"
local util = require "weft.util"

local store = {}

local FORMAT = { name = "weft-campaign", version = 1, what = "campaign" }
local MANIFEST, MOST_SHARDS = "campaign.json", 999999

---@class weft.Store
---@field folder string
---@field shard? string "i/n" makes only the i-th of n shares of the shards
---@field after_shard? fun() called once that share is made

---@class weft.GenerateOptions
---@field store string|weft.Store
---@field count integer
---@field make fun(first: integer, count: integer): weft.DataSet sample k must depend on k and `settings` alone
---@field settings table all the data that decides the samples
---@field shard_size? integer samples in each file; 256 by default
---@field info? table facts about the whole set
---@field progress? string|false

local RULES = {
  store = "any",
  count = "count",
  make = "callable",
  settings = "table",
  shard_size = { "count", 256 },
  info = { "table", {} },
  progress = { "any", "generating" },
}

local function read_manifest(folder)
  local path = files.join(folder, MANIFEST)
  local manifest = files.read_json(path)
  sealed.check_format(path, FORMAT, manifest)
  check.value(path, "count", manifest.count, "count")
  check.value(path, "shard_size", manifest.shard_size, "count")
  return manifest
end

---Each shard's file, its first sample and their number, and the identity that it must carry.
local function layout_of(folder, manifest)
  local identity, shards =
    core.hash_text(core.json_encode { manifest.count, manifest.shard_size, manifest.settings }), {}
  if manifest.count / manifest.shard_size > MOST_SHARDS then
    check.fail("a campaign may have %d shards; raise shard_size", MOST_SHARDS)
  end
  for first = 1, manifest.count, manifest.shard_size do
    shards[#shards + 1] = {
      path = files.join(folder, ("shard-%06d.safetensors"):format(#shards + 1)),
      first = first,
      count = math.min(manifest.shard_size, manifest.count - first + 1),
      identity = ("%s %d"):format(identity, first),
    }
  end
  return shards, identity
end

local function row_layout(file)
  return table.concat(
    util.map(file.names, function(name)
      local entry = file.entries[name]
      return entry and ("%s %s %s"):format(name, entry.dtype, table.concat(entry.shape, "x", 2)) or name
    end),
    ", "
  )
end

local function open_set(folder, manifest, info)
  local places, identity = layout_of(folder, manifest)
  local opened = {}
  for number, place in ipairs(places) do
    if not files.kind(place.path) then
      check.fail("%s is missing, so the campaign is unfinished; run what made it again", place.path)
    end
    local found, file = pcall(core.scope, shard.open, place.path, place.identity, place.count)
    if not found then
      check.fail(
        "%s%s",
        check.without_place(file),
        file:find "interrupted" and "" or "; remove that file to have it made again"
      )
    elseif number > 1 and row_layout(file) ~= row_layout(opened[1]) then
      check.fail("%s holds %s, but the first shard holds %s", file.path, row_layout(file), row_layout(opened[1]))
    end
    opened[number] = file
  end
  local function read(positions, names)
    local batch, place, size = {}, 1, manifest.shard_size
    for _, name in ipairs(names) do
      batch[name] = shard.room(opened[1], name, #positions)
    end
    while place <= #positions do
      local row, count = (positions[place] - 1) % size + 1, 1
      while positions[place + count] == positions[place] + count and row + count <= size do
        count = count + 1
      end
      shard.read(opened[math.ceil(positions[place] / size)], row, count, batch, place)
      place = place + count
    end
    return batch
  end
  return set.streamed({ count = manifest.count, names = opened[1].names, identity = identity, read = read }, info)
end

---As JSON holds it, with each tensor as its checksum.
local function described(value)
  local tensors = {}
  local description =
    core.json_decode(check.within("data.generate: settings", encoding.encode, value, tensors), "the settings")
  return next(tensors) and { values = description, tensors = encoding.checksum_parts({}, tensors) } or description
end

local function without_tensors(info)
  return encoding.plain(info, function(fields)
    local kept = {}
    for key, value in pairs(fields) do
      kept[key] = (not core.is_tensor(value) or nil) and value
    end
    return kept
  end)
end

local function claim(folder, options)
  local manifest = { count = options.count, shard_size = options.shard_size, settings = described(options.settings) }
  if not files.kind(files.join(folder, MANIFEST)) then
    core.make_folder(folder)
    local stated = { format = FORMAT.name, version = FORMAT.version, info = described(without_tensors(options.info)) }
    files.write_json(files.join(folder, MANIFEST), util.merge(manifest, stated))
  end
  local stored = read_manifest(folder)
  local difference =
    encoding.difference({ count = stored.count, shard_size = stored.shard_size, settings = stored.settings }, manifest)
  if difference then
    check.fail("%s holds a campaign with other parameters: %s. Remove it, or name another folder", folder, difference)
  end
  return manifest
end

local function write_shard(make, place)
  local step = random.default().step
  local samples = make(place.first, place.count)
  if random.default().step ~= step then
    check.fail "data.generate: make must not draw from the default generator; use weft.generator(seed):fork(first)"
  elseif not set.is_set(samples) or samples:size() ~= place.count then
    check.fail("data.generate: make(%d, %d) must return a data set of that many samples", place.first, place.count)
  end
  shard.write(place.path, samples, place.identity)
end

---Makes the missing shards whose numbers leave the remainder of `share` when divided by `shares`.
local function make_missing(options, places, share, shares, label)
  local missing, total, done = {}, 0, 0
  for number = share, #places, shares do
    if not files.kind(places[number].path) then
      missing[#missing + 1], total = places[number], total + places[number].count
    end
  end
  local progress = new_progress(total > 0 and label, total)
  for _, place in ipairs(missing) do
    core.scope(write_shard, options.make, place)
    done = done + place.count
    progress:update(done)
  end
  progress:finish(total == options.count and total .. " samples" or ("%d of %d samples"):format(total, options.count))
end

---The two numbers of "i/n".
---@param text string
---@return integer share
---@return integer shares
local function read_share(text)
  local share, shares = text:match "^(%d+)/(%d+)$"
  share, shares = tonumber(share) or 0, tonumber(shares) or 0
  if share < 1 or share > shares then
    check.fail('shard must be i/n with i from 1 to n, such as 3/8, got "%s"', text)
  end
  return math.floor(share), math.floor(shares)
end

---Makes a data set in a folder, or what is still missing of it. MPI ranks share the work. The set stays on disk.
---@param options weft.GenerateOptions
---@return weft.DataSet # nil with `store.shard`, since other jobs make the rest
function store.generate(options)
  options = check.options("data.generate", options, RULES)
  local where = check.options(
    "data.generate: store",
    type(options.store) == "string" and { folder = options.store } or options.store,
    { folder = "text", shard = "text?", after_shard = "callable?" }
  )
  local share, shares = read_share(where.shard or "1/1")
  local manifest = claim(where.folder, options)
  local places = layout_of(where.folder, manifest)
  make_missing(options, places, share + shares * (cluster.rank - 1), shares * cluster.size, options.progress)
  cluster.sum(0)
  if where.shard then
    return where.after_shard and where.after_shard() --[[@as any]]
  end
  return open_set(where.folder, manifest, options.info)
end

---Opens a folder that `generate` or a campaign has filled.
---@param folder string
---@return weft.DataSet
function store.open(folder)
  local manifest = read_manifest(check.value("data.open", "the folder", folder, "text"))
  return open_set(folder, manifest, type(manifest.info) == "table" and manifest.info or nil)
end

return store
