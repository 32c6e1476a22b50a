// From a triangle mesh to a network of control volumes, by linear finite elements.
#pragma once

#include "sim/fill.h"

// Columns of `Mesh.properties`. K1 acts along DIRECTION, as projected onto the triangle and turned by ANGLE degrees.
// A direction of zero stands for the x axis, or for the y axis on a triangle that faces x.
enum { K1, K2, ANGLE, POROSITY, THICKNESS, DIRECTION, PROPERTY_COUNT = DIRECTION + 3 };

typedef struct {
  int64_t node_count, triangle_count;
  const double (*points)[3];
  const int64_t (*corners)[3];  // from 1
  const double (*properties)[PROPERTY_COUNT];
  double *area;  // by node, zero at first; mesh_network adds that of each control volume
} Mesh;

// Fills in the links and volumes of a network whose gates are set, and a sensor for each of `places`.
bool mesh_network(const Mesh *mesh, Network *network, const double (*places)[3], Sensor *sensors, int sensor_count);
