// Transient heat conduction in a sheet, between optional conducting moulds. Each node of the plane carries a column of
// spectral elements with lumped capacity. All quantities are per unit of area, in SI units and °C.
#pragma once

#include "tensor/tensor.h"

enum { ELEMENT_ORDER = 4, ELEMENT_NODES = ELEMENT_ORDER + 1 };
enum { BOTTOM, TOP, SIDES };
enum { COVERED, ELSEWHERE, PARTS };

// Linear between its points and constant beyond. Without points it is 1.
typedef struct {
  int64_t count;
  const double *at, *value;
} Factor;

typedef struct {
  const double *map;  // {rows, columns}; NULL where `number` holds everywhere
  double number;
  Factor by_time;    // from the start of the stage
  double *gradient;  // {rows, columns}, to which heat_reverse adds; NULL where none is wanted
} Field;

enum { FILM, OUTSIDE, FLUX, SURROUNDINGS, EMISSIVITY, FIELDS };

typedef struct {
  Field fields[FIELDS];
  Factor film_by_temperature;
} Exposure;

typedef struct {
  Field coverage;  // the share of each cell that is COVERED
  Exposure parts[PARTS];
  bool on_mould;  // the film of the COVERED part leads to the conducting mould, and not to OUTSIDE
} Face;

typedef struct {
  double duration;
  Face faces[SIDES];
  double lateral_rate;  // in 1/s; no pattern in the plane decays faster
  int64_t time_count;
  const double *times;  // ascending, from the start of the stage
} Stage;

typedef struct {
  int64_t elements;  // none without a mould
  Field coverage, temperature;
} Mould;

// Nodes count upwards through the bottom mould, the sheet and the top mould, which share none.
typedef struct {
  int64_t rows, columns, nodes, elements;
  double x_weight, y_weight;  // 1 / spacing², or 0 along an axis of one node
  Mould moulds[SIDES];
  const double *stiffness;  // {ELEMENT_NODES, ELEMENT_NODES}, of an element of unit conductance

  // Properties are linear between knots in temperature. One knot means that they are constant.
  int64_t knot_count;
  const double *knots;
  const double *capacity, *lateral;  // {nodes, knots}: heat capacity and in-plane conductivity, times the node's height
  const double *conductance;         // {elements, knots}

  Field image;
  const double *profile;  // the sheet starts at image + profile{nodes}
  int64_t stage_count;
  const Stage *stages;
  double tolerance;  // in K, on the error of one step

  int64_t height_count, tap_count;
  const int64_t *height_nodes;   // the first node of each height's element
  const double *height_weights;  // {heights, ELEMENT_NODES}
  const int64_t *taps;           // {taps, 3}: the row, node and column of single values to record
} HeatProblem;

typedef struct {
  Tensor *temperature;  // {times, heights, rows, columns}, f32 or f64
  double *taps;         // {times, taps}
  double *heat;         // {times, SIDES}: the mean heat that has entered the sheet through each face
  double *extremes;     // {nodes, 2}: the lowest and highest temperature after the start
  double steps;         // implicit ones tried, as a mean over the plane
  double *tape;         // heat_tape_size values, aligned as a tensor's are, which heat_reverse needs; or NULL
} HeatResult;

bool heat_simulate(const HeatProblem *problem, HeatResult *result);

// The adjoint: the exact gradient of the steps that the run took. Properties and films must not depend on temperature.
typedef struct {
  const double *tape;
  const Tensor *temperature;  // the gradient with respect to the result: dense, f32 or f64; or NULL
  const double *taps;         // likewise
  double *properties;  // gets the gradients of capacity{nodes}, lateral{nodes} and conductance{elements}; or NULL
} HeatGradient;

// -1 on failure.
int64_t heat_tape_size(const HeatProblem *problem);
bool heat_reverse(const HeatProblem *problem, const HeatGradient *gradient);
