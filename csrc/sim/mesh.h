// From a triangle mesh to a network of control volumes, by linear finite elements.
#pragma once

#include "sim/fill.h"

// Columns of `Mesh.properties`. K1 acts along DIRECTION, as projected onto the triangle and turned by ANGLE degrees.
// A direction of zero stands for the x axis, or for the y axis on a triangle that faces x.
enum { K1, K2, ANGLE, POROSITY, THICKNESS, DIRECTION, PROPERTY_COUNT = DIRECTION + 3 };

// How a triangle's properties change the network. Side i lies opposite corner i.
typedef struct {
  int32_t node[3];
  double conductance[3][POROSITY];  // of each side, with respect to K1, K2 and ANGLE
  double area[3];                   // of each corner
  double k1, k2, porosity, thickness;
} Slopes;

typedef struct {
  int64_t node_count, triangle_count;
  const double (*points)[3];
  const int64_t (*corners)[3];  // from 1
  const double (*properties)[PROPERTY_COUNT];
  double *area;    // by node, zero at first; mesh_network adds that of each control volume
  Slopes *slopes;  // by triangle, for mesh_network to fill in; may be NULL
} Mesh;

// Fills in the links and volumes of a network whose gates are set, and a sensor for each of `places`.
bool mesh_network(const Mesh *mesh, Network *network, const double (*places)[3], Sensor *sensors, int sensor_count);

// Writes into `to_properties`, which is by triangle and zero at first, the gradient of a number whose gradients for the
// results are given. That of the direction is left out, and so is that of the angle unless `with_angle`, which widens
// the front.
bool mesh_adjoint(const struct FillHistory *history, const double *to_full_time, const double *to_half_time,
                  const double *to_sensor_pressure, bool with_angle, double (*to_properties)[PROPERTY_COUNT]);
