#include "kernel/small_product.h"

#include "kernel/vector.h"

// A tile of sums stays in registers: 24 of AVX-512's 32, or 12 of 16.
enum { WIDEST = VECTOR_BYTES == 64 ? 4 : 2, TALLEST = VECTOR_BYTES == 64 ? 8 : 6 };

typedef struct {
  const char *next;
  int64_t step;
} Fetch;

ALWAYS_INLINE void multiply_tile(const SmallProduct *p, Fetch *fetch, int64_t row, int64_t column, int rows,
                                 int64_t vectors) {
  const int64_t a_row = p->a_row, a_step = p->a_step, b_row = p->b_row, out_row = p->out_row;
  const real *a = (const real *)p->a + row * a_row, *b = (const real *)p->b + column;
  real *out = (real *)p->out + row * out_row + column;
  Vector sums[TALLEST][WIDEST];
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[i][v] =
        p->add ? VECTOR_AT(out + i * out_row + v * LANES) : (Vector){0};
  }
  for (int64_t left = p->depth; left > 0; left--, a += a_step, b += b_row, fetch->next += fetch->step) {
    __builtin_prefetch(fetch->next, 0, 2);
    UNROLLED for (int i = 0; i < rows; i++) {
      UNROLLED for (int64_t v = 0; v < vectors; v++) sums[i][v] += a[i * a_row] * VECTOR_AT(b + v * LANES);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) VECTOR_AT(out + i * out_row + v * LANES) = sums[i][v];
  }
}

ALWAYS_INLINE void multiply_columns(const SmallProduct *p, Fetch *fetch, int64_t column, int vectors) {
  const int rows = vectors > 2 ? 6 : TALLEST;
  int64_t row = 0;
  for (; row + rows <= p->rows; row += rows) multiply_tile(p, fetch, row, column, rows, vectors);
  for (; row + 4 <= p->rows; row += 4) multiply_tile(p, fetch, row, column, 4, vectors);
  for (; row + 2 <= p->rows; row += 2) multiply_tile(p, fetch, row, column, 2, vectors);
  if (row < p->rows) multiply_tile(p, fetch, row, column, 1, vectors);
}

#if defined(__AVX512F__) && SIMD_BITS == 32
#include <immintrin.h>

// A width such as 100 leaves only four columns for its last vector. These two fill the vector in other ways.
enum { STUB = 4, DEEPEST_STUB = 256 };

// For a transposed `a`: a vector holds 16 rows of one column.
ALWAYS_INLINE void add_stub_by_rows(const SmallProduct *p, int64_t column, int64_t row, int vectors) {
  const real *a = (const real *)p->a + row, *b = (const real *)p->b + column;
  Vector sums[2][STUB] = {0};
  for (int64_t left = p->depth; left > 0; left--, a += p->a_step, b += p->b_row) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      UNROLLED for (int j = 0; j < STUB; j++) sums[v][j] += b[j] * VECTOR_AT(a + v * LANES);
    }
  }
  real *out = (real *)p->out + row * p->out_row + column;
  for (int64_t i = 0; i < (int64_t)vectors * LANES && row + i < p->rows; i++)
    for (int j = 0; j < STUB; j++) out[i * p->out_row + j] += sums[i / LANES][j][i % LANES];
}

// For a plain `a`: a vector holds four steps of the depth for each column.
ALWAYS_INLINE void set_stub_by_depth(const SmallProduct *p, int64_t column) {
  Vector packed[DEEPEST_STUB / STUB];
  for (int64_t k = 0; k < p->depth; k++)
    for (int64_t j = 0; j < STUB; j++)
      packed[k / STUB][j * STUB + k % STUB] = ((const real *)p->b)[k * p->b_row + column + j];
  for (int64_t row = 0; row < p->rows; row += TALLEST) {
    const real *a = (const real *)p->a + row * p->a_row;
    Vector sums[TALLEST] = {0};
    for (int64_t k = 0; k < p->depth; k += STUB) {
      UNROLLED for (int i = 0; i < TALLEST; i++) sums[i] +=
          _mm512_broadcast_f32x4(_mm_loadu_ps(a + i * p->a_row + k)) * packed[k / STUB];
    }
    UNROLLED for (int i = 0; i < TALLEST; i++) {
      Vector pairs = sums[i] + _mm512_permute_ps(sums[i], 0xB1), totals = pairs + _mm512_permute_ps(pairs, 0x4E);
      VECTOR_AT((real *)p->out + (row + i) * p->out_row + column) = _mm512_maskz_compress_ps(0x1111, totals);
    }
  }
}

// Returns the columns that are left to do.
ALWAYS_INLINE int64_t multiply_stub(const SmallProduct *p) {
  int64_t column = p->columns - LANES, row = 0;
  if (p->zero_columns < LANES - STUB) return p->columns;
  if (p->add && p->a_row == 1) {
    for (; row + LANES < p->rows; row += 2 * (int64_t)LANES) add_stub_by_rows(p, column, row, 2);
    if (row < p->rows) add_stub_by_rows(p, column, row, 1);
    return column;
  }
  if (p->add || p->a_step != 1 || p->rows % TALLEST || p->depth % STUB || p->depth > DEEPEST_STUB) return p->columns;
  set_stub_by_depth(p, column);
  return column;
}
#else
ALWAYS_INLINE int64_t multiply_stub(const SmallProduct *p) { return p->columns; }
#endif

static void multiply(const SmallProduct *product) {
  SmallProduct p = *product;  // a copy, which the stores cannot alias
  p.columns = multiply_stub(&p);
  if (p.columns == 0) return;
  int64_t passes = (p.rows / TALLEST + 1) * ((p.columns / LANES + WIDEST - 1) / WIDEST) * p.depth;
  Fetch fetch = p.upcoming ? (Fetch){p.upcoming, p.upcoming_bytes / passes + 1} : (Fetch){p.b, 0};
  for (int64_t done = 0, total = p.columns / LANES, vectors; done < total; done += vectors) {
    vectors = (total - done == 5 || total - done == 6) && WIDEST == 4 ? 3
              : total - done < WIDEST                                 ? total - done
                                                                      : WIDEST;
    if (vectors == WIDEST)
      multiply_columns(&p, &fetch, done * LANES, WIDEST);
    else if (vectors == 1)
      multiply_columns(&p, &fetch, done * LANES, 1);
    else if (vectors == 2)
      multiply_columns(&p, &fetch, done * LANES, 2);
    else
      multiply_columns(&p, &fetch, done * LANES, WIDEST - 1);
  }
}

DEFINE_KERNELS(ProductKernels, product_kernels) = {multiply};
