// What long training runs need from the core: sums over ranks, and a way to watch every call.
#include <stdio.h>

#include "base/ranks.h"
#include "kernel/copy.h"
#include "lua/binding.h"

static const char OBSERVER[] = "weft.observer";
static _Thread_local bool observing;

static int connect_ranks(lua_State *L) {
  const RankLink *link = luaL_checkudata(L, 1, RANK_LINK_TYPE);
  ranks_connect(*link);
  return 0;
}

static int discard_output(lua_State *L) {
  if (!freopen("/dev/null", "w", stdout)) RAISE(L, "cannot open /dev/null");
  return 0;
}

static int sum_over_ranks(lua_State *L) {
  Tensor *own = check_tensor(L, 1, "the values"), *sum = tensor_new(own->dtype == F32 ? F32 : F64, own->shape);
  MUST(L, sum && kernel_copy(sum, own) && ranks_sum(sum->data, tensor_count(sum), sum->dtype == F64));
  return push_tensor(L, sum);
}

static int share_batch(lua_State *L) {
  ranks_set_share_batch(lua_toboolean(L, 1));
  return 0;
}

// (function or nil)
static int observe(lua_State *L) {
  lua_settop(L, 1);
  observing = lua_isfunction(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, OBSERVER);
  return 0;
}

void tell_observer(lua_State *L, int name, int argument_count) {
  int top = lua_gettop(L);
  if (!observing || !lua_checkstack(L, top + 3)) return;
  lua_getfield(L, LUA_REGISTRYINDEX, OBSERVER);
  lua_pushvalue(L, name);
  lua_pushinteger(L, argument_count);
  for (int i = 1; i <= top; i++) lua_pushvalue(L, i);
  observing = false;
  int failed = lua_pcall(L, top + 2, 0, 0);
  observing = true;
  if (failed) lua_error(L);
}

const luaL_Reg TRAINING_FUNCTIONS[] = {
    {"_connect_ranks", connect_ranks},
    {"_discard_output", discard_output},
    {"_sum_over_ranks", sum_over_ranks},
    {"_share_batch", share_batch},
    {"_observe", observe},
    {0},
};
