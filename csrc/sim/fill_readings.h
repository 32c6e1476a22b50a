// What the pressure sensors of a fill read.
//
// A sensor's gain, its pressure over a gate's drive, is constant between events and jumps at each. Every jump is spread
// over a ramp as long as its node takes to fill. That is exact for a straight front, and makes a reading follow the
// events' times, which carry most of its gradient.
#pragma once

#include "sim/fill.h"

typedef struct {
  double time, reach;  // the ramp's middle, and half its length
} Ramp;

typedef struct {
  int64_t count, next;  // readings before `next` have been taken
  int gate_count, sensor_count;
  const double *times;
  double *drive;  // {count, gates}, in Pa or in Pa m³ for a flow rate
} Readings;

void readings_set_drives(Readings *readings, const FillProblem *problem);
// Adds the readings up to `time` to `pressure` {count, sensors}. `gain` and `jump` are {sensors, gates}.
void readings_take(Readings *readings, double time, const double *gain, double *pressure);
// Spreads a jump in the gains over a ramp. The readings up to its middle must have been taken, and no others.
void readings_spread(const Readings *readings, Ramp ramp, const double *jump, double *pressure);

// The reverse of both, for ramps in falling order, from next = count. `later` {sensors, gates} starts at zero and is
// kept between calls. Sets `to_jump`, and returns the gradients of the ramp's time and reach.
Ramp readings_reverse(Readings *readings, Ramp ramp, const double *jump, const double *to_pressure, double *later,
                      double *to_jump);
