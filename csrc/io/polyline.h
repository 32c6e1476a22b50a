// The geometry of drawn lines: thinning, clipping and contours.
#pragma once

#include <math.h>

#include "tensor/tensor.h"

// A point that is not finite breaks the line.
typedef struct {
  double (*at)[2];
  int64_t count;
} Polyline;

static inline bool point_is_finite(const double *point) { return isfinite(point[0]) && isfinite(point[1]); }

// Of each run of points within one column of pixels, keeps the first, the lowest, the highest and the last, which
// cover the same pixels. `scale` is the number of columns to a unit of x.
void polyline_thin(Polyline *line, double scale);

// Cuts a segment to the part between two corners. False if there is none, or if an end is not finite.
bool segment_clip(double segment[2][2], const double *low, const double *high);

// The lines along which {rows, columns} values cross `level`, as {n, 2}: column and row from 0, and NaN after each
// line. They stop at values that are not finite.
Tensor *polyline_contour(Tensor *values, double level);
