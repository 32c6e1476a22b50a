// Scores of predicted property maps against their labels. Both are {runs, ..., channels}.
#pragma once

#include "autodiff/op.h"

extern const Op METRIC_OPS[];
