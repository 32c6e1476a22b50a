// Camera footage, for lua/weft/rtm/camera. The checks here keep memory safe.
#include "sim/footage.h"

#include <string.h>

#include "kernel/copy.h"
#include "lua/binding.h"

enum { LARGEST_SIDE = 1 << 15 };

// The argument as a dense tensor of that type and rank, and not empty.
static Tensor *check_array(lua_State *L, int index, const char *name, DType dtype, int rank) {
  Tensor *array = kernel_dense(check_operand(L, index, name), dtype);
  MUST(L, array);
  if (array->shape.rank != rank || tensor_count(array) == 0)
    RAISE(L, "%s must have %d axes and some values, got shape %s", name, rank, SHAPE_TEXT(array->shape));
  return array;
}

static Extent check_extent(lua_State *L, int index) {
  Extent size = {check_integer(L, index, "rows"), check_integer(L, index + 1, "columns")};
  if (size.rows < 1 || size.columns < 1 || size.rows > LARGEST_SIDE || size.columns > LARGEST_SIDE)
    RAISE(L, "a picture must have from 1 to %d pixels a side", LARGEST_SIDE);
  return size;
}

// (bytes, rows, columns)
static int picture_from_bytes(lua_State *L) {
  size_t length;
  const char *bytes = luaL_checklstring(L, 1, &length);
  Extent size = check_extent(L, 2);
  if ((int64_t)length != size.rows * size.columns * 3) RAISE(L, "expected three bytes for each pixel");
  Tensor *picture = tensor_new(U8, SHAPE(size.rows, size.columns, 3));
  MUST(L, picture);
  memcpy(picture->data, bytes, length);
  return push_tensor(L, picture);
}

// (picture, the 11 numbers of a Perspective, rows, columns)
static int rectify(lua_State *L) {
  bool is_deep = check_tensor(L, 1, "the picture")->dtype != U8;
  const Tensor *picture = check_array(L, 1, "the picture", is_deep ? U16 : U8, 3),
               *numbers = check_array(L, 2, "the perspective", F64, 1);
  if (tensor_bytes(numbers) != sizeof(Perspective)) RAISE(L, "a perspective is 11 numbers");
  Extent grid = check_extent(L, 3);
  Tensor *out = tensor_new(F32, SHAPE(grid.rows, grid.columns, 3));
  MUST(L, out);
  const int64_t *size = picture->shape.at;
  footage_rectify(&(Rectification){
      picture->data, is_deep, {size[0], size[1]}, size[2], *(Perspective *)numbers->data, grid, out->data});
  return push_tensor(L, out);
}

// (wetness, first wet frames, clock)
static int time_fronts(lua_State *L) {
  const Tensor *wetness = check_array(L, 1, "wetness", F32, 3), *first = check_array(L, 2, "the first frames", I64, 2),
               *clock = check_array(L, 3, "the clock", F64, 1);
  const int64_t *size = wetness->shape.at;
  if (clock->shape.at[0] != size[0] || first->shape.at[0] != size[1] || first->shape.at[1] != size[2])
    RAISE(L, "the clock and the first frames do not suit wetness of shape %s", SHAPE_TEXT(wetness->shape));
  Tensor *out = tensor_new(F32, first->shape);
  MUST(L, out && footage_arrival(&(Wetting){{size[1], size[2]}, size[0], wetness->data, first->data, clock->data},
                                 out->data));
  return push_tensor(L, out);
}

static int bridge_gaps(lua_State *L) {
  const Tensor *values = check_array(L, 1, "the map", F32, 2);
  Tensor *out = tensor_new(F32, values->shape);
  MUST(L, out && footage_bridge(values->data, (Extent){values->shape.at[0], values->shape.at[1]}, out->data));
  return push_tensor(L, out);
}

const luaL_Reg FOOTAGE_FUNCTIONS[] = {{"_picture_from_bytes", picture_from_bytes},
                                      {"_rectify", rectify},
                                      {"_time_fronts", time_fronts},
                                      {"_bridge_gaps", bridge_gaps},
                                      {0}};
