#pragma once

#include "tensor/tensor.h"

// The pages of a one-channel TIFF file, as {pages, height, width}. Integers give i64, or u16 if they are stored so.
Tensor *tiff_read(const char *path);
