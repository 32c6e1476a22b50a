// Kernels over position tensors. These hold what users see, so their positions count from 1.
//
// `positions` is either a list, which picks whole slices, or has the result's shape and picks single values.
#pragma once

#include "tensor/tensor.h"

Tensor *kernel_take(Tensor *x, int axis, Tensor *positions);
// The adjoint of kernel_take: zeros with `size` positions along `axis`, to which the values are added.
Tensor *kernel_scatter_add(Tensor *values, int axis, Tensor *positions, int64_t size);

// The row-major positions of the values that are not zero.
Tensor *kernel_nonzero(Tensor *x);
// Stable and ascending, with NaN last.
Tensor *kernel_argsort(Tensor *x, int axis);
// For each value, the position of the first edge that is at least as large; one past the last if none is.
Tensor *kernel_bucket(Tensor *x, Tensor *edges);
