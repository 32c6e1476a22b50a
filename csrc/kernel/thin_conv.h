// Convolutions with very few channels on one side, such as a model's first and last. oneDNN leaves most of each vector
// empty there. Here the thin side is unfolded, a row at a time, and the wide side fills the vectors.
#pragma once

#include "kernel/conv.h"

bool thin_conv_suits(const Conv *conv);
// The arrays are dense f32.
bool thin_conv(const Conv *conv, ConvArray wanted, Tensor *const arrays[CONV_ARRAYS], Tensor *bias);
