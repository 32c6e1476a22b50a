#include "nn/dense_chain.h"

#include <string.h>

#include "base/threads.h"
#include "kernel/vector.h"

// A tile's jets are {channels, count, width}.
typedef struct {
  const Chain *chain;
  int64_t first, count, rows;
  real *saved, *jets[3], *derivatives;
} Tile;

static Tile tile_of(const Chain *chain, int64_t number) {
  int64_t first = number * chain->tile, count = min_i64(chain->tile, chain->points - first);
  int64_t size = chain->channels * chain->tile * chain->widest;
  real *work = (real *)chain->work + thread_number() * chain_work_size(chain);
  real *saved = (real *)chain->saved + (chain->saves ? number : thread_number()) * chain->saved_size;
  return (Tile){chain,          first, count, chain->channels * count, saved, {work, work + size, work + 2 * size},
                work + 3 * size};
}

// Between a tile, whose rows are padded with zeros, and the whole jet with rows of `length`.
static void copy_rows(const Tile *tile, real *padded, real *whole, int64_t length, int64_t channels, bool to_whole) {
  int64_t width = grouped(length);
  if (!to_whole && width > length) memset(padded, 0, (size_t)(channels * tile->count * width) * sizeof(real));
  for (int64_t channel = 0; channel < channels; channel++) {
    real *row = whole + (channel * tile->chain->points + tile->first) * length;
    for (int64_t point = 0; point < tile->count; point++, row += length, padded += width) {
      if (length == 1)
        *(to_whole ? row : padded) = *(to_whole ? padded : row);
      else
        memcpy(to_whole ? row : padded, to_whole ? padded : row, (size_t)length * sizeof(real));
    }
  }
}

// y = f(z) for a jet, and with `dy` also its adjoint, which turns `dy` into the gradient of z.
ALWAYS_INLINE void activate_with(const Tile *tile, const real *z, int64_t width, real *y, real *dy, int64_t firsts,
                                 int64_t seconds) {
  const int64_t plane = tile->count * width, second = (1 + firsts) * plane;
  const real *weights = (const real *)tile->chain->weights + tile->first * seconds * firsts, *f = tile->derivatives;
  for (int64_t row = 0; row < plane; row += width, weights += seconds * firsts) {
    for (int64_t at = row; at < row + width; at += LANES) {
      Vector f1 = VECTOR_AT(f + plane + at), f2 = VECTOR_AT(f + 2 * plane + at), by_f2 = {0}, by_f3 = {0};
      VECTOR_AT(y + at) = VECTOR_AT(f + at);
      for (int64_t i = 0, in = plane + at; i < firsts; i++, in += plane) {
        Vector slope = VECTOR_AT(z + in), pull = {0};
        VECTOR_AT(y + in) = f1 * slope;
        if (!dy) continue;
        for (int64_t s = 0; s < seconds; s++) pull += weights[s * firsts + i] * VECTOR_AT(dy + second + s * plane + at);
        by_f2 += slope * VECTOR_AT(dy + in);
        VECTOR_AT(dy + in) = f1 * VECTOR_AT(dy + in) + 2 * f2 * slope * pull;
      }
      for (int64_t s = 0, in = second + at; s < seconds; s++, in += plane) {
        Vector squares = {0};
        for (int64_t i = 0; i < firsts; i++)
          squares +=
              weights[s * firsts + i] * VECTOR_AT(z + (i + 1) * plane + at) * VECTOR_AT(z + (i + 1) * plane + at);
        VECTOR_AT(y + in) = f1 * VECTOR_AT(z + in) + f2 * squares;
        if (!dy) continue;
        by_f2 += VECTOR_AT(z + in) * VECTOR_AT(dy + in);
        by_f3 += squares * VECTOR_AT(dy + in);
        VECTOR_AT(dy + in) *= f1;
      }
      if (dy && firsts == 0) VECTOR_AT(dy + at) *= f1;
      if (dy && firsts > 0)
        VECTOR_AT(dy + at) = f1 * VECTOR_AT(dy + at) + f2 * by_f2 + VECTOR_AT(f + 3 * plane + at) * by_f3;
    }
  }
}

ALWAYS_INLINE void activate(const Tile *tile, const ChainLayer *layer, real *y, real *dy) {
  const Chain *chain = tile->chain;
  const real *z = tile->saved + layer->saved_at;
  Derivative f = chain->activation;
  int64_t plane = tile->count * layer->width, firsts = chain->firsts, seconds = chain->channels - 1 - firsts;
  if (chain->channels == 1 && !dy) {
    chain->map->unary[f.function](y, z, plane, f.argument, 0);
    return;
  }
  chain->map->derivatives[f.function](tile->derivatives, z, plane, f.argument);
  if (chain->channels == 1)
    activate_with(tile, z, layer->width, y, dy, 0, 0);
  else if (firsts == 3 && seconds == 1)  // a Laplacian in space, unrolled
    activate_with(tile, z, layer->width, y, dy, 3, 1);
  else
    activate_with(tile, z, layer->width, y, dy, firsts, seconds);
}

// Saved values come from main memory, so each product fetches those that the next layer needs.
static int64_t saved_bytes(const Tile *tile) { return tile->rows * tile->chain->widest * (int64_t)sizeof(real); }

static void forward(const void *context, int64_t begin, int64_t end) {
  const Chain *chain = context;
  for (int64_t number = begin; number < end; number++) {
    Tile tile = tile_of(chain, number);
    real *h = tile.jets[0], *z = NULL;
    copy_rows(&tile, h, (real *)chain->x, chain->layers[0].inputs, chain->channels, false);
    for (const ChainLayer *layer = chain->layers; layer < chain->layers + chain->layer_count; layer++) {
      z = tile.saved + layer->saved_at;
      chain->product->multiply(&(SmallProduct){
          tile.rows, layer->width, layer->inputs, h, grouped(layer->inputs), 1, layer->weight, layer->width, z,
          layer->width, false, z + tile.rows * layer->width, saved_bytes(&tile), layer->width - layer->outputs});
      for (int64_t point = 0; point < tile.count; point++) {
        const real *restrict bias = (const real *)layer->bias + (tile.first + point) * layer->bias_stride;
        real *restrict values = z + point * layer->width;
        for (int64_t i = 0, outputs = layer->outputs; i < outputs; i++) values[i] += bias[i];
      }
      if (chain->ends_activated || layer + 1 < chain->layers + chain->layer_count) activate(&tile, layer, h, NULL);
    }
    copy_rows(&tile, chain->ends_activated ? h : z, chain->y, chain->layers[chain->layer_count - 1].outputs,
              chain->channels, true);
  }
}

static void backward(const void *context, int64_t begin, int64_t end) {
  const Chain *chain = context;
  const ChainLayer *last_activated = chain->layers + max_i64(chain->layer_count - 2, 0);
  real *gradients = (real *)chain->gradients + thread_number() * chain->gradients_size;
  for (int64_t number = begin; number < end; number++) {
    Tile tile = tile_of(chain, number);
    const ChainLayer *layer = chain->layers + chain->layer_count - 1;
    real *h = tile.jets[0], *dz = tile.jets[1], *dh = tile.jets[2];
    copy_rows(&tile, dz, chain->y, layer->outputs, chain->channels, false);
    if (chain->ends_activated) activate(&tile, layer, h, dz);
    for (int left = chain->layer_count; left > 0; left--) {
      layer = chain->layers + left - 1;
      int64_t in_width = grouped(layer->inputs), width = layer->width;
      if (left > 1 || chain->x_gradient)
        chain->product->multiply(&(SmallProduct){tile.rows, in_width, layer->outputs, dz, width, 1, layer->weight,
                                                 in_width, dh, in_width, .zero_columns = in_width - layer->inputs});
      if (left > 1)
        activate(&tile, layer - 1, h, dh);
      else
        copy_rows(&tile, h, (real *)chain->x, layer->inputs, chain->channels, false);
      const real *next =
          left > 2 ? tile.saved + layer[-2].saved_at : tile.saved + chain->saved_size + last_activated->saved_at;
      real *of_weight = gradients + layer->gradient_at, *of_bias = of_weight + layer->inputs * width;
      chain->product->multiply(&(SmallProduct){layer->inputs, width, tile.rows, h, 1, in_width, dz, width, of_weight,
                                               width, true, next, saved_bytes(&tile), width - layer->outputs});
      chain->product->multiply(
          &(SmallProduct){1, width, tile.count, &(real){1}, 0, 0, dz, width, of_bias, width, true});
      if (left == 1 && chain->bias_gradient) copy_rows(&tile, dz, chain->bias_gradient, layer->outputs, 1, true);
      real *used = dz;
      dz = dh;
      dh = used;
    }
    if (chain->x_gradient) copy_rows(&tile, dz, chain->x_gradient, layer->inputs, chain->channels, true);
  }
}

DEFINE_KERNELS(ChainKernels, chain_kernels) = {forward, backward};
