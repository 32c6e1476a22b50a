// The transforms use the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2016).
#include "kernel/winograd.h"

#include "base/threads.h"
#include "kernel/small_product.h"
#include "kernel/vector.h"

enum { MINUS_ONE = 2 };  // the point at which a row of doubled pixels vanishes

// Each transforms one line of a patch in place; its values are `s` apart.
ALWAYS_INLINE void input_line(Vector *v, int64_t s) {
  Vector a = v[4 * s] - 4 * v[2 * s], b = v[3 * s] - 4 * v[s], c = v[4 * s] - v[2 * s], d = v[3 * s] - v[s];
  v[0] = 4 * (v[0] - v[2 * s]) + c;
  v[5 * s] = v[5 * s] - v[3 * s] - 4 * d;
  v[s] = a + b;
  v[2 * s] = a - b;
  v[3 * s] = c + 2 * d;
  v[4 * s] = c - 2 * d;
}

ALWAYS_INLINE void output_line(Vector *v, int64_t s) {
  Vector a = v[s] + v[2 * s], b = v[s] - v[2 * s], c = v[3 * s] + v[4 * s], d = v[3 * s] - v[4 * s];
  v[0] += a + c;
  v[s] = b + 2 * d;
  v[2 * s] = a + 4 * c;
  v[3 * s] = b + 8 * d + v[5 * s];
}

ALWAYS_INLINE void output_adjoint_line(Vector *v, int64_t s) {
  Vector a = v[0] + v[2 * s], b = v[s] + v[3 * s], c = v[0] + 4 * v[2 * s], d = 2 * v[s] + 8 * v[3 * s];
  v[5 * s] = v[3 * s];
  v[s] = a + b;
  v[2 * s] = a - b;
  v[3 * s] = c + d;
  v[4 * s] = c - d;
}

ALWAYS_INLINE void weight_line(Vector *v, int64_t s) {
  Vector a = v[0] + v[2 * s], b = v[s], c = v[0] + 4 * v[2 * s];
  v[5 * s] = v[2 * s];
  v[0] /= 4;
  v[s] = (a + b) * (real)(-1.0 / 6);
  v[2 * s] = (a - b) * (real)(-1.0 / 6);
  v[3 * s] = (c + 2 * b) * (real)(1.0 / 24);
  v[4 * s] = (c - 2 * b) * (real)(1.0 / 24);
}

ALWAYS_INLINE void weight_adjoint_line(Vector *v, int64_t s) {
  Vector a = (v[s] + v[2 * s]) * (real)(-1.0 / 6), b = (v[s] - v[2 * s]) * (real)(-1.0 / 6);
  Vector c = (v[3 * s] + v[4 * s]) * (real)(1.0 / 24), d = (v[3 * s] - v[4 * s]) * (real)(1.0 / 12);
  v[0] = v[0] / 4 + a + c;
  v[s] = b + d;
  v[2 * s] = a + 4 * c + v[5 * s];
}

// Down the first `from` columns, and then along the first `to` rows.
#define TRANSFORM(line, patch, from, to)                                         \
  do {                                                                           \
    UNROLLED for (int64_t i = 0; i < (from); i++) line(patch + i, PATCH_SIDE);   \
    UNROLLED for (int64_t i = 0; i < (to); i++) line(patch + i * PATCH_SIDE, 1); \
  } while (0)

ALWAYS_INLINE bool is_skipped(int64_t point, bool sparse) {
  return sparse && (point / PATCH_SIDE == MINUS_ONE || point % PATCH_SIDE == MINUS_ONE);
}

// A square of pixels: the offset of each row and column in the stored images, or -1 outside them.
typedef struct {
  int64_t row[PATCH_SIDE], column[PATCH_SIDE];
  bool inside;
} Square;

ALWAYS_INLINE Square square_of(const WinogradJob *job, const WinogradImages *images, int64_t tile, int side) {
  int64_t band = tile / job->tiles_across, image = band / job->tiles_down, shift = images->halved;
  int64_t top = (band - image * job->tiles_down) * TILE_SIDE - (side == PATCH_SIDE ? job->padding[0] : 0);
  int64_t left = (tile - band * job->tiles_across) * TILE_SIDE - (side == PATCH_SIDE ? job->padding[1] : 0);
  int64_t row_length = (images->columns >> shift) * images->channels, first_row = image * (images->rows >> shift);
  Square square = {.inside = top >= 0 && left >= 0 && top + side <= images->rows && left + side <= images->columns};
  for (int64_t i = 0; i < side; i++) {
    square.row[i] = top + i >= 0 && top + i < images->rows ? (first_row + ((top + i) >> shift)) * row_length : -1;
    square.column[i] = left + i >= 0 && left + i < images->columns ? ((left + i) >> shift) * images->channels : -1;
  }
  return square;
}

// Transforms the input patches, or with `side` = TILE_SIDE the output's gradient, of `count` tiles.
ALWAYS_INLINE void gather(const WinogradJob *job, int side, int64_t first, int64_t count, real *points, bool sparse) {
  const WinogradImages *images = side == PATCH_SIDE ? &job->in : &job->out;
  const int64_t channels = images->channels, stride = side == PATCH_SIDE ? job->in_stride : job->out_stride;
  for (int64_t tile = 0; tile < count; tile++) {
    const Square square = square_of(job, images, first + tile, side);
    for (int64_t channel = 0; channel < channels; channel += LANES) {
      const real *data = (const real *)images->data + channel;
      Vector patch[POINTS];
      if (square.inside) {
        UNROLLED for (int i = 0; i < side * side; i++) patch[i / side * PATCH_SIDE + i % side] =
            VECTOR_AT(data + square.row[i / side] + square.column[i % side]);
      } else {
        UNROLLED for (int i = 0; i < side * side; i++) {
          int64_t row = square.row[i / side], column = square.column[i % side];
          patch[i / side * PATCH_SIDE + i % side] = (row | column) < 0 ? (Vector){0} : VECTOR_AT(data + row + column);
        }
      }
      if (side == PATCH_SIDE)
        TRANSFORM(input_line, patch, PATCH_SIDE, PATCH_SIDE);
      else
        TRANSFORM(output_adjoint_line, patch, TILE_SIDE, PATCH_SIDE);
      real *to = points + tile * channels + channel;
      UNROLLED for (int64_t point = 0; point < POINTS; point++, to += stride) if (!is_skipped(point, sparse))
          VECTOR_AT(to) = patch[point];
    }
  }
}

ALWAYS_INLINE void scatter(const WinogradJob *job, int64_t first, int64_t count, const real *points, bool sparse) {
  const int64_t channels = job->out.channels, stride = job->out_stride;
  const bool halved = job->out.halved;
  for (int64_t tile = 0; tile < count; tile++) {
    const Square square = square_of(job, &job->out, first + tile, TILE_SIDE);
    for (int64_t channel = 0; channel < channels; channel += LANES) {
      Vector patch[POINTS], bias = job->bias ? VECTOR_AT((const real *)job->bias + channel) : (Vector){0};
      const real *from = points + tile * channels + channel;
      UNROLLED for (int64_t point = 0; point < POINTS; point++, from += stride) patch[point] =
          is_skipped(point, sparse) ? (Vector){0} : VECTOR_AT(from);
      TRANSFORM(output_line, patch, PATCH_SIDE, TILE_SIDE);
      real *data = (real *)job->out.data + channel;
      UNROLLED for (int64_t i = 0; i < (int64_t)TILE_SIDE * TILE_SIDE; i++) {
        int64_t down = i / TILE_SIDE, across = i % TILE_SIDE, row = square.row[down], column = square.column[across];
        const Vector *own = patch + down * PATCH_SIDE + across;
        if (!(sparse && halved) && (row | column) >= 0) VECTOR_AT(data + row + column) = own[0] + bias;
        if (sparse && halved && (down | across) % 2 == 0 && (row | column) >= 0)
          VECTOR_AT(data + row + column) = own[0] + own[1] + own[PATCH_SIDE] + own[PATCH_SIDE + 1];
      }
    }
  }
}

// The products leave the memory idle, so each fetches a share of the pixels that the next block will read or write.
// Tiles follow the images' rows, so those pixels lie about as far into the images as the tiles, plus one band.
ALWAYS_INLINE void fetch_ahead(SmallProduct *product, const WinogradJob *job, int64_t next_tile, int64_t point) {
  const int64_t for_input = job->input_fetches, shares = point < for_input ? for_input : POINTS - for_input;
  const WinogradImages *images = point < for_input ? &job->in : &job->out;
  int64_t share = point < for_input ? point : point - for_input;
  product->upcoming_bytes = (int64_t)(images->tile_bytes * (double)job->block) / shares;
  int64_t start = (int64_t)(images->tile_bytes * (double)(next_tile + job->lead)) + share * product->upcoming_bytes;
  if (next_tile + job->lead + job->block <= job->tile_count) product->upcoming = (const char *)images->data + start;
}

ALWAYS_INLINE void run_blocks(const WinogradJob *job, int64_t begin, int64_t end, bool for_weights, bool sparse) {
  void (*multiply)(const SmallProduct *) = KERNELS(product_kernels, SIMD_BITS == 32 ? F32 : F64)->multiply;
  const int64_t ins = job->in.channels, outs = job->out.channels;
  real *inputs = (real *)job->work + (job->in_stride + job->out_stride) * POINTS * thread_number();
  real *outputs = inputs + POINTS * job->in_stride;
  for (int64_t block = begin; block < end; block++) {
    int64_t first = block * job->block, count = min_i64(job->block, job->tile_count - first);
    gather(job, PATCH_SIDE, first, count, inputs, sparse);
    if (for_weights) gather(job, TILE_SIDE, first, count, outputs, sparse);
    for (int64_t point = 0; point < POINTS; point++) {
      if (is_skipped(point, sparse)) continue;
      real *in = inputs + point * job->in_stride, *out = outputs + point * job->out_stride;
      real *weights = (real *)job->weights + ((for_weights ? thread_number() * POINTS : 0) + point) * ins * outs;
      SmallProduct product = for_weights
                                 ? (SmallProduct){ins, outs, count, in, 1, ins, out, outs, weights, outs, true}
                                 : (SmallProduct){count, outs, ins, in, ins, 1, weights, outs, out, outs, false};
      fetch_ahead(&product, job, first + count, point);
      multiply(&product);
    }
    if (!for_weights) scatter(job, first, count, outputs, sparse);
  }
}

ALWAYS_INLINE void run_job(const WinogradJob *job, int64_t begin, int64_t end, bool for_weights) {
  if (job->in.halved || job->out.halved)
    run_blocks(job, begin, end, for_weights, true);
  else
    run_blocks(job, begin, end, for_weights, false);
}

static void convolve(const void *job, int64_t begin, int64_t end) { run_job(job, begin, end, false); }
static void weight_gradient(const void *job, int64_t begin, int64_t end) { run_job(job, begin, end, true); }

static void to_points(const void *context, int64_t begin, int64_t end) {
  const WinogradWeights *w = context;
  for (int64_t at = begin * COLUMN_GROUP; at < end * COLUMN_GROUP; at += LANES) {
    Vector patch[POINTS];
    for (int64_t i = 0; i < 9; i++) patch[i / 3 * PATCH_SIDE + i % 3] = VECTOR_AT((real *)w->plain + i * w->count + at);
    TRANSFORM(weight_line, patch, 3, PATCH_SIDE);
    for (int64_t point = 0; point < POINTS; point++)
      VECTOR_AT((real *)w->points + point * w->count + at) = patch[point];
  }
}

static void from_points(const void *context, int64_t begin, int64_t end) {
  const WinogradWeights *w = context;
  for (int64_t at = begin * COLUMN_GROUP; at < end * COLUMN_GROUP; at += LANES) {
    Vector patch[POINTS] = {0};
    for (int64_t i = 0; i < (int64_t)w->copies * POINTS; i++)
      patch[i % POINTS] += VECTOR_AT((real *)w->points + i * w->count + at);
    TRANSFORM(weight_adjoint_line, patch, PATCH_SIDE, 3);
    for (int64_t i = 0; i < 9; i++) VECTOR_AT((real *)w->plain + i * w->count + at) = patch[i / 3 * PATCH_SIDE + i % 3];
  }
}

DEFINE_KERNELS(WinogradKernels, winograd_kernels) = {convolve, weight_gradient, to_points, from_points};
