#include "nn/optimizer.h"

#include "kernel/vector_math.h"

// The averages of a gradient that has become zero would decay into denormals, which are slow.
static inline real flushed(real value) { return fabs(value) < (real)(SIMD_BITS == 32 ? 1e-36 : 1e-300) ? 0 : value; }

static void step(const void *context, int64_t begin, int64_t end) {
  const StepJob *job = context;
  const StepSettings *s = &job->settings;
  real *parameter = job->parameter, *means = job->means, *squares = job->squares;
  const real *grad = job->grad, scale = (real)s->gradient_scale, penalty = (real)s->penalty, beta1 = (real)s->beta1;
  const real kept = (real)(1 - s->rate * s->decay);
  if (!squares) {
    const real rate = (real)s->rate, of_mean = s->nesterov ? beta1 : 1, of_gradient = s->nesterov ? 1 : 0;
#pragma omp simd
    for (int64_t i = begin; i < end; i++) {
      real g = scale * grad[i] + penalty * parameter[i];
      means[i] = flushed(beta1 * means[i] + g);
      parameter[i] = kept * parameter[i] - rate * (of_mean * means[i] + of_gradient * g);
    }
    return;
  }
  const real rate = (real)(s->rate / (1 - pow(s->beta1, s->step))), epsilon = (real)s->epsilon;
  const real unbias = (real)(1 / (1 - pow(s->beta2, s->step))), fresh1 = (real)(1 - s->beta1),
             fresh2 = (real)(1 - s->beta2);
#pragma omp simd
  for (int64_t i = begin; i < end; i++) {
    real g = scale * grad[i] + penalty * parameter[i];
    means[i] = flushed(means[i] + fresh1 * (g - means[i]));
    squares[i] = flushed(squares[i] + fresh2 * (g * g - squares[i]));
    parameter[i] = kept * parameter[i] - rate * means[i] / (sqrt(squares[i] * unbias) + epsilon);
  }
}

static double squares_of(const void *values, int64_t count) {
  enum { LANES = 32 };
  const real *x = values;
  double partial[LANES] = {0}, total = 0;
  for (; count >= LANES; count -= LANES, x += LANES)
    for (int i = 0; i < LANES; i++) partial[i] += (double)x[i] * x[i];
  for (int i = 0; i < LANES; i++) total += partial[i] + (i < count ? (double)x[i] * x[i] : 0);
  return total;
}

DEFINE_KERNELS(OptimizerKernels, optimizer_kernels) = {step, squares_of};
