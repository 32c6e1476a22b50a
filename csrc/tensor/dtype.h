#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In order of promotion.
typedef enum { BOOL, U8, U16, I64, F32, F64, DTYPE_COUNT } DType;

// Ends with NULL.
extern const char *const DTYPE_NAMES[];

static inline size_t dtype_size(DType dtype) { return dtype <= U8 ? 1 : dtype == U16 ? 2 : dtype == F32 ? 4 : 8; }
static inline bool dtype_is_real(DType dtype) { return dtype >= F32; }

// Converts adjacent values. Integer targets truncate and saturate, with NaN as 0.
void dtype_convert(DType to_type, void *to, DType from_type, const void *from, int64_t count);
