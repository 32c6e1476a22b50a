rockspec_format = "3.0"
package = "weft"
version = "dev-1"
source = {
  url = "git+file://.",
}
description = {
  summary = "Machine learning for composites manufacturing",
  detailed = "Tensors, autodiff, layers, simulators and metrics with a C core, for Lua 5.4 and LuaJIT.",
  license = "MIT",
}
dependencies = { "lua >= 5.1, < 5.5" }
build = {
  type = "make",
  build_target = "rock",
  build_variables = { CFLAGS = "$(CFLAGS)", LUA_INCDIR = "$(LUA_INCDIR)" },
  install_variables = { INST_LIBDIR = "$(LIBDIR)", INST_LUADIR = "$(LUADIR)" },
  install = { bin = { weft = "bin/weft" } },
  copy_directories = { "docs" },
}
test = {
  type = "command",
  command = "make test",
}
