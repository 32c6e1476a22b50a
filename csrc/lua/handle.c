// A handle is the userdata that stands for a tensor. It lets go when Lua collects it or when its scope ends.
#include "autodiff/tape.h"
#include "base/memory.h"
#include "base/memory_limit.h"
#include "lua/binding.h"

static const char METATABLE[] = "weft.Tensor";
static const size_t LEAST_GROWTH = (size_t)32 << 20;
enum { DEEPEST_SCOPE = 100 };

// Kept outside Lua's heap, so a scope's list stays sound whatever happens to the userdata.
typedef struct Slot {
  Tensor *tensor;
  struct Slot *previous, *next;  // in its scope's ring; NULL outside any
  int depth;
} Slot;

typedef struct {
  const char *tag;  // METATABLE's address, which no other userdata holds
  Slot *slot;
} Handle;

static _Thread_local struct {
  Slot rings[DEEPEST_SCOPE + 1];
  int depth;
  size_t lowest;  // of live memory since the last collection
} scopes;

static void move_slot(Slot *slot, int depth) {
  if (slot->next) {
    slot->next->previous = slot->previous;
    slot->previous->next = slot->next;
  }
  *slot = (Slot){.tensor = slot->tensor, .depth = depth};
  if (depth == 0) return;
  Slot *ring = &scopes.rings[depth];
  slot->previous = ring;
  slot->next = ring->next;
  ring->next = ring->next->previous = slot;
}

static void empty_slot(Slot *slot) {
  move_slot(slot, 0);
  tensor_release(slot->tensor);
  slot->tensor = NULL;
}

static Handle *to_handle(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || lua_rawlen(L, index) != sizeof(Handle)) return NULL;
  Handle *handle = lua_touserdata(L, index);
  return handle->tag == METATABLE ? handle : NULL;
}

bool is_tensor(lua_State *L, int index) { return to_handle(L, index) != NULL; }

static Slot *check_slot(lua_State *L, int index, const char *name) {
  const Handle *handle = to_handle(L, index);
  if (!handle && lua_istable(L, index) && luaL_getmetafield(L, index, "is_jet"))
    RAISE(L, "this operation cannot take a jet");
  if (!handle) RAISE(L, "%s must be a tensor, got %s", name, describe(L, index));
  if (!handle->slot || !handle->slot->tensor)
    RAISE(L, "%s was freed when its weft.scope or training step ended; return it from there, or call :keep() on it",
          name);
  return handle->slot;
}

Tensor *check_tensor(lua_State *L, int index, const char *name) {
  Tensor *tensor = tensor_borrow(check_slot(L, index, name)->tensor);
  MUST(L, tensor);
  return tensor;
}

// The call that made the tensor may have changed something by now, so it must not be run again.
static Slot *new_slot(lua_State *L) {
  Slot *slot = memory_alloc(sizeof *slot);
  if (slot) return slot;
  collect_if_due(L, true);
  slot = memory_alloc(sizeof *slot);
  forbid_retry();
  MUST(L, slot);
  return slot;
}

int push_tensor(lua_State *L, Tensor *tensor) {
  MUST(L, tensor);
  Handle *handle = lua_newuserdata(L, sizeof *handle);
  *handle = (Handle){METATABLE, NULL};
  luaL_setmetatable(L, METATABLE);
  handle->slot = new_slot(L);
  *handle->slot = (Slot){.tensor = tensor_retain(tensor)};
  move_slot(handle->slot, scopes.depth);
  return 1;
}

static int collect_handle(lua_State *L) {
  Handle *handle = to_handle(L, 1);
  if (!handle || !handle->slot) return 0;
  empty_slot(handle->slot);
  memory_free(handle->slot);
  handle->slot = NULL;
  return 0;
}

void collect_if_due(lua_State *L, bool forced) {
  size_t live = memory_live();
  if (live < scopes.lowest) scopes.lowest = live;
  if (!forced && live - scopes.lowest < LEAST_GROWTH + scopes.lowest / 4) return;
  scopes.lowest = live;  // finalisers may call back in
  lua_gc(L, LUA_GCCOLLECT, 0);
  scopes.lowest = memory_live();
}

// Moves the tensors in the value at `index`, and in all tables that it reaches, out to scope `depth`.
static void rescue(lua_State *L, int index, int depth) {
  lua_newtable(L);  // a queue of tables, and the set of those in it
  int queue = lua_gettop(L), length = 0;
  lua_createtable(L, 1, 0);
  lua_pushvalue(L, index);
  lua_rawseti(L, -2, 1);
  lua_rawseti(L, queue, ++length);
  for (int next = 1; next <= length; next++) {
    lua_rawgeti(L, queue, next);
    for (lua_pushnil(L); lua_next(L, queue + 1); lua_settop(L, queue + 2)) {
      const Handle *handle = to_handle(L, -1);
      if (handle && handle->slot && handle->slot->depth > depth) move_slot(handle->slot, depth);
      if (!lua_istable(L, -1)) continue;
      lua_pushvalue(L, -1);
      lua_rawget(L, queue);
      if (lua_toboolean(L, -1)) continue;
      lua_pushvalue(L, queue + 3);
      lua_rawseti(L, queue, ++length);
      lua_pushvalue(L, queue + 3);
      lua_pushboolean(L, true);
      lua_rawset(L, queue);
    }
    lua_settop(L, queue);
  }
  lua_pop(L, 1);
}

static int keep(lua_State *L) {
  lua_settop(L, 1);
  rescue(L, 1, 0);
  return 1;
}

static int call_and_rescue(lua_State *L) {
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  luaL_checkstack(L, LUA_MINSTACK, "too many results");
  for (int i = 1, count = lua_gettop(L); i <= count; i++)
    if (lua_istable(L, i) || is_tensor(L, i)) rescue(L, i, scopes.depth - 1);
  return lua_gettop(L);
}

// Scopes and no_grad call from C, so that a coroutine cannot yield out of one and leave it open.
static int scope(lua_State *L) {
  bool is_layer = lua_istable(L, 1) && luaL_getmetafield(L, 1, "__call");
  if (is_layer) lua_pop(L, 1);
  if (!is_layer && !lua_isfunction(L, 1))
    return luaL_error(L, "weft.scope: expected a function, got %s", describe(L, 1));
  if (scopes.depth == DEEPEST_SCOPE) return luaL_error(L, "scopes can be nested at most %d deep", DEEPEST_SCOPE);
  lua_pushcfunction(L, call_and_rescue);
  lua_insert(L, 1);
  Slot *ring = &scopes.rings[++scopes.depth];
  ring->next = ring->previous = ring;
  int failed = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  while (ring->next != ring) empty_slot(ring->next);
  scopes.depth--;
  return failed ? lua_error(L) : lua_gettop(L);
}

static int with_recording(lua_State *L) {
  static _Thread_local int depth;
  luaL_checkany(L, 2);
  if (depth == DEEPEST_SCOPE) return luaL_error(L, "no_grad can be nested at most %d deep", DEEPEST_SCOPE);
  bool before = tape_set_recording(lua_toboolean(L, 1));
  depth++;
  int failed = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  depth--;
  tape_set_recording(before);
  return failed ? lua_error(L) : lua_gettop(L) - 1;
}

// (bytes, action, ...): the action may add that much to the memory in use.
static int with_memory_budget(lua_State *L) {
  double bytes = (double)memory_live() + luaL_checknumber(L, 1);
  luaL_checkany(L, 2);
  size_t before = memory_use().limit;
  if (bytes >= 0 && bytes < (double)before) memory_set_limit((size_t)bytes);
  int failed = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  memory_set_limit(before);
  return failed ? lua_error(L) : lua_gettop(L) - 1;
}

static int set_allocation_failure(lua_State *L) {
  lua_pushinteger(L, memory_plan_failure(luaL_checkinteger(L, 1), lua_toboolean(L, 2)));
  return 1;
}

static int find_memory_limit(lua_State *L) {
  lua_pushnumber(L, (double)memory_find_limit(luaL_checkstring(L, 1)));
  return 1;
}

static int test_tensor(lua_State *L) {
  lua_pushboolean(L, is_tensor(L, 1));
  return 1;
}

// Lua completes the metatable through this, and can neither see nor replace the finaliser.
static int set_metamethod(lua_State *L) {
  static const char *const names[] = {"__add", "__sub", "__mul",      "__div",    "__pow", "__unm",
                                      "__lt",  "__le",  "__tostring", "__concat", NULL};
  const char *name = names[luaL_checkoption(L, 1, NULL, names)];
  luaL_getmetatable(L, METATABLE);
  lua_pushvalue(L, 2);
  lua_setfield(L, -2, name);
  return 0;
}

void open_handles(lua_State *L) {
  static const luaL_Reg functions[] = {{"scope", scope},
                                       {"keep", keep},
                                       {"with_recording", with_recording},
                                       {"with_memory_budget", with_memory_budget},
                                       {"set_allocation_failure", set_allocation_failure},
                                       {"find_memory_limit", find_memory_limit},
                                       {"is_tensor", test_tensor},
                                       {"set_metamethod", set_metamethod},
                                       {0}};
  luaL_setfuncs(L, functions, 0);
  luaL_newmetatable(L, METATABLE);
  lua_pushcfunction(L, collect_handle);
  lua_setfield(L, -2, "__gc");
  lua_pushstring(L, METATABLE);
  lua_setfield(L, -2, "__metatable");
}
