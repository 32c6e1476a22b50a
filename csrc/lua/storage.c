// Data sets stored on disk, for Lua.
#include "lua/binding.h"

const luaL_Reg STORAGE_FUNCTIONS[] = {
    {0},
};
