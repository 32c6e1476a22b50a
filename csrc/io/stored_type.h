// The number types that tensor files hold.
#pragma once

#include "io/file.h"
#include "tensor/tensor.h"

typedef struct {
  const char *safetensors, *numpy;  // its names
  size_t size;
  DType loads_as;
  enum { NATIVE, SIGNED, UNSIGNED, HALF, BRAIN } encoding;
} StoredType;

// The first entries are Weft's own types, by DType. The last has no names.
extern const StoredType STORED_TYPES[];

// Reads the values at [offset, offset + size). Nothing is allocated unless the file holds exactly that shape there.
Tensor *read_stored(const Input *input, size_t offset, size_t size, const StoredType *type, Shape shape,
                    bool big_endian);
