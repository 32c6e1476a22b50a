// What the time loops (heat.c and heat_adjoint.c) share with the vector code for columns (heat_kernels.simd.c).
#pragma once

#include "base/simd.h"
#include "base/threads.h"
#include "sim/heat_schedule.h"

enum { WIDEST_VECTOR = 8, VALUES_PER_JOB = 8192 };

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
  int64_t rows_per_job;
  Span span;

  // {rows, nodes, pitch}. One value on either side of `now` can be read.
  double *now, *next, *inflow;
  double *step_sizes;  // {rows, pitch}: what each vector will try next
  RowTally *tallies;
} Sweep;

// A span, backwards. Adjoints are per unit of their body's area in the cell, which makes conduction in every direction
// its own transpose. The arrays are shaped like the state.
typedef struct {
  Sweep sweep;                    // `now` is on the tape
  const double *earlier;          // the state at the start of the span before
  double *adjoint;                // of the state, without what reaches it through `later_inflow`
  double *inflow, *later_inflow;  // the adjoints of the lateral inflow, in this span and in the one after it
  double *trend;                  // what the span after owes this one's inflow, for the trend that it took from it
  double *properties;             // {rows, property_count}: each row's share of their gradients; or NULL
} Reversal;

typedef struct {
  bool (*advance_rows)(const Sweep *sweep, int64_t begin, int64_t end);
  bool (*reverse_rows)(const Reversal *reversal, int64_t begin, int64_t end);
} HeatKernels;
SIMD_DECLARE(HeatKernels, heat_kernels_f64);

// A sweep with its sizes, and no arrays.
static inline Sweep sweep_of(const HeatProblem *problem) {
  int64_t pitch = ceil_div(problem->columns, WIDEST_VECTOR) * WIDEST_VECTOR;
  int64_t below = problem->moulds[BOTTOM].elements, above = problem->moulds[TOP].elements;
  return (Sweep){
      problem,
      .pitch = pitch,
      .sheet_face = {below * ELEMENT_ORDER + (below > 0), problem->nodes - 1 - above * ELEMENT_ORDER - (above > 0)},
      .rows_per_job = ceil_div(VALUES_PER_JOB, problem->nodes * pitch),
  };
}

// A frame holds a guard, a state, another guard, and on a tape the step sizes that its span starts with.
static inline int64_t state_size(const Sweep *sweep) {
  return sweep->problem->rows * sweep->problem->nodes * sweep->pitch;
}
static inline int64_t step_sizes_offset(const Sweep *sweep) { return state_size(sweep) + WIDEST_VECTOR; }
static inline int64_t frame_size(const Sweep *sweep) {
  return WIDEST_VECTOR + step_sizes_offset(sweep) + sweep->problem->rows * sweep->pitch;
}

// Returns the frame's state.
static inline double *open_frame(const Sweep *sweep, double *frame) {
  if (!frame) return NULL;
  frame[WIDEST_VECTOR - 1] = frame[WIDEST_VECTOR + state_size(sweep)] = 0;
  return frame + WIDEST_VECTOR;
}

static inline double *line_of(const Sweep *sweep, double *state, int64_t row, int64_t node) {
  return state + (row * sweep->problem->nodes + node) * sweep->pitch;
}

static inline int64_t property_count(const HeatProblem *problem) { return 2 * problem->nodes + problem->elements; }

// NULL for a node of the sheet.
static inline const Mould *mould_of(const Sweep *sweep, int64_t node) {
  const Mould *moulds = sweep->problem->moulds;
  return node < sweep->sheet_face[BOTTOM] ? &moulds[BOTTOM] : node > sweep->sheet_face[TOP] ? &moulds[TOP] : NULL;
}

static inline const Field *start_of(const Sweep *sweep, int64_t node) {
  const Mould *mould = mould_of(sweep, node);
  return mould ? &mould->temperature : &sweep->problem->image;
}

static inline double value_at(const Field *field, int64_t cell) {
  return field->map ? field->map[cell] : field->number;
}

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
