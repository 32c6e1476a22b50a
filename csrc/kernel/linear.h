// Matrix products and linear solves, over the last two axes; the axes before them broadcast.
#pragma once

#include "tensor/tensor.h"

// A row-major matrix with `stride` values from one row to the next, perhaps to be read transposed.
typedef struct {
  void *data;
  int64_t stride;
  bool transposed;
} Matrix;

// out = a b + keep * out, where a is {rows, depth} and b is {depth, columns}. No size may be zero.
typedef struct {
  DType dtype;
  int64_t rows, columns, depth;
  Matrix a, b, out;
  float keep;
} Product;

bool kernel_product(const Product *product);

// Adds `bias`, which may be NULL, to every row.
Tensor *kernel_matmul(Tensor *a, Tensor *b, Tensor *bias);
// Solves a x = b; by least squares if `a` has more rows than columns. Refuses a singular matrix.
Tensor *kernel_solve(Tensor *a, Tensor *b);
