// A chain of dense layers with one activation, as a single operation on a jet. Tiles of points pass through all the
// layers while they are in the cache.
//
// A jet is {channels, points, features}: the value, then `firsts` first derivatives, then second-order channels.
// Channel s of those holds a sum of second derivatives along the first directions, weighted by `weights` {points, s,
// firsts}. A plain tensor is a jet with the value alone.
#pragma once

#include "autodiff/op.h"
#include "kernel/map.h"
#include "kernel/small_product.h"

extern const Op CHAIN_OPS[];

enum { MOST_LAYERS = 32, MOST_CHANNELS = 32 };

// Rows of `outputs` values are padded to `width`. Offsets count values.
typedef struct {
  int64_t inputs, outputs, width;
  const void *weight;  // {inputs, width}; transposed for the backward pass
  const void *bias;    // {outputs}, or {points, outputs} if `bias_stride` is not 0
  int64_t bias_stride;
  int64_t saved_at;     // of its values before the activation, within one tile's saved values
  int64_t gradient_at;  // of {inputs + 1, width}, the weight's and the bias's gradient, within one thread's
} ChainLayer;

typedef struct {
  int64_t points, channels, firsts, tile, widest;
  int layer_count;
  ChainLayer layers[MOST_LAYERS];
  Derivative activation;
  bool ends_activated;
  const void *x, *weights;
  void *y;  // the result, or its gradient
  void *saved;
  int64_t saved_size;
  bool saves;                                    // if not, each thread reuses one tile's room
  void *gradients, *x_gradient, *bias_gradient;  // the last two may be NULL
  int64_t gradients_size;
  void *work;
  const MapKernels *map;
  const ProductKernels *product;
} Chain;

// Of `Chain.work`, for each thread: three tiles of jets, and the activation's value and derivatives.
static inline int64_t chain_work_size(const Chain *chain) {
  return (3 * chain->channels + HIGHEST_DERIVATIVE + 1) * chain->tile * chain->widest;
}

typedef struct {
  void (*forward)(const void *chain, int64_t first_tile, int64_t end_tile);
  void (*backward)(const void *chain, int64_t first_tile, int64_t end_tile);
} ChainKernels;
DECLARE_KERNELS(ChainKernels, chain_kernels);
