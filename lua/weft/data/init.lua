-- Data sets, batching, splitting and augmentation.
require "weft.tensor"
local set = require "weft.data.set"
local util = require "weft.util"

return util.merge(
  (require "weft.data.augment"),
  (require "weft.data.store"),
  { set = set.new, concat = set.concat, origin_of = set.origin_of }
)
