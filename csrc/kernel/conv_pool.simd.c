#include "kernel/conv_pool.h"

#include <math.h>

#include "base/threads.h"
#include "kernel/vector.h"

enum { GROUP = 16, STRETCH = 1024 };

// The first of the two full rows behind a pooled row.
static real *full_row(const HalvingJob *job, int64_t row) {
  int64_t rows = job->rows / 2;
  return (real *)job->full + (row / rows * job->rows + row % rows * 2) * job->columns * job->channels;
}

// The first of equal values wins, and NaN beats all.
ALWAYS_INLINE void halve_group(const real *pixel, int64_t right, int64_t down, real floor, real *out, int32_t *winners,
                               int64_t count) {
#pragma omp simd
  for (int64_t c = 0; c < count; c++) {
    real best = floor;
    int32_t winner = floor == 0 ? NO_WINNER : 0;
    UNROLLED for (int32_t i = 0; i < 4; i++) {
      real value = pixel[c + i % 2 * right + i / 2 * down];
      bool wins = (value > best) | (value != value);
      best = wins ? value : best;
      winner = wins ? i : winner;
    }
    out[c] = best;
    winners[c] = winner;
  }
}

ALWAYS_INLINE void spread_group(real *pixel, int64_t right, int64_t down, const real *grad, const int32_t *winners,
                                real *sums, int64_t count) {
#pragma omp simd
  for (int64_t c = 0; c < count; c++) {
    real value = grad[c];
    UNROLLED for (int32_t i = 0; i < 4; i++) pixel[c + i % 2 * right + i / 2 * down] = winners[c] == i ? value : 0;
    sums[c] += winners[c] == NO_WINNER ? 0 : value;
  }
}

// Winners are widened a stretch at a time, because a loop that mixes bytes with reals is not vectorised for 16 values.
ALWAYS_INLINE void run_row(const HalvingJob *job, int64_t row, bool spreading) {
  const int64_t channels = job->channels, down = job->columns * channels, length = job->columns / 2 * channels;
  const real floor = job->rectify ? 0 : -INFINITY;
  real *full = full_row(job, row), *pooled = (real *)job->pooled + row * length;
  real *sums = spreading ? (real *)job->sums + row * channels : NULL;
  uint8_t *stored = job->winners + row * length;
  int32_t winners[STRETCH];
  for (int64_t start = 0, channel = 0; start < length; start += STRETCH) {
    const int64_t size = min_i64(STRETCH, length - start);
    for (int64_t i = 0; spreading && i < size; i++) winners[i] = stored[start + i];
    for (int64_t i = 0, count; i < size; i += count) {
      count = min_i64(min_i64(GROUP, size - i), channels - channel);
      real *pixel = full + 2 * (start + i) - channel, *own = pooled + start + i;
      if (spreading && count == GROUP)
        spread_group(pixel, channels, down, own, winners + i, sums + channel, GROUP);
      else if (spreading)
        spread_group(pixel, channels, down, own, winners + i, sums + channel, count);
      else if (count == GROUP)
        halve_group(pixel, channels, down, floor, own, winners + i, GROUP);
      else
        halve_group(pixel, channels, down, floor, own, winners + i, count);
      channel = channel + count == channels ? 0 : channel + count;
    }
    for (int64_t i = 0; !spreading && i < size; i++) stored[start + i] = (uint8_t)winners[i];
  }
}

static void halve(const void *context, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; row++) run_row(context, row, false);
}

static void spread(const void *context, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; row++) run_row(context, row, true);
}

DEFINE_KERNELS(HalvingKernels, halving_kernels) = {halve, spread};
