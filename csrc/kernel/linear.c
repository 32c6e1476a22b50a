#include "kernel/linear.h"

#include <cblas.h>
#include <float.h>
#include <limits.h>
#include <math.h>

#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/onednn.h"
#include "tensor/view.h"

static void *matrix_at(const Matrix *matrix, DType dtype, int64_t row, int64_t column) {
  int64_t offset = matrix->transposed ? column * matrix->stride + row : row * matrix->stride + column;
  return (char *)matrix->data + offset * (int64_t)dtype_size(dtype);
}

// A band of the result along its longer side.
static void product_band_f64(const void *context, int64_t begin, int64_t end) {
  const Product *p = context;
  bool by_rows = p->rows >= p->columns;
  int64_t row = by_rows ? begin : 0, column = by_rows ? 0 : begin;
  if (min_i64(p->rows, p->columns) == 1) {  // dgemm would first copy the whole matrix
    const Matrix *matrix = by_rows ? &p->a : &p->b, *vector = by_rows ? &p->b : &p->a;
    bool across = matrix->transposed == by_rows;
    int length = (int)(end - begin), depth = (int)p->depth;
    cblas_dgemv(CblasRowMajor, across ? CblasTrans : CblasNoTrans, across ? depth : length, across ? length : depth, 1,
                matrix_at(matrix, F64, row, column), (int)matrix->stride, vector->data,
                vector->transposed == by_rows ? 1 : (int)vector->stride, p->keep, matrix_at(&p->out, F64, row, column),
                by_rows ? (int)p->out.stride : 1);
    return;
  }
  cblas_dgemm(CblasRowMajor, p->a.transposed ? CblasTrans : CblasNoTrans, p->b.transposed ? CblasTrans : CblasNoTrans,
              (int)(by_rows ? end - begin : p->rows), (int)(by_rows ? p->columns : end - begin), (int)p->depth, 1,
              matrix_at(&p->a, F64, row, 0), (int)p->a.stride, matrix_at(&p->b, F64, 0, column), (int)p->b.stride,
              p->keep, matrix_at(&p->out, F64, row, column), (int)p->out.stride);
}

bool kernel_product(const Product *p) {
  int64_t longer = max_i64(p->rows, p->columns), shorter = min_i64(p->rows, p->columns);
  if (max_i64(max_i64(longer, p->depth), max_i64(p->a.stride, p->b.stride)) > INT_MAX)
    return FAIL("a matrix may have at most %d rows or columns", INT_MAX);
  if (p->dtype == F32) return onednn_product(p);
  parallel_for(longer, ceil_div(shorter * p->depth, 16), product_band_f64, p);
  return true;
}

static int64_t rows_of(const Tensor *tensor) { return tensor->shape.at[tensor->shape.rank - 2]; }
static int64_t columns_of(const Tensor *tensor) { return tensor->shape.at[tensor->shape.rank - 1]; }

// The last two axes as BLAS takes them; the stride is 0 if it cannot.
static Matrix layout_of(const Tensor *tensor) {
  int64_t rows = rows_of(tensor), columns = columns_of(tensor);
  int64_t down = tensor->stride[tensor->shape.rank - 2], across = tensor->stride[tensor->shape.rank - 1];
  if ((across == 1 || columns == 1) && (down >= columns || rows == 1))
    return (Matrix){tensor->data, rows == 1 ? columns : down, false};
  if ((down == 1 || rows == 1) && (across >= rows || columns == 1))
    return (Matrix){tensor->data, columns == 1 ? rows : across, true};
  return (Matrix){0};
}

static Tensor *for_blas(Tensor *tensor, DType dtype) {
  return tensor && tensor->dtype == dtype && layout_of(tensor).stride ? tensor : kernel_clone(tensor, dtype);
}

// Matrix `number` of a batch whose shape is that of `like`.
static Matrix matrix_in_batch(const Tensor *tensor, const Tensor *like, int64_t number) {
  int64_t offset = 0;
  for (int axis = tensor->shape.rank - 3, other = like->shape.rank - 3; axis >= 0; axis--, other--) {
    if (tensor->shape.at[axis] > 1) offset += number % like->shape.at[other] * tensor->stride[axis];
    number /= like->shape.at[other];
  }
  Matrix matrix = layout_of(tensor);
  matrix.data = tensor_at(tensor, offset);
  return matrix;
}

static bool result_shape(const Tensor *a, const Tensor *b, int64_t rows, Shape *shape) {
  Shape other = b->shape;
  *shape = a->shape;
  shape->rank -= 2;
  other.rank -= 2;
  if (!shape_broadcast(shape, &other)) return false;
  shape->at[shape->rank++] = rows;
  shape->at[shape->rank++] = columns_of(b);
  return true;
}

typedef struct {
  Tensor *a, *b, *out;
  float keep;
} Batch;

static bool multiply_one(const void *context, int64_t number) {
  const Batch *batch = context;
  const Tensor *out = batch->out;
  return kernel_product(&(Product){out->dtype, rows_of(out), columns_of(out), rows_of(batch->b),
                                   matrix_in_batch(batch->a, out, number), matrix_in_batch(batch->b, out, number),
                                   matrix_in_batch(out, out, number), batch->keep});
}

Tensor *kernel_matmul(Tensor *a, Tensor *b, Tensor *bias) {
  if (!a || !b) return NULL;
  if (a->shape.rank < 2 || b->shape.rank < 2 || columns_of(a) != rows_of(b))
    return FAIL_NULL("cannot multiply shapes %s and %s", SHAPE_TEXT(a->shape), SHAPE_TEXT(b->shape));
  Shape shape;
  if (!result_shape(a, b, rows_of(a), &shape)) return NULL;
  DType dtype = tensor_real_type((Tensor *[]){a, b, bias}, 3);
  Tensor *out = columns_of(a) == 0 ? tensor_zeros(dtype, shape) : tensor_new(dtype, shape);
  if (!out || (bias && !kernel_copy(out, bias))) return NULL;
  if (tensor_count(out) == 0 || columns_of(a) == 0) return out;

  Batch batch = {a, b, out, bias ? 1 : 0};
  if (b->shape.rank == 2 && a->shape.rank > 2) {  // one tall product is faster than many short ones
    batch.a = kernel_reshape(a, SHAPE(tensor_count(a) / columns_of(a), columns_of(a)));
    batch.out = kernel_reshape(out, SHAPE(tensor_count(out) / columns_of(out), columns_of(out)));
  }
  batch.a = for_blas(batch.a, dtype);
  batch.b = for_blas(batch.b, dtype);
  if (!batch.a || !batch.b || !batch.out) return NULL;
  int64_t count = shape_product(&batch.out->shape, 0, batch.out->shape.rank - 2);
  return (count == 1 ? multiply_one(&batch, 0) : parallel_jobs(count, multiply_one, &batch)) ? out : NULL;
}

// LAPACK's Fortran interface, as OpenBLAS exports it; the last arguments are the lengths of the strings.
void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dgetrs_(const char *trans, const int *n, const int *nrhs, const double *a, const int *lda, const int *pivots,
             double *b, const int *ldb, int *info, size_t);
void dgels_(const char *trans, const int *m, const int *n, const int *nrhs, double *a, const int *lda, double *b,
            const int *ldb, double *work, const int *lwork, int *info, size_t);
void dtrcon_(const char *norm, const char *uplo, const char *diag, const int *n, const double *a, const int *lda,
             double *rcond, double *work, int *iwork, int *info, size_t, size_t, size_t);

// Divides `count` values, `stride` apart, by the largest magnitude among them, and returns that.
static double normalise(double *values, int64_t count, int64_t stride) {
  double largest = DBL_MIN;
  for (int64_t i = 0; i < count; i++) largest = fmax(largest, fabs(values[i * stride]));
  for (int64_t i = 0; i < count; i++) values[i * stride] /= largest;
  return largest;
}

// Both arrays are column-major, and the solution replaces the top of `b`. Scaling keeps a mix of units, such as
// pascals and square metres, from passing for a singular matrix.
static bool solve_columns(double *a, double *b, int rows, int columns, int sides) {
  int info = 0, work_size = 64 * (columns + sides), *integers = scratch_alloc(columns, sizeof(int));
  double *work = scratch_alloc(work_size, sizeof(double)), *scale = scratch_alloc(columns, sizeof(double));
  if (!integers || !work || !scale) return false;
  for (int64_t i = 0; i < (int64_t)rows * columns; i++)
    if (!isfinite(a[i])) return FAIL("the matrix holds %g", a[i]);
  for (int64_t row = 0; rows == columns && row < rows; row++) {
    double largest = normalise(a + row, columns, rows);
    for (int64_t side = 0; side < sides; side++) b[side * rows + row] /= largest;
  }
  for (int64_t column = 0; column < columns; column++) scale[column] = normalise(a + column * rows, rows, 1);

  if (rows == columns) {
    dgetrf_(&rows, &columns, a, &rows, integers, &info);
    if (info == 0) dgetrs_("N", &rows, &sides, a, &rows, integers, b, &rows, &info, 1);
  } else {
    dgels_("N", &rows, &columns, &sides, a, &rows, b, &rows, work, &work_size, &info, 1);
  }
  double inverse_condition = 0;
  if (info == 0) dtrcon_("1", "U", "N", &columns, a, &rows, &inverse_condition, work, integers, &info, 1, 1, 1);
  if (inverse_condition < 4 * DBL_EPSILON) return FAIL("the matrix is singular");
  for (int64_t side = 0; side < sides; side++)
    for (int64_t column = 0; column < columns; column++) b[side * rows + column] /= scale[column];
  return true;
}

static Tensor *one_matrix(const Tensor *tensor, const Tensor *like, int64_t number, bool transposed) {
  Tensor *view = tensor_alias(tensor);
  if (!view) return NULL;
  view->data = matrix_in_batch(tensor, like, number).data;
  view->shape.rank = 2;
  for (int axis = 0; axis < 2; axis++) {
    view->shape.at[axis ^ transposed] = tensor->shape.at[tensor->shape.rank - 2 + axis];
    view->stride[axis ^ transposed] = tensor->stride[tensor->shape.rank - 2 + axis];
  }
  return view;
}

static bool solve_one(const Batch *batch, int64_t number) {
  int64_t columns = columns_of(batch->a);
  Tensor *a = kernel_clone(one_matrix(batch->a, batch->out, number, true), F64);
  Tensor *b = kernel_clone(one_matrix(batch->b, batch->out, number, true), F64);
  return a && b && solve_columns(a->data, b->data, (int)rows_of(batch->a), (int)columns, (int)columns_of(batch->b)) &&
         kernel_copy(one_matrix(batch->out, batch->out, number, true), view_span(b, (Span){1, 0, columns, 1}));
}

Tensor *kernel_solve(Tensor *a, Tensor *b) {
  if (!a || !b) return NULL;
  if (a->shape.rank < 2 || b->shape.rank < 2 || rows_of(a) != rows_of(b))
    return FAIL_NULL("a matrix of shape %s does not suit a right-hand side of shape %s", SHAPE_TEXT(a->shape),
                     SHAPE_TEXT(b->shape));
  if (rows_of(a) < columns_of(a))
    return FAIL_NULL("a matrix of shape %s has fewer equations than unknowns", SHAPE_TEXT(a->shape));
  if (rows_of(a) + columns_of(b) > INT_MAX / 128) return FAIL_NULL("the system is too large");
  Shape shape;
  if (!result_shape(a, b, columns_of(a), &shape)) return NULL;
  Batch batch = {a, b, tensor_new(tensor_real_type((Tensor *[]){a, b}, 2), shape), 0};
  if (!batch.out || tensor_count(batch.out) == 0) return batch.out;
  for (int64_t number = 0; number < shape_product(&shape, 0, shape.rank - 2); number++) {
    size_t mark = scratch_mark();
    if (!solve_one(&batch, number)) return NULL;
    scratch_release(mark);
  }
  return batch.out;
}
