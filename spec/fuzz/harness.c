// The libFuzzer entry for every target in targets.lua. Parsers in C are instrumented by the compiler; those in Lua
// report the lines that they run through a hook.
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int luaopen_weft_core(lua_State *L);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

enum { COUNTER_BITS = 14, HANG_SECONDS = 3 };
__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t counters[1 << COUNTER_BITS];
static uint32_t previous_place;
static lua_State *state;
static double cpu_budget;
static long inputs;

// Counts steps from line to line. A file is known by the length of its name and the start of the function.
static void count_step(lua_State *L, lua_Debug *frame) {
  lua_getinfo(L, "S", frame);
  uint32_t place = (uint32_t)(frame->srclen << 10 | (size_t)frame->linedefined) * 0x9e3779b1u +
                   (uint32_t)frame->currentline * 0x85ebca6bu;
  uint8_t *counter = &counters[(place ^ previous_place * 31) >> (32 - COUNTER_BITS)];
  *counter += *counter < UINT8_MAX;
  previous_place = place;
}

static void abort_on_error(int status) {
  if (status == LUA_OK) return;
  fprintf(stderr, "finding: %s\n", luaL_tolstring(state, -1, NULL));
  abort();
}

static void report_hang(int signal_number) {
  (void)signal_number;
  static const char MESSAGE[] = "finding: one input takes too long\n";
  write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
  abort();
}

// Leaves the driver's two functions on the stack. Limits are in CPU time, so that a busy machine changes no verdict.
int LLVMFuzzerInitialize(int *count, char ***arguments) {
  (void)count, (void)arguments;
  const char *seconds = getenv("WEFT_FUZZ_SECONDS");
  cpu_budget = seconds ? strtod(seconds, NULL) : 0;
  signal(SIGPROF, report_hang);
  state = luaL_newstate();
  luaL_openlibs(state);
  luaL_requiref(state, "weft.core", luaopen_weft_core, 0);
  lua_settop(state, 0);
  abort_on_error(luaL_dofile(state, "spec/fuzz/driver.lua"));
  lua_settop(state, 2);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, room);
  lua_sethook(state, NULL, 0, 0);
  lua_pushvalue(state, 2);
  lua_pushlstring(state, (const char *)data, size);
  lua_pushinteger(state, seed);
  abort_on_error(lua_pcall(state, 2, 1, 0));
  const char *changed = lua_tolstring(state, -1, &size);
  if (size > room) size = room;
  memcpy(data, changed, size);
  lua_pop(state, 1);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  previous_place = 0;
  lua_sethook(state, count_step, LUA_MASKLINE, 0);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
  lua_pushvalue(state, 1);
  lua_pushlstring(state, (const char *)data, size);
  abort_on_error(lua_pcall(state, 1, 0, 0));
  double used = ++inputs % 64 == 0 ? (double)clock() / CLOCKS_PER_SEC : 0;
  if (cpu_budget > 0 && used > cpu_budget) {
    fprintf(stderr, "nothing found in %ld inputs and %.0f CPU seconds\n", inputs, used);
    _exit(0);
  }
  return 0;
}
