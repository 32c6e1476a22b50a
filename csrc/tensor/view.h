// Views share their argument's storage. Axes and positions count from 0 in the core.
#pragma once

#include "tensor/tensor.h"

// `length` positions of one axis, from `start`, `step` apart.
typedef struct {
  int axis;
  int64_t start, length, step;
} Span;

Tensor *view_span(const Tensor *tensor, Span span);
Tensor *view_permute(const Tensor *tensor, const Shape *order);
Tensor *view_expand(const Tensor *tensor, const Shape *shape);

// Finds the strides that show `tensor` in a `shape` of the same count; false if only a copy can.
bool view_strides_for(const Tensor *tensor, const Shape *shape, int64_t *stride);
