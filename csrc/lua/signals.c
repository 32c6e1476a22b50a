// Ctrl-C, as the Lua error "interrupted".
//
// The error is raised at once in the user's code, at the start of an operation, and by C loops that poll. The library's
// Lua code gets a period of grace first, and again after each raise, in which it can put things back in order. The stop
// stays pending until it reaches the front end, so no pcall can swallow it.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

#include "base/interrupt.h"
#include "lua/binding.h"

// Of the thread's own CPU time, so that a busy machine does not cut it short.
static const long GRACE_NANOSECONDS = 150000000;
static const char WATCHED_THREAD[] = "weft.watched_thread";

typedef enum { MODE_IGNORE, MODE_PROMPT, MODE_SCRIPT } Mode;

static lua_State *watched;
static pthread_t lua_thread;
static timer_t grace_timer;
static volatile sig_atomic_t mode, pending, raised, overdue;

#if LUA_VERSION_NUM == 501
#include <luajit.h>

static void ignore_signal(int number) { (void)number; }

static void ignore_sample(void *data, lua_State *L, int samples, int state) {
  (void)data, (void)L, (void)samples, (void)state;
}

// Compiled loops never look at hooks, but with the profiler on they return to the interpreter at each SIGPROF.
// Its own clock is stopped, so the only cost is one test for each line.
static void prepare_compiled_code(lua_State *L) {
  signal(SIGPROF, ignore_signal);  // what is left if the user runs the profiler and stops it
  luaJIT_profile_start(L, "li1000000", ignore_sample, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

static void leave_compiled_code(void) { raise(SIGPROF); }
#else
static void prepare_compiled_code(lua_State *L) { (void)L; }
static void leave_compiled_code(void) {}
#endif

static void set_grace(long nanoseconds) {
  overdue = false;
  timer_settime(grace_timer, 0, &(struct itimerspec){{0, nanoseconds}, {0, nanoseconds}}, NULL);
}

void raise_interrupt(lua_State *L) {
  if (pending) set_grace(GRACE_NANOSECONDS);
  interrupt_set(false);
  raised = true;
  push_user_place(L, 0);
  lua_pushliteral(L, "interrupted");
  lua_concat(L, 2);
  lua_error(L);
  abort();
}

static void stop_if_due(lua_State *L, lua_Debug *frame) {
  if (!pending) {  // a coroutine inherited the hook
    lua_sethook(L, NULL, 0, 0);
    return;
  }
  lua_getinfo(L, "S", frame);
  if (overdue || is_users_source(L, frame->source)) raise_interrupt(L);
}

static void request_stop(bool by_timer) {
  if (mode == MODE_IGNORE || (by_timer && !pending)) return;
  if (mode == MODE_SCRIPT && !by_timer && pending && !raised) {  // the first Ctrl-C got no answer
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
  }
  if (!by_timer && raised) return;  // the timer follows up, after the grace
  if (by_timer) overdue = true;
  if (!pending) set_grace(GRACE_NANOSECONDS);
  pending = true;
  interrupt_set(true);
  lua_sethook(watched, stop_if_due, LUA_MASKCOUNT, 1);
  leave_compiled_code();
}

// Only Lua's own thread may touch its state.
static void on_signal(int number) {
  int saved = errno;
  if (pthread_equal(pthread_self(), lua_thread))
    request_stop(number != SIGINT);
  else
    pthread_kill(lua_thread, number);
  errno = saved;
}

// Without SA_RESTART, a signal also ends a wait for input.
static void handle_signal(int number, int flags) {
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
  sigaddset(&action.sa_mask, SIGINT);
  sigaddset(&action.sa_mask, SIGVTALRM);
  sigaction(number, &action, NULL);
}

static void watch(lua_State *L) {
  if (!watched) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &grace_timer) != 0) luaL_error(L, "cannot make a timer");
    lua_thread = pthread_self();
    prepare_compiled_code(L);
  }
  lua_pushthread(L);
  lua_setfield(L, LUA_REGISTRYINDEX, WATCHED_THREAD);
  watched = L;
  handle_signal(SIGVTALRM, SA_RESTART);
  handle_signal(SIGINT, 0);
}

static int catch_interrupts(lua_State *L) {
  watch(L);
  if (mode == MODE_IGNORE) mode = MODE_SCRIPT;
  return 0;
}

// (action, message handler); returns whether it finished, its error, and whether Ctrl-C was pressed.
// Afterwards Ctrl-C is ignored.
static int call_interruptibly(lua_State *L) {
  lua_settop(L, 2);
  watch(L);
  lua_pushvalue(L, 1);
  mode = MODE_PROMPT;
  int failed = lua_pcall(L, 0, 0, 2);
  mode = MODE_IGNORE;
  handle_signal(SIGINT, SA_RESTART);
  bool interrupted = pending;
  pending = raised = false;
  set_grace(0);
  interrupt_set(false);
  if (interrupted) lua_sethook(L, NULL, 0, 0);
  if (!failed) lua_pushnil(L);
  lua_pushboolean(L, !failed);
  lua_insert(L, -2);
  lua_pushboolean(L, interrupted);
  return 3;
}

void open_signals(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"catch_interrupts", catch_interrupts}, {"call_interruptibly", call_interruptibly}, {0}};
  luaL_setfuncs(L, functions, 0);
}
