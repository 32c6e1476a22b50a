// Pointwise kernels. Arguments broadcast, and may be strided or of mixed types; results are dense.
#pragma once

#include "base/simd.h"
#include "kernel/functions.h"
#include "tensor/tensor.h"

// One derivative (0 is the value) of a function in UNARY_FUNCTIONS.
typedef struct {
  Unary function;
  double argument;
  int order;
} Derivative;

// Ends with NULL.
extern const char *const UNARY_NAMES[];

// The derivative at `x`, times `factor` unless that is NULL.
Tensor *kernel_unary(Derivative derivative, Tensor *x, Tensor *factor);
Tensor *kernel_binary(Binary function, Tensor *x, Tensor *y);
Tensor *kernel_where(Tensor *condition, Tensor *x, Tensor *y);
// Adds `x` to a dense, real `sum` of the same shape.
void kernel_accumulate(Tensor *sum, Tensor *x);

// A loop over adjacent values. `out` may be one of the inputs.
typedef void (*BinaryLoop)(void *out, const void *x, const void *y, int64_t count);

typedef struct {
  void (*unary[UNARY_COUNT])(void *out, const void *x, int64_t count, double argument, int order);
  // Writes the value and then each derivative, as `count` values each.
  void (*derivatives[UNARY_COUNT])(void *out, const void *x, int64_t count, double argument);
  BinaryLoop binary[BINARY_COUNT];
  void (*where)(void *out, const uint8_t *condition, const void *x, const void *y, int64_t count);
} MapKernels;
DECLARE_KERNELS(MapKernels, map_kernels);

#define DEFINE_BINARY_LOOP(name, In, Out, value)                                      \
  static void name##_loop(void *out, const void *xs, const void *ys, int64_t count) { \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                         \
      In x = ((const In *)xs)[i], y = ((const In *)ys)[i];                            \
      ((Out *)out)[i] = (Out)(value);                                                 \
    }                                                                                 \
  }
#define BINARY_LOOP_ROW(name, value) [BINARY_##name] = name##_loop,
