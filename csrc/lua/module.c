// The module weft.core: its guard around every call, its error messages, and its few process-wide settings.
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/simd.h"
#include "base/threads.h"
#include "lua/binding.h"

static const char LIBRARY_FOLDER[] = "weft.library_folder";

void raise_last_error(lua_State *L) {
  lua_pushstring(L, last_error()->message);
  lua_error(L);
  abort();
}

bool is_users_source(lua_State *L, const char *source) {
  lua_getfield(L, LUA_REGISTRYINDEX, LIBRARY_FOLDER);
  size_t length = 0;
  const char *folder = lua_tolstring(L, -1, &length), *name = strrchr(source, '/');
  bool in_library = folder && strncmp(source, folder, length) == 0 && strncmp(source + length, "recipes/", 8) != 0;
  bool is_command = name && strcmp(name, "/weft") == 0;
  lua_pop(L, 1);
  return !in_library && !is_command;
}

void push_user_place(lua_State *L, int level) {
  for (lua_Debug frame; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (frame.currentline > 0 && is_users_source(L, frame.source)) break;
  }
  luaL_where(L, level);
}

static int caller(lua_State *L) {
  push_user_place(L, 1);
  return 1;
}

static int test_source(lua_State *L) {
  lua_pushboolean(L, is_users_source(L, check_text(L, 1, "the source")));
  return 1;
}

static int guarded(lua_State *L) {
  // Internal functions start regardless, so that a run of them, such as an optimiser's step, is not left half done.
  if (interrupt_requested() && lua_rawlen(L, lua_upvalueindex(2)) > 0) raise_interrupt(L);
  int count = lua_gettop(L);
  luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
  for (bool retried = false;; retried = true) {
    collect_if_due(L, retried);
    lua_pushvalue(L, lua_upvalueindex(1));
    for (int i = 1; i <= count; i++) lua_pushvalue(L, i);
    size_t mark = scratch_mark();
    Error *error = last_error();
    error->status = STATUS_INVALID;
    int failed = lua_pcall(L, count, LUA_MULTRET, 0);
    scratch_release(mark);
    if (!failed) tell_observer(L, lua_upvalueindex(2), count);
    if (!failed) return lua_gettop(L) - count;
    if (interrupt_requested()) raise_interrupt(L);
    if (retried || error->status != STATUS_NO_MEMORY) break;
    lua_pop(L, 1);
  }
  if (lua_type(L, -1) != LUA_TSTRING) return lua_error(L);
  push_user_place(L, 1);
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_pushvalue(L, -3);
  lua_concat(L, 3);
  return lua_error(L);
}

void push_guarded(lua_State *L, const char *name) {
  // A name that starts with _ is internal, and its messages stand alone.
  lua_pushfstring(L, *name == '_' ? "" : "%s: ", name);
  lua_pushcclosure(L, guarded, 2);
}

void set_guarded(lua_State *L, const luaL_Reg *functions) {
  for (; functions->name; functions++) {
    lua_pushcfunction(L, functions->func);
    push_guarded(L, functions->name);
    lua_setfield(L, -2, functions->name + (*functions->name == '_'));
  }
}

static int set_library_folder(lua_State *L) {
  check_text(L, 1, "the folder");
  lua_settop(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, LIBRARY_FOLDER);
  return 0;
}

static int refuse_unknown(lua_State *L) {
  int count = check_list(L, 3, "the known names");
  const char **known = scratch_zeros(count + 1, sizeof *known);
  MUST(L, known);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 3, i + 1);
    known[i] = check_text(L, -1, "a known name");
    lua_pop(L, 1);
  }
  raise_unknown(L, check_text(L, 1, "the kind of name"), check_text(L, 2, "the name"), known);
}

static int threads(lua_State *L) {
  if (!lua_isnoneornil(L, 1)) MUST(L, threads_set(check_integer(L, 1, "the number of threads")));
  lua_pushinteger(L, threads_count());
  return 1;
}

static int memory(lua_State *L) {
  MemoryUse use = memory_use();
  const char *const names[] = {"live", "peak", "cached", "limit"};
  const size_t bytes[] = {use.live, use.peak, use.cached, use.limit};
  lua_newtable(L);
  for (int i = 0; i < 4; i++) {
    lua_pushinteger(L, (lua_Integer)bytes[i]);
    lua_setfield(L, -2, names[i]);
  }
  return 1;
}

static int wall_clock(lua_State *L) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  lua_pushnumber(L, (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
  return 1;
}

static int stderr_is_terminal(lua_State *L) {
  lua_pushboolean(L, isatty(STDERR_FILENO));
  return 1;
}

static const luaL_Reg SETTINGS[] = {
    {"set_library_folder", set_library_folder},
    {"_refuse_unknown", refuse_unknown},
    {"is_users_source", test_source},
    {"threads", threads},
    {"memory", memory},
    {"clock", wall_clock},
    {"stderr_is_terminal", stderr_is_terminal},
    {0},
};

__attribute__((visibility("default"))) int luaopen_weft_core(lua_State *L) {
  threads_start();
  lua_newtable(L);
  int core = lua_gettop(L);
  const luaL_Reg *const groups[] = {SETTINGS,
                                    TENSOR_FUNCTIONS,
                                    SIM_FUNCTIONS,
                                    FILE_FUNCTIONS,
                                    JSON_FUNCTIONS,
                                    DRAW_FUNCTIONS,
                                    READER_FUNCTIONS,
                                    HEAT_FUNCTIONS,
                                    FOOTAGE_FUNCTIONS,
                                    STORAGE_FUNCTIONS,
                                    TRAINING_FUNCTIONS,
                                    LIBRARY_FUNCTIONS,
                                    NULL};
  for (size_t i = 0; groups[i]; i++) set_guarded(L, groups[i]);
  open_operations(L);
  open_autodiff(L);
  lua_newtable(L);
  open_signals(L);
  open_terminal(L);
  lua_setfield(L, core, "console");
  lua_pushcfunction(L, caller);
  lua_setfield(L, core, "caller");
  lua_pushstring(L, simd_level_name());
  lua_setfield(L, core, "simd");

  open_handles(L);
  lua_newtable(L);
  open_tensor_access(L, core + 2, core + 1);
  lua_setfield(L, core, "methods");
  lua_settop(L, core);
  return 1;
}
