// Products of matrices that already lie in the cache, on one thread. A library call would first copy them into its
// own layout, which at these sizes costs as much as the product.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/simd.h"

// The columns of `b` and `out` come in groups of this many.
enum { COLUMN_GROUP = 16 };

static inline int64_t grouped(int64_t columns) { return (columns + COLUMN_GROUP - 1) / COLUMN_GROUP * COLUMN_GROUP; }

// out = a b, or out += a b. Entry (i, k) of `a` is at i * a_row + k * a_step, so a transpose is free.
typedef struct {
  int64_t rows, columns, depth;
  const void *a;
  int64_t a_row, a_step;
  const void *b;
  int64_t b_row;
  void *out;
  int64_t out_row;
  bool add;
  const void *upcoming;  // memory that the caller needs next, to be fetched while the product runs
  int64_t upcoming_bytes;
  // How many of the last columns of `b` are zeros; saying so is optional. If `a` is transposed, its rows in memory must
  // then be padded to whole groups too.
  int64_t zero_columns;
} SmallProduct;

typedef struct {
  void (*multiply)(const SmallProduct *product);
} ProductKernels;
DECLARE_KERNELS(ProductKernels, product_kernels);
