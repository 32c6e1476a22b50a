-- Readers of users' files.
require "weft.tensor"

return { table = require "weft.read.table" }
