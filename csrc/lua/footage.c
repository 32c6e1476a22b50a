// Camera footage, for Lua.
#include "lua/binding.h"

const luaL_Reg FOOTAGE_FUNCTIONS[] = {
    {0},
};
