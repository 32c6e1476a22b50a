// The heat simulator.
#include "lua/binding.h"

const luaL_Reg HEAT_FUNCTIONS[] = {{0}};
