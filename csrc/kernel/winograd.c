#include "kernel/winograd.h"

#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/small_product.h"
#include "tensor/view.h"

// A block's transformed tiles should fit the second-level cache. Its size suits the product's register tiles.
enum { BLOCK_VALUES = 96 * 1024, BLOCK_STEP = 24, LARGEST_BLOCK = 96, FEWEST_TILES = 96, MOST_CHANNELS = 512 };

static int64_t tiles_in(const Shape *images) {
  return images->at[0] * ceil_div(images->at[1], TILE_SIDE) * ceil_div(images->at[2], TILE_SIDE);
}

bool winograd_suits(const Conv *conv) {
  const Window *window = &conv->window;
  for (int axis = 0; axis < 2; axis++) {
    int64_t channels = conv->shape[axis ? CONV_INPUT : CONV_OUTPUT].at[3];
    if (window->size[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1 ||
        (conv->upsampled ? window->padding[axis] != 1 : window->padding[axis] > 2) || channels % COLUMN_GROUP != 0 ||
        channels > MOST_CHANNELS)
      return false;
  }
  return tiles_in(&conv->shape[CONV_OUTPUT]) >= FEWEST_TILES;
}

static WinogradImages images_of(const Tensor *tensor, bool halved) {
  const int64_t *size = tensor->shape.at;
  return (WinogradImages){tensor->data, size[1] << halved, size[2] << halved, size[3], halved};
}

bool winograd_conv(const Conv *conv, ConvArray wanted, Tensor *const arrays[CONV_ARRAYS], const void *bias) {
  const WinogradKernels *kernels = KERNELS(winograd_kernels, F32);
  // The input's gradient is a convolution of the output's, with the kernel turned about.
  bool reversed = wanted == CONV_INPUT, for_weights = wanted == CONV_WEIGHT;
  WinogradImages x = images_of(arrays[CONV_INPUT], conv->upsampled), y = images_of(arrays[CONV_OUTPUT], false);
  WinogradJob job = {.in = reversed ? y : x, .out = reversed ? x : y, .bias = bias};
  for (int axis = 0; axis < 2; axis++)
    job.padding[axis] = reversed ? 2 - conv->window.padding[axis] : conv->window.padding[axis];
  int64_t ins = job.in.channels, outs = job.out.channels, copies = for_weights ? threads_count() : 1;
  job.tiles_down = ceil_div(job.out.rows, TILE_SIDE);
  job.tiles_across = ceil_div(job.out.columns, TILE_SIDE);
  job.tile_count = arrays[CONV_OUTPUT]->shape.at[0] * job.tiles_down * job.tiles_across;
  job.block = min_i64(ceil_div(BLOCK_VALUES, (ins + outs) * POINTS * BLOCK_STEP) * BLOCK_STEP, LARGEST_BLOCK);
  if (for_weights) job.block = max_i64(job.block, 2 * (int64_t)BLOCK_STEP);  // each block passes over all the weights
  job.in.tile_bytes = (double)tensor_bytes(arrays[reversed ? CONV_OUTPUT : CONV_INPUT]) / (double)job.tile_count;
  job.out.tile_bytes = (double)tensor_bytes(arrays[reversed ? CONV_INPUT : CONV_OUTPUT]) / (double)job.tile_count;
  job.lead = job.tiles_across;
  job.input_fetches = 1 + (int64_t)((POINTS - 2) * job.in.tile_bytes / (job.in.tile_bytes + job.out.tile_bytes));
  job.in_stride = job.block * ins + COLUMN_GROUP;  // the margin spreads the points over the cache's sets
  job.out_stride = job.block * outs + COLUMN_GROUP;
  job.work = scratch_alloc((job.in_stride + job.out_stride) * POINTS * threads_count(), sizeof(float));

  Tensor *weight = view_permute(arrays[CONV_WEIGHT], reversed ? &SHAPE(1, 2, 0, 3) : &SHAPE(1, 2, 3, 0));
  for (int axis = 0; reversed && axis < 2; axis++) weight = view_span(weight, (Span){axis, 2, 3, -1});
  Tensor *plain = weight && for_weights ? tensor_new(F32, weight->shape) : kernel_clone(weight, F32);
  Tensor *points = (for_weights ? kernel_zeros : tensor_new)(F32, SHAPE(copies, POINTS, ins, outs));
  if (!job.work || !plain || !points) return false;
  job.weights = points->data;

  WinogradWeights weights = {plain->data, points->data, ins * outs, (int)copies};
  int64_t groups = ins * outs / COLUMN_GROUP, group_cost = (int64_t)COLUMN_GROUP * POINTS;
  if (!for_weights) parallel_for(groups, group_cost, kernels->to_points, &weights);
  parallel_for(ceil_div(job.tile_count, job.block), job.block * (ins + outs) * POINTS,
               for_weights ? kernels->weight_gradient : kernels->convolve, &job);
  if (for_weights) parallel_for(groups, group_cost, kernels->from_points, &weights);
  return !for_weights || kernel_copy(weight, plain);
}
