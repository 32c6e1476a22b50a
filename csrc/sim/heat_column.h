// A vector of neighbouring columns, with their properties and faces. Part of heat_kernels.simd.c.
#pragma once

#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "sim/heat_sweep.h"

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

enum { SLOPES = 4 };  // of one implicit step
static const double STEFAN_BOLTZMANN = 5.670374419e-8, ZERO_CELSIUS = 273.15;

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

// Each lane's share of the row, which is 0 beyond the plane.
INLINE Vector lane_shares(int64_t x, int64_t columns) {
  Vector share = splat(cell_share(1, columns));
  for (int lane = 0; (x == 0 || x + LANES >= columns) && lane < LANES; lane++)
    share[lane] = x + lane < columns ? cell_share(x + lane, columns) : 0;
  return share;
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

// The sheet or a mould.
typedef struct {
  int64_t first, last;    // nodes
  const Field *coverage;  // NULL for the sheet
} Body;

// An accepted step, as its adjoint needs it. The chain is reused from one vector to the next.
typedef struct Step {
  struct Step *before, *after;
  double elapsed, size;
  Vector *state, *slopes[SLOPES];
  Block *blocks;
} Step;

typedef struct {
  const Sweep *sweep;
  const HeatProblem *problem;
  int64_t row, x, nodes, link_count;
  bool varying;                // properties depend on temperature
  bool timed[SIDES];           // the face's values depend on time
  bool by_temperature[SIDES];  // its film depends on temperature
  int body_count;
  Body bodies[1 + SIDES];
  Step *last_step;  // NULL unless steps are kept
  Link *links;
  Block *blocks;
  int32_t (*knot)[LANES];  // where each node's last look-up ended
  Exchange exchange[SIDES];
  Vector heat[SIDES];  // over the span, like `steps`
  double steps;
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

static Vector factors_at(const Factor *factor, Vector at) {
  for (int lane = 0; lane < LANES; lane++) at[lane] = factor_at(factor, at[lane]);
  return at;
}

INLINE void exposure_at(const Column *column, const Exposure *exposure, double time, Vector *values) {
#pragma GCC unroll 5
  for (int i = 0; i < FIELDS; i++)
    values[i] = field_at(column->problem, &exposure->fields[i], column->row, column->x) *
                factor_at(&exposure->fields[i].by_time, time);
}

static Exchange exchange_at(const Column *column, int side, double time, Vector surface) {
  const Face *face = &column->sweep->span.stage->faces[side];
  Exchange sum = {.coverage = field_at(column->problem, &face->coverage, column->row, column->x)};
  for (int part = 0; part < (face->coverage.map ? PARTS : 1); part++) {
    const Exposure *exposure = &face->parts[part];
    Vector share = part == COVERED ? sum.coverage : 1 - sum.coverage, values[FIELDS];
    exposure_at(column, exposure, time, values);
    if (exposure->film_by_temperature.count > 0) values[FILM] *= factors_at(&exposure->film_by_temperature, surface);
    if (part == COVERED && face->on_mould) {
      sum.contact = choose(share > 0, values[FILM], splat(0));
      values[FILM] = splat(0);
    }
    Vector radiance = share * (values[EMISSIVITY] * STEFAN_BOLTZMANN);
    sum.gain += share * (values[FILM] * values[OUTSIDE] + values[FLUX]) +
                radiance * fourth_power(values[SURROUNDINGS] + ZERO_CELSIUS);
    sum.film += share * values[FILM];
    sum.radiance += radiance;
  }
  return sum;
}

INLINE Vector radiant_film(const Exchange *exchange, Vector surface) {
  Vector kelvin = surface + ZERO_CELSIUS;
  return 4 * exchange->radiance * kelvin * kelvin * kelvin;
}

// The extra loss per kelvin from a film that changes with temperature, where that steadies the face.
static Vector film_feedback(const Column *column, int side, double time, Vector surface) {
  const double nudge = 1e-5;
  Exchange now = exchange_at(column, side, time, surface), warmer = exchange_at(column, side, time, surface + nudge);
  return larger(((warmer.film - now.film) * surface - (warmer.gain - now.gain)) / nudge, splat(0));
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
