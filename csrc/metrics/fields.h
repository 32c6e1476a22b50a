// Errors of predicted fields, such as temperatures.
#pragma once

#include "autodiff/op.h"

extern const Op ERROR_OPS[];
