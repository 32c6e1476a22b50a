#include "kernel/copy.h"

#include <string.h>

#include "base/threads.h"
#include "tensor/view.h"

Walk walk_over(const Tensor *tensor, const Shape *shape) {
  Walk walk = {.data = tensor->data, .dtype = tensor->dtype};
  int added = shape->rank - tensor->shape.rank;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t size = shape->at[axis];
    if (size == 1) continue;
    int64_t stride = axis < added || tensor->shape.at[axis - added] == 1 ? 0 : tensor->stride[axis - added];
    if (walk.rank > 0 && walk.stride[walk.rank - 1] == stride * size)
      walk.size[walk.rank - 1] *= size;
    else
      walk.size[walk.rank++] = size;
    walk.stride[walk.rank - 1] = stride;
  }
  if (walk.rank == 0) walk.size[walk.rank++] = 1;
  return walk;
}

static bool walk_is_dense(const Walk *walk) { return walk->rank == 1 && walk->stride[0] == 1; }

// Always inlined with constant `bytes` and `writing`, which turns each memcpy of one value into a move.
static inline __attribute__((always_inline)) void transfer_sized(const Walk *walk, int64_t start, int64_t count,
                                                                 char *restrict buffer, int64_t bytes, bool writing) {
  int last = walk->rank - 1;
  int64_t position[MAX_RANK] = {0}, offset = 0, stride = walk->stride[last];
  for (int axis = last; axis >= 0; axis--) {
    position[axis] = start % walk->size[axis];
    start /= walk->size[axis];
    offset += position[axis] * walk->stride[axis];
  }
  while (count > 0) {
    int64_t run = min_i64(count, walk->size[last] - position[last]);
    char *restrict values = walk->data + offset * bytes;
    if (stride == 1 && run * bytes >= 32) {
      memcpy(writing ? values : buffer, writing ? buffer : values, (size_t)(run * bytes));
    } else if (stride == 0 && !writing) {
      for (int64_t i = 0; i < run; i++) memcpy(buffer + i * bytes, values, (size_t)bytes);
    } else {
      for (int64_t i = 0; i < run; i++) {
        char *strided = values + i * stride * bytes, *adjacent = buffer + i * bytes;
        memcpy(writing ? strided : adjacent, writing ? adjacent : strided, (size_t)bytes);
      }
    }
    buffer += run * bytes;
    count -= run;
    offset -= position[last] * stride;
    position[last] = 0;
    for (int axis = last - 1; axis >= 0; axis--) {
      offset += walk->stride[axis];
      if (++position[axis] < walk->size[axis]) break;
      offset -= walk->size[axis] * walk->stride[axis];
      position[axis] = 0;
    }
  }
}

static inline __attribute__((always_inline)) void transfer(const Walk *walk, int64_t start, int64_t count, void *buffer,
                                                           bool writing) {
  switch (dtype_size(walk->dtype)) {
    case 1: transfer_sized(walk, start, count, buffer, 1, writing); break;
    case 2: transfer_sized(walk, start, count, buffer, 2, writing); break;
    case 4: transfer_sized(walk, start, count, buffer, 4, writing); break;
    default: transfer_sized(walk, start, count, buffer, 8, writing);
  }
}

const void *walk_read(const Walk *walk, int64_t start, int64_t count, DType dtype, void *buffer) {
  _Alignas(64) double staging[TILE];
  const void *adjacent = walk_is_dense(walk) ? walk->data + start * (int64_t)dtype_size(walk->dtype) : NULL;
  if (!adjacent) transfer(walk, start, count, walk->dtype == dtype ? buffer : staging, false);
  if (walk->dtype == dtype) return adjacent ? adjacent : buffer;
  dtype_convert(dtype, buffer, walk->dtype, adjacent ? adjacent : staging, count);
  return buffer;
}

typedef struct {
  Walk to, from;
} Copy;

static void copy_range(const void *context, int64_t begin, int64_t end) {
  const Copy *copy = context;
  _Alignas(64) double buffer[TILE];
  int64_t bytes = (int64_t)dtype_size(copy->to.dtype);
  for (int64_t start = begin; start < end; start += TILE) {
    int64_t count = min_i64(TILE, end - start);
    void *direct = walk_is_dense(&copy->to) ? copy->to.data + start * bytes : NULL;
    const void *values = walk_read(&copy->from, start, count, copy->to.dtype, direct ? direct : buffer);
    if (values != direct) transfer(&copy->to, start, count, (void *)values, true);
  }
}

static void copy_apart(Tensor *to, const Tensor *from) {
  Copy copy = {walk_over(to, &to->shape), walk_over(from, &to->shape)};
  parallel_for(tensor_count(to), 1, copy_range, &copy);
}

bool kernel_copy(Tensor *to, const Tensor *from) {
  if (!to || !from) return false;
  bool may_overlap = to->storage == from->storage || (to->storage->exposed && from->storage->exposed);
  from = view_expand(may_overlap ? kernel_clone(from, from->dtype) : from, &to->shape);
  if (from) copy_apart(to, from);
  return from != NULL;
}

Tensor *kernel_clone(const Tensor *tensor, DType dtype) {
  Tensor *clone = tensor ? tensor_new(dtype, tensor->shape) : NULL;
  if (clone) copy_apart(clone, tensor);
  return clone;
}

Tensor *kernel_dense(Tensor *tensor, DType dtype) {
  return tensor && tensor->dtype == dtype && tensor_is_dense(tensor) ? tensor : kernel_clone(tensor, dtype);
}

Tensor *kernel_reshape(const Tensor *tensor, Shape shape) {
  if (!tensor || !shape_check(&shape)) return NULL;
  if (shape_count(&shape) != tensor_count(tensor))
    return FAIL_NULL("shape %s has %lld values, which do not fit shape %s", SHAPE_TEXT(tensor->shape),
                     (long long)tensor_count(tensor), SHAPE_TEXT(shape));
  int64_t stride[MAX_RANK] = {0};
  if (!view_strides_for(tensor, &shape, stride)) return kernel_reshape(kernel_clone(tensor, tensor->dtype), shape);
  Tensor *view = tensor_alias(tensor);
  if (!view) return NULL;
  view->shape = shape;
  memcpy(view->stride, stride, sizeof stride);
  return view;
}

static void zero_range(const void *context, int64_t begin, int64_t end) {
  const Tensor *tensor = context;
  memset(tensor_at(tensor, begin), 0, (size_t)(end - begin) * dtype_size(tensor->dtype));
}

Tensor *kernel_zeros(DType dtype, Shape shape) {
  Tensor *tensor = tensor_new(dtype, shape);
  if (tensor) parallel_for(tensor_count(tensor), 1, zero_range, tensor);
  return tensor;
}
