// Advances a vector of neighbouring columns at a time, with the lateral inflow as a known source. Part of
// heat_kernels.simd.c.
//
// The method is ROS34PW2 (Rang and Angermann, 2005): third order, L-stable, and with one factorisation a step. It keeps
// its order with an inexact Jacobian. The unknown is enthalpy, so energy is conserved whatever the heat capacity does.
#pragma once

#include "base/interrupt.h"
#include "sim/heat_matrix.h"

// In the form that needs no product with the Jacobian. The last row of FROM_SLOPES gives the new state.
static const double GAMMA = 0.435866521508459;
static const double FROM_SLOPES[SLOPES + 1][SLOPES] = {{0},
                                                       {2},
                                                       {1.4192173174557652, -0.2592322116729697},
                                                       {4.184760482319161, -0.285192017355496, 2.2942803602790423},
                                                       {4.184760482319161, -0.285192017355496, 2.2942803602790423, 1}};
static const double COUPLING[SLOPES][SLOPES] = {{0},
                                                {-4.588560720558084},
                                                {-4.184760482319161, 0.285192017355496},
                                                {-6.36817920012836, -6.795620944466837, 2.870098604331056}};
static const double ERROR_WEIGHTS[SLOPES] = {0.2777499476582941, -1.4032398951759997, 1.7726301276675516, 0.5};
static const double SLOPE_TIMES[SLOPES] = {0, 0.871733043016918, 0.7315799577888524, 1};
static const double DRIFT_WEIGHTS[SLOPES] = {0.435866521508459, -0.435866521508459, -0.4133333762338865, 0};

// Of a step: how far ahead the faces are read to find their drift.
static const double DRIFT_SHARE = 1e-3;
static const double HOTTEST = 1e5;
enum { MOST_STEPS_PER_SPAN = 200000 };

// One step.

// The largest size of any error, over the tolerance; infinite if one is not a number.
INLINE double error_ratio(const Column *column) {
  // Sizes order like their bits, with NaN last, and whole numbers compare faster.
  Mask most = {0};
  for (int64_t node = 0; node < column->nodes; node++) {
    Mask size = (Mask)column->error[node] & INT64_MAX;
    most = (Mask)choose(size > most, (Vector)size, (Vector)most);
  }
  int64_t bits = 0;
  for (int lane = 0; lane < LANES; lane++) bits = max_i64(bits, most[lane]);
  double largest;
  memcpy(&largest, &bits, sizeof largest);
  return isnan(largest) ? INFINITY : largest / column->problem->tolerance;
}

INLINE Vector combine(Vector *const *slopes, int64_t node, const double *weights, int count) {
  Vector sum = {0};
#pragma GCC unroll 4
  for (int j = 0; j < count; j++) sum += weights[j] * slopes[j][node];
  return sum;
}

// Factorises the step's matrix. `loss` gets how fast each face's inflow falls with its temperature.
INLINE void prepare_step(Column *column, double time, double size, Vector *loss, bool varying) {
  Vector *diagonal = column->error;
  for (int64_t node = 0; node < column->nodes; node++) {
    if (varying)
      column->enthalpy[node] =
          integral_at(column, column->sweep->capacity, node, node, column->state[node], &column->capacity[node]);
    diagonal[node] = column->capacity[node] * (1 / (GAMMA * size));
  }
  for (int side = 0; side < SIDES; side++) {
    int64_t node = column->sweep->sheet_face[side];
    if (column->timed[side] || column->by_temperature[side])
      column->exchange[side] = exchange_at(column, side, time, column->state[node]);
    loss[side] = column->exchange[side].film + radiant_film(&column->exchange[side], column->state[node]);
    if (column->by_temperature[side]) loss[side] += film_feedback(column, side, time, column->state[node]);
    diagonal[node] += loss[side];
  }
  factorise(column, diagonal, varying);
}

// How much a face's inflow would change over the step at its present rate, were the temperatures to stay.
INLINE Inflow face_drift(const Column *column, int side, double time, double size) {
  if (!column->timed[side]) return (Inflow){0};
  Inflow now = face_inflow(column, side, time, column->state),
         soon = face_inflow(column, side, time + DRIFT_SHARE * size, column->state);
  return (Inflow){(soon.sheet - now.sheet) / DRIFT_SHARE, (soon.mould - now.mould) / DRIFT_SHARE};
}

// A face that has left a steep part of h(T) was held back by that slope all step, which the estimate cannot see.
static void add_stale_feedback(Column *column, int side, double time, double size) {
  int64_t node = column->sweep->sheet_face[side];
  Vector before = column->state[node], after = column->trial[node], error = column->error[node];
  Vector stale = film_feedback(column, side, time, before) - 2 * film_feedback(column, side, time, after);
  Vector held = larger(stale, splat(0)) * (after - before) * size / column->capacity[node];
  column->error[node] = choose(held * held > error * error, held, error);
}

// Whether the Jacobian holds for a face over the whole step. Radiation passes while it is weak against the face's node.
static bool is_linear(const Column *column, int side, double size) {
  int64_t node = column->sweep->sheet_face[side];
  Vector film = radiant_film(&column->exchange[side], larger(column->state[node], column->trial[node]));
  Mask strong = film * size > column->capacity[node];
  for (int lane = 0; lane < LANES; lane++)
    if (strong[lane]) return false;
  return !column->timed[side] && !column->by_temperature[side];
}

// Leaves the new state in `trial` and the faces' heat in `heat`, and returns the error over the tolerance.
INLINE double try_step(Column *column, double elapsed, double size, Vector *heat, bool varying) {
  double time = column->sweep->span.time + elapsed, rate = 1 / size;
  int64_t nodes = column->nodes;
  Vector *slopes[SLOPES], *trial = column->trial, *error = column->error, loss[SIDES], face_heat[SLOPES][SIDES];
  Vector *face_slopes[SLOPES] = {face_heat[0], face_heat[1], face_heat[2], face_heat[3]};
  const Vector *capacity = column->capacity, *inflow = column->inflow, *trend = column->inflow_trend;
  memcpy(slopes, column->slopes, sizeof slopes);
  prepare_step(column, time, size, loss, varying);
  Inflow drift[SIDES] = {face_drift(column, BOTTOM, time, size), face_drift(column, TOP, time, size)};
#pragma GCC unroll 4
  for (int i = 0; i < SLOPES; i++) {
    Vector *slope = slopes[i], entering[SIDES];
    double ahead = elapsed + (SLOPE_TIMES[i] + DRIFT_WEIGHTS[i]) * size;
    for (int64_t node = 0; node < nodes; node++) {
      trial[node] =
          i == 0 ? column->state[node] : state_after(column, node, combine(slopes, node, FROM_SLOPES[i], i), varying);
      slope[node] = inflow[node] + ahead * trend[node] + rate * capacity[node] * combine(slopes, node, COUPLING[i], i);
    }
    add_conduction(column, trial, slope, varying);
    for (int side = 0; side < SIDES; side++) {
      Inflow face = face_inflow(column, side, time + SLOPE_TIMES[i] * size, trial);
      entering[side] = face.sheet + DRIFT_WEIGHTS[i] * drift[side].sheet;
      slope[column->sweep->sheet_face[side]] += entering[side];
      slope[node_across(column, side)] += face.mould + DRIFT_WEIGHTS[i] * drift[side].mould;
    }
    solve(column, slope);
    // The heat through a face is one more unknown of the same method, which makes the balance exact.
    for (int side = 0; side < SIDES; side++) {
      const Exchange *exchange = &column->exchange[side];
      Vector surface = slope[column->sweep->sheet_face[side]], across = slope[node_across(column, side)];
      face_heat[i][side] = GAMMA * size *
                           (entering[side] + rate * combine(face_slopes, side, COUPLING[i], i) - loss[side] * surface +
                            exchange->coverage * exchange->contact * (across - surface));
    }
  }
  for (int side = 0; side < SIDES; side++) heat[side] = combine(face_slopes, side, FROM_SLOPES[SLOPES], SLOPES);
  for (int64_t node = 0; node < nodes; node++) {
    Vector change = combine(slopes, node, FROM_SLOPES[SLOPES], SLOPES);
    error[node] = combine(slopes, node, ERROR_WEIGHTS, SLOPES);
    trial[node] = state_after(column, node, change, varying);
    if (varying) {
      Vector gap = trial[node] - state_after(column, node, change - error[node], true);
      error[node] = choose(error[node] * error[node] > gap * gap, error[node], gap);
    }
  }
  for (int side = 0; side < SIDES; side++)
    if (column->by_temperature[side]) add_stale_feedback(column, side, time, size);
  double ratio = error_ratio(column);
  if (ratio <= 1 || varying || !is_linear(column, BOTTOM, size) || !is_linear(column, TOP, size)) return ratio;
  // With an exact Jacobian the method damps fast modes that its estimate does not, so filter those out of the estimate.
  for (int64_t node = 0; node < nodes; node++) error[node] *= capacity[node] * (rate / GAMMA);
  solve(column, error);
  return error_ratio(column);
}

static double try_constant(Column *column, double elapsed, double size, Vector *heat) {
  return try_step(column, elapsed, size, heat, false);
}

static double try_varying(Column *column, double elapsed, double size, Vector *heat) {
  return try_step(column, elapsed, size, heat, true);
}

static void tally_extremes(const Column *column) {
  const RowTally *tally = &column->sweep->tallies[column->row];
  for (int64_t node = 0; node < column->nodes; node++) {
    Vector *lowest = (Vector *)(tally->lowest + node * WIDEST_VECTOR),
           *highest = (Vector *)(tally->highest + node * WIDEST_VECTOR);
    *lowest = smaller(column->state[node], *lowest);
    *highest = larger(column->state[node], *highest);
  }
}

static bool check_faces(const Column *column, double time) {
  for (int side = 0; side < SIDES; side++) {
    Vector surface = column->state[column->sweep->sheet_face[side]];
    for (int lane = 0; lane < LANES; lane++)
      if (surface[lane] < -ZERO_CELSIUS - 1 || surface[lane] > HOTTEST)
        return FAIL("the %s face reaches %.4g °C by %.4g s; check the flux", side == TOP ? "top" : "bottom",
                    surface[lane], time);
  }
  return true;
}

INLINE void swap_arrays(Vector **a, Vector **b) {
  Vector *first = *a;
  *a = *b;
  *b = first;
}

INLINE void swap_blocks(Column *column, Step *step) {
  Block *own = column->blocks;
  column->blocks = step->blocks;
  step->blocks = own;
}

static Block *new_blocks(const HeatProblem *problem) {
  return scratch_alloc(problem->elements + SIDES + 1, sizeof(Block));
}

// Hands the arrays of the step that was just accepted to the chain, and takes spare ones in return.
static bool keep_step(Column *column, double elapsed, double size) {
  Step *step = column->last_step->after;
  if (!step) {
    step = scratch_alloc(1, sizeof *step);
    Vector *storage = scratch_alloc((1 + SLOPES) * column->nodes, sizeof(Vector));
    Block *blocks = new_blocks(column->problem);
    if (!step || !storage || !blocks) return false;
    *step = (Step){.before = column->last_step, .state = storage, .blocks = blocks};
    for (int i = 0; i < SLOPES; i++) step->slopes[i] = storage + (i + 1) * column->nodes;
    column->last_step->after = step;
  }
  step->elapsed = elapsed;
  step->size = size;
  swap_arrays(&step->state, &column->state);
  for (int i = 0; i < SLOPES; i++) swap_arrays(&step->slopes[i], &column->slopes[i]);
  swap_blocks(column, step);
  column->last_step = step;
  return true;
}

static bool cross_span(Column *column) {
  const Sweep *sweep = column->sweep;
  for (int side = 0; side < SIDES; side++) {
    column->exchange[side] = exchange_at(column, side, sweep->span.time, column->state[sweep->sheet_face[side]]);
    column->heat[side] = splat(0);
  }
  column->steps = 0;
  double *next_size = &sweep->step_sizes[column->row * sweep->pitch + column->x], elapsed = 0;
  if (sweep->span.time == 0) *next_size = sweep->span.length;
  for (int64_t tries = 0; elapsed < sweep->span.length; tries++) {
    double left = sweep->span.length - elapsed, steps = ceil(left / *next_size - 0.1),
           size = steps > 1 ? left / steps : left;
    if (tries == MOST_STEPS_PER_SPAN || !(size > 1e-100))
      return FAIL("no step meets the tolerance at %.6g s; check the boundary values and the properties",
                  sweep->span.time + elapsed);
    if (!keep_going()) return false;
    column->steps++;
    Vector heat[SIDES];
    double ratio = (column->varying ? try_varying : try_constant)(column, elapsed, size, heat);
    double growth = ratio < 0.006 ? 5 : ratio < 700 ? 0.9 / cbrt(ratio) : 0.1;
    // A step that the span cut short is no reason to shrink the next.
    if (growth < 1 || size * growth > *next_size) *next_size = size * growth;
    if (!(ratio <= 1)) continue;
    if (column->last_step && !keep_step(column, elapsed, size)) return false;
    swap_arrays(&column->state, &column->trial);
    for (int side = 0; side < SIDES; side++) column->heat[side] += heat[side];
    elapsed = steps > 1 ? elapsed + size : sweep->span.length;
    if (sweep->tallies) tally_extremes(column);
  }
  return check_faces(column, sweep->span.time + sweep->span.length);
}

static bool new_arrays(Vector **const *arrays, int64_t count, int64_t length) {
  Vector *storage = scratch_zeros(count * length, sizeof(Vector));
  for (int64_t i = 0; storage && i < count; i++) *arrays[i] = storage + i * length;
  return storage != NULL;
}

static bool start_column(Column *column, const Sweep *sweep) {
  const HeatProblem *problem = sweep->problem;
  *column = (Column){sweep, problem, .nodes = problem->nodes, .varying = problem->knot_count > 1};
  Vector **arrays[] = {&column->state,     &column->trial,        &column->capacity, &column->enthalpy,
                       &column->inflow,    &column->inflow_trend, &column->error,    &column->slopes[0],
                       &column->slopes[1], &column->slopes[2],    &column->slopes[3]};
  if (!new_arrays(arrays, sizeof arrays / sizeof arrays[0], problem->nodes)) return false;
  column->links = scratch_alloc(problem->elements + SIDES, sizeof(Link));
  column->blocks = new_blocks(problem);
  column->knot = scratch_zeros(problem->nodes, sizeof *column->knot);
  if (!column->links || !column->blocks || !column->knot) return false;
  for (int64_t node = 0; node < problem->nodes; node++) column->capacity[node] = splat(problem->capacity[node]);
  for (int64_t node = 0, element = 0; node + 1 < problem->nodes;) {
    bool contact = node + 1 == sweep->sheet_face[BOTTOM] || node == sweep->sheet_face[TOP];
    column->links[column->link_count++] = (Link){node, contact ? -1 : element++};
    node += contact ? 1 : ELEMENT_ORDER;
  }
  column->bodies[column->body_count++] = (Body){sweep->sheet_face[BOTTOM], sweep->sheet_face[TOP], NULL};
  for (int side = 0; side < SIDES; side++) {
    int64_t across = node_across(column, side);
    if (problem->moulds[side].elements > 0)
      column->bodies[column->body_count++] =
          (Body){side == TOP ? across : 0, side == TOP ? column->nodes - 1 : across, &problem->moulds[side].coverage};
    for (int part = 0; part < PARTS; part++) {
      const Exposure *exposure = &sweep->span.stage->faces[side].parts[part];
      column->by_temperature[side] |= exposure->film_by_temperature.count > 0;
      for (int i = 0; i < FIELDS; i++) column->timed[side] |= exposure->fields[i].by_time.count > 0;
    }
  }
  return true;
}
