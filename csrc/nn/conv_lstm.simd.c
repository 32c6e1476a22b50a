#include "nn/conv_lstm.h"

#include "base/threads.h"
#include "kernel/vector.h"

// `pixel` counts within one step's images, and `in_sequence` within those of all steps.
typedef struct {
  int64_t pixel, in_sequence, pixels, values;
} Tile;

static Tile tile_at(const LstmJob *job, int64_t number) {
  int64_t image = number / job->tiles_per_image, first = number % job->tiles_per_image * job->tile_pixels;
  int64_t pixels = min_i64(job->tile_pixels, job->pixels - first);
  return (Tile){image * job->pixels + first, (image * job->steps + job->step) * job->pixels + first, pixels,
                pixels * job->width};
}

// Copies, or adds, `rows` runs of `count` values. They are too short for memcpy to pay.
ALWAYS_INLINE void move_runs(real *to, int64_t to_row, const real *from, int64_t from_row, int64_t rows, int64_t count,
                             bool add) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    for (int64_t row = 0; row < rows; row++) {
      Vector value = VECTOR_AT(from + row * from_row + i);
      if (add) value += VECTOR_AT(to + row * to_row + i);
      VECTOR_AT(to + row * to_row + i) = value;
    }
  }
  for (; i < count; i++)
    for (int64_t row = 0; row < rows; row++)
      to[row * to_row + i] = add ? to[row * to_row + i] + from[row * from_row + i] : from[row * from_row + i];
}

static void join(const void *context, int64_t begin, int64_t end) {
  const LstmJob *job = context;
  const int64_t inputs = job->inputs, width = job->width;
  for (int64_t number = begin; number < end; number++) {
    Tile tile = tile_at(job, number);
    real *joined = (real *)job->joined + tile.pixel * job->joined_width;
    move_runs(joined, job->joined_width, (const real *)job->frames + tile.in_sequence * inputs, inputs, tile.pixels,
              inputs, false);
    if (job->step > 0)
      move_runs(joined + inputs, job->joined_width, (real *)job->hidden + (tile.in_sequence - job->pixels) * width,
                width, tile.pixels, width, false);
    for (int64_t pixel = 0; job->step == 0 && pixel < tile.pixels; pixel++)
      for (int64_t c = 0; c < width; c++) joined[pixel * job->joined_width + inputs + c] = 0;
  }
}

static real *planes_of(const LstmJob *job, void *saved, Tile tile) {
  return saved ? (real *)saved + tile.pixel * job->width * SAVED_COUNT : NULL;
}

static real *own_work(const LstmJob *job) {
  return (real *)job->work + thread_number() * job->tile_pixels * job->width * GATE_COUNT;
}

static void advance(const void *context, int64_t begin, int64_t end) {
  const LstmJob *job = context;
  const int64_t width = job->width;
  real *work = own_work(job);
  for (int64_t number = begin; number < end; number++) {
    Tile tile = tile_at(job, number);
    const int64_t count = tile.values;
    real *saved = planes_of(job, job->saved, tile), *before = planes_of(job, job->saved_before, tile);
    for (int64_t gate = 0; gate < GATE_COUNT; gate++) {
      move_runs(work, width, (real *)job->gates + (tile.pixel * GATE_COUNT + gate) * width, GATE_COUNT * width,
                tile.pixels, width, false);
      job->map->unary[gate == GATE_CANDIDATE ? UNARY_tanh : UNARY_sigmoid](saved + gate * count, work, count, 0, 0);
    }
    real *restrict cell = saved + SAVED_CELL * count, *restrict hidden = (real *)job->hidden + tile.in_sequence * width;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) cell[i] = saved[GATE_ENTER * count + i] * saved[GATE_CANDIDATE * count + i];
    if (before)
      for (int64_t i = 0; i < count; i++) cell[i] += saved[GATE_FORGET * count + i] * before[SAVED_CELL * count + i];
    job->map->unary[UNARY_tanh](hidden, cell, count, 0, 0);
    for (int64_t i = 0; i < count; i++) hidden[i] *= saved[GATE_LEAVE * count + i];
  }
}

static void retreat(const void *context, int64_t begin, int64_t end) {
  const LstmJob *job = context;
  const int64_t width = job->width;
  real *work = own_work(job);
  for (int64_t number = begin; number < end; number++) {
    Tile tile = tile_at(job, number);
    const int64_t count = tile.values;
    const real *saved = planes_of(job, job->saved, tile), *before = planes_of(job, job->saved_before, tile);
    real *of_cell = (real *)job->cell_gradient + tile.pixel * width;

    // Three of the planes first hold what their gradients are made from.
    real *squashed = work + GATE_ENTER * count, *old_cell = work + GATE_FORGET * count;
    real *of_hidden = work + GATE_LEAVE * count;
    job->map->unary[UNARY_tanh](squashed, saved + SAVED_CELL * count, count, 0, 0);
    for (int64_t i = 0; i < count; i++) old_cell[i] = before ? before[SAVED_CELL * count + i] : 0;
    move_runs(of_hidden, width, (const real *)job->hidden_gradient + tile.in_sequence * width, width, tile.pixels,
              width, false);
    if (job->carried)
      move_runs(of_hidden, width, (const real *)job->carried + tile.pixel * job->carried_width, job->carried_width,
                tile.pixels, width, true);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      real enter = saved[GATE_ENTER * count + i], forget = saved[GATE_FORGET * count + i];
      real candidate = saved[GATE_CANDIDATE * count + i], leave = saved[GATE_LEAVE * count + i];
      real total = of_cell[i] + of_hidden[i] * leave * (1 - squashed[i] * squashed[i]);
      work[GATE_LEAVE * count + i] = of_hidden[i] * squashed[i] * leave * (1 - leave);
      work[GATE_ENTER * count + i] = total * candidate * enter * (1 - enter);
      work[GATE_FORGET * count + i] = total * old_cell[i] * forget * (1 - forget);
      work[GATE_CANDIDATE * count + i] = total * enter * (1 - candidate * candidate);
      of_cell[i] = total * forget;
    }
    real *gates = (real *)job->gates + tile.pixel * GATE_COUNT * width;
    for (int64_t gate = 0; gate < GATE_COUNT; gate++)
      move_runs(gates + gate * width, GATE_COUNT * width, work + gate * count, width, tile.pixels, width, false);
    real *restrict sums = (real *)job->bias_gradient + number * GATE_COUNT * width;
    for (int64_t pixel = 0; pixel < tile.pixels; pixel++)
      move_runs(sums, 0, gates + pixel * GATE_COUNT * width, 0, 1, GATE_COUNT * width, true);
  }
}

DEFINE_KERNELS(LstmKernels, lstm_kernels) = {join, advance, retreat};
