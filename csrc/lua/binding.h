// What the files of the binding share. One source serves Lua 5.4 and LuaJIT.
//
// Every function runs inside `guarded` (module.c), which releases the scratch scope however the function ends. A
// function may therefore raise at any point, and must not change anything before its last allocation, because it is
// run once more after a collection if memory ran out.
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "tensor/tensor.h"

#if LUA_VERSION_NUM == 501
#define lua_rawlen lua_objlen
#define lua_absindex(L, i) ((i) > 0 || (i) <= LUA_REGISTRYINDEX ? (i) : lua_gettop(L) + (i) + 1)
#endif

// module.c

// Pushes a function that runs the C closure on top of the stack, with `name` before its error messages.
void push_guarded(lua_State *L, const char *name);
// Sets the functions as fields of the table on top of the stack.
void set_guarded(lua_State *L, const luaL_Reg *functions);
_Noreturn void raise_last_error(lua_State *L);
#define RAISE(L, ...) (set_error(STATUS_INVALID, __VA_ARGS__), raise_last_error(L))
#define MUST(L, done) ((done) ? (void)0 : raise_last_error(L))

// Whether a chunk is the user's or a recipe. The lines of the library and of its command mean nothing to a user.
bool is_users_source(lua_State *L, const char *source);
// Pushes "file:line: " of the nearest such chunk, from this level of the stack outwards.
void push_user_place(lua_State *L, int level);

// signals.c

_Noreturn void raise_interrupt(lua_State *L);

// handle.c: tensors as Lua values

bool is_tensor(lua_State *L, int index);
// Borrowed for the scratch scope, so that nothing Lua does meanwhile can free it.
Tensor *check_tensor(lua_State *L, int index, const char *name);
// Raises the last error if `tensor` is NULL. Returns 1.
int push_tensor(lua_State *L, Tensor *tensor);
// Runs a full collection once tensors, which Lua's collector cannot see, have grown enough since the last one.
void collect_if_due(lua_State *L, bool forced);
// Adds its functions to the table on top of the stack, and pushes the tensors' metatable.
void open_handles(lua_State *L);

// arguments.c: `name` is what messages call the value

// A description of any value, for messages.
const char *describe(lua_State *L, int index);
double check_number(lua_State *L, int index, const char *name);
int64_t check_integer(lua_State *L, int index, const char *name);
const char *check_text(lua_State *L, int index, const char *name);
// `choices` ends with NULL.
int check_choice(lua_State *L, int index, const char *name, const char *const *choices);
// Returns its length.
int check_list(lua_State *L, int index, const char *name);
// A list of whole numbers at `index`, or those numbers as the arguments from `index` to `last`.
Shape check_integers(lua_State *L, int index, int last, const char *name);
// From 1, or from the end if negative, to an axis from 0.
int check_axis(lua_State *L, int64_t axis, const Shape *shape);
// Tensors from the list at `index`, in scratch memory.
Tensor **check_tensors(lua_State *L, int index, const char *name, int *count);
// Pushes a field of the table at `index` without calling metamethods, and returns its place on the stack.
int push_field(lua_State *L, int index, const char *key);
double number_field(lua_State *L, int index, const char *key);
// Fails with the nearest of the `known` names, which end with NULL.
_Noreturn void raise_unknown(lua_State *L, const char *what, const char *name, const char *const *known);

// tensors.c

// A tensor, or a number, boolean or nested list as one. Those adopt the type of the tensors that they meet.
Tensor *check_operand(lua_State *L, int index, const char *name);

// Each adds its functions to the table on top of the stack.
void open_operations(lua_State *L);
void open_tensor_access(lua_State *L, int methods, int metatable);
void open_autodiff(lua_State *L);
void open_signals(lua_State *L);
void open_terminal(lua_State *L);
extern const luaL_Reg TENSOR_FUNCTIONS[], SIM_FUNCTIONS[], FILE_FUNCTIONS[], JSON_FUNCTIONS[], DRAW_FUNCTIONS[],
    READER_FUNCTIONS[], HEAT_FUNCTIONS[], FOOTAGE_FUNCTIONS[], STORAGE_FUNCTIONS[], TRAINING_FUNCTIONS[],
    LIBRARY_FUNCTIONS[];

// json.c
struct cJSON;
struct cJSON *check_json(lua_State *L, int index);

// training.c: passes a finished call's name, arguments and results to the function given to core.observe, if any.
void tell_observer(lua_State *L, int name, int argument_count);
