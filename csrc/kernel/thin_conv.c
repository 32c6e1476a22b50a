#include "kernel/thin_conv.h"

#include <string.h>

#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/reduce.h"
#include "kernel/small_product.h"
#include "tensor/view.h"

enum { THINNEST_WIDE = COLUMN_GROUP, WIDEST_THIN = 4, MOST_TAPS = 256 };

static bool is_thin_to_wide(int64_t thin, int64_t wide) { return thin <= WIDEST_THIN && wide % THINNEST_WIDE == 0; }

bool thin_conv_suits(const Conv *conv) {
  const Window *window = &conv->window;
  for (int axis = 0; axis < 2; axis++)
    if (window->stride[axis] != 1 || window->dilation[axis] != 1 || window->padding[axis] >= window->size[axis])
      return false;
  int64_t ins = conv->shape[CONV_INPUT].at[3], outs = conv->shape[CONV_OUTPUT].at[3];
  return !conv->upsampled && window->size[0] * window->size[1] * min_i64(ins, outs) <= MOST_TAPS &&
         (is_thin_to_wide(ins, outs) || is_thin_to_wide(outs, ins));
}

// wide = conv(thin, weights), where `thin` already has its padding. An unfolded pixel is its window's `taps` values,
// and then a 1 that picks up the bias.
typedef struct {
  const Tensor *thin, *wide;
  int64_t run, taps, padded_taps;
  float *weights;   // {taps + 1, wide channels}, for each thread if it is a gradient; or its transpose
  float *unfolded;  // wide columns x padded_taps for each thread
  void (*multiply)(const SmallProduct *);
} Thin;

static float *unfolded_row(const Thin *job) {
  return job->unfolded + thread_number() * job->wide->shape.at[2] * job->padded_taps;
}

// Where one tap of the window lies for the first pixel of a row.
static float *tap_source(const Thin *job, int64_t row, int64_t tap) {
  const int64_t *thin = job->thin->shape.at, *wide = job->wide->shape.at;
  int64_t line = row / wide[1] * thin[1] + row % wide[1] + tap / job->run;
  return tensor_at(job->thin, line * thin[2] * thin[3] + tap % job->run);
}

// Gives {taps + 1, wide columns}, which with one channel takes only plain copies.
static float *unfold(const Thin *job, int64_t row) {
  const int64_t columns = job->wide->shape.at[2], channels = job->thin->shape.at[3];
  float *restrict to = unfolded_row(job);
  for (int64_t tap = 0; tap < job->taps; tap++, to += columns) {
    const float *restrict source = tap_source(job, row, tap);
    if (channels == 1)
      memcpy(to, source, (size_t)columns * sizeof *to);
    else
      for (int64_t x = 0; x < columns; x++) to[x] = source[x * channels];
  }
  for (int64_t x = 0; x < columns; x++) to[x] = 1;
  return unfolded_row(job);
}

// Adds {wide columns, padded_taps} onto the thin images.
static void fold(const Thin *job, int64_t row) {
  const int64_t columns = job->wide->shape.at[2], channels = job->thin->shape.at[3], width = job->padded_taps;
  for (int64_t tap = 0; tap < job->taps; tap++) {
    float *restrict source = tap_source(job, row, tap), *restrict column = unfolded_row(job) + tap;
    for (int64_t x = 0; x < columns; x++) source[x * channels] += column[x * width];
  }
}

static void spread_rows(const void *context, int64_t begin, int64_t end) {
  const Thin *job = context;
  int64_t columns = job->wide->shape.at[2], channels = job->wide->shape.at[3];
  for (int64_t row = begin; row < end; row++) {
    job->multiply(&(SmallProduct){columns, channels, job->taps + 1, unfold(job, row), 1, columns, job->weights,
                                  channels, tensor_at(job->wide, row * columns * channels), channels, false});
  }
}

static void weigh_rows(const void *context, int64_t begin, int64_t end) {
  const Thin *job = context;
  int64_t columns = job->wide->shape.at[2], channels = job->wide->shape.at[3];
  for (int64_t row = begin; row < end; row++) {
    job->multiply(&(SmallProduct){job->taps + 1, channels, columns, unfold(job, row), columns, 1,
                                  tensor_at(job->wide, row * columns * channels), channels,
                                  job->weights + thread_number() * (job->taps + 1) * channels, channels, true});
  }
}

// Neighbouring rows add to the same pixels, so a thread takes whole images.
static void gather_images(const void *context, int64_t begin, int64_t end) {
  const Thin *job = context;
  int64_t rows = job->wide->shape.at[1], columns = job->wide->shape.at[2], channels = job->wide->shape.at[3];
  for (int64_t row = begin * rows; row < end * rows; row++) {
    job->multiply(&(SmallProduct){columns, job->padded_taps, channels, tensor_at(job->wide, row * columns * channels),
                                  channels, 1, job->weights, job->padded_taps, unfolded_row(job), job->padded_taps,
                                  false});
    fold(job, row);
  }
}

static Tensor *first_of(const Tensor *tensor, int axis, int64_t count) {
  return view_span(tensor, (Span){axis, 0, count, 1});
}

bool thin_conv(const Conv *conv, ConvArray wanted, Tensor *const arrays[CONV_ARRAYS], Tensor *bias) {
  // With a thin output, the two sides swap: that convolution is the adjoint of one with the kernel turned about.
  bool swapped = conv->shape[CONV_OUTPUT].at[3] <= WIDEST_THIN;
  Tensor *thin = arrays[swapped ? CONV_OUTPUT : CONV_INPUT], *wide = arrays[swapped ? CONV_INPUT : CONV_OUTPUT];
  const int64_t *size = conv->window.size, *shape = wide->shape.at, channels = thin->shape.at[3],
                taps = size[0] * size[1] * channels;
  Tensor *weight = view_permute(arrays[CONV_WEIGHT], swapped ? &SHAPE(1, 2, 0, 3) : &SHAPE(1, 2, 3, 0));
  Tensor *padded = kernel_zeros(F32, SHAPE(shape[0], shape[1] + size[0] - 1, shape[2] + size[1] - 1, channels)),
         *inner = padded;
  for (int axis = 0; axis < 2; axis++) {
    int64_t padding = swapped ? size[axis] - 1 - conv->window.padding[axis] : conv->window.padding[axis];
    inner = view_span(inner, (Span){axis + 1, padding, thin->shape.at[axis + 1], 1});
    if (swapped) weight = view_span(weight, (Span){axis, size[axis] - 1, size[axis], -1});
  }
  bool for_weights = wanted == CONV_WEIGHT, for_thin = arrays[wanted] == thin;
  Thin job = {padded,
              wide,
              size[1] * channels,
              taps,
              grouped(taps + 1),
              .unfolded = scratch_alloc(threads_count() * shape[2] * grouped(taps + 1), sizeof(float)),
              .multiply = KERNELS(product_kernels, F32)->multiply};
  Tensor *table = tensor_zeros(
      F32, for_thin ? SHAPE(shape[3], job.padded_taps) : SHAPE(for_weights ? threads_count() : 1, taps + 1, shape[3]));
  if (!weight || !inner || !job.unfolded || !table) return false;
  job.weights = table->data;
  int64_t row_cost = shape[2] * shape[3];

  if (for_thin) {
    if (!kernel_copy(view_permute(first_of(table, 1, taps), &SHAPE(1, 0)),
                     kernel_reshape(weight, SHAPE(taps, shape[3]))) ||
        (bias && !kernel_copy(inner, bias)))
      return false;
    parallel_for(shape[0], shape[1] * row_cost, gather_images, &job);
    return kernel_copy(thin, inner);
  }
  if (!kernel_copy(inner, thin)) return false;
  if (!for_weights && (!kernel_copy(kernel_reshape(first_of(table, 1, taps), weight->shape), weight) ||
                       (bias && !kernel_copy(view_span(table, (Span){1, taps, 1, 1}), bias))))
    return false;
  parallel_for(shape[0] * shape[1], row_cost, for_weights ? weigh_rows : spread_rows, &job);
  return !for_weights ||
         kernel_copy(weight, kernel_reshape(first_of(kernel_reduce(REDUCE_SUM, table, 1), 1, taps), weight->shape));
}
