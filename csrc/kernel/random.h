#pragma once

#include "base/simd.h"
#include "tensor/tensor.h"

typedef enum { RANDOM_UNIFORM, RANDOM_NORMAL } Distribution;

// Uniform in [0, 1) or standard normal. Value i depends on `key` and i alone.
Tensor *kernel_random(Distribution distribution, uint64_t key, DType dtype, Shape shape);

typedef struct {
  void (*draw)(Distribution distribution, uint64_t key, int64_t start, int64_t count, void *out);
} RandomKernels;
DECLARE_KERNELS(RandomKernels, random_kernels);
