// A convolution, the maximum of each 2 x 2 pixels and perhaps a ReLU, as one pass. It takes a few images at a time, so
// that the convolution's full-size result, and its gradient, never leave the cache.
#pragma once

#include "base/simd.h"
#include "kernel/conv.h"

// `winners` tells, for each value of the result, which of its four pixels it came from; NO_WINNER if the ReLU cut it.
Tensor *kernel_conv_pool(const Conv *conv, Tensor *images, Tensor *weight, Tensor *bias, bool rectify,
                         Tensor **winners);

// Gives the gradients of the images, the weight and the bias, in that order. The first is NULL unless `for_images`.
bool kernel_conv_pool_gradients(const Conv *conv, Tensor *images, Tensor *weight, Tensor *winners, Tensor *grad,
                                bool for_images, Tensor *gradients[3]);

enum { NO_WINNER = 4 };

typedef struct {
  int64_t rows, columns, channels;  // of one full image
  void *full, *pooled;
  uint8_t *winners;
  bool rectify;
  void *sums;  // {pooled rows, channels}: what `spread` has passed on from each row
} HalvingJob;

typedef struct {
  void (*halve)(const void *job, int64_t first_pooled_row, int64_t end);
  void (*spread)(const void *job, int64_t first_pooled_row, int64_t end);
} HalvingKernels;
DECLARE_KERNELS(HalvingKernels, halving_kernels);
