// Reading and writing strided tensors in row-major order, so that every other kernel sees only dense arrays.
#pragma once

#include "tensor/tensor.h"

// Values per tile: a few tiles of doubles fit the first-level cache.
enum { TILE = 512 };

// A tensor's layout with adjacent axes merged. It has at least one axis.
typedef struct {
  char *data;
  DType dtype;
  int rank;
  int64_t size[MAX_RANK], stride[MAX_RANK];
} Walk;

// `tensor` must broadcast to `shape`.
Walk walk_over(const Tensor *tensor, const Shape *shape);
// At most TILE values from position `start`, as `dtype`: in place if they are adjacent, else in `buffer`.
const void *walk_read(const Walk *walk, int64_t start, int64_t count, DType dtype, void *buffer);

// Broadcasts and converts `from`. The two may overlap.
bool kernel_copy(Tensor *to, const Tensor *from);
Tensor *kernel_clone(const Tensor *tensor, DType dtype);
// The tensor itself if it is dense and of that type, else a copy.
Tensor *kernel_dense(Tensor *tensor, DType dtype);
// A view where the strides allow, else a copy.
Tensor *kernel_reshape(const Tensor *tensor, Shape shape);
// Zeros, filled by all threads.
Tensor *kernel_zeros(DType dtype, Shape shape);
