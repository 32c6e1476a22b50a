// The connected regions of a mask.
#pragma once

#include "autodiff/op.h"

// Takes a mask {rows, columns}, and gives each pixel the number of its region, or 0 outside the mask. Regions join
// across pixels' sides, and count from 1 in the order of their first pixels.
Tensor *regions_forward(Call *call);
