// Two-dimensional convolution. Images are {n, height, width, channels} and weights {out, height, width, in}.
#pragma once

#include "tensor/tensor.h"

// How a window slides over an image, as {rows, columns}.
typedef struct {
  int64_t size[2], stride[2], padding[2], dilation[2];
} Window;

// Checks `window` against images of shape `in`, and gives the shape of the result, with the same channels.
bool window_output(const Window *window, const Shape *in, Shape *out);
bool check_images(const Shape *shape);

// The row (axis 0) or column (axis 1) that one tap of the window reads for an output position. It may be outside.
static inline int64_t window_source(const Window *window, int axis, int64_t position, int64_t tap) {
  return position * window->stride[axis] - window->padding[axis] + tap * window->dilation[axis];
}

// The three arrays of y = conv(x, w). A pass computes one of them from the other two: the result, or a gradient.
typedef enum { CONV_INPUT, CONV_WEIGHT, CONV_OUTPUT, CONV_ARRAYS } ConvArray;

typedef struct {
  Shape shape[CONV_ARRAYS];
  Window window;
  bool upsampled;  // the window slides over the input with each pixel doubled in both directions
} Conv;

// `arrays[wanted]` is ignored. `bias` may be NULL, and goes with CONV_OUTPUT only.
Tensor *kernel_conv(const Conv *conv, ConvArray wanted, Tensor *const arrays[CONV_ARRAYS], Tensor *bias);
