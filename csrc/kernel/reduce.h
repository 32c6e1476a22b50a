// Reductions. Sums accumulate in f64, in an order that does not depend on the number of threads.
#pragma once

#include "base/simd.h"
#include "tensor/tensor.h"

typedef enum { REDUCE_SUM, REDUCE_MAX, REDUCE_MIN } Reduction;

// Reduces the axes whose bits are set, and leaves them with size 1. Integers give i64.
Tensor *kernel_reduce(Reduction reduction, Tensor *x, unsigned axes);
// The position, from 1, of the first largest or smallest value; the axis is left with size 1.
Tensor *kernel_arg_extreme(Reduction reduction, Tensor *x, int axis);
Tensor *kernel_cumsum(Tensor *x, int axis);

typedef struct {
  // Reduces `rows` rows of `width` values, `stride` apart, to `width` doubles.
  void (*columns)(Reduction reduction, const void *x, int64_t rows, int64_t width, int64_t stride, double *out);
} ReduceKernels;
DECLARE_KERNELS(ReduceKernels, reduce_kernels);
