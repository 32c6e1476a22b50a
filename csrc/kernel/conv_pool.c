#include "kernel/conv_pool.h"

#include "base/interrupt.h"
#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/map.h"
#include "kernel/reduce.h"
#include "tensor/view.h"

// Each chunk also passes over all the weights, so large ones ask for larger chunks.
enum { VALUES_PER_THREAD = 256 * 1024, VALUES_PER_WEIGHT = 32 };

static int64_t chunk_size(const Conv *conv) {
  int64_t values =
      max_i64((int64_t)VALUES_PER_THREAD * threads_count(), VALUES_PER_WEIGHT * shape_count(&conv->shape[CONV_WEIGHT]));
  return min_i64(ceil_div(values, max_i64(shape_product(&conv->shape[CONV_OUTPUT], 1, 4), 1)),
                 conv->shape[CONV_OUTPUT].at[0]);
}

static Conv chunk_of(Conv conv, Span images) {
  conv.shape[CONV_INPUT].at[0] = conv.shape[CONV_OUTPUT].at[0] = images.length;
  return conv;
}

static void run_halving(RangeTask task, HalvingJob job, const Tensor *full, const Tensor *pooled, const Tensor *winners,
                        Span images) {
  job.rows = full->shape.at[1];
  job.columns = full->shape.at[2];
  job.channels = full->shape.at[3];
  job.full = full->data;
  job.pooled = tensor_at(pooled, images.start * pooled->stride[0]);
  job.winners = tensor_at(winners, images.start * winners->stride[0]);
  parallel_for(images.length * (job.rows / 2), 2 * job.columns * job.channels, task, &job);
}

Tensor *kernel_conv_pool(const Conv *conv, Tensor *images, Tensor *weight, Tensor *bias, bool rectify,
                         Tensor **winners) {
  Shape shape;
  if (!window_output(&(Window){{2, 2}, {2, 2}, {0, 0}, {1, 1}}, &conv->shape[CONV_OUTPUT], &shape)) return NULL;
  DType dtype = tensor_real_type((Tensor *[]){images, weight, bias}, 3);
  Tensor *pooled = tensor_new(dtype, shape);
  *winners = tensor_new(U8, shape);
  if (!pooled || !*winners) return NULL;
  for (Span span = {0, 0, chunk_size(conv), 1}; span.start < shape.at[0]; span.start += span.length) {
    size_t mark = scratch_mark();
    span.length = min_i64(span.length, shape.at[0] - span.start);
    Conv chunk = chunk_of(*conv, span);
    Tensor *some = view_span(images, span);
    Tensor *full = some ? kernel_conv(&chunk, CONV_OUTPUT, (Tensor *[]){some, weight, NULL}, bias) : NULL;
    if (!full || !keep_going()) return NULL;
    run_halving(KERNELS(halving_kernels, dtype)->halve, (HalvingJob){.rectify = rectify}, full, pooled, *winners, span);
    scratch_release(mark);
  }
  return pooled;
}

bool kernel_conv_pool_gradients(const Conv *conv, Tensor *images, Tensor *weight, Tensor *winners, Tensor *grad,
                                bool for_images, Tensor *gradients[3]) {
  DType dtype = grad->dtype;
  const int64_t *size = grad->shape.at, most = chunk_size(conv);
  // An odd last row or column is never written, and stays zero.
  Tensor *full = kernel_zeros(dtype, shape_with(conv->shape[CONV_OUTPUT], 0, most));
  Tensor *of_images = for_images ? tensor_new(dtype, images->shape) : NULL;
  Tensor *of_weight = tensor_zeros(dtype, weight->shape), *sums = tensor_zeros(dtype, SHAPE(most * size[1], size[3]));
  Tensor *dense = kernel_dense(grad, dtype);
  if (!full || (for_images && !of_images) || !of_weight || !sums || !dense) return false;
  for (Span span = {0, 0, most, 1}; span.start < size[0]; span.start += span.length) {
    size_t mark = scratch_mark();
    span.length = min_i64(span.length, size[0] - span.start);
    Conv chunk = chunk_of(*conv, span);
    run_halving(KERNELS(halving_kernels, dtype)->spread, (HalvingJob){.sums = sums->data}, full, dense, winners, span);
    Tensor *arrays[] = {view_span(images, span), weight, view_span(full, (Span){0, 0, span.length, 1})};
    Tensor *part = arrays[CONV_INPUT] && arrays[CONV_OUTPUT] ? kernel_conv(&chunk, CONV_WEIGHT, arrays, NULL) : NULL;
    if (!part || !keep_going()) return false;
    kernel_accumulate(of_weight, part);
    if (for_images && !kernel_copy(view_span(of_images, span), kernel_conv(&chunk, CONV_INPUT, arrays, NULL)))
      return false;
    scratch_release(mark);
  }
  gradients[0] = of_images;
  gradients[1] = of_weight;
  gradients[2] = kernel_reshape(kernel_reduce(REDUCE_SUM, sums, 1), SHAPE(size[3]));
  return gradients[2] != NULL;
}
