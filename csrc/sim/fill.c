#include "sim/fill.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/scratch.h"
#include "sim/front.h"

enum { DRY = -1, FULL = -2 };  // in place of a slot

typedef struct {
  int32_t node;
  double conductance;
} Neighbour;

typedef struct {
  const FillProblem *problem;
  FillResult *result;
  const FrontKernels *kernels;
  Front front;  // its own vectors are each gate's conductance to the slots, then each sensor's weight on them
  int64_t *first_neighbour;
  Neighbour *neighbours;
  int64_t unfilled;
  double time, filled_volume;

  // By gate.
  int64_t *next_point, *reading_point;  // places in the pressure curve
  double *pressure, *pressure_slope, *total_conductance;

  // {sensors, gates}: sensor pressure over gate pressure, now and at `earlier_time`.
  double *gain, *earlier_gain, earlier_time;
  int64_t next_reading;
} Fill;

static double *gate_vector(const Fill *fill, int gate) { return front_vector(&fill->front, FIRST_OWN + gate); }
static double *sensor_vector(const Fill *fill, int sensor) {
  return gate_vector(fill, fill->problem->gate_count + sensor);
}

// Merges repeated links, and drops those that cancel, since each would widen the front for nothing.
static void merge_neighbours(Fill *fill, int64_t *place) {
  int64_t kept = 0, begin = 0;
  for (int64_t node = 0; node < fill->problem->network.node_count; node++) {
    int64_t first = kept, end = fill->first_neighbour[node + 1];
    for (int64_t i = begin; i < end; i++) {
      Neighbour next = fill->neighbours[i];
      if (place[next.node] == 0) {
        fill->neighbours[kept] = next;
        place[next.node] = ++kept;
      } else {
        fill->neighbours[place[next.node] - 1].conductance += next.conductance;
      }
    }
    int64_t merged = kept;
    kept = first;
    for (int64_t i = first; i < merged; i++) {
      place[fill->neighbours[i].node] = 0;
      if (fill->neighbours[i].conductance != 0) fill->neighbours[kept++] = fill->neighbours[i];
    }
    fill->first_neighbour[node + 1] = kept;
    begin = end;
  }
}

static bool list_neighbours(Fill *fill) {
  const Network *network = &fill->problem->network;
  int64_t *first = fill->first_neighbour = scratch_zeros(network->node_count + 2, sizeof(int64_t));
  int64_t *place = scratch_zeros(network->node_count, sizeof(int64_t));
  fill->neighbours = scratch_alloc(2 * network->link_count, sizeof(Neighbour));
  if (!first || !place || !fill->neighbours) return false;
  for (const Link *link = network->links; link < network->links + network->link_count; link++) {
    if (!isfinite(link->conductance)) return FAIL("a permeability is too large or is not a number");
    first[link->a + 2]++;
    first[link->b + 2]++;
  }
  for (int64_t node = 2; node < network->node_count + 2; node++) first[node] += first[node - 1];
  for (const Link *link = network->links; link < network->links + network->link_count; link++) {
    fill->neighbours[first[link->a + 1]++] = (Neighbour){link->b, link->conductance};
    fill->neighbours[first[link->b + 1]++] = (Neighbour){link->a, link->conductance};
  }
  merge_neighbours(fill, place);
  return true;
}

#define EACH_NEIGHBOUR(next, fill, node)                                           \
  for (const Neighbour *next = (fill)->neighbours + (fill)->first_neighbour[node]; \
       next < (fill)->neighbours + (fill)->first_neighbour[(node) + 1]; next++)

static double sensor_weight(const Sensor *sensor, int32_t node) {
  double weight = 0;
  for (int corner = 0; corner < 3; corner++) weight += sensor->node[corner] == node ? sensor->weight[corner] : 0;
  return weight;
}

// Brings the dry neighbours of a full node onto the front.
static bool wet_neighbours(Fill *fill, int32_t node) {
  const FillProblem *problem = fill->problem;
  EACH_NEIGHBOUR (next, fill, node) {
    if (fill->front.slot_of[next->node] != DRY) continue;
    int64_t slot = front_enter(&fill->front, next->node);
    if (slot < 0) return false;
    front_vector(&fill->front, ROOM)[slot] = problem->network.volume[next->node];
    front_vector(&fill->front, HALF_ROOM)[slot] = problem->network.volume[next->node] / 2;
    front_vector(&fill->front, HALF_TIME)[slot] = INFINITY;
    for (int s = 0; s < problem->sensor_count; s++)
      sensor_vector(fill, s)[slot] = sensor_weight(&problem->sensors[s], next->node);
  }
  return true;
}

static bool open_gates(Fill *fill) {
  const FillProblem *problem = fill->problem;
  const Network *network = &problem->network;
  for (int32_t node = 0; node < network->node_count; node++) {
    bool is_gate = network->gate[node] >= 0;
    fill->front.slot_of[node] = is_gate ? FULL : DRY;
    fill->result->full_time[node] = fill->result->half_time[node] = is_gate ? 0 : INFINITY;
    fill->result->pore_volume += is_gate ? 0 : network->volume[node];
    fill->unfilled += !is_gate && fill->first_neighbour[node + 1] > fill->first_neighbour[node];
  }
  for (int32_t node = 0; node < network->node_count; node++) {
    int gate = network->gate[node];
    if (gate < 0) continue;
    if (!wet_neighbours(fill, node)) return false;
    EACH_NEIGHBOUR (next, fill, node) {
      if (fill->front.slot_of[next->node] < 0) continue;
      gate_vector(fill, gate)[fill->front.slot_of[next->node]] += next->conductance;
      fill->total_conductance[gate] += next->conductance;
    }
    for (int s = 0; s < problem->sensor_count; s++)
      fill->gain[s * problem->gate_count + gate] += sensor_weight(&problem->sensors[s], node);
  }
  return true;
}

static bool eliminate(Fill *fill, int64_t slot) {
  Front *front = &fill->front;
  int32_t node = front->node[slot];
  int gates = fill->problem->gate_count;
  if (!wet_neighbours(fill, node)) return false;
  front_take_column(front, slot);
  double *column = front_vector(front, COLUMN), from_gates = 0;
  EACH_NEIGHBOUR (next, fill, node) {
    if (front->slot_of[next->node] >= 0) column[front->slot_of[next->node]] += next->conductance;
  }
  // Taking the pivot as the sum of its row avoids all cancellation, and conserves the resin.
  for (int gate = 0; gate < gates; gate++) from_gates += gate_vector(fill, gate)[slot];
  double pivot = fill->kernels->sum(front, column) + from_gates;
  if (!(pivot > 0))
    return FAIL("the flow cannot be resolved at node %d; the permeabilities are too far apart", node + 1);

  for (int s = 0; s < fill->problem->sensor_count; s++)
    for (int gate = 0; gate < gates; gate++)
      fill->gain[s * gates + gate] += sensor_vector(fill, s)[slot] * gate_vector(fill, gate)[slot] / pivot;
  for (int row = 0; row < gates + fill->problem->sensor_count; row++) {
    double *vector = gate_vector(fill, row), share = vector[slot] / pivot;
    if (row < gates) fill->total_conductance[row] -= share * from_gates;
    if (share != 0) fill->kernels->add_scaled(front, vector, 1, share, column);
  }
  fill->result->full_time[node] = fill->time;
  fill->result->half_time[node] = fmin(front_vector(front, HALF_TIME)[slot], fill->time);
  fill->filled_volume += fill->problem->network.volume[node];
  fill->unfilled--;
  front->slot_of[node] = FULL;
  front_eliminate(front, slot, pivot);
  return true;
}

// The value at `time`, and the slope from there to the point `*next`, which is moved past `time`.
static double curve_at(const Curve *curve, double time, int64_t *next, double *slope) {
  while (*next < curve->count && curve->time[*next] <= time) ++*next;
  *slope = 0;
  if (*next == 0) return curve->value[0];
  int64_t last = *next - 1;
  if (*next < curve->count)
    *slope = (curve->value[*next] - curve->value[last]) / (curve->time[*next] - curve->time[last]);
  return curve->value[last] + *slope * (time - curve->time[last]);
}

// Lets resin in until a node is full, and returns its slot; -1 if none ever will be.
static int64_t run_to_event(Fill *fill) {
  const FillProblem *problem = fill->problem;
  Front *front = &fill->front;
  for (;;) {
    double corner = INFINITY;  // when a gate's pressure next changes its slope
    bool ramped = false;
    for (int gate = 0; gate < problem->gate_count; gate++) {
      const Curve *curve = &problem->gate_pressure[gate];
      fill->pressure[gate] = curve_at(curve, fill->time, &fill->next_point[gate], &fill->pressure_slope[gate]);
      if (fill->next_point[gate] < curve->count) corner = fmin(corner, curve->time[fill->next_point[gate]]);
      ramped |= fill->pressure_slope[gate] != 0;
    }
    for (int row = FLOW; row <= (ramped ? FLOW_SLOPE : FLOW); row++)
      for (int gate = 0; gate < problem->gate_count; gate++)
        fill->kernels->add_scaled(front, front_vector(front, row), gate > 0,
                                  (row == FLOW ? fill->pressure : fill->pressure_slope)[gate] / problem->viscosity,
                                  gate_vector(fill, gate));
    int64_t slot = fill->kernels->first_to_fill(front, ramped);
    double until_full = slot < 0 ? INFINITY : 1 / front_vector(front, RATE)[slot];
    double duration = fmin(until_full, corner - fill->time);
    if (isinf(duration)) return -1;
    if (duration > 0) fill->kernels->advance(front, fill->time, duration, ramped);
    for (int gate = 0; gate < problem->gate_count; gate++)
      fill->result->injected_volume += (fill->pressure[gate] + fill->pressure_slope[gate] * duration / 2) * duration *
                                       fill->total_conductance[gate] / problem->viscosity;
    fill->time = duration == until_full ? fill->time + duration : corner;
    if (duration == until_full) return slot;
  }
}

// Takes the readings up to `time`, with gains that go linearly from the earlier ones to the present ones.
static void read_sensors(Fill *fill, double time) {
  const FillProblem *problem = fill->problem;
  int gates = problem->gate_count;
  for (; fill->next_reading < problem->time_count && problem->times[fill->next_reading] <= time; fill->next_reading++) {
    double when = problem->times[fill->next_reading], slope;
    double lag = isinf(time) || when < fill->earlier_time ? 0 : (time - when) / (time - fill->earlier_time);
    double *out = fill->result->sensor_pressure + fill->next_reading * problem->sensor_count;
    memset(out, 0, (size_t)problem->sensor_count * sizeof *out);
    for (int gate = 0; gate < gates && when >= 0; gate++) {
      double pressure = curve_at(&problem->gate_pressure[gate], when, &fill->reading_point[gate], &slope);
      for (int s = 0, i = gate; s < problem->sensor_count; s++, i += gates)
        out[s] += pressure * (fill->gain[i] + lag * (fill->earlier_gain[i] - fill->gain[i]));
    }
  }
  memcpy(fill->earlier_gain, fill->gain, (size_t)gates * (size_t)problem->sensor_count * sizeof(double));
  fill->earlier_time = time;
}

static bool fail_unreached(const Fill *fill) {
  int32_t node = 0;
  while (fill->front.slot_of[node] != DRY || fill->first_neighbour[node + 1] == fill->first_neighbour[node]) node++;
  return FAIL("%lld nodes, such as node %d, are not connected to any inlet", (long long)fill->unfilled, node + 1);
}

static bool run(Fill *fill) {
  if (!open_gates(fill)) return false;
  FillResult *result = fill->result;
  double stop_volume = fill->problem->stop_share < 1 ? fill->problem->stop_share * result->pore_volume : INFINITY;
  while (fill->unfilled > 0 && fill->filled_volume < stop_volume) {
    if (fill->front.used == fill->front.vacant_count) return fail_unreached(fill);
    double start = fill->time;
    int64_t slot = run_to_event(fill);
    if (slot < 0) {
      fill->time = INFINITY;
      break;
    }
    // Gains are constant between events, and best describe the middle of that interval.
    if (fill->time - start > 1e-9 * fill->time) read_sensors(fill, (start + fill->time) / 2);
    // The last node's elimination raises every pressure to the gates', which must not leak into earlier readings.
    if (fill->unfilled == 1 && fill->time > fill->earlier_time) read_sensors(fill, fill->time);
    if (!eliminate(fill, slot)) return false;
  }
  read_sensors(fill, INFINITY);
  result->end_time = fill->time;
  for (int64_t slot = 0; slot < fill->front.used; slot++)
    if (fill->front.node[slot] >= 0)
      result->half_time[fill->front.node[slot]] = front_vector(&fill->front, HALF_TIME)[slot];
  return true;
}

bool fill_network(const FillProblem *problem, FillResult *result) {
  int64_t gates = problem->gate_count, gains = gates * problem->sensor_count;
  int32_t *slot_of = scratch_alloc(problem->network.node_count, sizeof(int32_t));
  int64_t *points = scratch_zeros(2 * gates, sizeof(int64_t));
  double *numbers = scratch_zeros(3 * gates + 2 * gains, sizeof(double));
  if (!slot_of || !points || !numbers) return false;
  Fill fill = {.problem = problem,
               .result = result,
               .kernels = SIMD_PICK(front_kernels_f64),
               .front = front_new(gates + problem->sensor_count, slot_of),
               .next_point = points,
               .reading_point = points + gates,
               .pressure = numbers,
               .pressure_slope = numbers + gates,
               .total_conductance = numbers + 2 * gates,
               .gain = numbers + 3 * gates,
               .earlier_gain = numbers + 3 * gates + gains};
  result->injected_volume = result->pore_volume = 0;
  bool done = list_neighbours(&fill) && run(&fill);
  front_free(&fill.front);
  return done;
}
