#include "nn/batch_norm.h"

#include "base/threads.h"

#define EACH_TILE                                                                             \
  const NormJob *job = context;                                                               \
  const real *restrict mean = job->mean;                                                      \
  for (int64_t chunk = begin; chunk < end; chunk++)                                           \
    for (int64_t at = chunk * job->chunk, stop = min_i64(at + job->chunk, job->count), count; \
         (count = min_i64(job->width, stop - at)) > 0; at += count)

static void moments(const void *context, int64_t begin, int64_t end) {
  EACH_TILE {
    const real *restrict x = (const real *)job->x + at;
    double *restrict sums = job->sums + 2 * chunk * job->width, *restrict squares = sums + job->width;
    for (int64_t i = 0; i < count; i++) {
      double centred = x[i] - mean[i];
      sums[i] += centred;
      squares[i] += centred * centred;
    }
  }
}

static inline real *activate(const NormJob *job, const real *restrict mean, int64_t at, int64_t count, int order) {
  const real *restrict x = (const real *)job->x + at, *restrict gain = job->gain, *restrict shift = job->shift;
  real *restrict out = (real *)job->out + at;
  for (int64_t i = 0; i < count; i++) out[i] = (x[i] - mean[i]) * gain[i] + shift[i];
  job->map->unary[job->activation.function](out, out, count, job->activation.argument, order);
  return out;
}

static void normalise(const void *context, int64_t begin, int64_t end) {
  EACH_TILE { activate(job, mean, at, count, 0); }
}

static void gradient_sums(const void *context, int64_t begin, int64_t end) {
  EACH_TILE {
    const real *restrict x = (const real *)job->x + at, *restrict grad = (const real *)job->grad + at;
    real *restrict dz = activate(job, mean, at, count, 1);
    double *restrict sums = job->sums + 2 * chunk * job->width, *restrict products = sums + job->width;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      dz[i] *= grad[i];
      sums[i] += dz[i];
      products[i] += dz[i] * (x[i] - mean[i]);
    }
  }
}

static void input_gradient(const void *context, int64_t begin, int64_t end) {
  EACH_TILE {
    const real *x = (const real *)job->x + at, *gain = job->gain, *slope = job->slope, *offset = job->offset;
    real *restrict out = (real *)job->out + at;
    for (int64_t i = 0; i < count; i++) out[i] = out[i] * gain[i] + (x[i] - mean[i]) * slope[i] + offset[i];
  }
}

DEFINE_KERNELS(NormKernels, norm_kernels) = {moments, normalise, gradient_sums, input_gradient};
