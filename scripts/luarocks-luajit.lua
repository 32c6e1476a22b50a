-- LuaRocks settings that select Debian's and Ubuntu's LuaJIT, where --lua-version=5.1 alone means PUC Lua.
lua_interpreter = "luajit"
variables = { LUA = "/usr/bin/luajit", LUA_BINDIR = "/usr/bin", LUA_INCDIR = "/usr/include/luajit-2.1" }
