#include "sim/front.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"

#if defined(__AVX512F__)
enum { LANES = 8, TILE_VECTORS = 4, TILE_ROWS = 4 };
#elif defined(__AVX2__)
enum { LANES = 4, TILE_VECTORS = 2, TILE_ROWS = 4 };
#else
enum { LANES = 2, TILE_VECTORS = 2, TILE_ROWS = 4 };
#endif
// Threads meet after every panel. On a busy machine that costs milliseconds, so only long fronts are split.
enum { TILE_COLUMNS = LANES * TILE_VECTORS, PARALLEL_SLOTS = 2048, BAND_ROWS = 32 };
typedef double Vector __attribute__((vector_size(LANES * sizeof(double)), may_alias));

static inline int64_t padded(const Front *front) { return ceil_div(front->used, SLOT_GROUP) * SLOT_GROUP; }

// Adds leftᵀ right to one tile. The rows of all three are `stride` apart, or `left_step` and `left_row` for the left.
// With dsyrk from OpenBLAS 0.3.21 in place of this tile, a fill took 1.2 times as long at 5,000 nodes and twice as
// long at 200,000, on a Zen 5 for which that version has only AVX2 kernels.
static inline __attribute__((always_inline)) void add_to_tile(double *corner, int64_t stride, int64_t depth,
                                                              const double *left, int64_t left_step, int64_t left_row,
                                                              const double *right) {
  Vector tile[TILE_ROWS][TILE_VECTORS];
#pragma GCC unroll 16
  for (int64_t i = 0; i < (int64_t)TILE_ROWS * TILE_VECTORS; i++)
    tile[i / TILE_VECTORS][i % TILE_VECTORS] = ((Vector *)(corner + i / TILE_VECTORS * stride))[i % TILE_VECTORS];
  for (const double *end = right + depth * stride; right < end; right += stride, left += left_step) {
#pragma GCC unroll 16
    for (int64_t i = 0; i < (int64_t)TILE_ROWS * TILE_VECTORS; i++)
      tile[i / TILE_VECTORS][i % TILE_VECTORS] +=
          left[i / TILE_VECTORS * left_row] * ((const Vector *)right)[i % TILE_VECTORS];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < (int64_t)TILE_ROWS * TILE_VECTORS; i++)
    ((Vector *)(corner + i / TILE_VECTORS * stride))[i % TILE_VECTORS] = tile[i / TILE_VECTORS][i % TILE_VECTORS];
}

// The tile also writes above the diagonal, where nothing is read.
static inline void update_rows(const Front *front, int64_t row) {
  const double *panel = front_vector(front, front->first_panel);
  int64_t stride = front->stride;
  for (int64_t column = 0; column < row + TILE_ROWS; column += TILE_COLUMNS)
    add_to_tile(front->matrix + row * stride + column, stride, front->depth, panel + row, stride, 1, panel + column);
}

// Each task takes a short row and a long one, so that equal shares of tasks are equal work.
static void update_row_pairs(const void *context, int64_t begin, int64_t end) {
  const Front *front = context;
  int64_t last = ceil_div(front->used, TILE_ROWS) - 1;
  for (int64_t band = begin; band < end; band++) update_rows(front, band * TILE_ROWS);
  for (int64_t band = max_i64(last + 1 - end, last / 2 + 1); band <= last - begin; band++)
    update_rows(front, band * TILE_ROWS);
}

static void apply_panel(Front *front) {
  int64_t pairs = ceil_div(front->used, 2 * (int64_t)TILE_ROWS);
  parallel_for(pairs, front->used < PARALLEL_SLOTS ? 0 : front->used, update_row_pairs, front);
}

static void add_pending(Front *front, int64_t slot) {
  const double *panel = front_vector(front, front->first_panel), *end = panel + front->pending * front->stride;
  for (int64_t first = 0; first < front->used; first += TILE_COLUMNS) {
    Vector *column = (Vector *)(front_vector(front, COLUMN) + first), sum[TILE_VECTORS];
    for (int i = 0; i < TILE_VECTORS; i++) sum[i] = column[i];
    for (const double *line = panel; line < end; line += front->stride)
      for (int i = 0; i < TILE_VECTORS; i++) sum[i] += line[slot] * ((const Vector *)(line + first))[i];
    for (int i = 0; i < TILE_VECTORS; i++) column[i] = sum[i];
  }
}

static inline double sum_of_lanes(Vector partial) {
  double total = 0;
  for (int lane = 0; lane < LANES; lane++) total += partial[lane];
  return total;
}

static double sum(const Front *front, const double *values) {
  Vector partial = {0};
  for (int64_t i = 0, count = padded(front) / LANES; i < count; i++) partial += ((const Vector *)values)[i];
  return sum_of_lanes(partial);
}

// The coupling between distant nodes decays exponentially, and would end as denormals, which are slow.
static void add_scaled(const Front *front, double *to, double keep, double factor, const double *values) {
  int64_t count = padded(front);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    double value = keep * to[i] + factor * values[i];
    to[i] = fabs(value) < 1e-140 ? 0 : value;
  }
}

// Positive doubles sort as their bits do, and an integer maximum vectorises without assuming away NaN.
static inline int64_t bits_of(double value) {
  union {
    double value;
    int64_t bits;
  } both = {value};
  return both.bits;
}

static int64_t first_to_fill(Front *front, bool ramped) {
  const double *room = front_vector(front, ROOM), *flow = front_vector(front, FLOW),
               *slope = front_vector(front, FLOW_SLOPE);
  double *rate = front_vector(front, RATE);
  int64_t count = padded(front), first = count, fastest = 0;
  if (ramped) {  // the mean flow until room = flow t + slope t² / 2
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      double square = flow[i] * flow[i] + 2 * slope[i] * room[i];
      rate[i] = square >= 0 ? (flow[i] + sqrt(fabs(square))) / 2 : 0;
    }
    flow = rate;
  }
#pragma omp simd reduction(max : fastest)
  for (int64_t i = 0; i < count; i++) {
    double value = flow[i] / room[i];
    rate[i] = value = room[i] > 0 ? value : INFINITY;
    fastest = max_i64(fastest, bits_of(value));
  }
#pragma omp simd reduction(min : first)
  for (int64_t i = 0; i < count; i++) first = min_i64(first, bits_of(rate[i]) == fastest ? i : count);
  return fastest > 0 ? first : -1;
}

static inline __attribute__((always_inline)) void advance_slots(Front *front, double time, double duration,
                                                                bool ramped) {
  const double *half = front_vector(front, HALF_ROOM), *flow = front_vector(front, FLOW),
               *slope = front_vector(front, FLOW_SLOPE);
  double *room = front_vector(front, ROOM), *half_time = front_vector(front, HALF_TIME),
         *crossed = front_vector(front, CROSSED);
  int64_t count = padded(front);
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    double mean_flow = ramped ? flow[i] + slope[i] * duration / 2 : flow[i];
    double before = room[i], after = before - mean_flow * duration, to_half = before - half[i];
    double flow_to_half = ramped ? (flow[i] + sqrt(fabs(flow[i] * flow[i] + 2 * slope[i] * to_half))) / 2 : flow[i];
    double crossing = time + to_half / flow_to_half, known = half_time[i];
    bool crosses = (before > half[i]) & (after <= half[i]);
    half_time[i] = crosses ? crossing : known;
    crossed[i] = crosses ? 1 : 0;
    room[i] = after;
  }
}

static void advance(Front *front, double time, double duration, bool ramped) {
  if (ramped)
    advance_slots(front, time, duration, true);
  else
    advance_slots(front, time, duration, false);
}

// A band of the pairs' rows at a time, which streams through the cache and is used for the whole panel.
static void multiply_columns(const void *context, int64_t begin, int64_t end) {
  const ReverseFront *front = context;
  int64_t stride = front->stride;
  for (int64_t band = 0; band < front->used; band += BAND_ROWS)
    for (int64_t column = begin * TILE_COLUMNS; column < end * TILE_COLUMNS; column += TILE_COLUMNS)
      for (int64_t row = 0; row < REVERSE_PANEL; row += TILE_ROWS)
        add_to_tile(front->products + row * stride + column, stride, min_i64(BAND_ROWS, front->used - band),
                    front->shares + row * stride + band, 1, stride, front->pairs + band * stride + column);
}

static void reverse_multiply(ReverseFront *front) {
  memset(front->products, 0, (size_t)(REVERSE_PANEL * front->stride) * sizeof(double));
  parallel_for(ceil_div(front->used, TILE_COLUMNS), front->used < PARALLEL_SLOTS ? 0 : TILE_COLUMNS * front->used,
               multiply_columns, front);
}

static double reverse_dot(const ReverseFront *front, const double *a, const double *b) {
  Vector partial = {0};
  for (int64_t i = 0; i * LANES < front->used; i++) partial += ((const Vector *)a)[i] * ((const Vector *)b)[i];
  return sum_of_lanes(partial);
}

static void reverse_insert(ReverseFront *front, int64_t row, int64_t slot) {
  int64_t stride = front->stride, used = front->used;
  const double *values = front->products + row * stride;
  memcpy(front->pairs + slot * stride, values, (size_t)used * sizeof(double));
  for (int64_t other = 0; other < used; other++) front->pairs[other * stride + slot] = values[other];
  for (int64_t earlier = 0; earlier < row; earlier++) {
    double *products = front->products + earlier * stride, *shares = front->shares + earlier * stride;
    double share = shares[slot];
    Vector partial = {0};
    for (int64_t i = 0; i * LANES < used; i++) {
      partial += ((Vector *)shares)[i] * ((const Vector *)values)[i];
      ((Vector *)products)[i] += share * ((const Vector *)values)[i];
    }
    products[slot] = sum_of_lanes(partial);
  }
}

DEFINE_KERNELS(FrontKernels, front_kernels) = {apply_panel, add_pending,      sum,         add_scaled,    first_to_fill,
                                               advance,     reverse_multiply, reverse_dot, reverse_insert};
