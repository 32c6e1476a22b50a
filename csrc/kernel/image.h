// Pooling, resizing, and convolution of frames that are given as an arrival index. Each is linear in its values, and
// comes with its adjoint.
#pragma once

#include "base/simd.h"
#include "kernel/conv.h"

// In each window, the entry of `values` where `guide` is largest. The adjoint spreads `values` back to those places.
Tensor *kernel_max_pool(Tensor *guide, Tensor *values, const Window *window, bool adjoint);

typedef enum { RESAMPLE_NEAREST, RESAMPLE_BILINEAR, RESAMPLE_AVERAGE } Filter;

// Pixel centres are aligned. `window` is for RESAMPLE_AVERAGE, which averages the pixels inside the image.
typedef struct {
  Filter filter;
  int64_t from[2], to[2];
  Window window;
} Resampling;

Tensor *kernel_resample(Tensor *images, const Resampling *resampling, bool adjoint);

// conv2d over binary frames, where frame f of a pixel is set if f >= its entry in `first_frame` {n, height, width}.
// `wanted` is CONV_OUTPUT, with the weight as `operand`, or CONV_WEIGHT, with the output's gradient.
Tensor *kernel_arrival_conv(const Conv *conv, ConvArray wanted, Tensor *first_frame, Tensor *operand);

typedef struct {
  const Window *window;
  Shape in, out;
  const void *guide, *values;
  void *result;
  bool adjoint;
} PoolJob;

// Output position i is the weighted sum of taps [start[i], start[i + 1]).
typedef struct {
  int64_t *start, *source;
  double *weight;
} Taps;

typedef struct {
  Taps taps[2];
  const Tensor *in, *out;
  void *rows;  // one input row for each thread
} ResampleJob;

typedef struct {
  const Conv *conv;
  const int64_t *first_frame;
  void *table;  // {taps, frames, out}: each weight plus those of all later frames
  void *output;
} ArrivalJob;

typedef struct {
  void (*pool_rows)(const PoolJob *job, int64_t begin, int64_t end);
  void (*resample_rows)(const void *job, int64_t begin, int64_t end);
  void (*arrival_rows)(const void *job, int64_t begin, int64_t end);
  void (*arrival_taps)(const void *job, int64_t begin, int64_t end);
} ImageKernels;
DECLARE_KERNELS(ImageKernels, image_kernels);
