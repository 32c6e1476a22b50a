// What the time loop (heat.c) shares with the vector code that advances columns (heat_step.simd.c).
#pragma once

#include "base/simd.h"
#include "sim/heat.h"

enum { WIDEST_VECTOR = 8 };

// A property from one knot to the next.
typedef struct {
  double integral, value, slope;
} Piece;

// What one row of the plane has gathered since the start.
typedef struct {
  double heat[SIDES], steps;
  double *lowest, *highest;  // {nodes, WIDEST_VECTOR}
} RowTally;

// One explicit step in the plane, over which each vector of columns takes as many implicit steps as it needs.
typedef struct {
  const HeatProblem *problem;
  const Piece *capacity, *lateral, *conductance;  // shaped as in the problem
  int64_t pitch;                                  // columns, rounded up to whole vectors
  int64_t sheet_face[SIDES];                      // nodes

  const Stage *stage;
  double time, span;
  double trend;  // turns the change in lateral inflow since the last span into its expected rate

  // {rows, nodes, pitch}. One value on either side of `now` can be read.
  double *now, *next, *inflow;
  double *step_sizes;  // {rows, pitch}: what each vector will try next
  RowTally *tallies;
} Sweep;

typedef struct {
  bool (*advance_rows)(const Sweep *sweep, int64_t begin, int64_t end);
} HeatKernels;
SIMD_DECLARE(HeatKernels, heat_kernels_f64);

// The last of the ascending points that is not after `at`, or the first.
static inline int64_t point_before(const double *points, int64_t count, double at) {
  int64_t low = 0;
  while (count > 1) {
    int64_t half = count / 2;
    if (points[low + half] <= at) low += half;
    count -= half;
  }
  return low;
}

static inline double factor_at(const Factor *factor, double at) {
  if (factor->count == 0) return 1;
  int64_t i = point_before(factor->at, factor->count, at);
  if (i + 1 == factor->count || at <= factor->at[i]) return factor->value[i];
  double share = (at - factor->at[i]) / (factor->at[i + 1] - factor->at[i]);
  return factor->value[i] + share * (factor->value[i + 1] - factor->value[i]);
}

// Nodes lie from edge to edge, so the outer ones have half a cell.
static inline double cell_share(int64_t node, int64_t count) {
  return count == 1 ? 1 : (node == 0 || node == count - 1 ? 0.5 : 1) / (double)(count - 1);
}
