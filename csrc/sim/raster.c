#include "sim/raster.h"

#include <math.h>
#include <string.h>

#include "base/scratch.h"

static const double ON_EDGE = -1e-9;  // a centre on a shared edge must not fall between two triangles

// The first pixel whose centre is at or past `position`.
static int64_t pixel_from(double position, int64_t count) {
  return (int64_t)fmin(fmax(ceil(position - 0.5), 0), (double)count);
}

static void draw(const Raster *raster, double *heights, const double *a, const double *b, const double *c,
                 int64_t number) {
  double area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
  int64_t first[2], end[2];
  for (int axis = 0; axis < 2; axis++) {
    int64_t count = axis == 0 ? raster->columns : raster->rows;
    first[axis] = pixel_from(fmin(fmin(a[axis], b[axis]), c[axis]) - 1e-6, count);
    end[axis] = pixel_from(fmax(fmax(a[axis], b[axis]), c[axis]) + 1e-6, count);
  }
  for (int64_t row = first[1]; area != 0 && row < end[1]; row++) {
    for (int64_t column = first[0]; column < end[0]; column++) {
      double x = (double)column + 0.5 - a[0], y = (double)row + 0.5 - a[1];
      double of_b = (x * (c[1] - a[1]) - (c[0] - a[0]) * y) / area,
             of_c = ((b[0] - a[0]) * y - x * (b[1] - a[1])) / area;
      double of_a = 1 - of_b - of_c, height = of_a * a[2] + of_b * b[2] + of_c * c[2];
      int64_t pixel = row * raster->columns + column;
      if (!(of_a >= ON_EDGE && of_b >= ON_EDGE && of_c >= ON_EDGE && height > heights[pixel])) continue;
      heights[pixel] = height;
      raster->triangle[pixel] = number;
      memcpy(raster->weights[pixel], (double[]){of_a, of_b, of_c}, sizeof *raster->weights);
    }
  }
}

bool raster_triangles(const Raster *raster, const double (*points)[3], const int64_t (*corners)[3], int64_t count) {
  double *heights = scratch_alloc(raster->rows * raster->columns, sizeof(double));
  if (!heights) return false;
  for (int64_t pixel = 0; pixel < raster->rows * raster->columns; pixel++) heights[pixel] = -INFINITY;
  for (int64_t t = 0; t < count; t++)
    draw(raster, heights, points[corners[t][0] - 1], points[corners[t][1] - 1], points[corners[t][2] - 1], t + 1);
  return true;
}
