#include "kernel/image.h"

#include <math.h>

#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/reduce.h"
#include "tensor/view.h"

static bool check_pool_padding(const Window *window) {
  return (2 * window->padding[0] <= window->size[0] && 2 * window->padding[1] <= window->size[1]) ||
         FAIL("padding can be at most half of the window");
}

typedef struct {
  PoolJob job;
  const ImageKernels *kernels;
  int64_t rows_per_task;
} Pooling;

static void pool_tasks(const void *context, int64_t begin, int64_t end) {
  const Pooling *pooling = context;
  pooling->kernels->pool_rows(&pooling->job, begin * pooling->rows_per_task, end * pooling->rows_per_task);
}

Tensor *kernel_max_pool(Tensor *guide, Tensor *values, const Window *window, bool adjoint) {
  Shape pooled;
  if (!guide || !values || !window_output(window, &guide->shape, &pooled) || !check_pool_padding(window)) return NULL;
  if (guide->shape.at[1] == 0 || guide->shape.at[2] == 0) return FAIL_NULL("the images have no pixels");
  DType dtype = tensor_real_type((Tensor *[]){guide, values}, 2);
  bool plain = !adjoint && guide == values;
  Tensor *dense_guide = kernel_dense(guide, dtype), *dense_values = plain ? dense_guide : kernel_dense(values, dtype);
  Tensor *result = plain ? tensor_new(dtype, pooled) : kernel_zeros(dtype, adjoint ? guide->shape : pooled);
  if (!dense_guide || !dense_values || !result) return NULL;
  if (shape_count(&pooled) == 0) return result;
  // Windows that overlap spread onto the same rows, so then a thread takes whole images.
  int64_t rows = adjoint && window->stride[0] < window->size[0] ? pooled.at[1] : 1;
  Pooling pooling = {{window, guide->shape, pooled, dense_guide->data, dense_values->data, result->data, adjoint},
                     KERNELS(image_kernels, dtype),
                     rows};
  parallel_for(pooled.at[0] * pooled.at[1] / rows, 4 * rows * pooled.at[2] * pooled.at[3], pool_tasks, &pooling);
  return result;
}

// Output `position` reads `count` pixels from `first`. The last has `last_weight`, and the others share the rest.
typedef struct {
  int64_t first, count;
  double last_weight;
} Footprint;

static Footprint footprint_of(const Resampling *resampling, int axis, int64_t position) {
  int64_t from = resampling->from[axis];
  double centre = ((double)position + 0.5) * (double)from / (double)resampling->to[axis];
  if (resampling->filter == RESAMPLE_NEAREST) return (Footprint){min_i64((int64_t)centre, from - 1), 1, 1};
  if (resampling->filter == RESAMPLE_BILINEAR) {
    double place = fmin(fmax(centre - 0.5, 0), (double)from - 1), fraction = place - floor(place);
    return fraction > 0 ? (Footprint){(int64_t)place, 2, fraction} : (Footprint){(int64_t)place, 1, 1};
  }
  int64_t start = window_source(&resampling->window, axis, position, 0), first = max_i64(start, 0);
  int64_t count = min_i64(start + resampling->window.size[axis], from) - first;
  return (Footprint){first, count, 1 / (double)count};
}

static bool build_taps(Taps *taps, const Resampling *resampling, int axis, bool adjoint) {
  int64_t to = resampling->to[axis], lists = adjoint ? resampling->from[axis] : to;
  int64_t most = to * (resampling->filter == RESAMPLE_AVERAGE ? resampling->window.size[axis] : 2);
  *taps = (Taps){scratch_zeros(lists + 2, sizeof(int64_t)), scratch_alloc(most, sizeof(int64_t)),
                 scratch_alloc(most, sizeof(double))};
  if (!taps->start || !taps->source || !taps->weight) return false;
  // A counting sort: the first pass sizes the lists, and the second fills them.
  for (int pass = 0; pass < 2; pass++) {
    for (int64_t position = 0; position < to; position++) {
      Footprint footprint = footprint_of(resampling, axis, position);
      for (int64_t i = 0; i < footprint.count; i++) {
        int64_t pixel = footprint.first + i, slot = taps->start[(adjoint ? pixel : position) + 2 - pass]++;
        if (pass == 0) continue;
        taps->source[slot] = adjoint ? position : pixel;
        taps->weight[slot] = i == footprint.count - 1 ? footprint.last_weight
                                                      : (1 - footprint.last_weight) / (double)(footprint.count - 1);
      }
    }
    for (int64_t list = 2; pass == 0 && list < lists + 2; list++) taps->start[list] += taps->start[list - 1];
  }
  return true;
}

Tensor *kernel_resample(Tensor *images, const Resampling *resampling, bool adjoint) {
  if (!images || (resampling->filter == RESAMPLE_AVERAGE && !check_pool_padding(&resampling->window))) return NULL;
  for (int axis = 0; axis < 2; axis++)
    if (resampling->from[axis] < 1 || resampling->to[axis] < 1) return FAIL_NULL("sizes must be at least 1 pixel");
  const int64_t *in = images->shape.at, *size = adjoint ? resampling->from : resampling->to;
  DType dtype = tensor_real_type(&images, 1);
  Tensor *out = tensor_new(dtype, SHAPE(in[0], size[0], size[1], in[3]));
  if (!out || tensor_count(out) == 0) return out;
  ResampleJob job = {.in = kernel_dense(images, dtype),
                     .out = out,
                     .rows = scratch_alloc(threads_count() * in[2] * in[3], dtype_size(dtype))};
  if (!job.in || !job.rows || !build_taps(&job.taps[0], resampling, 0, adjoint) ||
      !build_taps(&job.taps[1], resampling, 1, adjoint))
    return NULL;
  parallel_for(in[0] * size[0], (in[2] + size[1]) * in[3], KERNELS(image_kernels, dtype)->resample_rows, &job);
  return out;
}

static Tensor *reversed_frames(const Tensor *table) {
  return table ? view_span(table, (Span){2, table->shape.at[2] - 1, table->shape.at[2], -1}) : NULL;
}

Tensor *kernel_arrival_conv(const Conv *conv, ConvArray wanted, Tensor *first_frame, Tensor *operand) {
  first_frame = kernel_dense(first_frame, I64);
  if (!first_frame || !operand) return NULL;
  DType dtype = tensor_real_type(&operand, 1);
  const ImageKernels *kernels = KERNELS(image_kernels, dtype);
  const int64_t *weight = conv->shape[CONV_WEIGHT].at, *out = conv->shape[CONV_OUTPUT].at;
  if (shape_count(&conv->shape[CONV_WEIGHT]) == 0 || shape_count(&conv->shape[CONV_OUTPUT]) == 0)
    return tensor_zeros(dtype, conv->shape[wanted]);
  int64_t taps = weight[1] * weight[2], rows = out[0] * out[1];

  Tensor *table, *output;
  if (wanted == CONV_OUTPUT) {
    table = view_permute(kernel_dense(operand, dtype), &SHAPE(1, 2, 3, 0));
    table = kernel_dense(reversed_frames(kernel_cumsum(reversed_frames(table), 2)), dtype);
    output = kernel_zeros(dtype, conv->shape[CONV_OUTPUT]);
  } else {
    table = tensor_zeros(dtype, SHAPE(weight[1], weight[2], weight[3], weight[0]));
    output = kernel_dense(operand, dtype);
  }
  if (!table || !output) return NULL;
  ArrivalJob job = {conv, first_frame->data, table->data, output->data};
  if (wanted == CONV_OUTPUT) {
    parallel_for(rows, taps * out[2] * out[3], kernels->arrival_rows, &job);
    return output;
  }
  parallel_for(taps, tensor_count(output), kernels->arrival_taps, &job);
  return kernel_dense(view_permute(kernel_cumsum(table, 2), &SHAPE(3, 0, 1, 2)), dtype);
}
