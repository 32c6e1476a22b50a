// The per-pixel work between photographs of an injection and its arrival map.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int64_t rows, columns;
} Extent;

// How a flat quadrilateral appears in a picture, whose top left corner is (0, 0).
typedef struct {
  double homography[9];  // from the unit square to pixels, as an ideal lens would show them
  double distortion[2];  // a radius r about the centre appears as r (1 + k1 r² + k2 r⁴), in half diagonals
} Perspective;

// Averages a u8 or u16 picture over each cell of a grid on the quadrilateral, as three channels from 0 to 1.
// The picture's border continues outwards.
typedef struct {
  const void *picture;
  bool is_deep;
  Extent size;
  int64_t channels;
  Perspective perspective;
  Extent grid;
  float *out;
} Rectification;
void footage_rectify(const Rectification *job);

typedef struct {
  Extent grid;
  int64_t frames;
  const float *wetness;  // {frames, rows, columns}; a front lies where it is one half
  const int64_t *first;  // the frame, from 1, in which each pixel turns wet; 0 if hidden, and above `frames` if never
  const double *clock;   // of each frame: ascending, and such that fronts advance about evenly with it
} Wetting;

// The clock at which the front passes each pixel, from its distances to the fronts before and after.
// NaN is hidden, and infinity dry.
bool footage_arrival(const Wetting *wetting, float *out);

// Fills each NaN from the nearest values in eight directions. It becomes infinite where those mostly are.
bool footage_bridge(const float *values, Extent grid, float *out);
