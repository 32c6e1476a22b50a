// Makes a Lua function of each operation, from its signature.
#include <stdlib.h>
#include <string.h>

#include "autodiff/ops.h"
#include "autodiff/tape.h"
#include "io/file.h"
#include "lua/binding.h"
#include "metrics/fields.h"
#include "metrics/maps.h"
#include "nn/batch_norm.h"
#include "nn/conv_lstm.h"
#include "nn/dense_chain.h"

typedef enum {
  KIND_TENSOR,    // or a number or list
  KIND_CONSTANT,  // a tensor that gets no gradient
  KIND_MASK,      // the same, read as true or false
  KIND_TENSORS,
  KIND_NUMBER,
  KIND_INTEGER,
  KIND_FLAG,
  KIND_AXIS,   // of the first tensor
  KIND_AXES,   // one or a list; all if left out
  KIND_SHAPE,  // a list, or the remaining arguments
  KIND_ORDER,  // the same, of axes
  KIND_PAIR,   // one number for both, or {rows, columns}
  KIND_DTYPE,
  KIND_ACTIVATION,
  KIND_CHOICE,  // written as a|b|c
} Kind;

static const char *const KIND_NAMES[] = {"tensor", "constant", "mask",  "tensors", "number", "integer", "flag",
                                         "axis",   "axes",     "shape", "order",   "pair",   "dtype",   "activation"};

enum { MOST_PARAMETERS = 12, MOST_CHOICES = 4 };

typedef struct {
  const char *name, *choices[MOST_CHOICES + 1];
  Kind kind;
  bool optional;
  const char *default_text;  // NULL without a default
  double default_number;
} Parameter;

typedef struct {
  const Op *op;
  int count, positional;
  Parameter parameters[MOST_PARAMETERS];
  const char *option_names[MOST_PARAMETERS + 1];
  char text[];  // the signature, cut into the names above
} Signature;

static void parse_parameter(Parameter *parameter, char *word) {
  *parameter = (Parameter){.optional = strpbrk(word, "=?") != NULL};
  parameter->name = strsep(&word, ":");
  char *kind = strsep(&word, "=?");
  if (word && *word) {
    parameter->default_text = word;
    parameter->default_number = strtod(word, NULL);
  }
  while (parameter->kind < KIND_CHOICE && strcmp(kind, KIND_NAMES[parameter->kind]) != 0) parameter->kind++;
  for (int i = 0; parameter->kind == KIND_CHOICE && kind; i++) parameter->choices[i] = strsep(&kind, "|");
}

static void push_signature(lua_State *L, const Op *op) {
  size_t size = strlen(op->signature) + 1;
  Signature *signature = lua_newuserdata(L, sizeof *signature + size);
  *signature = (Signature){.op = op};
  char *rest = memcpy(signature->text, op->signature, size);
  bool named = false;
  for (char *word; (word = strsep(&rest, " "));) {
    named |= *word == '{';
    if (*word == '{' || !*word) continue;
    parse_parameter(&signature->parameters[signature->count], word);
    if (named) signature->option_names[signature->count - signature->positional] = word;
    signature->positional += !named;
    signature->count++;
  }
}

static void check_option_names(lua_State *L, int options, const Signature *signature) {
  for (lua_pushnil(L); lua_next(L, options); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING) RAISE(L, "options need names, as in { %s = ... }", signature->option_names[0]);
    check_choice(L, -2, "option", signature->option_names);
  }
}

static Arg read_axes(lua_State *L, int index, const Shape *shape) {
  if (lua_isnil(L, index)) return (Arg){.integer = (1 << shape->rank) - 1};
  Shape axes = check_integers(L, index, index, "an axis");
  if (axes.rank == 0) {
    lua_pushnil(L);
    if (lua_next(L, index))
      RAISE(L, "the options come after the axes, as in x:sum(2, { keep = true }); use nil for all axes");
  }
  Arg bits = {.integer = 0};
  for (int i = 0; i < axes.rank; i++) bits.integer |= 1 << check_axis(L, axes.at[i], shape);
  return bits;
}

// `last` is the last argument that a shape may take.
static Arg read_arg(lua_State *L, int index, int last, const Parameter *parameter, const Shape *first) {
  const char *name = parameter->name;
  if (parameter->kind == KIND_AXES) return read_axes(L, index, first);
  if (parameter->optional && lua_isnil(L, index)) return (Arg){.list = {0}};
  Shape list;
  switch (parameter->kind) {
    case KIND_NUMBER: return (Arg){.number = check_number(L, index, name)};
    case KIND_INTEGER: return (Arg){.integer = check_integer(L, index, name)};
    case KIND_FLAG:
      if (!lua_isboolean(L, index)) RAISE(L, "%s must be true or false, got %s", name, describe(L, index));
      return (Arg){.integer = lua_toboolean(L, index)};
    case KIND_AXIS: return (Arg){.integer = check_axis(L, check_integer(L, index, name), first)};
    case KIND_SHAPE:
    case KIND_ORDER:
      list = check_integers(L, index, last, name);
      for (int i = 0; parameter->kind == KIND_ORDER && i < list.rank; i++)
        list.at[i] = check_axis(L, list.at[i], first);
      return (Arg){.list = list};
    case KIND_PAIR:
      list = check_integers(L, index, index, name);
      if (list.rank != 1 && list.rank != 2) RAISE(L, "%s must be one number or { rows, columns }", name);
      return (Arg){.list = SHAPE(list.at[0], list.at[list.rank - 1])};
    case KIND_DTYPE: return (Arg){.integer = check_choice(L, index, name, DTYPE_NAMES)};
    case KIND_ACTIVATION: return (Arg){.integer = check_choice(L, index, name, UNARY_NAMES)};
    default: return (Arg){.integer = check_choice(L, index, name, parameter->choices)};
  }
}

static Tensor *read_tensor(lua_State *L, int index, const Parameter *parameter) {
  Tensor *tensor = check_operand(L, index, parameter->name);
  if (parameter->kind == KIND_TENSOR || !tensor->origin) return tensor;
  if (parameter->kind == KIND_CONSTANT && tape_is_recording())
    RAISE(L, "there is no gradient with respect to %s; detach() it", parameter->name);
  return tensor_alias(tensor);
}

static int call_operation(lua_State *L) {
  const Signature *signature = lua_touserdata(L, lua_upvalueindex(1));
  int given = lua_gettop(L), options = signature->positional + 1, arg_count = 0;
  Kind last_kind = signature->parameters[signature->positional - 1].kind;
  bool takes_rest = last_kind == KIND_SHAPE || last_kind == KIND_ORDER,
       has_options = signature->count > signature->positional;
  for (int extra = options + has_options; !takes_rest && extra <= given; extra++)
    if (!lua_isnil(L, extra))
      RAISE(L, "takes at most %d arguments, got %d", signature->positional + has_options, given);
  if (given < options) lua_settop(L, options);
  has_options &= !lua_isnil(L, options);
  if (has_options && !lua_istable(L, options))
    RAISE(L, "expected options such as { %s = ... }, got %s", signature->option_names[0], describe(L, options));
  if (has_options) check_option_names(L, options, signature);

  Tensor *inputs[MOST_PARAMETERS];
  Call call = {.op = signature->op, .in = inputs};
  Shape first = {0};
  for (int i = 0, top = lua_gettop(L); i < signature->count; i++, lua_settop(L, top)) {
    const Parameter *parameter = &signature->parameters[i];
    int index = i + 1;
    if (i >= signature->positional && !has_options) lua_pushnil(L);
    if (i >= signature->positional) index = has_options ? push_field(L, options, parameter->name) : top + 1;
    if (lua_isnil(L, index) && parameter->default_text) {
      if (parameter->kind >= KIND_DTYPE)
        lua_pushstring(L, parameter->default_text);
      else
        lua_pushnumber(L, parameter->default_number);
      index = lua_gettop(L);
    }
    if (parameter->kind == KIND_TENSORS) {
      call.in = check_tensors(L, index, parameter->name, &call.count);
      if (call.count == 0) RAISE(L, "the list of tensors is empty");
    } else if (parameter->kind > KIND_TENSORS) {
      call.arg[arg_count++] = read_arg(L, index, given > index ? given : index, parameter, &first);
    } else if (!parameter->optional || !lua_isnil(L, index)) {
      inputs[call.count++] = read_tensor(L, index, parameter);
    }
    if (i == 0 && call.count > 0 && call.in[0]) first = call.in[0]->shape;
  }
  return push_tensor(L, op_apply(&call));
}

static void set_operations(lua_State *L, const char *field, const Op *const *groups) {
  lua_newtable(L);
  for (; *groups; groups++) {
    for (const Op *op = *groups; op->name; op++) {
      if (!op->signature) continue;
      push_signature(L, op);
      lua_pushcclosure(L, call_operation, 1);
      push_guarded(L, op->name);
      lua_setfield(L, -2, op->name);
    }
  }
  lua_setfield(L, -2, field);
}

void open_operations(lua_State *L) {
  size_t mark = scratch_mark();
  MUST(L, use_plain_numbers());
  set_operations(L, "ops",
                 (const Op *const[]){UNARY_OPS, BINARY_OPS, POINTWISE_OPS, SHAPE_OPS, REDUCE_OPS, INDEX_OPS, LINEAR_OPS,
                                     IMAGE_OPS, NORM_OPS, LSTM_OPS, NULL});
  // Users reach these through weft.metrics, the layers and jets.
  set_operations(L, "inner",
                 (const Op *const[]){METRIC_OPS, ERROR_OPS, CHAIN_OPS, CONV_POOL_OPS, DERIVATIVE_OPS, NULL});
  scratch_release(mark);
}
