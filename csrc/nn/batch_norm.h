// Batch normalisation over the last axis, fused with the activation that follows it.
#pragma once

#include "autodiff/op.h"
#include "kernel/map.h"

extern const Op NORM_OPS[];

// The data is cut into chunks of whole pixels, and each chunk into tiles of `width` values, a multiple of the channels.
// Per-channel coefficients are repeated to that width, so the loops vectorise for any number of channels.
typedef struct {
  int64_t count, width, chunk;
  const void *x, *grad;
  void *out;
  const void *mean, *gain, *shift;  // z = (x - mean) gain + shift
  const void *slope, *offset;       // dx = dz gain + (x - mean) slope + offset
  double *sums;                     // {chunks, 2, width}
  Derivative activation;
  const MapKernels *map;
} NormJob;

typedef void (*NormStage)(const void *job, int64_t first_chunk, int64_t end_chunk);

typedef struct {
  NormStage moments;         // sums of x - mean and of its square
  NormStage normalise;       // out = activation(z)
  NormStage gradient_sums;   // out = dz, with sums of dz and of dz (x - mean)
  NormStage input_gradient;  // out = dx
} NormKernels;
DECLARE_KERNELS(NormKernels, norm_kernels);
