// What a fill leaves for its adjoint: the factor of its matrix, in fill order, and the state at each arrival.
// It is one block of memory, which memory_free releases.
#pragma once

#include "sim/fill_readings.h"
#include "sim/front.h"
#include "sim/mesh.h"

enum { FULL, HALF_FULL, CROSSING_KINDS };

// The moment at which a node became full or half full.
typedef struct {
  int64_t steps;  // taken by then
  double flow;    // into the node; zero if it never got so far
} Crossing;

// A slot whose node has changed since the step before.
typedef struct {
  int32_t slot, earlier_node;
} Change;

// One elimination. Its column is `slots` conductances, then those of the gates and the sensors, then the changes.
typedef struct {
  int32_t node, slots, changes;
  int64_t offset;  // of its column, in doubles
  double pivot;
  Ramp ramp;
} Step;

typedef struct FillHistory {
  int64_t node_count, triangle_count, step_count;
  int64_t used, capacity;  // of `columns`
  Readings readings;
  int32_t *gate;     // by node
  int32_t *node_in;  // by slot, at the latest step
  Slopes *slopes;    // by triangle
  Step *steps;
  Crossing *crossings;  // {nodes, CROSSING_KINDS}
  double *exposures;    // {nodes, CROSSING_KINDS, gates}: each gate's potential, integrated up to the crossing
  double *columns;
} FillHistory;

FillHistory *history_new(const FillProblem *problem, int64_t triangle_count);
// Notes the elimination of `slot`, whose column has been taken. The history may move.
bool history_add_step(FillHistory **history, const Front *front, int64_t slot, double pivot);
// Notes a crossing at the present step, and returns the place of its exposures.
double *history_add_crossing(FillHistory *history, int32_t node, int kind, double flow);

// Gradients of one number: given for the results, and returned for the network.
typedef struct {
  const double *full_time, *half_time, *sensor_pressure;
  double *conductance, *volume;  // by link and by node; zero at first
} FillGradients;

// `links` must include all that conduct, and may include others.
bool fill_adjoint(const FillHistory *history, const Link *links, int64_t link_count, const FillGradients *gradients);
