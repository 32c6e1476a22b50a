// Conduction in the plane. Part of heat_kernels.simd.c.
#pragma once

#include "sim/heat_column.h"

enum { WEST, EAST, SOUTH, NORTH, NEIGHBOURS };

// No heat crosses the plane's edges, and a node there has half the capacity.
static double neighbour_weight(int64_t node, int64_t neighbour, int64_t count) {
  return node >= count || neighbour < 0 || neighbour >= count ? 0 : node == 0 || node == count - 1 ? 2 : 1;
}

typedef struct {
  int64_t offsets[NEIGHBOURS];
  Vector weights[NEIGHBOURS];
} Stencil;

// `coverage` is a mould's, or NULL for the sheet.
INLINE Stencil stencil_of(const Column *column, const Field *coverage) {
  const HeatProblem *problem = column->problem;
  int64_t row = column->row, x = column->x, row_stride = column->nodes * column->sweep->pitch;
  int64_t south = max_i64(row - 1, 0), north = min_i64(row + 1, problem->rows - 1);
  Stencil stencil = {{-1, 1, (south - row) * row_stride, (north - row) * row_stride},
                     {splat(problem->x_weight), splat(problem->x_weight),
                      splat(problem->y_weight * neighbour_weight(row, row - 1, problem->rows)),
                      splat(problem->y_weight * neighbour_weight(row, row + 1, problem->rows))}};
  for (int lane = 0; (x == 0 || x + LANES >= problem->columns) && lane < LANES; lane++) {
    stencil.weights[WEST][lane] *= neighbour_weight(x + lane, x + lane - 1, problem->columns);
    stencil.weights[EAST][lane] *= neighbour_weight(x + lane, x + lane + 1, problem->columns);
  }
  // A mould fills only part of a cell at its edge. The smaller share carries the heat, which keeps the step stable.
  for (int i = 0; coverage && i < NEIGHBOURS; i++) {
    Vector own = field_at(problem, coverage, row, x);
    Vector other = field_at(problem, coverage,
                            i == SOUTH   ? south
                            : i == NORTH ? north
                                         : row,
                            x + (i < SOUTH ? stencil.offsets[i] : 0));
    stencil.weights[i] *= choose(own > 0, smaller(own, other) / own, splat(0));
  }
  return stencil;
}

// Where the column's node lies in a state.
INLINE int64_t place_of(const Column *column, int64_t node) {
  return (column->row * column->nodes + node) * column->sweep->pitch + column->x;
}

INLINE Vector laplacian(const Stencil *stencil, const double *values) {
  Vector here = load(values), sum = {0};
  for (int i = 0; i < NEIGHBOURS; i++) sum += stencil->weights[i] * (load(values + stencil->offsets[i]) - here);
  return sum;
}
