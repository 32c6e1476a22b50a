// Which triangle of a mesh each pixel sees.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int64_t rows, columns;
  int64_t *triangle;     // from 1; left alone where there is none
  double (*weights)[3];  // of that triangle's corners, at the pixel's centre
} Raster;

// A point is x and y, in pixels from the top left corner, and a height; the highest surface hides the others.
// Corners count from 1.
bool raster_triangles(const Raster *raster, const double (*points)[3], const int64_t (*corners)[3], int64_t count);
