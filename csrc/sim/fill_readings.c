#include "sim/fill_readings.h"

#include <string.h>

void readings_set_drives(Readings *readings, const FillProblem *problem) {
  for (int gate = 0; gate < readings->gate_count; gate++) {
    int64_t drive_point = 0, viscosity_point = 0;
    for (int64_t reading = 0; reading < readings->count; reading++) {
      double when = readings->times[reading], slope;
      double drive = curve_at(&problem->gates[gate].drive, when, &drive_point, &slope);
      if (problem->gates[gate].by_rate) drive *= curve_at(&problem->viscosity, when, &viscosity_point, &slope);
      readings->drive[reading * readings->gate_count + gate] = when < 0 ? 0 : drive;
    }
  }
}

static void add_reading(const Readings *readings, int64_t reading, double share, const double *gain, double *pressure) {
  int64_t gates = readings->gate_count, sensors = readings->sensor_count;
  for (int64_t gate = 0; gate < gates; gate++) {
    double drive = share * readings->drive[reading * gates + gate];
    for (int64_t s = 0; s < sensors; s++) pressure[reading * sensors + s] += drive * gain[s * gates + gate];
  }
}

// Returns the gradient of `share`.
static double reverse_reading(const Readings *readings, int64_t reading, double share, const double *gain,
                              const double *to_pressure, double *to_gain) {
  int64_t gates = readings->gate_count, sensors = readings->sensor_count;
  double to_share = 0;
  for (int64_t gate = 0; gate < gates; gate++) {
    double drive = readings->drive[reading * gates + gate];
#pragma omp simd reduction(+ : to_share)
    for (int64_t s = 0; s < sensors; s++) {
      double weight = drive * to_pressure[reading * sensors + s];
      to_gain[s * gates + gate] += share * weight;
      to_share += weight * gain[s * gates + gate];
    }
  }
  return to_share;
}

void readings_take(Readings *readings, double time, const double *gain, double *pressure) {
  for (; readings->next < readings->count && readings->times[readings->next] <= time; readings->next++)
    add_reading(readings, readings->next, 1, gain, pressure);
}

static int64_t first_on(const Readings *readings, Ramp ramp) {
  int64_t first = readings->next;
  while (first > 0 && readings->times[first - 1] > ramp.time - ramp.reach) first--;
  return first;
}

static bool is_before_end(const Readings *readings, int64_t reading, Ramp ramp) {
  return reading < readings->count && readings->times[reading] < ramp.time + ramp.reach;
}

// The ramp less the sharp step, which is in the readings already.
static double excess(const Readings *readings, int64_t reading, Ramp ramp) {
  return (readings->times[reading] - ramp.time) / (2 * ramp.reach) + (reading < readings->next ? 0.5 : -0.5);
}

void readings_spread(const Readings *readings, Ramp ramp, const double *jump, double *pressure) {
  for (int64_t reading = first_on(readings, ramp); is_before_end(readings, reading, ramp); reading++)
    add_reading(readings, reading, excess(readings, reading, ramp), jump, pressure);
}

Ramp readings_reverse(Readings *readings, Ramp ramp, const double *jump, const double *to_pressure, double *later,
                      double *to_jump) {
  while (readings->next > 0 && readings->times[readings->next - 1] > ramp.time)
    reverse_reading(readings, --readings->next, 1, jump, to_pressure, later);
  memcpy(to_jump, later, (size_t)readings->gate_count * (size_t)readings->sensor_count * sizeof *later);
  Ramp to_ramp = {0};
  for (int64_t reading = first_on(readings, ramp); is_before_end(readings, reading, ramp); reading++) {
    double to_share = reverse_reading(readings, reading, excess(readings, reading, ramp), jump, to_pressure, to_jump);
    to_ramp.time -= to_share / (2 * ramp.reach);
    to_ramp.reach -= to_share * (readings->times[reading] - ramp.time) / (2 * ramp.reach * ramp.reach);
  }
  return to_ramp;
}
