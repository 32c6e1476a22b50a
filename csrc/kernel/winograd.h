// 3 x 3 convolutions by Winograd's F(4, 3): each tile of 4 x 4 outputs takes 36 products in place of 144. If the input
// is upsampled, 11 of the 36 are zero, and are skipped.
#pragma once

#include "base/simd.h"
#include "kernel/conv.h"

bool winograd_suits(const Conv *conv);
// The arrays are dense f32.
bool winograd_conv(const Conv *conv, ConvArray wanted, Tensor *const arrays[CONV_ARRAYS], const void *bias);

enum { TILE_SIDE = 4, PATCH_SIDE = 6, POINTS = PATCH_SIDE * PATCH_SIDE };

// `halved` says that each stored pixel stands for 2 x 2 of the `rows` x `columns` that the convolution sees.
typedef struct {
  void *data;
  int64_t rows, columns, channels;
  bool halved;
  double tile_bytes;  // all of their bytes over the number of tiles
} WinogradImages;

typedef struct {
  WinogradImages in, out;
  int64_t padding[2], tiles_down, tiles_across, tile_count, block;
  const void *bias;
  void *weights;  // {POINTS, in, out}; for the weights' gradient, one for each thread
  void *work;     // for each thread, {POINTS, in_stride} and {POINTS, out_stride}
  int64_t in_stride, out_stride;
  int64_t lead, input_fetches;  // for fetching ahead: by how many tiles, and how many points fetch the input
} WinogradJob;

// Converts between `plain` {3, 3, count} and `points` {POINTS, count}.
typedef struct {
  void *plain, *points;
  int64_t count;
  int copies;  // of `points`, to be summed by `from_points`
} WinogradWeights;

typedef struct {
  void (*convolve)(const void *job, int64_t first_block, int64_t end_block);
  void (*weight_gradient)(const void *job, int64_t first_block, int64_t end_block);
  void (*to_points)(const void *weights, int64_t first_group, int64_t end_group);
  void (*from_points)(const void *weights, int64_t first_group, int64_t end_group);
} WinogradKernels;
DECLARE_KERNELS(WinogradKernels, winograd_kernels);
