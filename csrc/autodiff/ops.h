// The operations, as lists for the binding and as functions for gradient rules.
#pragma once

#include "autodiff/op.h"
#include "kernel/conv.h"
#include "kernel/map.h"
#include "tensor/view.h"

// Each list ends with an entry that has no name.
extern const Op UNARY_OPS[], BINARY_OPS[], POINTWISE_OPS[], SHAPE_OPS[], REDUCE_OPS[], INDEX_OPS[], LINEAR_OPS[],
    IMAGE_OPS[], CONV_POOL_OPS[], DERIVATIVE_OPS[];

Tensor *op_unary(Unary function, Tensor *x);
// `factor` times the derivative at `x`.
Tensor *op_derivative(Derivative derivative, Tensor *x, Tensor *factor);
Tensor *op_binary(Binary function, Tensor *x, Tensor *y);
Tensor *op_where(Tensor *condition, Tensor *x, Tensor *y);
// Returns `x` itself if it has that type.
Tensor *op_cast(Tensor *x, DType dtype);

static inline Tensor *op_add(Tensor *x, Tensor *y) { return op_binary(BINARY_add, x, y); }
static inline Tensor *op_sub(Tensor *x, Tensor *y) { return op_binary(BINARY_sub, x, y); }
static inline Tensor *op_mul(Tensor *x, Tensor *y) { return op_binary(BINARY_mul, x, y); }
static inline Tensor *op_div(Tensor *x, Tensor *y) { return op_binary(BINARY_div, x, y); }
static inline Tensor *op_neg(Tensor *x) { return op_unary(UNARY_neg, x); }

Tensor *op_reshape(Tensor *x, Shape shape);
Tensor *op_expand(Tensor *x, Shape shape);
Tensor *op_span(Tensor *x, Span span);
Tensor *op_flip(Tensor *x, int axis);
// Swaps the last two axes.
Tensor *op_transpose(Tensor *x);
// Position `position` of `axis`, without that axis.
Tensor *op_select(Tensor *x, int axis, int64_t position);
Tensor *op_concat(Tensor *const *tensors, int count, int axis);

Tensor *op_matmul(Tensor *a, Tensor *b);
Tensor *op_conv(Tensor *images, Tensor *weight, Tensor *bias, const Window *window);

// Keeps the summed axes, with size 1.
Tensor *op_sum(Tensor *x, unsigned axes);
// Undoes a broadcast from `shape`.
Tensor *op_sum_to(Tensor *x, Shape shape);
