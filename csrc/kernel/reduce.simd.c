#include "kernel/reduce.h"

#include <math.h>

enum { LANES = 64 };

static inline double combine(Reduction reduction, double a, double b) {
  if (reduction == REDUCE_SUM) return a + b;
  return (reduction == REDUCE_MAX ? b > a : b < a) || b != b ? b : a;
}

static inline __attribute__((always_inline)) void reduce_with(Reduction reduction, const real *x, int64_t rows,
                                                              int64_t width, int64_t stride, double *restrict out) {
  double neutral = reduction == REDUCE_SUM ? 0 : reduction == REDUCE_MAX ? -INFINITY : INFINITY;
  for (int64_t i = 0; i < width; i++) out[i] = neutral;
  int64_t row = 0;
  // Narrow rows would leave the vector registers empty, so several are taken side by side.
  if (stride == width && width <= LANES / 2 && rows * width >= 2 * (int64_t)LANES) {
    int64_t group = LANES / width, lanes = group * width;
    double partial[LANES];
    for (int64_t i = 0; i < LANES; i++) partial[i] = neutral;
    for (; row + group <= rows; row += group)
      for (int64_t i = 0; i < lanes; i++) partial[i] = combine(reduction, partial[i], x[row * width + i]);
    for (int64_t part = 0; part < group; part++)
      for (int64_t i = 0; i < width; i++) out[i] = combine(reduction, out[i], partial[part * width + i]);
  }
  if (width == 1) {
    double result = out[0];
    for (; row < rows; row++) result = combine(reduction, result, x[row * stride]);
    out[0] = result;
  }
  for (; row < rows; row++)
    for (int64_t i = 0; i < width; i++) out[i] = combine(reduction, out[i], x[row * stride + i]);
}

static void columns(Reduction reduction, const void *x, int64_t rows, int64_t width, int64_t stride, double *out) {
  switch (reduction) {
    case REDUCE_SUM: reduce_with(REDUCE_SUM, x, rows, width, stride, out); break;
    case REDUCE_MAX: reduce_with(REDUCE_MAX, x, rows, width, stride, out); break;
    case REDUCE_MIN: reduce_with(REDUCE_MIN, x, rows, width, stride, out); break;
  }
}

DEFINE_KERNELS(ReduceKernels, reduce_kernels) = {columns};
