#include "io/stored_type.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are read and written as they lie in memory");

const StoredType STORED_TYPES[] = {
    {"BOOL", "b1", 1, BOOL, NATIVE}, {"U8", "u1", 1, U8, NATIVE},
    {"U16", "u2", 2, U16, NATIVE},   {"I64", "i8", 8, I64, NATIVE},
    {"F32", "f4", 4, F32, NATIVE},   {"F64", "f8", 8, F64, NATIVE},
    {"I8", "i1", 1, I64, SIGNED},    {"I16", "i2", 2, I64, SIGNED},
    {"I32", "i4", 4, I64, SIGNED},   {"U32", "u4", 4, I64, UNSIGNED},
    {"U64", "u8", 8, I64, UNSIGNED}, {"F16", "f2", 2, F32, HALF},
    {"BF16", "", 2, F32, BRAIN},     {0},
};

static float from_half(uint64_t bits) {
  int exponent = (int)(bits >> 10 & 31);
  float fraction = (float)(bits & 1023);
  float size = exponent == 31 ? (fraction > 0 ? NAN : INFINITY)
                              : ldexpf(exponent ? 1024 + fraction : 2 * fraction, exponent - 25);
  return bits >> 15 ? -size : size;
}

// In place, from the last value to the first, since no value shrinks.
static bool widen(Tensor *tensor, const StoredType *type, const char *path) {
  int unused_bits = 64 - 8 * (int)type->size;
  for (int64_t i = tensor_count(tensor) - 1; i >= 0; i--) {
    uint64_t bits = 0;
    memcpy(&bits, (char *)tensor->data + (size_t)i * type->size, type->size);
    if (type->encoding == UNSIGNED && bits > INT64_MAX) return FAIL("%s holds a number too large for i64", path);
    if (type->encoding == SIGNED) bits = (uint64_t)((int64_t)(bits << unused_bits) >> unused_bits);
    if (type->encoding == BRAIN) bits <<= 16;
    if (type->encoding == HALF) memcpy(&bits, &(float){from_half(bits)}, sizeof(float));
    memcpy(tensor_at(tensor, i), &bits, dtype_size(tensor->dtype));
  }
  return true;
}

Tensor *read_stored(const Input *input, size_t offset, size_t size, const StoredType *type, Shape shape,
                    bool big_endian) {
  if (!shape_check(&shape)) return FAIL_NULL("%s is damaged: %s", input->path, last_error()->message);
  size_t needed = (size_t)shape_count(&shape) * type->size;
  if (offset > input->size || needed > input->size - offset)
    return FAIL_NULL("%s is cut off: it is too short for a tensor of shape %s", input->path, SHAPE_TEXT(shape));
  if (size != needed)
    return FAIL_NULL("%s is damaged: %zu bytes do not suit shape %s", input->path, size, SHAPE_TEXT(shape));
  Tensor *tensor = tensor_new(type->loads_as, shape);
  if (!tensor || !input_read(input, offset, size, tensor->data)) return NULL;
  uint8_t *bytes = tensor->data;
  for (size_t at = 0; big_endian && at < size; at += type->size) {
    for (size_t low = at, high = at + type->size - 1; low < high; low++, high--) {
      uint8_t byte = bytes[low];
      bytes[low] = bytes[high];
      bytes[high] = byte;
    }
  }
  for (size_t at = 0; type->loads_as == BOOL && at < size; at++) bytes[at] = bytes[at] != 0;
  return type->encoding == NATIVE || widen(tensor, type, input->path) ? tensor : NULL;
}
