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

static void multiply(const SmallProduct *product) {
  const SmallProduct p = *product;  // a copy, which the stores cannot alias
  int64_t passes = (p.rows / TALLEST + 1) * ((p.columns / LANES + WIDEST - 1) / WIDEST) * p.depth;
  Fetch fetch = p.upcoming ? (Fetch){p.upcoming, p.upcoming_bytes / passes + 1} : (Fetch){p.b, 0};
  for (int64_t done = 0, total = p.columns / LANES, vectors; done < total; done += vectors) {
    vectors = total - done == 5 && WIDEST == 4 ? 3 : total - done < WIDEST ? total - done : WIDEST;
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
