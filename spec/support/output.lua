-- Busted's plain output, which also adds its counts to the file that scripts/test sums up.
return function(options)
  local busted, handler = require "busted", require "busted.outputHandlers.plainTerminal"(options)
  busted.subscribe({ "exit" }, function()
    local counts = os.getenv "WEFT_TEST_COUNTS" and io.open(os.getenv "WEFT_TEST_COUNTS", "a")
    if counts then
      counts:write(
        ("%d %d %d\n"):format(
          handler.successesCount,
          handler.failuresCount + handler.errorsCount,
          handler.pendingsCount
        )
      )
      counts:close()
    end
    return nil, true
  end)
  return handler
end
