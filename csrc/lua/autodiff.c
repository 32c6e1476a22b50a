// Backward passes and optimiser steps. lua/weft/autodiff.lua drives a pass, and calls user-defined gradients.
#include <math.h>

#include "autodiff/backward.h"
#include "lua/binding.h"
#include "nn/optimizer.h"

static const char METATABLE[] = "weft.Pass";

typedef struct {
  const char *tag;
  Pass *pass;
  int target_count;
} PassHandle;

static PassHandle *to_pass(lua_State *L) {
  PassHandle *handle =
      lua_type(L, 1) == LUA_TUSERDATA && lua_rawlen(L, 1) == sizeof *handle ? lua_touserdata(L, 1) : NULL;
  return handle && handle->tag == METATABLE ? handle : NULL;
}

static Pass *check_pass(lua_State *L) {
  const PassHandle *handle = to_pass(L);
  if (!handle || !handle->pass) RAISE(L, "expected a backward pass that is still open");
  return handle->pass;
}

static int close_pass(lua_State *L) {
  PassHandle *handle = to_pass(L);
  if (!handle) return 0;
  pass_free(handle->pass);
  handle->pass = NULL;
  return 0;
}

// (root, seed or nil, targets or nil, keep, record)
static int begin_pass(lua_State *L) {
  PassRequest request = {check_tensor(L, 1, "the value"), .keep = lua_toboolean(L, 4), .record = lua_toboolean(L, 5)};
  if (!lua_isnoneornil(L, 2)) request.seed = check_operand(L, 2, "seed");
  if (!lua_isnoneornil(L, 3)) request.targets = check_tensors(L, 3, "the inputs", &request.target_count);
  PassHandle *handle = lua_newuserdata(L, sizeof *handle);
  *handle = (PassHandle){METATABLE, NULL, request.target_count};
  luaL_setmetatable(L, METATABLE);
  handle->pass = pass_begin(&request);
  MUST(L, handle->pass);
  return 1;
}

static void push_list(lua_State *L, Tensor *const *tensors, int count) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    push_tensor(L, tensors[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

// Returns the targets' gradients when the pass is done. At a user-defined operation, returns its inputs, its ticket,
// the gradient of its result and that result.
static int run_pass(lua_State *L) {
  Pass *pass = check_pass(L);
  Backward waiting;
  PassState state = pass_run(pass, &waiting);
  MUST(L, state != PASS_FAILED);
  if (state == PASS_WAITING) {
    Tensor *ticket = tensor_borrow(waiting.extra), *grad = tensor_borrow(waiting.grad);
    for (int i = 0; i < waiting.count; i++) MUST(L, tensor_borrow(waiting.in[i]));
    push_list(L, waiting.in, waiting.count);
    return 1 + push_tensor(L, ticket) + push_tensor(L, grad) + push_tensor(L, waiting.out);
  }
  int count = to_pass(L)->target_count;
  Tensor **results = scratch_alloc(count, sizeof(Tensor *));
  MUST(L, results);
  for (int i = 0; i < count; i++) {
    results[i] = tensor_borrow(pass_result(pass, i));
    MUST(L, results[i]);
  }
  close_pass(L);
  push_list(L, results, count);
  return 1;
}

// (pass, gradients...), with false for zero
static int supply_pass(lua_State *L) {
  int count = lua_gettop(L) - 1;
  Tensor **gradients = scratch_alloc(count > 0 ? count : 0, sizeof(Tensor *));
  MUST(L, gradients);
  for (int i = 0; i < count; i++) gradients[i] = lua_toboolean(L, i + 2) ? check_tensor(L, i + 2, "a gradient") : NULL;
  MUST(L, pass_supply(check_pass(L), gradients, count));
  return 0;
}

// (result, inputs, ticket)
static int record(lua_State *L) {
  int count;
  Tensor *result = check_tensor(L, 1, "the result"), *ticket = check_tensor(L, 3, "the ticket");
  Tensor **inputs = check_tensors(L, 2, "the inputs", &count);
  return push_tensor(L, record_external(result, inputs, count, ticket));
}

// (parameter, means, squares or nil, step, settings); returns whether the parameter had a gradient
static int step(lua_State *L) {
  StepSettings settings = {number_field(L, 5, "rate"),
                           number_field(L, 5, "gradient_scale"),
                           number_field(L, 5, "penalty"),
                           number_field(L, 5, "decay"),
                           number_field(L, 5, "beta1"),
                           number_field(L, 5, "beta2"),
                           number_field(L, 5, "epsilon"),
                           check_number(L, 4, "step"),
                           lua_toboolean(L, push_field(L, 5, "nesterov"))};
  Tensor *parameter = check_tensor(L, 1, "a parameter"), *means = check_tensor(L, 2, "the optimiser's state");
  Tensor *squares = lua_isnil(L, 3) ? NULL : check_tensor(L, 3, "the optimiser's state");
  bool has_gradient = node_of(parameter) && node_of(parameter)->grad;
  MUST(L, !has_gradient || optimizer_step(parameter, means, squares, &settings));
  lua_pushboolean(L, has_gradient);
  return 1;
}

// Also returns the position of the first parameter whose gradient is not finite.
static int gradient_norm(lua_State *L) {
  int count, position = 0;
  Tensor **parameters = check_tensors(L, 1, "the parameters", &count);
  double total = 0;
  while (position < count && isfinite(total)) total += gradient_squares(parameters[position++]);
  lua_pushnumber(L, sqrt(total));
  if (isfinite(total)) return 1;
  lua_pushinteger(L, position);
  return 2;
}

static int is_computed(lua_State *L) {
  const Node *node = node_of(check_tensor(L, 1, "x"));
  lua_pushboolean(L, node && node->op);
  return 1;
}

void open_autodiff(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"_begin_pass", begin_pass},   {"_run_pass", run_pass},   {"_supply_pass", supply_pass},     {"_record", record},
      {"_is_computed", is_computed}, {"_optimizer_step", step}, {"_gradient_norm", gradient_norm}, {0}};
  set_guarded(L, functions);
  luaL_newmetatable(L, METATABLE);
  lua_pushcfunction(L, close_pass);
  lua_setfield(L, -2, "__gc");
  lua_pushstring(L, METATABLE);
  lua_setfield(L, -2, "__metatable");
  lua_pop(L, 1);
}
