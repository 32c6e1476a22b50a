// safetensors and .npy files. Types that Weft lacks widen on loading: integers to i64, half precision to f32.
#pragma once

#include <cjson/cJSON.h>

#include "io/file.h"
#include "tensor/tensor.h"

typedef struct {
  const char *name;
  Tensor *tensor;
} NamedTensor;

typedef struct {
  int count;
  NamedTensor *tensors;
  cJSON *metadata;  // an object of strings, or NULL
} TensorFile;

bool safetensors_read(const char *path, TensorFile *out);
bool safetensors_write(const char *path, const TensorFile *file);

Tensor *npy_read(const char *path);
bool npy_write(const char *path, Tensor *tensor);
