// A flat preform on the camera's pixel grid, with one control volume per pixel. The origin is the plate's centre;
// x grows with the column and y with the row.
#pragma once

#include "sim/fill.h"

enum { NO_SHAPE, RECTANGLE, ELLIPSE };
enum { MOST_REGIONS = 255 };

// Regions are painted in order; the first is the base fabric and covers the plate. All fields are doubles, so that a
// row of a tensor is a region.
typedef struct {
  double shape, x, y, width, height, porosity, kxx, kyy, kxy;
} Region;

typedef enum { CIRCULAR_INLET, LEFT_EDGE, RIGHT_EDGE, TOP_EDGE, BOTTOM_EDGE } InletKind;

typedef struct {
  int64_t rows, columns;
  double pixel;
  InletKind inlet;
  double inlet_x, inlet_y, inlet_radius;
  double stop_share;
} Plate;

// The number, from 0, of the region at the centre of each of `samples` x `samples` parts of every pixel.
void plate_paint(const Plate *plate, const Region *regions, int count, int samples, uint8_t *out);

// For each pixel, the time integral of inlet pressure over viscosity at which the front passes its centre.
// `scatter` multiplies each pixel's permeability, and may be NULL.
bool plate_fill(const Plate *plate, const Region *regions, int count, const float *scatter, float *exposure);
