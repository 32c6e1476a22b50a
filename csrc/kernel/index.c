#include "kernel/index.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "kernel/copy.h"

// `picked` is {outer, count, inner} and `whole` is {outer, size, inner}. One position moves `run` adjacent values.
typedef struct {
  const Tensor *picked, *whole;
  const int64_t *positions;
  AxisSplit split;
  int64_t size, run;
  bool is_list;
} Picking;

static bool plan_picking(Picking *plan, int axis, Tensor *positions) {
  if (!plan->picked || !plan->whole) return false;
  if (positions->dtype == BOOL) return FAIL("positions must be whole numbers, got a mask; use mask:nonzero()");
  plan->is_list = positions->shape.rank == 1;
  plan->split = shape_split(&plan->picked->shape, axis);
  if (plan->is_list ? positions->shape.at[0] != plan->split.length
                    : !shape_equal(&positions->shape, &plan->picked->shape))
    return FAIL("positions of shape %s do not suit shape %s along axis %d", SHAPE_TEXT(positions->shape),
                SHAPE_TEXT(plan->picked->shape), axis + 1);
  plan->size = plan->whole->shape.at[axis];
  plan->run = plan->is_list ? plan->split.inner : 1;

  Tensor *stated = kernel_dense(positions, F64), *checked = kernel_dense(positions, I64);
  if (!stated || !checked) return false;
  plan->positions = checked->data;
  for (int64_t i = 0, count = tensor_count(stated); i < count; i++) {
    double position = ((double *)stated->data)[i];
    if (position != (double)plan->positions[i] || position < 1 || position > (double)plan->size)
      return FAIL("position %.15g is not a whole number from 1 to %lld (axis %d of shape %s)", position,
                  (long long)plan->size, axis + 1, SHAPE_TEXT(plan->whole->shape));
  }
  return true;
}

// The offset in `whole` of the run that starts at `column` in row `row` of `picked`.
static int64_t source_of(const Picking *plan, int64_t row, int64_t column) {
  int64_t position = plan->positions[plan->is_list ? row % plan->split.length : row * plan->split.inner + column];
  return (row / plan->split.length * plan->size + position - 1) * plan->split.inner + column;
}

static void take_rows(const void *context, int64_t begin, int64_t end) {
  const Picking *plan = context;
  size_t bytes = (size_t)plan->run * dtype_size(plan->whole->dtype);
  for (int64_t row = begin; row < end; row++)
    for (int64_t column = 0; column < plan->split.inner; column += plan->run)
      memcpy(tensor_at(plan->picked, row * plan->split.inner + column),
             tensor_at(plan->whole, source_of(plan, row, column)), bytes);
}

Tensor *kernel_take(Tensor *x, int axis, Tensor *positions) {
  if (!x || !positions) return NULL;
  if (positions->shape.rank != 1 && positions->shape.rank != x->shape.rank)
    return FAIL_NULL("positions must be a list or have as many axes as shape %s, got shape %s", SHAPE_TEXT(x->shape),
                     SHAPE_TEXT(positions->shape));
  int64_t count = positions->shape.at[positions->shape.rank == 1 ? 0 : axis];
  Tensor *out = tensor_new(x->dtype, shape_with(x->shape, axis, count));
  Picking plan = {.picked = out, .whole = kernel_dense(x, x->dtype)};
  if (!plan_picking(&plan, axis, positions)) return NULL;
  if (tensor_count(out) > 0) parallel_for(plan.split.outer * count, plan.split.inner, take_rows, &plan);
  return out;
}

static void add_slabs(const void *context, int64_t begin, int64_t end) {
  const Picking *plan = context;
  for (int64_t row = begin * plan->split.length; row < end * plan->split.length; row++) {
    for (int64_t column = 0; column < plan->split.inner; column += plan->run) {
      const void *from = tensor_at(plan->picked, row * plan->split.inner + column);
      void *to = tensor_at(plan->whole, source_of(plan, row, column));
      if (plan->whole->dtype == F32)
        for (int64_t i = 0; i < plan->run; i++) ((float *)to)[i] += ((const float *)from)[i];
      else
        for (int64_t i = 0; i < plan->run; i++) ((double *)to)[i] += ((const double *)from)[i];
    }
  }
}

Tensor *kernel_scatter_add(Tensor *values, int axis, Tensor *positions, int64_t size) {
  if (!values || !positions) return NULL;
  DType dtype = values->dtype == F32 ? F32 : F64;
  Tensor *out = kernel_zeros(dtype, shape_with(values->shape, axis, size));
  Picking plan = {.picked = kernel_dense(values, dtype), .whole = out};
  if (!plan_picking(&plan, axis, positions)) return NULL;
  if (tensor_count(values) > 0) parallel_for(plan.split.outer, plan.split.length * plan.split.inner, add_slabs, &plan);
  return dtype_is_real(values->dtype) ? out : kernel_dense(out, I64);
}

Tensor *kernel_nonzero(Tensor *x) {
  Tensor *mask = kernel_dense(x, BOOL);
  if (!mask) return NULL;
  const uint8_t *set = mask->data;
  int64_t total = tensor_count(mask), count = 0;
  for (int64_t i = 0; i < total; i++) count += set[i] != 0;
  Tensor *out = tensor_new(I64, SHAPE(count));
  if (!out) return NULL;
  int64_t *positions = out->data;
  for (int64_t i = 0, found = 0; found < count; i++) {
    positions[found] = i + 1;
    found += set[i] != 0;
  }
  return out;
}

typedef struct {
  uint64_t key;
  int64_t position;
} Ranked;

// Unsigned keys in the order of the values.
static uint64_t sort_key(const Tensor *values, int64_t offset) {
  const uint64_t top_bit = (uint64_t)1 << 63;
  if (values->dtype == I64) return (uint64_t)((int64_t *)values->data)[offset] ^ top_bit;
  union {
    double value;
    uint64_t bits;
  } both = {((double *)values->data)[offset]};
  if (isnan(both.value)) return UINT64_MAX;
  return both.value < 0 ? top_bit - (both.bits ^ top_bit) : both.bits | top_bit;
}

// Returns whichever array ends up sorted. Radix sort passes over the bytes in which no two keys differ.
static Ranked *sort_ranked(Ranked *items, Ranked *spare, int64_t count) {
  if (count <= 48) {
    for (int64_t i = 1; i < count; i++) {
      Ranked item = items[i];
      int64_t hole = i;
      for (; hole > 0 && items[hole - 1].key > item.key; hole--) items[hole] = items[hole - 1];
      items[hole] = item;
    }
    return items;
  }
  uint64_t differing = 0;
  for (int64_t i = 1; i < count; i++) differing |= items[i].key ^ items[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    if (!(differing >> shift & 255)) continue;
    int64_t next[257] = {0};
    for (int64_t i = 0; i < count; i++) next[(items[i].key >> shift & 255) + 1]++;
    for (int digit = 1; digit < 256; digit++) next[digit] += next[digit - 1];
    for (int64_t i = 0; i < count; i++) spare[next[items[i].key >> shift & 255]++] = items[i];
    Ranked *sorted = spare;
    spare = items;
    items = sorted;
  }
  return items;
}

typedef struct {
  const Tensor *values;
  int64_t *out;
  Ranked *buffers;
  AxisSplit split;
} Sorting;

static void sort_lanes(const void *context, int64_t begin, int64_t end) {
  const Sorting *job = context;
  int64_t length = job->split.length, inner = job->split.inner;
  Ranked *items = job->buffers + 2 * length * thread_number();
  for (int64_t lane = begin; lane < end; lane++) {
    int64_t first = lane / inner * length * inner + lane % inner;
    for (int64_t i = 0; i < length; i++) items[i] = (Ranked){sort_key(job->values, first + i * inner), i + 1};
    const Ranked *sorted = sort_ranked(items, items + length, length);
    for (int64_t i = 0; i < length; i++) job->out[first + i * inner] = sorted[i].position;
  }
}

Tensor *kernel_argsort(Tensor *x, int axis) {
  Tensor *out = x ? tensor_new(I64, x->shape) : NULL;
  if (!out || tensor_count(out) == 0) return out;
  AxisSplit split = shape_split(&x->shape, axis);
  int64_t lanes = split.outer * split.inner;
  Sorting job = {kernel_dense(x, dtype_is_real(x->dtype) ? F64 : I64), out->data,
                 scratch_alloc(2 * split.length * (lanes > 1 ? threads_count() : 1), sizeof(Ranked)), split};
  if (!job.values || !job.buffers) return NULL;
  parallel_for(lanes, 8 * split.length, sort_lanes, &job);
  return out;
}

Tensor *kernel_bucket(Tensor *x, Tensor *edges) {
  x = kernel_dense(x, F64);
  edges = kernel_dense(edges, F64);
  if (!x || !edges) return NULL;
  if (edges->shape.rank != 1) return FAIL_NULL("edges must be a list, got shape %s", SHAPE_TEXT(edges->shape));
  const double *edge = edges->data, *values = x->data;
  int64_t edge_count = edges->shape.at[0];
  for (int64_t i = 1; i < edge_count; i++)
    if (!(edge[i] >= edge[i - 1])) return FAIL_NULL("edges must ascend, but %g follows %g", edge[i], edge[i - 1]);
  Tensor *out = tensor_new(I64, x->shape);
  for (int64_t i = 0, count = tensor_count(x); out && i < count; i++) {
    int64_t low = 0;
    for (int64_t left = edge_count; left > 0; left /= 2) low += edge[low + left / 2] >= values[i] ? 0 : left - left / 2;
    ((int64_t *)out->data)[i] = low + 1;
  }
  return out;
}
