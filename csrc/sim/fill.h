// Resin filling of a network of control volumes, by Darcy's law.
//
// Nodes on the flow front are at zero pressure. When one fills, it is eliminated from a dense matrix over the front
// (sim/front.h), which leaves the exact inflow to every other front node. No pressure field is ever solved for.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int32_t a, b;
  double conductance;  // m³: the flow is conductance * pressure difference / viscosity
} Link;

typedef struct {
  int64_t node_count, link_count;
  Link *links;     // a pair of nodes may appear more than once
  double *volume;  // of each node's pores
  int32_t *gate;   // the gate that each node belongs to, or -1
} Network;

// Linear between its points, and constant beyond them. Times do not decrease; a repeated time is a jump.
typedef struct {
  int64_t count;
  const double *time, *value;
} Curve;

// Reads a weighted sum of node pressures.
typedef struct {
  int32_t node[3];
  double weight[3];
} Sensor;

typedef struct {
  Network network;
  double viscosity;
  double stop_share;  // of the pore volume; 1 fills the part
  int gate_count, sensor_count;
  const Curve *gate_pressure;
  const Sensor *sensors;
  int64_t time_count;
  const double *times;  // ascending; when the sensors are read
} FillProblem;

// The caller provides the arrays. A node that stays dry gets infinity.
typedef struct {
  double *full_time, *half_time;  // by node
  double *sensor_pressure;        // {times, sensors}
  double end_time;                // infinite if the pressure ends before the fill does
  double injected_volume;         // summed at the gates, apart from the nodes' own balances
  double pore_volume;             // outside the gates, which are full from the start
} FillResult;

bool fill_network(const FillProblem *problem, FillResult *result);
