// The adjoint of one span, for a vector of columns. Part of heat_kernels.simd.c.
//
// It repeats the span's steps from the tape, and then undoes them one by one with their sizes held fixed. A step's
// matrix is its own transpose (see Reversal), so the forward factors solve for the adjoints too.
#pragma once

#include "sim/heat_plane.h"
#include "sim/heat_step.h"

// Each array holds the adjoint of what it is named for.
typedef struct {
  Column column;
  const Reversal *reversal;
  Vector area;  // each lane's share of the plane
  Vector *state, *inflow, *inflow_trend;
  Vector *sources[SLOPES], *trials[SLOPES];  // the right-hand side of each slope, and the state at which it was taken
  Exchange exchange[SIDES];                  // not yet passed on to the fields
  Vector *capacity, *conductance;            // in this vector
  Vector *row_sums;                          // of all the properties, over the row
  Vector *spread;                            // the Laplacian of the next span's inflow adjoint
} Adjoint;

// The faces.

static void add_to_field(const Adjoint *adjoint, const Field *field, double time, Vector gradient) {
  const Column *column = &adjoint->column;
  int64_t columns = column->problem->columns;
  gradient *= adjoint->area * factor_at(&field->by_time, time);
  for (int lane = 0; lane < LANES && column->x + lane < columns; lane++)
    field->gradient[column->row * columns + column->x + lane] += gradient[lane];
}

// The transpose of exchange_at.
static void pass_to_fields(Adjoint *adjoint, int side, double time) {
  const Column *column = &adjoint->column;
  const Face *face = &column->sweep->span.stage->faces[side];
  const Exchange *by = &adjoint->exchange[side];
  for (int part = 0; part < (face->coverage.map ? PARTS : 1); part++) {
    const Field *fields = face->parts[part].fields;
    bool wanted = false, on_mould = part == COVERED && face->on_mould;
    for (int i = 0; i < FIELDS; i++) wanted |= fields[i].gradient != NULL;
    if (!wanted) continue;
    Vector coverage = column->exchange[side].coverage, share = part == COVERED ? coverage : 1 - coverage,
           values[FIELDS];
    exposure_at(column, &face->parts[part], time, values);
    Vector gain = share * by->gain, kelvin = values[SURROUNDINGS] + ZERO_CELSIUS;
    Vector gradients[FIELDS] = {
        [FILM] = on_mould ? by->contact : gain * values[OUTSIDE] + share * by->film,
        [OUTSIDE] = on_mould ? splat(0) : gain * values[FILM],
        [FLUX] = gain,
        [SURROUNDINGS] = gain * values[EMISSIVITY] * (4 * STEFAN_BOLTZMANN) * kelvin * kelvin * kelvin,
        [EMISSIVITY] = STEFAN_BOLTZMANN * (gain * fourth_power(kelvin) + share * by->radiance),
    };
    for (int i = 0; i < FIELDS; i++)
      if (fields[i].gradient) add_to_field(adjoint, &fields[i], time, gradients[i]);
  }
  adjoint->exchange[side] = (Exchange){0};
}

// The values of an array at a face, and across it.
INLINE Inflow at_face(const Column *column, int side, const Vector *values) {
  return (Inflow){values[column->sweep->sheet_face[side]], values[node_across(column, side)]};
}

// The transpose of face_inflow, which was taken at the temperatures `at`. It adds to their adjoints in `to`.
INLINE void reverse_inflow(Adjoint *adjoint, int side, double time, Inflow at, Inflow weight, Vector *to) {
  Column *column = &adjoint->column;
  Exchange *exchange = &column->exchange[side], *by = &adjoint->exchange[side];
  if (column->timed[side]) *exchange = exchange_at(column, side, time, at.sheet);
  Vector gap = weight.sheet - weight.mould;
  to[column->sweep->sheet_face[side]] -=
      (exchange->film + radiant_film(exchange, at.sheet)) * weight.sheet + exchange->coverage * exchange->contact * gap;
  to[node_across(column, side)] += exchange->contact * gap;
  by->gain += weight.sheet;
  by->film -= weight.sheet * at.sheet;
  by->radiance -= weight.sheet * fourth_power(at.sheet + ZERO_CELSIUS);
  by->contact += exchange->coverage * gap * (at.mould - at.sheet);
  if (column->timed[side]) pass_to_fields(adjoint, side, time);
}

// A face also enters a step through its matrix, and through its drift.
INLINE void reverse_face_terms(Adjoint *adjoint, const Step *step, int side, double time) {
  Column *column = &adjoint->column;
  Inflow start = at_face(column, side, step->state), drift = {0};
  Vector loss = {0}, contact = {0}, kelvin = start.sheet + ZERO_CELSIUS;
  for (int i = 0; i < SLOPES; i++) {
    Inflow weight = at_face(column, side, adjoint->sources[i]), slope = at_face(column, side, step->slopes[i]);
    loss -= weight.sheet * slope.sheet;
    contact += (weight.sheet - weight.mould) * (slope.mould - slope.sheet);
    drift.sheet += DRIFT_WEIGHTS[i] / DRIFT_SHARE * weight.sheet;
    drift.mould += DRIFT_WEIGHTS[i] / DRIFT_SHARE * weight.mould;
  }
  if (column->timed[side]) reverse_inflow(adjoint, side, time + DRIFT_SHARE * step->size, start, drift, adjoint->state);
  Exchange *by = &adjoint->exchange[side];
  by->film += loss;
  by->radiance += 4 * loss * kelvin * kelvin * kelvin;
  by->contact += column->exchange[side].coverage * contact;
  if (column->timed[side])
    reverse_inflow(adjoint, side, time, start, (Inflow){-drift.sheet, -drift.mould}, adjoint->state);
  adjoint->state[column->sweep->sheet_face[side]] += 12 * loss * column->exchange[side].radiance * kelvin * kelvin;
}

// One step.

// Adds conduction's part to `to`. A conductance acts on `driven`: the trial state, and through the matrix the slope.
INLINE void reverse_conduction(Adjoint *adjoint, const Vector *source, const Vector *driven, Vector *to) {
  const Column *column = &adjoint->column;
  const double *stiffness = column->problem->stiffness;
  for (int64_t b = 0; b < column->link_count; b++) {
    Link link = column->links[b];
    if (link.element < 0) continue;
    Vector rises[ELEMENT_NODES], gradient = {0};
#pragma GCC unroll 5
    for (int j = 0; j < ELEMENT_NODES; j++) rises[j] = source[link.node + j] - source[link.node];
#pragma GCC unroll 5
    for (int i = 0; i < ELEMENT_NODES; i++) {
      Vector flow = {0};
#pragma GCC unroll 4
      for (int j = 1; j < ELEMENT_NODES; j++) flow -= stiffness[i * ELEMENT_NODES + j] * rises[j];
      to[link.node + i] += column->problem->conductance[link.element] * flow;
      if (driven) gradient += flow * (driven[link.node + i] - driven[link.node]);
    }
    if (driven) adjoint->conductance[link.element] += gradient;
  }
}

INLINE Vector trial_at(const Step *step, int64_t node, int slope) {
  return step->state[node] + combine(step->slopes, node, FROM_SLOPES[slope], slope);
}

// Turns the adjoint of the state after the step into that of the state before it.
INLINE void reverse_step(Adjoint *adjoint, Step *step, bool properties) {
  Column *column = &adjoint->column;
  double time = column->sweep->span.time + step->elapsed, rate = 1 / step->size, ahead[SLOPES];
  int64_t nodes = column->nodes;
  Vector *sources[SLOPES], *trials[SLOPES], *state = adjoint->state, *driven = properties ? column->error : NULL;
  memcpy(sources, adjoint->sources, sizeof sources);
  memcpy(trials, adjoint->trials, sizeof trials);
  swap_blocks(column, step);
#pragma GCC unroll 4
  for (int i = SLOPES - 1; i >= 0; i--) {
    ahead[i] = step->elapsed + (SLOPE_TIMES[i] + DRIFT_WEIGHTS[i]) * step->size;
    for (int64_t node = 0; node < nodes; node++) {
      Vector direct = FROM_SLOPES[SLOPES][i] * state[node], coupled = {0};
#pragma GCC unroll 3
      for (int j = i + 1; j < SLOPES; j++) {
        direct += FROM_SLOPES[j][i] * trials[j][node];
        coupled += COUPLING[j][i] * sources[j][node];
      }
      sources[i][node] = direct + rate * column->capacity[node] * coupled;
      trials[i][node] = splat(0);
    }
    solve(column, sources[i]);
    for (int64_t node = 0; properties && node < nodes; node++) {
      Vector slope = step->slopes[i][node], coupled = combine(step->slopes, node, COUPLING[i], i);
      adjoint->capacity[node] += rate * sources[i][node] * (coupled - slope * (1 / GAMMA));
      driven[node] = trial_at(step, node, i) + slope;
    }
    reverse_conduction(adjoint, sources[i], driven, trials[i]);
    for (int side = 0; side < SIDES; side++) {
      Inflow at = {trial_at(step, column->sweep->sheet_face[side], i), trial_at(step, node_across(column, side), i)};
      reverse_inflow(adjoint, side, time + SLOPE_TIMES[i] * step->size, at, at_face(column, side, sources[i]),
                     trials[i]);
    }
  }
  swap_blocks(column, step);
  static const double EACH[SLOPES] = {1, 1, 1, 1};
  for (int64_t node = 0; node < nodes; node++) {
    state[node] += combine(trials, node, EACH, SLOPES);
    adjoint->inflow[node] += combine(sources, node, EACH, SLOPES);
    adjoint->inflow_trend[node] += combine(sources, node, ahead, SLOPES);
  }
  for (int side = 0; side < SIDES; side++) reverse_face_terms(adjoint, step, side, time);
}

// One span.

static void read_from_tape(Adjoint *adjoint, const Body *body) {
  Column *column = &adjoint->column;
  const Reversal *reversal = adjoint->reversal;
  const Sweep *sweep = column->sweep;
  Stencil stencil = stencil_of(column, body->coverage);
  for (int64_t node = body->first; node <= body->last; node++) {
    int64_t at = place_of(column, node), north = stencil.offsets[NORTH];
    __builtin_prefetch(sweep->now + at + 2 * north);
    __builtin_prefetch(reversal->earlier + at + 2 * north);
    __builtin_prefetch(reversal->later_inflow + at + 2 * north);
    __builtin_prefetch(reversal->adjoint + at + north, 1);
    __builtin_prefetch(reversal->inflow + at + north, 1);
    __builtin_prefetch(reversal->trend + at + north, 1);
    double lateral = column->problem->lateral[node];
    Vector inflow = laplacian(&stencil, sweep->now + at) * lateral;
    column->state[node] = load(sweep->now + at);
    column->inflow[node] = inflow;
    column->inflow_trend[node] = (inflow - laplacian(&stencil, reversal->earlier + at) * lateral) * sweep->span.trend;
    adjoint->spread[node] = laplacian(&stencil, reversal->later_inflow + at);
    adjoint->state[node] = load(reversal->adjoint + at) + lateral * adjoint->spread[node];
    adjoint->inflow[node] = adjoint->inflow_trend[node] = splat(0);
  }
}

// Weighs this vector's gradients of the properties by the areas of their bodies.
static void sum_properties(Adjoint *adjoint) {
  const Column *column = &adjoint->column;
  int64_t nodes = column->nodes;
  Vector *sums = adjoint->row_sums;
  for (const Body *body = column->bodies; body < column->bodies + column->body_count; body++) {
    Vector area = adjoint->area;
    if (body->coverage) area *= field_at(column->problem, body->coverage, column->row, column->x);
    for (int64_t node = body->first; node <= body->last; node++) {
      sums[node] += area * adjoint->capacity[node];
      sums[nodes + node] += area * adjoint->spread[node] * column->state[node];
      adjoint->capacity[node] = splat(0);
    }
    for (const Link *link = column->links; link < column->links + column->link_count; link++) {
      if (link->element < 0 || link->node < body->first || link->node > body->last) continue;
      sums[2 * nodes + link->element] += area * adjoint->conductance[link->element];
      adjoint->conductance[link->element] = splat(0);
    }
  }
}

static bool reverse_vector(Adjoint *adjoint) {
  Column *column = &adjoint->column;
  const Reversal *reversal = adjoint->reversal;
  for (int i = 0; i < column->body_count; i++) read_from_tape(adjoint, &column->bodies[i]);
  if (!cross_span(column)) return false;
  for (; column->last_step->before; column->last_step = column->last_step->before) {
    if (reversal->properties)
      reverse_step(adjoint, column->last_step, true);
    else
      reverse_step(adjoint, column->last_step, false);
  }
  for (int side = 0; side < SIDES; side++) pass_to_fields(adjoint, side, 0);
  if (reversal->properties) sum_properties(adjoint);
  for (int64_t node = 0; node < column->nodes; node++) {
    int64_t at = place_of(column, node);
    Vector trend = adjoint->inflow_trend[node] * column->sweep->span.trend;
    *(Vector *)(reversal->adjoint + at) = adjoint->state[node];
    *(Vector *)(reversal->inflow + at) = adjoint->inflow[node] + trend - load(reversal->trend + at);
    *(Vector *)(reversal->trend + at) = trend;
  }
  return true;
}

static bool start_adjoint(Adjoint *adjoint, const Reversal *reversal) {
  const HeatProblem *problem = reversal->sweep.problem;
  *adjoint = (Adjoint){.reversal = reversal};
  Vector **arrays[] = {&adjoint->state,      &adjoint->inflow,      &adjoint->inflow_trend, &adjoint->spread,
                       &adjoint->capacity,   &adjoint->conductance, &adjoint->sources[0],   &adjoint->sources[1],
                       &adjoint->sources[2], &adjoint->sources[3],  &adjoint->trials[0],    &adjoint->trials[1],
                       &adjoint->trials[2],  &adjoint->trials[3]};
  if (!start_column(&adjoint->column, &reversal->sweep) ||
      !new_arrays(arrays, sizeof arrays / sizeof arrays[0], problem->nodes))
    return false;
  adjoint->row_sums = scratch_zeros(property_count(problem), sizeof(Vector));
  adjoint->column.last_step = scratch_zeros(1, sizeof(Step));
  return adjoint->row_sums && adjoint->column.last_step;
}

static bool reverse_rows(const Reversal *reversal, int64_t begin, int64_t end) {
  const HeatProblem *problem = reversal->sweep.problem;
  Adjoint adjoint;
  if (!start_adjoint(&adjoint, reversal)) return false;
  Column *column = &adjoint.column;
  for (column->row = begin; column->row < end; column->row++) {
    for (column->x = 0; column->x < problem->columns; column->x += LANES) {
      adjoint.area = lane_shares(column->x, problem->columns) * cell_share(column->row, problem->rows);
      if (!reverse_vector(&adjoint)) return false;
    }
    for (int64_t i = 0; reversal->properties && i < property_count(problem); i++) {
      for (int lane = 0; lane < LANES; lane++)
        reversal->properties[column->row * property_count(problem) + i] += adjoint.row_sums[i][lane];
      adjoint.row_sums[i] = splat(0);
    }
  }
  return true;
}
