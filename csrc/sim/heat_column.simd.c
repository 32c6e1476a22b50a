// Advances a vector of neighbouring columns at a time, with the lateral inflow as a known source.
//
// The method is ROS34PW2 (Rang and Angermann, 2005): third order, L-stable, and with one factorisation a step. It keeps
// its order with an inexact Jacobian. The unknown is enthalpy, so energy is conserved whatever the heat capacity does.
#include "sim/heat_column.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif
typedef double Vector __attribute__((vector_size(LANES * sizeof(double))));
typedef int64_t Mask __attribute__((vector_size(sizeof(Vector))));
#define INLINE static inline __attribute__((always_inline))

// In the form that needs no product with the Jacobian. The last row of FROM_SLOPES gives the new state.
enum { SLOPES = 4 };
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

static const double STEFAN_BOLTZMANN = 5.670374419e-8, ZERO_CELSIUS = 273.15, HOTTEST = 1e5;
enum { MOST_STEPS_PER_SPAN = 200000 };

INLINE Vector splat(double value) { return value - (Vector){0}; }
INLINE Vector choose(Mask first, Vector a, Vector b) { return (Vector)((first & (Mask)a) | (~first & (Mask)b)); }
INLINE Vector smaller(Vector a, Vector b) { return choose(a < b, a, b); }
INLINE Vector larger(Vector a, Vector b) { return choose(a > b, a, b); }
INLINE Vector fourth_power(Vector a) { return (a * a) * (a * a); }

INLINE Vector load(const double *values) {
  Vector vector;
  memcpy(&vector, values, sizeof vector);
  return vector;
}

// Lanes beyond the plane repeat its edge.
INLINE Vector field_at(const HeatProblem *problem, const Field *field, int64_t row, int64_t x) {
  if (!field->map) return splat(field->number);
  const double *line = field->map + row * problem->columns;
  if (x >= 0 && x + LANES <= problem->columns) return load(line + x);
  Vector vector = {0};
  for (int lane = 0; lane < LANES; lane++) vector[lane] = line[max_i64(0, min_i64(x + lane, problem->columns - 1))];
  return vector;
}

// The flux into the sheet is gain - film T - radiance T⁴ + coverage contact (T of the mould - T).
typedef struct {
  Vector gain, film, radiance, coverage, contact;
} Exchange;

typedef Vector Block[ELEMENT_NODES][ELEMENT_NODES];

// A block of the column's matrix: an element, or the contact between the sheet and a mould.
typedef struct {
  int64_t node, element;  // the element is -1 for a contact
} Link;

typedef struct {
  const Sweep *sweep;
  const HeatProblem *problem;
  int64_t row, x, nodes, link_count;
  bool varying;                // properties depend on temperature
  bool timed[SIDES];           // the face's values depend on time
  bool by_temperature[SIDES];  // its film depends on temperature
  Link *links;
  Block *blocks;
  int32_t (*knot)[LANES];  // where each node's last look-up ended
  Exchange exchange[SIDES];
  Vector heat[SIDES];
  Vector *state, *trial, *capacity, *enthalpy, *inflow, *inflow_trend, *error, *slopes[SLOPES];
} Column;

// Properties that depend on temperature. Lookups walk from the last knot, since temperatures change little.

INLINE const Piece *piece_at(Column *column, const Piece *pieces, int64_t node, int lane, double *temperature) {
  const double *knots = column->problem->knots;
  int32_t knot = column->knot[node][lane];
  while (knot > 0 && *temperature < knots[knot]) knot--;
  while (knot + 1 < column->problem->knot_count && *temperature >= knots[knot + 1]) knot++;
  column->knot[node][lane] = knot;
  *temperature -= knots[knot];
  return pieces + knot;
}

// The integral over temperature of one row of a property, and its value.
INLINE Vector integral_at(Column *column, const Piece *table, int64_t row, int64_t node, Vector temperature,
                          Vector *value) {
  const Piece *pieces = table + row * column->problem->knot_count;
  Vector integral = {0}, start = {0}, slope = {0}, offset = {0};
  for (int lane = 0; lane < LANES; lane++) {
    double above_knot = temperature[lane];
    const Piece *piece = piece_at(column, pieces, node, lane, &above_knot);
    integral[lane] = piece->integral;
    start[lane] = piece->value;
    slope[lane] = piece->slope;
    offset[lane] = above_knot;
  }
  Vector rise = slope * larger(offset, splat(0));
  if (value) *value = start + rise;
  return integral + offset * (start + rise / 2);
}

static Vector temperature_at(Column *column, int64_t node, Vector enthalpy) {
  int64_t count = column->problem->knot_count;
  const Piece *pieces = column->sweep->capacity + node * count;
  Vector temperature = {0};
  for (int lane = 0; lane < LANES; lane++) {
    int32_t knot = column->knot[node][lane];
    while (knot > 0 && enthalpy[lane] < pieces[knot].integral) knot--;
    while (knot + 1 < count && enthalpy[lane] >= pieces[knot + 1].integral) knot++;
    column->knot[node][lane] = knot;
    double excess = enthalpy[lane] - pieces[knot].integral, start = pieces[knot].value;
    double end = excess > 0 && pieces[knot].slope != 0 ? sqrt(start * start + 2 * pieces[knot].slope * excess) : start;
    temperature[lane] = column->problem->knots[knot] + 2 * excess / (start + end);
  }
  return temperature;
}

// `change` is in enthalpy over the heat capacity at the start of the step.
INLINE Vector state_after(Column *column, int64_t node, Vector change, bool varying) {
  return varying ? temperature_at(column, node, column->enthalpy[node] + column->capacity[node] * change)
                 : column->state[node] + change;
}

// The faces.

static Exchange exchange_at(const Column *column, int side, double time, Vector surface) {
  const Face *face = &column->sweep->stage->faces[side];
  Exchange sum = {.coverage = field_at(column->problem, &face->coverage, column->row, column->x)};
  for (int part = 0; part < (face->coverage.map ? PARTS : 1); part++) {
    const Exposure *exposure = &face->parts[part];
    Vector share = part == COVERED ? sum.coverage : 1 - sum.coverage, values[FIELDS];
    for (int i = 0; i < FIELDS; i++)
      values[i] = field_at(column->problem, &exposure->fields[i], column->row, column->x) *
                  factor_at(&exposure->fields[i].by_time, time);
    for (int lane = 0; exposure->film_by_temperature.count > 0 && lane < LANES; lane++)
      values[FILM][lane] *= factor_at(&exposure->film_by_temperature, surface[lane]);
    if (part == COVERED && face->on_mould) {
      sum.contact = choose(share > 0, values[FILM], splat(0));
      values[FILM] = splat(0);
    }
    Vector radiance = share * (exposure->emissivity * STEFAN_BOLTZMANN);
    sum.gain += share * (values[FILM] * values[OUTSIDE] + values[FLUX]) +
                radiance * fourth_power(values[SURROUNDINGS] + ZERO_CELSIUS);
    sum.film += share * values[FILM];
    sum.radiance += radiance;
  }
  return sum;
}

// The mould's node across the face; without a mould, the face's own node, across which nothing flows.
INLINE int64_t node_across(const Column *column, int side) {
  return column->sweep->sheet_face[side] + (column->problem->moulds[side].elements == 0 ? 0 : side == TOP ? 1 : -1);
}

typedef struct {
  Vector sheet, mould;
} Inflow;

INLINE Inflow face_inflow(const Column *column, int side, double time, const Vector *state) {
  Vector surface = state[column->sweep->sheet_face[side]];
  Exchange changed;
  const Exchange *exchange = &column->exchange[side];
  if (column->timed[side] || column->by_temperature[side]) {
    changed = exchange_at(column, side, time, surface);
    exchange = &changed;
  }
  Vector contact = exchange->contact * (state[node_across(column, side)] - surface);
  return (Inflow){exchange->gain - exchange->film * surface -
                      exchange->radiance * fourth_power(surface + ZERO_CELSIUS) + exchange->coverage * contact,
                  -contact};
}

// The column's matrix, which is a chain of dense blocks that overlap by one node.

// Leaves L below the diagonal, reciprocal pivots on it, and U over them above it. Returns the last pivot.
INLINE Vector eliminate(Block block, int order) {
#pragma GCC unroll 4
  for (int k = 0; k < order; k++) {
    block[k][k] = 1 / block[k][k];
#pragma GCC unroll 4
    for (int j = k + 1; j <= order; j++) {
      Vector upper = block[k][j];
#pragma GCC unroll 4
      for (int i = k + 1; i <= order; i++) block[i][j] -= block[i][k] * upper * block[k][k];
      block[k][j] = upper * block[k][k];
    }
#pragma GCC unroll 4
    for (int i = k + 1; i <= order; i++) block[i][k] *= block[k][k];
  }
  return block[order][order];
}

INLINE void factorise(Column *column, const Vector *diagonal, bool varying) {
  const double *stiffness = column->problem->stiffness;
  Vector pivot = diagonal[0];
  for (int64_t b = 0; b < column->link_count; b++) {
    Link link = column->links[b];
    Vector(*block)[ELEMENT_NODES] = column->blocks[b];
    if (link.element < 0) {
      int side = link.node < column->sweep->sheet_face[BOTTOM] ? BOTTOM : TOP, sheet = side == BOTTOM;
      Vector contact = column->exchange[side].contact, covered = contact * column->exchange[side].coverage;
      block[sheet][sheet] = covered;
      block[sheet][!sheet] = -covered;
      block[!sheet][!sheet] = contact;
      block[!sheet][sheet] = -contact;
      block[0][0] += pivot;
      block[1][1] += diagonal[link.node + 1];
      pivot = eliminate(block, 1);
      continue;
    }
#pragma GCC unroll 5
    for (int j = 0; j < ELEMENT_NODES; j++) {
      Vector conductance = splat(column->problem->conductance[link.element]);
      if (varying)
        integral_at(column, column->sweep->conductance, link.element, link.node + j, column->state[link.node + j],
                    &conductance);
#pragma GCC unroll 5
      for (int i = 0; i < ELEMENT_NODES; i++) block[i][j] = stiffness[i * ELEMENT_NODES + j] * conductance;
      block[j][j] += j == 0 ? pivot : diagonal[link.node + j];
    }
    pivot = eliminate(block, ELEMENT_ORDER);
  }
  column->blocks[column->link_count][0][0] = 1 / pivot;
}

INLINE void substitute(Block block, Vector *values, int order, bool forward) {
  Vector v[ELEMENT_NODES];
#pragma GCC unroll 5
  for (int i = 0; i <= order; i++) v[i] = values[i];
#pragma GCC unroll 4
  for (int step = 0; step < order; step++) {
    int k = forward ? step : order - 1 - step;
    if (!forward) v[k] *= block[k][k];
#pragma GCC unroll 4
    for (int i = order; i > k; i--) {
      if (forward)
        v[i] -= block[i][k] * v[k];
      else
        v[k] -= block[k][i] * v[i];
    }
  }
#pragma GCC unroll 5
  for (int i = 0; i <= order; i++) values[i] = v[i];
}

INLINE void substitute_link(const Column *column, int64_t b, Vector *values, bool forward) {
  if (column->links[b].element < 0)
    substitute(column->blocks[b], values + column->links[b].node, 1, forward);
  else
    substitute(column->blocks[b], values + column->links[b].node, ELEMENT_ORDER, forward);
}

static void solve(const Column *column, Vector *values) {
  for (int64_t b = 0; b < column->link_count; b++) substitute_link(column, b, values, true);
  values[column->nodes - 1] *= column->blocks[column->link_count][0][0];
  for (int64_t b = column->link_count - 1; b >= 0; b--) substitute_link(column, b, values, false);
}

// Heat flows down the integral of conductivity over temperature (Kirchhoff's transform).
INLINE void add_conduction(Column *column, const Vector *state, Vector *inflow, bool varying) {
  const double *stiffness = column->problem->stiffness;
  for (int64_t b = 0; b < column->link_count; b++) {
    Link link = column->links[b];
    if (link.element < 0) continue;
    Vector potential[ELEMENT_NODES];
#pragma GCC unroll 5
    for (int j = 0; j < ELEMENT_NODES; j++)
      potential[j] = varying ? integral_at(column, column->sweep->conductance, link.element, link.node + j,
                                           state[link.node + j], NULL)
                             : column->problem->conductance[link.element] * state[link.node + j];
#pragma GCC unroll 5
    for (int i = 0; i < ELEMENT_NODES; i++) {
      Vector sum = inflow[link.node + i];
      // Differences, so that an even temperature is exactly at rest.
#pragma GCC unroll 4
      for (int j = 1; j < ELEMENT_NODES; j++) sum -= stiffness[i * ELEMENT_NODES + j] * (potential[j] - potential[0]);
      inflow[link.node + i] = sum;
    }
  }
}

// One step.

// The largest size of any value, over the tolerance; NaN if one is not finite.
static double error_ratio(const Column *column) {
  Vector most = {0}, sum = {0};
  for (int64_t node = 0; node < column->nodes; node++) {
    Vector square = column->error[node] * column->error[node];
    most = larger(square, most);
    sum += square;
  }
  double largest = 0, total = 0;
  for (int lane = 0; lane < LANES; lane++) {
    largest = most[lane] > largest ? most[lane] : largest;
    total += sum[lane];
  }
  return isfinite(total) ? sqrt(largest) / column->problem->tolerance : NAN;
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
    Vector kelvin = column->state[node] + ZERO_CELSIUS;
    loss[side] = column->exchange[side].film + 4 * column->exchange[side].radiance * kelvin * kelvin * kelvin;
    diagonal[node] += loss[side];
  }
  factorise(column, diagonal, varying);
}

// How much a face's inflow would change over the step at its present rate, were the temperatures to stay.
INLINE Inflow face_drift(const Column *column, int side, double time, double size) {
  if (!column->timed[side]) return (Inflow){0};
  const double share = 1e-3;
  Inflow now = face_inflow(column, side, time, column->state),
         soon = face_inflow(column, side, time + share * size, column->state);
  return (Inflow){(soon.sheet - now.sheet) / share, (soon.mould - now.mould) / share};
}

// Leaves the new state in `trial` and the faces' heat in `heat`, and returns the error over the tolerance.
INLINE double try_step(Column *column, double elapsed, double size, Vector *heat, bool varying) {
  double time = column->sweep->time + elapsed, rate = 1 / size;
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
  double ratio = error_ratio(column);
  if (!(ratio > 1) || varying || column->by_temperature[BOTTOM] || column->by_temperature[TOP] ||
      column->timed[BOTTOM] || column->timed[TOP])
    return ratio;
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

static bool cross_span(Column *column) {
  const Sweep *sweep = column->sweep;
  double *next_size = &sweep->step_sizes[column->row * sweep->pitch + column->x], elapsed = 0;
  if (sweep->time == 0) *next_size = sweep->span;
  for (int64_t tries = 0; elapsed < sweep->span; tries++) {
    double left = sweep->span - elapsed, steps = ceil(left / *next_size - 0.1), size = steps > 1 ? left / steps : left;
    if (tries == MOST_STEPS_PER_SPAN || !(size > 1e-100))
      return FAIL("no step meets the tolerance at %.6g s; check the boundary values and the properties",
                  sweep->time + elapsed);
    Vector heat[SIDES];
    double ratio = (column->varying ? try_varying : try_constant)(column, elapsed, size, heat);
    double growth = ratio < 0.006 ? 5 : ratio < 700 ? 0.9 / cbrt(ratio) : 0.1;
    // A step that the span cut short is no reason to shrink the next.
    if (growth < 1 || size * growth > *next_size) *next_size = size * growth;
    if (!(ratio <= 1)) continue;
    Vector *advanced = column->trial;
    column->trial = column->state;
    column->state = advanced;
    for (int side = 0; side < SIDES; side++) column->heat[side] += heat[side];
    elapsed = steps > 1 ? elapsed + size : sweep->span;
    if (sweep->time + elapsed >= sweep->stage->settled) tally_extremes(column);
  }
  return check_faces(column, sweep->time + sweep->span);
}

// Conduction in the plane.

enum { WEST, EAST, SOUTH, NORTH, NEIGHBOURS };

// No heat crosses the plane's edges, and a node there has half the capacity.
static double neighbour_weight(int64_t node, int64_t neighbour, int64_t count) {
  return node >= count || neighbour < 0 || neighbour >= count ? 0 : node == 0 || node == count - 1 ? 2 : 1;
}

// Reads the nodes from `first` to `last`, with their lateral inflow. `coverage` is a mould's, or NULL for the sheet.
static void read_body(Column *column, int64_t first, int64_t last, const Field *coverage) {
  const Sweep *sweep = column->sweep;
  const HeatProblem *problem = column->problem;
  int64_t row = column->row, x = column->x, row_stride = column->nodes * sweep->pitch;
  int64_t south = max_i64(row - 1, 0), north = min_i64(row + 1, problem->rows - 1);
  int64_t offsets[NEIGHBOURS] = {-1, 1, (south - row) * row_stride, (north - row) * row_stride};
  Vector weights[NEIGHBOURS] = {splat(problem->x_weight), splat(problem->x_weight),
                                splat(problem->y_weight * neighbour_weight(row, row - 1, problem->rows)),
                                splat(problem->y_weight * neighbour_weight(row, row + 1, problem->rows))};
  for (int lane = 0; (x == 0 || x + LANES >= problem->columns) && lane < LANES; lane++) {
    weights[WEST][lane] *= neighbour_weight(x + lane, x + lane - 1, problem->columns);
    weights[EAST][lane] *= neighbour_weight(x + lane, x + lane + 1, problem->columns);
  }
  // A mould fills only part of a cell at its edge. The smaller share carries the heat, which keeps the step stable.
  for (int i = 0; coverage && i < NEIGHBOURS; i++) {
    Vector own = field_at(problem, coverage, row, x);
    Vector other = field_at(problem, coverage,
                            i == SOUTH   ? south
                            : i == NORTH ? north
                                         : row,
                            x + (i < SOUTH ? offsets[i] : 0));
    weights[i] *= choose(own > 0, smaller(own, other) / own, splat(0));
  }
  for (int64_t node = first; node <= last; node++) {
    int64_t at = row * row_stride + node * sweep->pitch + x;
    Vector here = load(sweep->now + at), inflow = {0}, *earlier = (Vector *)(sweep->inflow + at);
    __builtin_prefetch(sweep->now + at + 2 * offsets[NORTH]);
    __builtin_prefetch(sweep->inflow + at + offsets[NORTH], 1);
    __builtin_prefetch(sweep->next + at + offsets[NORTH], 1);
    if (column->varying) {
      Vector potential = integral_at(column, sweep->lateral, node, node, here, NULL);
      for (int i = 0; i < NEIGHBOURS; i++)
        inflow +=
            weights[i] *
            (integral_at(column, sweep->lateral, node, node, load(sweep->now + at + offsets[i]), NULL) - potential);
    } else {
      for (int i = 0; i < NEIGHBOURS; i++) inflow += weights[i] * (load(sweep->now + at + offsets[i]) - here);
      inflow *= problem->lateral[node];
    }
    column->state[node] = here;
    column->inflow[node] = inflow;
    column->inflow_trend[node] = (inflow - *earlier) * sweep->trend;
    *earlier = inflow;
  }
}

static bool advance_vector(Column *column) {
  const Sweep *sweep = column->sweep;
  const HeatProblem *problem = column->problem;
  read_body(column, sweep->sheet_face[BOTTOM], sweep->sheet_face[TOP], NULL);
  for (int side = 0; side < SIDES; side++) {
    int64_t across = node_across(column, side);
    if (problem->moulds[side].elements > 0)
      read_body(column, side == TOP ? across : 0, side == TOP ? column->nodes - 1 : across,
                &problem->moulds[side].coverage);
    column->exchange[side] = exchange_at(column, side, sweep->time, column->state[sweep->sheet_face[side]]);
    column->heat[side] = splat(0);
  }
  if (!cross_span(column)) return false;
  double *next = sweep->next + column->row * column->nodes * sweep->pitch + column->x;
  for (int64_t node = 0; node < column->nodes; node++) *(Vector *)(next + node * sweep->pitch) = column->state[node];
  return true;
}

static bool start_column(Column *column, const Sweep *sweep) {
  const HeatProblem *problem = sweep->problem;
  *column = (Column){sweep, problem, .nodes = problem->nodes, .varying = problem->knot_count > 1};
  Vector **arrays[] = {&column->state,     &column->trial,        &column->capacity, &column->enthalpy,
                       &column->inflow,    &column->inflow_trend, &column->error,    &column->slopes[0],
                       &column->slopes[1], &column->slopes[2],    &column->slopes[3]};
  int64_t array_count = sizeof arrays / sizeof arrays[0];
  Vector *storage = scratch_alloc(array_count * problem->nodes, sizeof(Vector));
  column->links = scratch_alloc(problem->elements + SIDES, sizeof(Link));
  column->blocks = scratch_alloc(problem->elements + SIDES + 1, sizeof(Block));
  column->knot = scratch_zeros(problem->nodes, sizeof *column->knot);
  if (!storage || !column->links || !column->blocks || !column->knot) return false;
  for (int64_t i = 0; i < array_count; i++) *arrays[i] = storage + i * problem->nodes;
  for (int64_t node = 0; node < problem->nodes; node++) column->capacity[node] = splat(problem->capacity[node]);
  for (int64_t node = 0, element = 0; node + 1 < problem->nodes;) {
    bool contact = node + 1 == sweep->sheet_face[BOTTOM] || node == sweep->sheet_face[TOP];
    column->links[column->link_count++] = (Link){node, contact ? -1 : element++};
    node += contact ? 1 : ELEMENT_ORDER;
  }
  for (int side = 0; side < SIDES; side++) {
    for (int part = 0; part < PARTS; part++) {
      const Exposure *exposure = &sweep->stage->faces[side].parts[part];
      column->by_temperature[side] |= exposure->film_by_temperature.count > 0;
      for (int i = 0; i < FIELDS; i++) column->timed[side] |= exposure->fields[i].by_time.count > 0;
    }
  }
  return true;
}

static bool advance_rows(const Sweep *sweep, int64_t begin, int64_t end) {
  Column column;
  if (!start_column(&column, sweep)) return false;
  int64_t columns = sweep->problem->columns;
  for (column.row = begin; column.row < end; column.row++) {
    Vector heat[SIDES] = {0};
    for (column.x = 0; column.x < columns; column.x += LANES) {
      if (!advance_vector(&column)) return false;
      Vector share = splat(cell_share(1, columns));
      for (int lane = 0; (column.x == 0 || column.x + LANES >= columns) && lane < LANES; lane++)
        share[lane] = column.x + lane < columns ? cell_share(column.x + lane, columns) : 0;
      for (int side = 0; side < SIDES; side++) heat[side] += share * column.heat[side];
    }
    for (int i = 0; i < SIDES * LANES; i++) sweep->tallies[column.row].heat[i / LANES] += heat[i / LANES][i % LANES];
  }
  return true;
}

DEFINE_KERNELS(HeatKernels, heat_kernels) = {advance_rows};
