// Tensors: strided views of shared storage.
//
// A function that returns a Tensor lends it until the enclosing scratch scope ends; tensor_retain keeps it longer.
// It returns NULL on failure, and passes a NULL argument on as NULL, so calls nest without checks in between.
#pragma once

#include "base/error.h"
#include "base/scratch.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

typedef struct {
  int64_t references;
  uint64_t version;  // counts in-place changes
  void *owned;       // NULL over a foreign buffer
  bool exposed;      // a raw pointer can change it without the version knowing
} Storage;

// The part of a tape node that tensors need to know.
typedef struct Origin {
  int64_t references;
  void (*destroy)(struct Origin *);
} Origin;

typedef struct {
  int64_t references;
  DType dtype;
  bool weak;  // a plain number or list, which adopts the type of the tensors beside it
  Shape shape;
  int64_t stride[MAX_RANK];  // in values; zero where broadcast, negative where flipped
  void *data;
  Storage *storage;
  Origin *origin;  // set when gradients flow to or through this tensor
} Tensor;

Tensor *tensor_new(DType dtype, Shape shape);
Tensor *tensor_zeros(DType dtype, Shape shape);
Tensor *tensor_number(double value);
Tensor *tensor_over(void *buffer, DType dtype, Shape shape);
// The same values, off the tape.
Tensor *tensor_alias(const Tensor *tensor);

Tensor *tensor_retain(Tensor *tensor);
void tensor_release(Tensor *tensor);
// Keeps `tensor` alive until the scratch scope ends.
Tensor *tensor_borrow(Tensor *tensor);
void origin_release(Origin *origin);

static inline int64_t tensor_count(const Tensor *tensor) { return shape_count(&tensor->shape); }
static inline size_t tensor_bytes(const Tensor *tensor) {
  return (size_t)tensor_count(tensor) * dtype_size(tensor->dtype);
}
static inline void *tensor_at(const Tensor *tensor, int64_t offset) {
  return (char *)tensor->data + offset * (int64_t)dtype_size(tensor->dtype);
}
// Row-major without gaps.
bool tensor_is_dense(const Tensor *tensor);
double tensor_first(const Tensor *tensor);

// The type that holds all of the tensors' values. NULL entries are passed over.
DType tensor_common_type(Tensor *const *tensors, int count);
// The same, but f32 where that would be an integer type.
DType tensor_real_type(Tensor *const *tensors, int count);
