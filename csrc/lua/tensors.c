// Making tensors from Lua values.
#include <math.h>

#include "base/random.h"
#include "kernel/copy.h"
#include "kernel/random.h"
#include "lua/binding.h"

// What a nested list turned out to hold.
typedef struct {
  Tensor *values;  // f64, or i64 where that was asked for
  int64_t filled;
  bool has_number, has_fraction;
} Reading;

// Follows the first item down.
static Shape nested_shape(lua_State *L, int index) {
  Shape shape = {0};
  int top = lua_gettop(L);
  lua_pushvalue(L, index);
  for (; lua_istable(L, -1); lua_rawgeti(L, -1, 1)) {
    if (shape.rank == MAX_RANK) RAISE(L, "a tensor can have at most %d axes", MAX_RANK);
    shape.at[shape.rank++] = check_list(L, -1, "the values");
  }
  lua_settop(L, top);
  return shape;
}

static void read_value(lua_State *L, Reading *reading) {
  int type = lua_type(L, -1);
  if (type != LUA_TNUMBER && type != LUA_TBOOLEAN)
    RAISE(L, "expected a number, got %s%s", describe(L, -1), is_tensor(L, -1) ? "; join tensors with weft.stack" : "");
  double value = type == LUA_TNUMBER ? lua_tonumber(L, -1) : lua_toboolean(L, -1);
  reading->has_number |= type == LUA_TNUMBER;
  reading->has_fraction |= value != floor(value) || fabs(value) > 0x1p53 || (value == 0 && signbit(value));
  if (reading->values->dtype == F64) {
    ((double *)reading->values->data)[reading->filled++] = value;
    return;
  }
  if (value != floor(value) || fabs(value) > 0x1p63)
    RAISE(L, "%.14g is not a whole number that an integer type holds", value);
  int64_t *out = tensor_at(reading->values, reading->filled++);
  dtype_convert(I64, out, F64, &value, 1);
#if LUA_VERSION_NUM > 501
  if (lua_isinteger(L, -1)) *out = lua_tointeger(L, -1);
#endif
}

// Reads the value on top of the stack.
static void read_nested(lua_State *L, Reading *reading, int axis) {
  const Shape *shape = &reading->values->shape;
  if (axis == shape->rank) {
    read_value(L, reading);
    return;
  }
  if (!lua_istable(L, -1) || (int64_t)lua_rawlen(L, -1) != shape->at[axis])
    RAISE(L, "the lists are ragged: each one on axis %d must have %lld items, like the first", axis + 1,
          (long long)shape->at[axis]);
  if (shape->at[axis] == 0) {
    lua_pushnil(L);
    if (lua_next(L, -2)) RAISE(L, "expected a list of values, got a table with named fields");
  }
  for (int i = 1; i <= shape->at[axis]; i++) {
    lua_rawgeti(L, -1, i);
    read_nested(L, reading, axis + 1);
    lua_pop(L, 1);
  }
}

static Reading read_values(lua_State *L, int index, DType dtype) {
  luaL_checkstack(L, MAX_RANK + 4, "lists are nested too deeply");
  Reading reading = {.values = tensor_new(dtype, nested_shape(L, index))};
  MUST(L, reading.values);
  lua_pushvalue(L, index);
  read_nested(L, &reading, 0);
  lua_pop(L, 1);
  return reading;
}

Tensor *check_operand(lua_State *L, int index, const char *name) {
  int type = lua_type(L, index);
  bool is_object = type == LUA_TTABLE && lua_getmetatable(L, index);
  if (is_object) lua_pop(L, 1);
  if (is_object || (type != LUA_TNUMBER && type != LUA_TBOOLEAN && type != LUA_TTABLE))
    return check_tensor(L, index, name);
  Tensor *tensor;
  if (type == LUA_TNUMBER) {
    tensor = tensor_number(lua_tonumber(L, index));
  } else {
    Reading reading = read_values(L, index, F64);
    tensor = kernel_dense(reading.values, reading.has_fraction                    ? F64
                                          : reading.has_number || !reading.filled ? I64
                                                                                  : BOOL);
  }
  MUST(L, tensor);
  tensor->weak = true;
  return tensor;
}

static DType check_dtype(lua_State *L, int index) { return (DType)check_choice(L, index, "dtype", DTYPE_NAMES); }

// (values, dtype or nil)
static int from_values(lua_State *L) {
  bool typed = !lua_isnoneornil(L, 2);
  DType dtype = typed ? check_dtype(L, 2) : F32;
  if (is_tensor(L, 1)) {
    const Tensor *source = check_tensor(L, 1, "the values");
    return push_tensor(L, kernel_clone(source, typed ? dtype : source->dtype));
  }
  Reading reading = read_values(L, 1, dtype_is_real(dtype) || dtype == BOOL ? F64 : I64);
  if (!typed && reading.filled > 0 && !reading.has_number) dtype = BOOL;
  for (int64_t i = 0; (dtype == U8 || dtype == U16) && i < reading.filled; i++) {
    int64_t value = ((int64_t *)reading.values->data)[i];
    if (value < 0 || value >> 8 * dtype_size(dtype))
      RAISE(L, "%lld does not fit %s", (long long)value, DTYPE_NAMES[dtype]);
  }
  return push_tensor(L, kernel_dense(reading.values, dtype));
}

static int zeros(lua_State *L) {
  Shape shape = check_integers(L, 1, 1, "shape");
  return push_tensor(L, kernel_zeros(check_dtype(L, 2), shape));
}

// 0, 1, ..., count - 1, as i64.
static int count_up(lua_State *L) {
  Tensor *out = tensor_new(I64, SHAPE(check_integer(L, 1, "the count")));
  MUST(L, out);
  for (int64_t i = 0; i < out->shape.at[0]; i++) ((int64_t *)out->data)[i] = i;
  return push_tensor(L, out);
}

static uint64_t check_key(lua_State *L, int index) { return (uint64_t)check_integer(L, index, "a seed"); }

// (distribution, key, shape, dtype)
static int draw_tensor(lua_State *L) {
  Distribution distribution =
      (Distribution)check_choice(L, 1, "distribution", (const char *const[]){"uniform", "normal", NULL});
  uint64_t key = check_key(L, 2);
  Shape shape = check_integers(L, 3, 3, "shape");
  return push_tensor(L, kernel_random(distribution, key, check_dtype(L, 4), shape));
}

// (key, a whole number or a string)
static int subkey(lua_State *L) {
  uint64_t key = check_key(L, 1), label = 0;
  if (lua_type(L, 2) == LUA_TSTRING)
    for (const char *c = lua_tostring(L, 2); *c; c++) label = random_bits(label, (unsigned char)*c);
  else
    label = check_key(L, 2);
  lua_pushinteger(L, (lua_Integer)random_subkey(key, label));
  return 1;
}

#if LUA_VERSION_NUM == 501
enum { CDATA = 10 };  // LuaJIT's type for FFI values

// (a cdata array of one pointer, shape, dtype)
static int wrap_pointer(lua_State *L) {
  void *buffer = lua_type(L, 1) == CDATA ? *(void *const *)lua_topointer(L, 1) : NULL;
  if (!buffer) RAISE(L, "expected an FFI pointer that is not null");
  Shape shape = check_integers(L, 2, 2, "shape");
  return push_tensor(L, tensor_over(buffer, check_dtype(L, 3), shape));
}

// Returns the address, and a tensor that keeps the memory alive. It counts as a write.
static int expose(lua_State *L) {
  Tensor *tensor = check_tensor(L, 1, "x");
  if (!tensor_is_dense(tensor)) RAISE(L, "this view has gaps or is reordered; clone() it first");
  tensor->storage->exposed = true;
  tensor->storage->version++;
  lua_pushlightuserdata(L, tensor->data);
  return 1 + push_tensor(L, tensor_alias(tensor));
}
#endif

// Whether anything but this one handle still uses the tensor's memory.
static int is_shared(lua_State *L) {
  const Tensor *tensor = check_tensor(L, 1, "x");
  lua_pushboolean(L, tensor->references > 2 || tensor->storage->references > 1);
  return 1;
}

const luaL_Reg TENSOR_FUNCTIONS[] = {
    {"tensor", from_values},
    {"_zeros", zeros},
    {"_count_up", count_up},
    {"_random", draw_tensor},
    {"_subkey", subkey},
    {"is_shared", is_shared},
#if LUA_VERSION_NUM == 501
    {"from_pointer", wrap_pointer},
    {"_expose", expose},
#endif
    {0},
};
