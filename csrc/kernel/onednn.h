// Every call to oneDNN, for f32. Its versions 2 and 3 differ only inside onednn.c.
#pragma once

#include "kernel/conv.h"
#include "kernel/linear.h"

bool onednn_product(const Product *product);
bool onednn_conv(const Conv *conv, ConvArray wanted, void *const data[CONV_ARRAYS], void *bias);
