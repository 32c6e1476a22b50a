// One optimiser step for one parameter, in a single pass over memory.
#pragma once

#include "base/simd.h"
#include "tensor/tensor.h"

typedef struct {
  double rate;
  double gradient_scale;  // from clipping
  double penalty;         // adds this much of the parameter to its gradient
  double decay;           // shrinks the parameter by rate * decay, apart from its gradient
  double beta1;           // the momentum, for SGD
  double beta2, epsilon, step;
  bool nesterov;
} StepSettings;

// Steps along the parameter's gradient, which must exist, and clears it. With `squares` the step is Adam's, and without
// it SGD's.
bool optimizer_step(Tensor *parameter, Tensor *means, Tensor *squares, const StepSettings *settings);

// The sum of the squares of the parameter's gradient; 0 without one.
double gradient_squares(const Tensor *parameter);

typedef struct {
  StepSettings settings;
  void *parameter, *means, *squares;
  const void *grad;
} StepJob;

typedef struct {
  void (*step)(const void *job, int64_t begin, int64_t end);
  double (*squares)(const void *values, int64_t count);
} OptimizerKernels;
DECLARE_KERNELS(OptimizerKernels, optimizer_kernels);
