// Looking into a tensor: its shape, its values, slices of it, and changes in place.
#include <string.h>

#include "autodiff/ops.h"
#include "autodiff/tape.h"
#include "base/memory.h"
#include "kernel/copy.h"
#include "lua/binding.h"

static int shape(lua_State *L) {
  const Shape *shape = &check_tensor(L, 1, "x")->shape;
  lua_createtable(L, shape->rank, 0);
  for (int axis = 0; axis < shape->rank; axis++) {
    lua_pushinteger(L, shape->at[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  return 1;
}

static int size(lua_State *L) {
  const Shape *shape = &check_tensor(L, 1, "x")->shape;
  lua_pushinteger(
      L, lua_isnoneornil(L, 2) ? shape_count(shape) : shape->at[check_axis(L, check_integer(L, 2, "axis"), shape)]);
  return 1;
}

static int length(lua_State *L) {
  const Shape *shape = &check_tensor(L, 1, "x")->shape;
  lua_pushinteger(L, shape->at[check_axis(L, 1, shape)]);
  return 1;
}

static int rank(lua_State *L) {
  lua_pushinteger(L, check_tensor(L, 1, "x")->shape.rank);
  return 1;
}

static int dtype(lua_State *L) {
  lua_pushstring(L, DTYPE_NAMES[check_tensor(L, 1, "x")->dtype]);
  return 1;
}

static int push_value(lua_State *L, const Tensor *tensor, int64_t offset) {
  const void *value = tensor_at(tensor, offset);
  switch (tensor->dtype) {
    case BOOL: lua_pushboolean(L, *(const uint8_t *)value); break;
    case U8: lua_pushinteger(L, *(const uint8_t *)value); break;
    case U16: lua_pushinteger(L, *(const uint16_t *)value); break;
    case I64: lua_pushinteger(L, *(const int64_t *)value); break;
    case F32: lua_pushnumber(L, *(const float *)value); break;
    default: lua_pushnumber(L, *(const double *)value);
  }
  return 1;
}

static int item(lua_State *L) {
  const Tensor *tensor = check_tensor(L, 1, "x");
  if (tensor_count(tensor) != 1) RAISE(L, "expected a single value, got shape %s", SHAPE_TEXT(tensor->shape));
  return push_value(L, tensor, 0);
}

static int push_nested(lua_State *L, const Tensor *tensor, int axis, int64_t offset) {
  if (axis == tensor->shape.rank) return push_value(L, tensor, offset);
  lua_createtable(L, (int)tensor->shape.at[axis], 0);
  for (int i = 0; i < tensor->shape.at[axis]; i++) {
    push_nested(L, tensor, axis + 1, offset + i * tensor->stride[axis]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int to_table(lua_State *L) {
  const Tensor *tensor = check_tensor(L, 1, "x");
  double bytes = 0, items = 1;
  for (int axis = 0; axis < tensor->shape.rank; axis++) {
    bytes += items * (80 + 16 * (double)tensor->shape.at[axis]);
    items *= (double)tensor->shape.at[axis];
  }
  if (bytes > 0x1p31 || bytes > (double)(memory_use().limit - memory_live()))
    RAISE(L, "shape %s is too large for Lua tables", SHAPE_TEXT(tensor->shape));
  return push_nested(L, tensor, 0, 0);
}

// From 1, or from the end if negative, to a position from 0. `slack` admits that many positions beyond either end.
static int64_t check_position(lua_State *L, int64_t position, const Shape *shape, int axis, int slack) {
  int64_t from_zero = position < 0 ? position + shape->at[axis] : position - 1;
  if (from_zero < -slack || from_zero >= shape->at[axis] + slack)
    RAISE(L, "position %lld is outside axis %d of shape %s%s", (long long)position, axis + 1, SHAPE_TEXT(*shape),
          position == 0 ? "; positions count from 1" : "");
  return from_zero;
}

// { first, last, step }, where each may be left out from the right.
static Span check_range(lua_State *L, int index, const Shape *shape, int axis) {
  Shape range = check_integers(L, index, index, "a range");
  if (range.rank > 3) RAISE(L, "a range is { first, last, step }; pick other positions with take()");
  int64_t step = range.rank > 2 ? range.at[2] : 1;
  if (step == 0) RAISE(L, "step cannot be 0");
  int64_t first = range.rank > 0 ? check_position(L, range.at[0], shape, axis, 1) : 0;
  int64_t last = range.rank > 1 ? check_position(L, range.at[1], shape, axis, 1) : shape->at[axis] - 1;
  int64_t count = (last - first + step) / step;
  if (count > 0 && range.rank > 0) check_position(L, range.at[0], shape, axis, 0);
  if (count > 0 && range.rank > 1) check_position(L, range.at[1], shape, axis, 0);
  return (Span){axis, first, count > 0 ? count : 0, step};
}

// Applies the selectors at stack places [first, last] to the leading axes.
static Tensor *select_part(lua_State *L, Tensor *tensor, int first, int last) {
  Shape whole = tensor->shape;
  if (last - first >= whole.rank) RAISE(L, "shape %s has no axis %d", SHAPE_TEXT(whole), last - first + 1);
  for (int axis = last - first; axis >= 0; axis--) {
    int index = first + axis;
    if (is_tensor(L, index)) RAISE(L, "a position must be a number or a range; pick by tensor with take() or masked()");
    if (lua_istable(L, index))
      tensor = op_span(tensor, check_range(L, index, &whole, axis));
    else
      tensor = op_select(tensor, axis, check_position(L, check_integer(L, index, "a position"), &whole, axis, 0));
  }
  MUST(L, tensor);
  return tensor;
}

static int slice(lua_State *L) { return push_tensor(L, select_part(L, check_tensor(L, 1, "x"), 2, lua_gettop(L))); }

static int get(lua_State *L) {
  Tensor *tensor = check_tensor(L, 1, "x");
  int count = lua_gettop(L) - 1;
  if (count != tensor->shape.rank)
    RAISE(L, "shape %s needs %d positions, got %d", SHAPE_TEXT(tensor->shape), tensor->shape.rank, count);
  int64_t offset = 0;
  for (int axis = 0; axis < count; axis++)
    offset +=
        check_position(L, check_integer(L, axis + 2, "a position"), &tensor->shape, axis, 0) * tensor->stride[axis];
  return push_value(L, tensor, offset);
}

// (x, selectors..., values)
static int set(lua_State *L) {
  int last = lua_gettop(L);
  Tensor *target = check_tensor(L, 1, "x");
  if (last < 2) RAISE(L, "expected the values to write");
  Tensor *source = check_operand(L, last, "the values"), *part = select_part(L, target, 2, last - 1);
  MUST(L, view_expand(source, &part->shape) && tape_begin_write(part, source) && kernel_copy(part, source));
  lua_settop(L, 1);
  return 1;
}

static int index_value(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) {
    const Node *node = node_of(check_tensor(L, 1, "x"));
    return node && node->grad ? push_tensor(L, tensor_alias(node->grad)) : 0;
  }
  return check_tensor(L, 1, "x")->shape.rank == 1 && lua_type(L, 2) == LUA_TNUMBER ? get(L) : slice(L);
}

static bool is_grad_key(lua_State *L) {
  return lua_type(L, 2) == LUA_TSTRING && strcmp(lua_tostring(L, 2), "grad") == 0;
}

// Methods are found without the guard, which every call would otherwise pay for twice.
static int index_tensor(lua_State *L) {
  lua_settop(L, 2);
  if (lua_type(L, 2) == LUA_TSTRING && !is_grad_key(L)) {
    lua_rawget(L, lua_upvalueindex(1));
    return 1;
  }
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_insert(L, 1);
  lua_call(L, 2, 1);
  return 1;
}

static int assign(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING) return set(L);
  if (!is_grad_key(L)) RAISE(L, "a tensor has no field %s to set", describe(L, 2));
  Tensor *tensor = check_tensor(L, 1, "x");
  MUST(L, tape_set_grad(tensor, lua_isnoneornil(L, 3) ? NULL : check_operand(L, 3, "the gradient")));
  return 0;
}

static int requires_grad(lua_State *L) {
  Tensor *tensor = check_tensor(L, 1, "x");
  if (lua_isnoneornil(L, 2)) {
    lua_pushboolean(L, tensor->origin != NULL);
    return 1;
  }
  if (!lua_isboolean(L, 2)) RAISE(L, "expected true or false, got %s", describe(L, 2));
  MUST(L, tape_require_grad(tensor, lua_toboolean(L, 2)));
  lua_settop(L, 1);
  return 1;
}

void open_tensor_access(lua_State *L, int methods, int metatable) {
  static const luaL_Reg functions[] = {{"shape", shape},
                                       {"size", size},
                                       {"rank", rank},
                                       {"dtype", dtype},
                                       {"item", item},
                                       {"totable", to_table},
                                       {"slice", slice},
                                       {"get", get},
                                       {"set", set},
                                       {"requires_grad", requires_grad},
                                       {0}};
  set_guarded(L, functions);
  lua_pushvalue(L, methods);
  lua_pushcfunction(L, index_value);
  push_guarded(L, "_");
  lua_pushcclosure(L, index_tensor, 2);
  lua_setfield(L, metatable, "__index");
  lua_pushcfunction(L, assign);
  push_guarded(L, "_");
  lua_setfield(L, metatable, "__newindex");
  lua_pushcfunction(L, length);
  push_guarded(L, "_");
  lua_setfield(L, metatable, "__len");
}
