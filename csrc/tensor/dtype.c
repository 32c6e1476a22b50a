#include "tensor/dtype.h"

#include <string.h>

const char *const DTYPE_NAMES[] = {"bool", "u8", "u16", "i64", "f32", "f64", NULL};

static inline int64_t saturate(double value) {
  return value >= 0x1p63 ? INT64_MAX : value >= -0x1p63 ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

#define CONVERT_EACH(To, From, expression) \
  for (int64_t i = 0; i < count; i++) {    \
    From value = ((const From *)from)[i];  \
    ((To *)to)[i] = (To)(expression);      \
  }                                        \
  break

#define CLAMPED(top) ((double)value > 0 ? ((double)value < (top) ? (double)value : (top)) : 0)

#define DEFINE_CONVERSION(name, From, as_integer)                                                \
  static void name(DType to_type, void *restrict to, const void *restrict from, int64_t count) { \
    switch (to_type) {                                                                           \
      case BOOL: CONVERT_EACH(uint8_t, From, value != 0);                                        \
      case U8: CONVERT_EACH(uint8_t, From, CLAMPED(UINT8_MAX));                                  \
      case U16: CONVERT_EACH(uint16_t, From, CLAMPED(UINT16_MAX));                               \
      case I64: CONVERT_EACH(int64_t, From, as_integer);                                         \
      case F32: CONVERT_EACH(float, From, value);                                                \
      default: CONVERT_EACH(double, From, value);                                                \
    }                                                                                            \
  }

DEFINE_CONVERSION(from_u8, uint8_t, value)
DEFINE_CONVERSION(from_u16, uint16_t, value)
DEFINE_CONVERSION(from_i64, int64_t, value)
DEFINE_CONVERSION(from_f32, float, saturate(value))
DEFINE_CONVERSION(from_f64, double, saturate(value))

void dtype_convert(DType to_type, void *to, DType from_type, const void *from, int64_t count) {
  static void (*const FROM[])(DType, void *, const void *, int64_t) = {from_u8,  from_u8,  from_u16,
                                                                       from_i64, from_f32, from_f64};
  if (to_type == from_type)
    memcpy(to, from, (size_t)count * dtype_size(to_type));
  else
    FROM[from_type](to_type, to, from, count);
}
