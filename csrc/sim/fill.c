#include "sim/fill.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/scratch.h"
#include "sim/air.h"
#include "sim/fill_history.h"

enum { DRY = -1, DONE = -2 };            // in place of a slot; a node is done when it is full or in a dry spot
enum { STALLED = -1, SWITCH_DUE = -2 };  // in place of the slot that fills next

typedef struct {
  const FillProblem *problem;
  FillResult *result;
  const FrontKernels *kernels;
  Front front;  // its own vectors are each gate's conductance to the slots, then each sensor's weight on them
  Graph graph;
  Gates gates;
  Air air;
  int64_t unfilled, viscosity_point;
  double time, filled_volume;

  Readings readings;
  // {sensors, gates}: a sensor's potential over a gate's; that over a gate's drive; and its change at the last event.
  double *share, *gain, *jump;
} Fill;

static double *gate_vector(const Fill *fill, int gate) { return front_vector(&fill->front, FIRST_OWN + gate); }
static double *sensor_vector(const Fill *fill, int sensor) { return gate_vector(fill, fill->gates.count + sensor); }

static double sensor_weight(const Sensor *sensor, int32_t node) {
  double weight = 0;
  for (int corner = 0; corner < 3; corner++) weight += sensor->node[corner] == node ? sensor->weight[corner] : 0;
  return weight;
}

static bool enter_front(Fill *fill, int32_t node) {
  const FillProblem *problem = fill->problem;
  int64_t slot = front_enter(&fill->front, node);
  if (slot < 0) return false;
  front_vector(&fill->front, ROOM)[slot] = problem->network.volume[node];
  front_vector(&fill->front, HALF_ROOM)[slot] = problem->network.volume[node] / 2;
  front_vector(&fill->front, HALF_TIME)[slot] = INFINITY;
  for (int s = 0; s < problem->sensor_count; s++)
    sensor_vector(fill, s)[slot] = sensor_weight(&problem->sensors[s], node);
  return true;
}

// Brings the dry neighbours of a full node onto the front, but not those of an open gate, which are about to be full.
static bool wet_neighbours(Fill *fill, int32_t node) {
  EACH_NEIGHBOUR (next, &fill->graph, node) {
    if (fill->front.slot_of[next->node] != DRY) continue;
    int gate = fill->problem->network.gate[next->node];
    bool is_opening = gate >= 0 && gate == fill->problem->network.gate[node] && gate_is_open(&fill->gates, gate);
    if (!is_opening && !enter_front(fill, next->node)) return false;
  }
  return true;
}

// The conductances from a front node to all the others.
static double *take_column(Fill *fill, int32_t node) {
  Front *front = &fill->front;
  front_take_column(front, front->slot_of[node]);
  double *column = front_vector(front, COLUMN);
  EACH_NEIGHBOUR (next, &fill->graph, node) {
    if (front->slot_of[next->node] >= 0) column[front->slot_of[next->node]] += next->conductance;
  }
  return column;
}

static void count_conductances(Fill *fill) {
  for (int gate = 0; gate < fill->gates.count && fill->front.matrix; gate++)
    fill->gates.state[gate].to_front = fill->kernels->sum(&fill->front, gate_vector(fill, gate));
}

// A gate's node is not eliminated: it takes the gate's pressure, and its conductances become the gate's.
static void join_gate(Fill *fill, int32_t node, int gate) {
  int gates = fill->gates.count;
  int64_t slot = fill->front.slot_of[node];
  fill->kernels->add_scaled(&fill->front, gate_vector(fill, gate), 1, 1, take_column(fill, node));
  for (int other = 0; other < gates && fill->gates.coupled; other++) {
    fill->gates.between[gate * gates + other] += gate_vector(fill, other)[slot];
    fill->gates.between[other * gates + gate] += gate_vector(fill, other)[slot];
  }
  for (int s = 0; s < fill->problem->sensor_count; s++) fill->share[s * gates + gate] += sensor_vector(fill, s)[slot];
  fill->front.slot_of[node] = DONE;
  front_remove(&fill->front, slot);
}

// Cutting the links into a dry spot can leave negative links at its rim with nothing to balance them, so they go too.
static void drop_negative_links(Fill *fill, int64_t slot, double *column) {
  for (int64_t other = 0; other < fill->front.used; other++) column[other] = fmax(column[other], 0);
  for (int gate = 0; gate < fill->gates.count; gate++) {
    double *link = &gate_vector(fill, gate)[slot];
    fill->gates.state[gate].to_front -= fmin(*link, 0);
    *link = fmax(*link, 0);
  }
}

static bool eliminate(Fill *fill, int32_t node, bool is_trapped) {
  Front *front = &fill->front;
  int gates = fill->gates.count;
  int64_t slot = front->slot_of[node];
  double *column = take_column(fill, node), from_gates = 0;
  if (is_trapped) drop_negative_links(fill, slot, column);
  // Taking the pivot as the sum of its row avoids all cancellation, and conserves the resin.
  for (int gate = 0; gate < gates; gate++) from_gates += gate_vector(fill, gate)[slot];
  double pivot = fill->kernels->sum(front, column) + from_gates;
  if (is_trapped && pivot == 0) pivot = 1;  // it has no links left, so any pivot takes it out
  if (!(pivot > 0))
    return FAIL("the flow cannot be resolved at node %d; the permeabilities are too far apart", node + 1);
  if (fill->result->history && !history_add_step(fill->result->history, front, slot, pivot)) return false;

  for (int gate = 0; gate < gates; gate++) {
    double share = gate_vector(fill, gate)[slot] / pivot;
    fill->gates.state[gate].to_front -= share * from_gates;
    for (int s = 0; s < fill->problem->sensor_count; s++)
      fill->share[s * gates + gate] += share * sensor_vector(fill, s)[slot];
    for (int other = 0; other < gates && fill->gates.coupled; other++)
      fill->gates.between[gate * gates + other] += share * gate_vector(fill, other)[slot];
  }
  for (int row = 0; row < gates + fill->problem->sensor_count; row++) {
    double *vector = gate_vector(fill, row), share = vector[slot] / pivot;
    if (share != 0) fill->kernels->add_scaled(front, vector, 1, share, column);
  }
  front->slot_of[node] = DONE;
  front_eliminate(front, slot, pivot);
  return true;
}

// Notes how far a front node has come.
static void record_partial(Fill *fill, int32_t node) {
  int64_t slot = fill->front.slot_of[node];
  fill->result->half_time[node] = front_vector(&fill->front, HALF_TIME)[slot];
  if (fill->result->filled)
    fill->result->filled[node] = 1 - front_vector(&fill->front, ROOM)[slot] / fill->problem->network.volume[node];
}

static bool complete_node(Fill *fill, int32_t node) {
  if (!wet_neighbours(fill, node)) return false;
  fill->result->full_time[node] = fill->time;
  fill->result->half_time[node] = fmin(front_vector(&fill->front, HALF_TIME)[fill->front.slot_of[node]], fill->time);
  if (fill->result->filled) fill->result->filled[node] = 1;
  fill->unfilled -= is_linked(&fill->graph, node);
  int gate = fill->problem->network.gate[node];
  if (gate < 0) return eliminate(fill, node, false);
  join_gate(fill, node, gate);
  return true;
}

// A region that the resin touches at every node is narrower than the mesh can resolve, and goes on filling.
// In a dry spot, the front nodes pass resin along but take no more.
static bool trap_air(void *context, const int32_t *nodes, int64_t count) {
  Fill *fill = context;
  int32_t *slot_of = fill->front.slot_of;
  int64_t untouched = 0;
  for (int64_t i = 0; i < count; i++) untouched += slot_of[nodes[i]] == DRY;
  if (untouched == 0) return true;
  if (fill->result->history)
    return FAIL("there is no gradient once air is trapped, as it is at %g s; leave out the vents", fill->time);
  fill->result->spot_time[fill->result->spot_count++] = fill->time;
  fill->unfilled -= count;
  for (int64_t i = 0; i < count; i++) {
    fill->result->spot[nodes[i]] = fill->result->spot_count;
    if (slot_of[nodes[i]] == DRY)
      slot_of[nodes[i]] = DONE;
    else
      record_partial(fill, nodes[i]);
  }
  for (int64_t i = 0; i < count; i++)
    if (slot_of[nodes[i]] >= 0 && !(keep_going() && eliminate(fill, nodes[i], true))) return false;
  return true;
}

// Fills what is still dry of the gate's own nodes.
static bool open_gate(Fill *fill, int gate) {
  const Network *network = &fill->problem->network;
  double room = 0;
  for (int32_t node = 0; node < network->node_count; node++) {
    if (network->gate[node] != gate || fill->front.slot_of[node] == DONE) continue;
    if (fill->front.slot_of[node] == DRY && !enter_front(fill, node)) return false;
    room += front_vector(&fill->front, ROOM)[fill->front.slot_of[node]];
    if (!keep_going() || !complete_node(fill, node)) return false;
    if (network->vent) air_remove(&fill->air, node);
  }
  const Gate *given = &fill->gates.gate[gate];
  if (given->by_rate) fill->gates.state[gate].flows_from = curve_reaches(&given->drive, fill->time, room);
  if (given->by_rate || fill->time > 0)
    fill->result->injected_volume += room;
  else
    fill->result->pore_volume -= room;
  return true;
}

static bool is_switch_due(const Fill *fill, int gate) {
  int64_t next = fill->gates.state[gate].next_switch;
  return next < fill->gates.gate[gate].switch_count && fill->gates.gate[gate].switches[next] <= fill->time;
}

static bool switch_gates(Fill *fill) {
  for (int gate = 0; gate < fill->gates.count; gate++) {
    while (is_switch_due(fill, gate))
      if (fill->gates.state[gate].next_switch++ == 0 && !open_gate(fill, gate)) return false;
  }
  if (fill->problem->network.vent && !air_survey(&fill->air)) return false;
  count_conductances(fill);
  return true;
}

// Sets FLOW, and FLOW_SLOPE if a drive is changing, which it returns.
static bool find_flows(Fill *fill) {
  bool ramped = false;
  for (int gate = 0; gate < fill->gates.count; gate++) ramped |= fill->gates.state[gate].slope != 0;
  for (int row = FLOW; row <= (ramped ? FLOW_SLOPE : FLOW); row++)
    for (int gate = 0; gate < fill->gates.count; gate++)
      fill->kernels->add_scaled(&fill->front, front_vector(&fill->front, row), gate > 0,
                                gate_potential(&fill->gates, gate, row == FLOW_SLOPE), gate_vector(fill, gate));
  return ramped;
}

static void account_for_gates(Fill *fill, double duration, double viscosity, double viscosity_slope) {
  for (int gate = 0; gate < fill->gates.count; gate++) {
    double first = gate_potential(&fill->gates, gate, false);
    double last = first + gate_potential(&fill->gates, gate, true) * duration;
    fill->result->injected_volume += (first + last) / 2 * duration * fill->gates.state[gate].to_front;
    fill->gates.state[gate].exposure += (first + last) / 2 * duration;
    double pressure = fmax(first * viscosity, last * (viscosity + viscosity_slope * duration));
    // Among nodes that fill together, the last would take a whole flow rate for no time at all.
    if (duration > 1e-9 * fill->time && pressure > fill->result->peak_pressure[gate])
      fill->result->peak_pressure[gate] = pressure;
  }
}

// The crossing is `delay` after the present time.
static void record_crossing(Fill *fill, int64_t slot, int kind, double delay) {
  double flow = 0;
  for (int gate = 0; gate < fill->gates.count; gate++)
    flow += gate_vector(fill, gate)[slot] * (fill->gates.state[gate].drive + fill->gates.state[gate].slope * delay);
  double *exposure = history_add_crossing(*fill->result->history, fill->front.node[slot], kind, flow);
  for (int gate = 0; gate < fill->gates.count; gate++) {
    const GateState *state = &fill->gates.state[gate];
    exposure[gate] = state->exposure + (state->drive + state->slope * delay / 2) * delay;
  }
}

// Notes the crossings of the advance that has just been made, which filled `full_slot` unless that is negative.
static void record_crossings(Fill *fill, int64_t full_slot, double duration) {
  const double *half_time = front_vector(&fill->front, HALF_TIME), *crossed = front_vector(&fill->front, CROSSED);
  for (int64_t slot = 0; duration > 0 && slot < fill->front.used; slot++)
    if (crossed[slot] != 0) record_crossing(fill, slot, HALF_FULL, half_time[slot] - fill->time);
  if (full_slot >= 0) record_crossing(fill, full_slot, FULL, duration);
}

// Lets resin in until a node is full, and returns its slot; or until a gate changes, or nothing more will fill.
static int64_t run_to_event(Fill *fill) {
  const Curve *viscosities = &fill->problem->viscosity;
  Front *front = &fill->front;
  while (fill->time < fill->problem->stop_time) {
    double slope, viscosity = curve_at(viscosities, fill->time, &fill->viscosity_point, &slope);
    double corner = fill->problem->stop_time;  // when a slope next changes
    if (fill->viscosity_point < viscosities->count) corner = fmin(corner, viscosities->time[fill->viscosity_point]);
    corner = gates_drive(&fill->gates, fill->time, corner, viscosity, slope);
    bool ramped = front->used > 0 && find_flows(fill);
    int64_t slot = front->used > 0 ? fill->kernels->first_to_fill(front, ramped) : -1;
    double until_full = slot < 0 ? INFINITY : 1 / front_vector(front, RATE)[slot];
    double duration = fmin(until_full, corner - fill->time);
    if (isinf(duration)) break;
    if (duration > 0 && front->used > 0) fill->kernels->advance(front, fill->time, duration, ramped);
    if (fill->result->history) record_crossings(fill, duration == until_full ? slot : -1, duration);
    account_for_gates(fill, duration, viscosity, slope);
    fill->time = duration == until_full ? fill->time + duration : corner;
    if (duration == until_full && !fill->gates.coupled) return slot;
    // A gate's change goes first; the node then fills in no time.
    for (int gate = 0; gate < fill->gates.count; gate++) {
      double flows_from = fill->gates.state[gate].flows_from;
      if (is_switch_due(fill, gate) || (duration > 0 && flows_from == corner && fill->time >= corner))
        return SWITCH_DUE;
    }
    if (duration == until_full) return slot;
  }
  return STALLED;
}

// Brings the gates' responses and the sensors' gains up to date.
static void find_gains(Fill *fill) {
  int gates = fill->gates.count;
  if (fill->gates.coupled) {
    count_conductances(fill);
    gates_respond(&fill->gates, fill->time);
  }
  for (int i = 0; i < fill->problem->sensor_count * gates; i++) {
    double gain = fill->gates.coupled ? 0 : fill->share[i];
    for (int via = 0; via < gates && fill->gates.coupled; via++)
      gain += fill->share[i - i % gates + via] * fill->gates.response[via * gates + i % gates];
    fill->jump[i] = gain - fill->gain[i];
    fill->gain[i] = gain;
  }
}

static void read_sensors(Fill *fill, double time) {
  readings_take(&fill->readings, time, fill->gain, fill->result->sensor_pressure);
}

// Whether the front has passed every node, so that all that is left fills within the last half cell.
static bool is_at_last_row(const Fill *fill) {
  if (fill->unfilled > fill->front.used) return false;
  int64_t passed = 0;
  for (int64_t slot = 0; slot < fill->front.used; slot++)
    passed += fill->front.node[slot] >= 0 && isfinite(front_vector(&fill->front, HALF_TIME)[slot]);
  return passed >= fill->unfilled;
}

static bool fill_node(Fill *fill, int32_t node) {
  // The last row raises every pressure to the gates', which must not leak into earlier readings.
  bool is_last_row = fill->problem->sensor_count > 0 && is_at_last_row(fill);
  fill->filled_volume += fill->problem->network.volume[node];
  if (!complete_node(fill, node) || (fill->problem->network.vent && !air_fill(&fill->air, node))) return false;
  find_gains(fill);
  if (fill->problem->sensor_count == 0) return true;
  Ramp ramp = {fill->time, is_last_row ? 0 : fill->time - fill->result->half_time[node]};
  // Gains really jump when a gate changes, so no ramp reaches across that moment.
  if (fill->gates.coupled) ramp.reach = fmin(ramp.reach, gates_nearest_change(&fill->gates, fill->time));
  readings_spread(&fill->readings, ramp, fill->jump, fill->result->sensor_pressure);
  if (fill->result->history) (*fill->result->history)->steps[(*fill->result->history)->step_count - 1].ramp = ramp;
  return true;
}

// Gates may still open and close once the flow has ended, which the sensors see.
static void read_remaining(Fill *fill) {
  while (fill->readings.next < fill->readings.count && fill->gates.coupled && fill->problem->sensor_count > 0) {
    fill->time = fill->problem->times[fill->readings.next];
    for (int gate = 0; gate < fill->gates.count; gate++)
      while (is_switch_due(fill, gate)) fill->gates.state[gate].next_switch++;
    find_gains(fill);
    read_sensors(fill, fill->time);
  }
  read_sensors(fill, INFINITY);
}

static void start_dry(Fill *fill) {
  const Network *network = &fill->problem->network;
  FillResult *result = fill->result;
  result->injected_volume = result->pore_volume = 0;
  result->spot_count = 0;
  for (int gate = 0; gate < fill->gates.count; gate++) result->peak_pressure[gate] = 0;
  for (int32_t node = 0; node < network->node_count; node++) {
    fill->front.slot_of[node] = DRY;
    result->full_time[node] = result->half_time[node] = INFINITY;
    if (result->filled) result->filled[node] = 0;
    if (result->spot) result->spot[node] = 0;
    result->pore_volume += network->volume[node];
    fill->unfilled += is_linked(&fill->graph, node);
  }
}

static bool run(Fill *fill) {
  FillResult *result = fill->result;
  start_dry(fill);
  if (!switch_gates(fill)) return false;
  find_gains(fill);
  double stop_volume = fill->problem->stop_share < 1 ? fill->problem->stop_share * result->pore_volume : INFINITY;
  int64_t slot = 0;
  while (fill->unfilled > 0 && fill->filled_volume < stop_volume) {
    if (!keep_going()) return false;
    slot = run_to_event(fill);
    if (slot == STALLED) break;
    read_sensors(fill, fill->time);
    if (!(slot == SWITCH_DUE ? switch_gates(fill) : fill_node(fill, fill->front.node[slot]))) return false;
    if (slot == SWITCH_DUE) find_gains(fill);
  }
  result->end_time = slot == STALLED ? INFINITY : fill->time;
  read_remaining(fill);
  for (slot = 0; slot < fill->front.used; slot++)
    if (fill->front.node[slot] >= 0) record_partial(fill, fill->front.node[slot]);
  return true;
}

bool fill_network(const FillProblem *problem, FillResult *result) {
  int64_t gains = (int64_t)problem->gate_count * problem->sensor_count;
  int32_t *slot_of = scratch_alloc(problem->network.node_count, sizeof(int32_t));
  double *numbers = scratch_zeros(3 * gains + problem->time_count * problem->gate_count, sizeof(double));
  if (!slot_of || !numbers) return false;
  Fill fill = {.problem = problem,
               .result = result,
               .kernels = SIMD_PICK(front_kernels_f64),
               .front = front_new(problem->gate_count + problem->sensor_count, slot_of),
               .share = numbers,
               .gain = numbers + gains,
               .jump = numbers + 2 * gains,
               .readings = {problem->time_count, 0, problem->gate_count, problem->sensor_count, problem->times,
                            numbers + 3 * gains}};
  readings_set_drives(&fill.readings, problem);
  bool done = gates_new(&fill.gates, problem->gates, problem->gate_count) &&
              (!result->history || !fill.gates.coupled ||
               FAIL("there is no gradient with a flow rate, or with an inlet that opens late or closes")) &&
              network_graph(&problem->network, &fill.graph) &&
              (!problem->network.vent || air_new(&fill.air, &problem->network, &fill.graph, trap_air, &fill)) &&
              run(&fill);
  front_free(&fill.front);
  return done;
}
