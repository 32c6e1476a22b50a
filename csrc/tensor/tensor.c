#include "tensor/tensor.h"

#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"

void origin_release(Origin *origin) {
  if (origin && --origin->references == 0) origin->destroy(origin);
}

Tensor *tensor_retain(Tensor *tensor) {
  if (tensor) tensor->references++;
  return tensor;
}

void tensor_release(Tensor *tensor) {
  if (!tensor || --tensor->references > 0) return;
  if (tensor->storage && --tensor->storage->references == 0) {
    memory_free(tensor->storage->owned);
    memory_free(tensor->storage);
  }
  origin_release(tensor->origin);
  memory_free(tensor);
}

static void release_deferred(void *tensor) { tensor_release(tensor); }

Tensor *tensor_borrow(Tensor *tensor) { return scratch_defer(tensor_retain(tensor), release_deferred); }

static Tensor *new_header(void) {
  Tensor *tensor = memory_alloc(sizeof *tensor);
  if (tensor) *tensor = (Tensor){.references = 1};
  return scratch_defer(tensor, release_deferred);
}

static Tensor *without_values(DType dtype, const Shape *shape) {
  Tensor *tensor = shape_check(shape) ? new_header() : NULL;
  if (!tensor) return NULL;
  tensor->storage = memory_alloc(sizeof *tensor->storage);
  if (!tensor->storage) return NULL;
  *tensor->storage = (Storage){.references = 1};
  tensor->dtype = dtype;
  tensor->shape = *shape;
  for (int axis = 0; axis < shape->rank; axis++) tensor->stride[axis] = shape_product(shape, axis + 1, shape->rank);
  return tensor;
}

Tensor *tensor_new(DType dtype, Shape shape) {
  Tensor *tensor = without_values(dtype, &shape);
  if (!tensor) return NULL;
  tensor->data = tensor->storage->owned = memory_alloc(tensor_bytes(tensor));
  return tensor->data ? tensor : NULL;
}

Tensor *tensor_zeros(DType dtype, Shape shape) {
  Tensor *tensor = tensor_new(dtype, shape);
  // In pieces, since the first touch of a campaign's gigabytes takes seconds.
  const size_t piece = (size_t)16 << 20, bytes = tensor ? tensor_bytes(tensor) : 0;
  for (size_t done = 0; done < bytes; done += piece) {
    if (done > 0 && !keep_going()) return NULL;
    memset((char *)tensor->data + done, 0, bytes - done < piece ? bytes - done : piece);
  }
  return tensor;
}

Tensor *tensor_number(double value) {
  bool whole = value == floor(value) && fabs(value) <= 0x1p53 && !(value == 0 && signbit(value));
  Tensor *tensor = tensor_new(whole ? I64 : F64, SCALAR_SHAPE);
  if (!tensor) return NULL;
  dtype_convert(tensor->dtype, tensor->data, F64, &value, 1);
  tensor->weak = true;
  return tensor;
}

Tensor *tensor_over(void *buffer, DType dtype, Shape shape) {
  Tensor *tensor = without_values(dtype, &shape);
  if (!tensor) return NULL;
  tensor->data = buffer;
  tensor->storage->exposed = true;
  return tensor;
}

Tensor *tensor_alias(const Tensor *tensor) {
  Tensor *alias = tensor ? new_header() : NULL;
  if (!alias) return NULL;
  *alias = *tensor;
  alias->references = 1;
  alias->origin = NULL;
  alias->weak = false;
  alias->storage->references++;
  return alias;
}

bool tensor_is_dense(const Tensor *tensor) {
  int64_t expected = 1;
  for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
    if (tensor->shape.at[axis] > 1 && tensor->stride[axis] != expected) return tensor_count(tensor) == 0;
    expected *= tensor->shape.at[axis];
  }
  return true;
}

double tensor_first(const Tensor *tensor) {
  double value;
  dtype_convert(F64, &value, tensor->dtype, tensor->data, 1);
  return value;
}

DType tensor_common_type(Tensor *const *tensors, int count) {
  DType common = BOOL;
  bool only_numbers = true;
  for (int i = 0; i < count; i++) {
    if (!tensors[i]) continue;
    DType dtype = tensors[i]->weak && tensors[i]->dtype == F64 ? F32 : tensors[i]->dtype;
    if (dtype > common) common = dtype;
    only_numbers &= tensors[i]->weak;
  }
  return only_numbers ? F32 : common;
}

DType tensor_real_type(Tensor *const *tensors, int count) {
  return tensor_common_type(tensors, count) == F64 ? F64 : F32;
}
