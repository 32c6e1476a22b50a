// Images are {height, width, channels}, as u8 or u16.
#pragma once

#include "io/file.h"
#include "tensor/tensor.h"

// PNG or JPEG.
Tensor *image_read(const char *path);
// Takes 1 to 4 channels of u8, or 1 or 2 of u16.
bool png_encode(Tensor *image, Bytes *out);
