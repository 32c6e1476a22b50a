#include "sim/gates.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/scratch.h"

double curve_at(const Curve *curve, double time, int64_t *next, double *slope) {
  while (*next < curve->count && curve->time[*next] <= time) ++*next;
  *slope = 0;
  if (*next == 0) return curve->value[0];
  int64_t last = *next - 1;
  if (*next == curve->count) return curve->value[last];
  *slope = (curve->value[*next] - curve->value[last]) / (curve->time[*next] - curve->time[last]);
  return curve->value[last] + *slope * (time - curve->time[last]);
}

double curve_reaches(const Curve *curve, double start, double amount) {
  for (int64_t next = 0; amount > 0;) {
    double slope, value = curve_at(curve, start, &next, &slope), square = value * value + 2 * slope * amount;
    double end = square >= 0 ? start + 2 * amount / (value + sqrt(square)) : INFINITY;
    if (next == curve->count || end <= curve->time[next]) return end;
    double span = curve->time[next] - start;
    amount -= (value + slope * span / 2) * span;
    start = curve->time[next];
  }
  return start;
}

bool gates_new(Gates *gates, const Gate *gate, int count) {
  *gates = (Gates){count, .gate = gate, .state = scratch_zeros(count, sizeof(GateState))};
  for (int g = 0; g < count; g++)
    gates->coupled |= gate[g].by_rate || gate[g].switch_count != 1 || gate[g].switches[0] > 0;
  if (!gates->coupled) return gates->state;
  if (count > MOST_COUPLED_GATES)
    return FAIL("with flow rates or schedules there can be at most %d inlets, got %d", MOST_COUPLED_GATES, count);
  int64_t square = (int64_t)count * count;
  gates->between = scratch_zeros(3 * square, sizeof(double));
  if (!gates->state || !gates->between) return false;
  gates->response = gates->between + square;
  gates->work = gates->response + square;
  return true;
}

double gates_drive(Gates *gates, double time, double limit, double viscosity, double viscosity_slope) {
  for (int g = 0; g < gates->count; g++) {
    const Gate *gate = &gates->gate[g];
    GateState *state = &gates->state[g];
    state->drive = curve_at(&gate->drive, time, &state->next_point, &state->slope);
    if (state->next_point < gate->drive.count) limit = fmin(limit, gate->drive.time[state->next_point]);
    if (state->next_switch < gate->switch_count) limit = fmin(limit, gate->switches[state->next_switch]);
    if (state->flows_from > time) limit = fmin(limit, state->flows_from);
  }
  // Pressure over viscosity is taken along its chord, which is exact at a constant viscosity.
  double final_viscosity = viscosity_slope == 0 ? viscosity : viscosity + viscosity_slope * (limit - time);
  for (int g = 0; g < gates->count; g++) {
    GateState *state = &gates->state[g];
    if (gates->gate[g].by_rate) continue;
    state->drive /= viscosity;
    state->slope = (state->slope - state->drive * viscosity_slope) / final_viscosity;
  }
  return limit;
}

double gates_nearest_change(const Gates *gates, double time) {
  double nearest = INFINITY;
  for (int g = 0; g < gates->count; g++) {
    int64_t next = gates->state[g].next_switch;
    if (next > 0) nearest = fmin(nearest, time - gates->gate[g].switches[next - 1]);
    if (next < gates->gate[g].switch_count) nearest = fmin(nearest, gates->gate[g].switches[next] - time);
    nearest = fmin(nearest, fabs(time - gates->state[g].flows_from));
  }
  return nearest;
}

static bool floats(const Gates *gates, int64_t gate) {
  return gates->gate[gate].by_rate || !gate_is_open(gates, (int)gate);
}

// Gaussian elimination of the floating gates. Each pivot is the sum of its row, so that nothing cancels.
void gates_respond(Gates *gates, double time) {
  int64_t n = gates->count;
  double *link = memcpy(gates->work, gates->between, (size_t)(n * n) * sizeof(double));
  double *response = memset(gates->response, 0, (size_t)(n * n) * sizeof(double));
  double to_front[MOST_COUPLED_GATES], inverse_pivot[MOST_COUPLED_GATES];
  for (int64_t g = 0; g < n; g++) {
    response[g * n + g] = gate_is_open(gates, (int)g) && gates->state[g].flows_from <= time;
    to_front[g] = gates->state[g].to_front;
  }
  for (int64_t g = 0; g < n; g++) {
    double pivot = to_front[g];
    link[g * n + g] = 0;
    for (int64_t h = 0; h < n; h++) pivot += link[g * n + h];
    inverse_pivot[g] = pivot > 0 ? 1 / pivot : 0;
    for (int64_t later = g + 1; floats(gates, g) && later < n; later++) {
      double share = link[later * n + g] * inverse_pivot[g];
      if (share == 0 || !floats(gates, later)) continue;
      link[later * n + g] = 0;
      to_front[later] += share * to_front[g];
      for (int64_t h = 0; h < n; h++) {
        link[later * n + h] += share * link[g * n + h];
        response[later * n + h] += share * response[g * n + h];
      }
    }
  }
  for (int64_t g = n - 1; g >= 0; g--) {
    if (!floats(gates, g)) continue;
    for (int64_t h = 0; h < n; h++)
      for (int64_t k = 0; link[g * n + h] != 0 && k < n; k++)
        response[g * n + k] += link[g * n + h] * response[h * n + k];
    for (int64_t k = 0; k < n; k++) response[g * n + k] *= inverse_pivot[g];
  }
}

double gate_potential(const Gates *gates, int gate, bool slope) {
  if (!gates->coupled) return slope ? gates->state[gate].slope : gates->state[gate].drive;
  double potential = 0;
  for (int g = 0; g < gates->count; g++)
    potential += gates->response[gate * gates->count + g] * (slope ? gates->state[g].slope : gates->state[g].drive);
  return potential;
}
