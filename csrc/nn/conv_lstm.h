// A convolutional LSTM over a whole sequence, as one operation. Each step is one convolution and one pass for the
// gates.
#pragma once

#include "autodiff/op.h"
#include "kernel/map.h"

extern const Op LSTM_OPS[];

// A step saves these for each tile of pixels, one after another. The gates are in the weight's order, and activated.
enum { GATE_ENTER, GATE_FORGET, GATE_CANDIDATE, GATE_LEAVE, GATE_COUNT, SAVED_CELL = GATE_COUNT, SAVED_COUNT };

typedef struct {
  int64_t steps, pixels, inputs, width;  // `pixels` in one image, `width` channels of state
  int64_t joined_width;                  // the inputs, the state, and then any zeros
  int64_t tile_pixels, tiles_per_image;
  int64_t step;
  const void *frames;  // {n, steps, pixels, inputs}
  void *hidden;        // {n, steps, pixels, width}
  void *joined;        // {n, pixels, joined_width}
  void *gates;         // {n, pixels, GATE_COUNT, width}: before their activations, or the gradient of that
  void *saved, *saved_before;
  void *work;  // one tile's GATE_COUNT planes for each thread
  const MapKernels *map;

  const void *hidden_gradient;  // like `hidden`
  const void *carried;          // the next step's gradient of this hidden state; NULL at the last
  int64_t carried_width;
  void *cell_gradient;  // {n, pixels, width}
  void *bias_gradient;  // {tiles, GATE_COUNT, width}
} LstmJob;

typedef struct {
  void (*join)(const void *job, int64_t first_tile, int64_t end_tile);
  void (*advance)(const void *job, int64_t first_tile, int64_t end_tile);
  void (*retreat)(const void *job, int64_t first_tile, int64_t end_tile);
} LstmKernels;
DECLARE_KERNELS(LstmKernels, lstm_kernels);
