-- Readers of users' files.
require "weft.tensor"

return { table = require "weft.read.table", frames = require "weft.read.frames", pamrtm = require "weft.read.pamrtm" }
