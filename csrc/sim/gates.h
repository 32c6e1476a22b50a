// The gates of a fill: their schedules, and the pressures of those that are closed or driven by a flow rate.
//
// A gate's potential is its pressure over the viscosity, so that flow = conductance * difference of potentials.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Linear between its points, and constant beyond them. Times do not decrease; a repeated time is a jump.
typedef struct {
  int64_t count;
  const double *time, *value;
} Curve;

// The value at `time`, and the slope from there to the point `*next`, which is moved past `time`.
double curve_at(const Curve *curve, double time, int64_t *next, double *slope);
// When the integral from `start` reaches `amount`; infinite if it never does.
double curve_reaches(const Curve *curve, double start, double amount);

typedef struct {
  Curve drive;  // in Pa, or in m³/s if `by_rate`
  bool by_rate;
  int64_t switch_count;
  const double *switches;  // ascending: it opens at the first, closes at the second, and so on
} Gate;

typedef struct {
  int64_t next_point, next_switch;
  double flows_from;    // a flow rate first fills the gate's own control volumes
  double drive, slope;  // as a potential or a flow rate
  double exposure;      // the time integral of its potential
  double to_front;      // the conductance to all front nodes together
} GateState;

typedef struct {
  int count;
  bool coupled;  // some gate's potential can depend on the others'
  const Gate *gate;
  GateState *state;
  // {count, count}, if coupled. `response` turns drives into potentials.
  double *between, *response, *work;
} Gates;

enum { MOST_COUPLED_GATES = 100 };

bool gates_new(Gates *gates, const Gate *gate, int count);
static inline bool gate_is_open(const Gates *gates, int gate) { return gates->state[gate].next_switch % 2 == 1; }
// Sets each drive and its slope, and returns the time up to which they hold, at most `limit`.
double gates_drive(Gates *gates, double time, double limit, double viscosity, double viscosity_slope);
// The time to the nearest moment, past or to come, at which a gate opens, closes or starts to flow.
double gates_nearest_change(const Gates *gates, double time);
// Brings `response` up to date with the conductances.
void gates_respond(Gates *gates, double time);
// The gate's potential, or its slope.
double gate_potential(const Gates *gates, int gate, bool slope);
