#include "kernel/image.h"

#include <string.h>

#include "base/threads.h"

enum { CHANNEL_BLOCK = 16 };

// The part of a window, along one axis, that lies inside the image.
typedef struct {
  int64_t begin, end;
} Extent;

static inline Extent extent_of(const PoolJob *job, int axis, int64_t position) {
  int64_t first = window_source(job->window, axis, position, 0);
  return (Extent){max_i64(first, 0), min_i64(first + job->window->size[axis], job->in.at[axis + 1])};
}

static inline __attribute__((always_inline)) void pool_channels(const PoolJob *job, int64_t in_start, Extent rows,
                                                                Extent columns, int64_t out_start, int64_t count) {
  const real *guide = (const real *)job->guide + in_start, *values = job->values;
  real *result = job->result, best[CHANNEL_BLOCK];
  int64_t channels = job->in.at[3], row_length = job->in.at[2] * channels;
  memcpy(best, guide + rows.begin * row_length + columns.begin * channels, (size_t)count * sizeof(real));
  for (int64_t y = rows.begin; y < rows.end; y++) {
    for (int64_t x = columns.begin; x < columns.end; x++) {
      const real *pixel = guide + y * row_length + x * channels;
#pragma omp simd
      for (int64_t c = 0; c < count; c++)
        best[c] = ((pixel[c] > best[c]) | (pixel[c] != pixel[c])) ? pixel[c] : best[c];
    }
  }
  if (!job->adjoint && job->guide == job->values) {
    memcpy(result + out_start, best, (size_t)count * sizeof(real));
    return;
  }
  // The first pixel that equals the maximum wins.
  real open[CHANNEL_BLOCK];
  for (int64_t c = 0; c < count; c++) open[c] = 1;
  for (int64_t y = rows.begin; y < rows.end; y++) {
    for (int64_t x = columns.begin; x < columns.end; x++) {
      int64_t offset = y * row_length + x * channels;
      const real *pixel = guide + offset, *from = values + (job->adjoint ? out_start : in_start + offset);
      real *to = result + (job->adjoint ? in_start + offset : out_start);
#pragma omp simd
      for (int64_t c = 0; c < count; c++) {
        real wins = ((pixel[c] == best[c]) | (pixel[c] != pixel[c])) ? open[c] : 0, value = from[c];
        to[c] += wins != 0 ? value : 0;
        open[c] -= wins;
      }
    }
  }
}

static void pool_rows(const PoolJob *job, int64_t begin, int64_t end) {
  const int64_t *out = job->out.at, image_size = shape_product(&job->in, 1, 4);
  for (int64_t row = begin; row < end; row++) {
    Extent rows = extent_of(job, 0, row % out[1]);
    int64_t image = row / out[1] * image_size;
    for (int64_t x = 0; x < out[2]; x++) {
      Extent columns = extent_of(job, 1, x);
      int64_t pixel = (row * out[2] + x) * out[3], c = 0;
      for (; c + CHANNEL_BLOCK <= out[3]; c += CHANNEL_BLOCK)
        pool_channels(job, image + c, rows, columns, pixel + c, CHANNEL_BLOCK);
      if (c < out[3]) pool_channels(job, image + c, rows, columns, pixel + c, out[3] - c);
    }
  }
}

// One output position: a weighted sum of runs of `count` values.
static inline void blend(const Taps *taps, int64_t position, const real *restrict in, int64_t count,
                         real *restrict out) {
  int64_t first = taps->start[position], end = taps->start[position + 1];
  if (first == end) memset(out, 0, (size_t)count * sizeof(real));
  for (int64_t tap = first; tap < end; tap++) {
    const real *source = in + taps->source[tap] * count;
    real weight = (real)taps->weight[tap];
    if (tap == first)
      for (int64_t i = 0; i < count; i++) out[i] = weight * source[i];
    else
      for (int64_t i = 0; i < count; i++) out[i] += weight * source[i];
  }
}

static void resample_rows(const void *context, int64_t begin, int64_t end) {
  const ResampleJob *job = context;
  const int64_t *in = job->in->shape.at, *out = job->out->shape.at, channels = in[3], row_length = in[2] * channels;
  real *blended = (real *)job->rows + thread_number() * row_length;
  for (int64_t row = begin; row < end; row++) {
    blend(&job->taps[0], row % out[1], tensor_at(job->in, row / out[1] * in[1] * row_length), row_length, blended);
    real *pixels = tensor_at(job->out, row * out[2] * channels);
    if (channels == 1)
      for (int64_t x = 0; x < out[2]; x++) blend(&job->taps[1], x, blended, 1, pixels + x);
    else
      for (int64_t x = 0; x < out[2]; x++) blend(&job->taps[1], x, blended, channels, pixels + x * channels);
  }
}

// Adds one tap's table rows to one row of the output, or the other way round.
static inline void arrival_tap(const ArrivalJob *job, int64_t row, int64_t tap, bool into_table) {
  const Window *window = &job->conv->window;
  const int64_t *in = job->conv->shape[CONV_INPUT].at, *out = job->conv->shape[CONV_OUTPUT].at;
  int64_t frames = in[3], channels = out[3], across = tap % window->size[1];
  int64_t y = window_source(window, 0, row % out[1], tap / window->size[1]);
  if (y < 0 || y >= in[1]) return;
  const int64_t *first_frame = job->first_frame + (row / out[1] * in[1] + y) * in[2];
  for (int64_t column = 0; column < out[2]; column++) {
    int64_t x = window_source(window, 1, column, across);
    if (x < 0 || x >= in[2] || first_frame[x] > frames) continue;
    real *entry = (real *)job->table + (tap * frames + max_i64(first_frame[x], 1) - 1) * channels;
    real *pixel = (real *)job->output + (row * out[2] + column) * channels;
    real *to = into_table ? entry : pixel, *from = into_table ? pixel : entry;
#pragma omp simd
    for (int64_t c = 0; c < channels; c++) to[c] += from[c];
  }
}

static void arrival_rows(const void *context, int64_t begin, int64_t end) {
  const ArrivalJob *job = context;
  int64_t taps = shape_product(&job->conv->shape[CONV_WEIGHT], 1, 3);
  for (int64_t row = begin; row < end; row++)
    for (int64_t tap = 0; tap < taps; tap++) arrival_tap(job, row, tap, false);
}

static void arrival_taps(const void *context, int64_t begin, int64_t end) {
  const ArrivalJob *job = context;
  int64_t rows = shape_product(&job->conv->shape[CONV_OUTPUT], 0, 2);
  for (int64_t row = 0; row < rows; row++)
    for (int64_t tap = begin; tap < end; tap++) arrival_tap(job, row, tap, true);
}

DEFINE_KERNELS(ImageKernels, image_kernels) = {pool_rows, resample_rows, arrival_rows, arrival_taps};
