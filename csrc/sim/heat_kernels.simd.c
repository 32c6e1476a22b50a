// Takes rows of the plane across one span, a vector of neighbouring columns at a time. The adjoint shares this file
// with the forward steps, so that it repeats them with the same instructions.
#include "sim/heat_plane.h"
#include "sim/heat_reverse.h"
#include "sim/heat_step.h"

// Reads a body's nodes, with their lateral inflow.
static void read_body(Column *column, const Body *body) {
  const Sweep *sweep = column->sweep;
  Stencil stencil = stencil_of(column, body->coverage);
  for (int64_t node = body->first; node <= body->last; node++) {
    int64_t at = place_of(column, node);
    Vector here = load(sweep->now + at), inflow = {0}, *earlier = (Vector *)(sweep->inflow + at);
    __builtin_prefetch(sweep->now + at + 2 * stencil.offsets[NORTH]);
    __builtin_prefetch(sweep->inflow + at + stencil.offsets[NORTH], 1);
    __builtin_prefetch(sweep->next + at + stencil.offsets[NORTH], 1);
    if (column->varying) {
      Vector potential = integral_at(column, sweep->lateral, node, node, here, NULL);
      for (int i = 0; i < NEIGHBOURS; i++) {
        Vector beside = load(sweep->now + at + stencil.offsets[i]);
        inflow += stencil.weights[i] * (integral_at(column, sweep->lateral, node, node, beside, NULL) - potential);
      }
    } else {
      inflow = laplacian(&stencil, sweep->now + at) * column->problem->lateral[node];
    }
    column->state[node] = here;
    column->inflow[node] = inflow;
    column->inflow_trend[node] = (inflow - *earlier) * sweep->span.trend;
    *earlier = inflow;
  }
}

static bool advance_vector(Column *column) {
  for (int i = 0; i < column->body_count; i++) read_body(column, &column->bodies[i]);
  if (!cross_span(column)) return false;
  double *next = column->sweep->next + place_of(column, 0);
  for (int64_t node = 0; node < column->nodes; node++)
    *(Vector *)(next + node * column->sweep->pitch) = column->state[node];
  return true;
}

static bool advance_rows(const Sweep *sweep, int64_t begin, int64_t end) {
  Column column;
  if (!start_column(&column, sweep)) return false;
  int64_t columns = sweep->problem->columns;
  for (column.row = begin; column.row < end; column.row++) {
    // The next span reads the end of each line, which vectors narrower than the widest may not reach.
    for (int64_t node = 0; LANES < WIDEST_VECTOR && node < column.nodes; node++)
      memset(line_of(sweep, sweep->next, column.row, node + 1) - WIDEST_VECTOR, 0, WIDEST_VECTOR * sizeof(double));
    Vector heat[SIDES] = {0}, steps = {0};
    for (column.x = 0; column.x < columns; column.x += LANES) {
      if (!advance_vector(&column)) return false;
      Vector share = lane_shares(column.x, columns);
      for (int side = 0; side < SIDES; side++) heat[side] += share * column.heat[side];
      steps += share * column.steps;
    }
    RowTally *tally = &sweep->tallies[column.row];
    for (int lane = 0; lane < LANES; lane++) {
      for (int side = 0; side < SIDES; side++) tally->heat[side] += heat[side][lane];
      tally->steps += steps[lane];
    }
  }
  return true;
}

DEFINE_KERNELS(HeatKernels, heat_kernels) = {advance_rows, reverse_rows};
