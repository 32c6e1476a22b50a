// Resin filling of a network of control volumes, by Darcy's law.
//
// Nodes on the flow front are at zero pressure. When one fills, it is eliminated from a dense matrix over the front
// (sim/front.h), which leaves the exact inflow to every other front node. No pressure field is ever solved for.
#pragma once

#include "sim/gates.h"
#include "sim/network.h"

// Reads a weighted sum of node pressures.
typedef struct {
  int32_t node[3];
  double weight[3];
} Sensor;

typedef struct {
  Network network;
  Curve viscosity;
  double stop_share;  // of the pore volume; 1 fills the part
  double stop_time;   // may be infinite
  int gate_count, sensor_count;
  const Gate *gates;
  const Sensor *sensors;
  int64_t time_count;
  const double *times;  // ascending; when the sensors are read
} FillProblem;

// The caller provides the arrays. A node that stays dry gets infinite times.
typedef struct {
  double *full_time, *half_time;  // by node
  double *filled;                 // by node, from 0 to 1; may be NULL
  int64_t *spot;                  // by node: its dry spot, from 1, or 0. With `spot_time`, needed only with vents
  double *spot_time;              // by dry spot, of which there are fewer than nodes
  double *sensor_pressure;        // {times, sensors}, zero at first
  double *peak_pressure;          // by gate
  struct FillHistory **history;   // NULL, or one to add to (sim/fill_history.h)
  int64_t spot_count;
  double end_time;         // infinite if the flow ends while nodes outside the dry spots are not full
  double injected_volume;  // summed at the gates, apart from the nodes' own balances
  double pore_volume;      // outside the pressure gates that are open, and so full, from the start
} FillResult;

bool fill_network(const FillProblem *problem, FillResult *result);
