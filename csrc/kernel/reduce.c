#include "kernel/reduce.h"

#include <math.h>

#include "base/threads.h"
#include "kernel/copy.h"

// A task covers at most TILE columns and about BLOCK values. Longer axes are reduced in rounds.
enum { BLOCK = 65536 };

typedef struct {
  Reduction reduction;
  const Tensor *x;
  Tensor *out;
  AxisSplit split;
  int64_t block_rows, row_blocks, column_blocks;
} Round;

static void integer_columns(Reduction reduction, const int64_t *x, int64_t rows, int64_t width, int64_t stride,
                            int64_t *out) {
  for (int64_t i = 0; i < width; i++) {
    int64_t result = x[i];
    for (int64_t row = 1; row < rows; row++) {
      int64_t value = x[row * stride + i];
      result = reduction == REDUCE_SUM   ? result + value
               : reduction == REDUCE_MAX ? max_i64(result, value)
                                         : min_i64(result, value);
    }
    out[i] = result;
  }
}

static void reduce_blocks(const void *context, int64_t begin, int64_t end) {
  const Round *round = context;
  const ReduceKernels *kernels = KERNELS(reduce_kernels, round->x->dtype);
  int64_t inner = round->split.inner, length = round->split.length;
  for (int64_t task = begin; task < end; task++) {
    int64_t column = task % round->column_blocks * TILE, out_row = task / round->column_blocks;
    int64_t first = out_row % round->row_blocks * round->block_rows, outer = out_row / round->row_blocks;
    int64_t rows = min_i64(round->block_rows, length - first), width = min_i64(TILE, inner - column);
    const void *x = tensor_at(round->x, (outer * length + first) * inner + column);
    void *out = tensor_at(round->out, out_row * inner + column);
    if (round->x->dtype == I64)
      integer_columns(round->reduction, x, rows, width, inner, out);
    else
      kernels->columns(round->reduction, x, rows, width, inner, out);
  }
}

// Gives f64 or i64.
static Tensor *reduce_middle(Reduction reduction, const Tensor *x, AxisSplit split) {
  int64_t width = min_i64(split.inner, TILE), rows = BLOCK / width;
  Round round = {reduction, x, NULL, split, rows, ceil_div(split.length, rows), ceil_div(split.inner, TILE)};
  round.out = tensor_new(x->dtype == I64 ? I64 : F64, SHAPE(split.outer, round.row_blocks, split.inner));
  if (!round.out) return NULL;
  parallel_for(split.outer * round.row_blocks * round.column_blocks, min_i64(rows, split.length) * width, reduce_blocks,
               &round);
  return round.row_blocks == 1 ? round.out : reduce_middle(reduction, round.out, shape_split(&round.out->shape, 1));
}

static bool check_not_empty(const Tensor *x, unsigned axes) {
  Shape reduced = shape_without(&x->shape, ~axes);
  return shape_count(&reduced) > 0 || FAIL("there are no values to choose from in shape %s", SHAPE_TEXT(x->shape));
}

static DType sum_type(const Tensor *x) { return dtype_is_real(x->dtype) ? x->dtype : I64; }

Tensor *kernel_reduce(Reduction reduction, Tensor *x, unsigned axes) {
  if (!x || (reduction != REDUCE_SUM && !check_not_empty(x, axes))) return NULL;
  Shape shape = x->shape;
  bool empty = tensor_count(x) == 0;
  Tensor *values = kernel_dense(x, sum_type(x));
  // Each run of neighbouring axes is one pass.
  for (int end = shape.rank; values && end > 0; end--) {
    AxisSplit split = {.length = 1, .inner = shape_product(&shape, end, shape.rank)};
    for (; end > 0 && axes >> (end - 1) & 1; end--) {
      split.length *= shape.at[end - 1];
      shape.at[end - 1] = 1;
    }
    split.outer = shape_product(&shape, 0, end);
    if (!empty && split.length > 1) values = reduce_middle(reduction, values, split);
  }
  if (values && empty) return tensor_zeros(sum_type(x), shape);
  return kernel_reshape(values == x ? kernel_clone(x, x->dtype) : kernel_dense(values, sum_type(x)), shape);
}

#define FIND_EXTREME(Type)                                                                     \
  {                                                                                            \
    const Type *line = tensor_at(values, first);                                               \
    for (int64_t i = 1; i < split.length; i++) {                                               \
      Type value = line[i * split.inner], held = line[best * split.inner];                     \
      if (held != held) break;                                                                 \
      if ((reduction == REDUCE_MAX ? value > held : value < held) || value != value) best = i; \
    }                                                                                          \
  }

Tensor *kernel_arg_extreme(Reduction reduction, Tensor *x, int axis) {
  if (!x || !check_not_empty(x, 1u << axis)) return NULL;
  Tensor *values = kernel_dense(x, sum_type(x)), *out = tensor_new(I64, shape_with(x->shape, axis, 1));
  if (!values || !out) return NULL;
  AxisSplit split = shape_split(&x->shape, axis);
  for (int64_t lane = 0; lane < split.outer * split.inner; lane++) {
    int64_t first = lane / split.inner * split.length * split.inner + lane % split.inner, best = 0;
    if (values->dtype == F32) FIND_EXTREME(float)
    if (values->dtype == F64) FIND_EXTREME(double)
    if (values->dtype == I64) FIND_EXTREME(int64_t)
    ((int64_t *)out->data)[lane] = best + 1;
  }
  return out;
}

Tensor *kernel_cumsum(Tensor *x, int axis) {
  Tensor *out = x ? kernel_clone(x, dtype_is_real(x->dtype) ? F64 : I64) : NULL;
  if (!out) return NULL;
  AxisSplit split = shape_split(&x->shape, axis);
  int64_t slab = split.length * split.inner, total = tensor_count(out);
  for (int64_t start = 0; start < total; start += slab) {
    for (int64_t i = start + split.inner; i < start + slab; i++) {
      if (out->dtype == F64)
        ((double *)out->data)[i] += ((double *)out->data)[i - split.inner];
      else
        ((int64_t *)out->data)[i] += ((int64_t *)out->data)[i - split.inner];
    }
  }
  return kernel_dense(out, sum_type(x));
}
