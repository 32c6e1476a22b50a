// The gradient of a fill, by undoing its eliminations from the last to the first.
//
// An elimination adds c_i c_j / pivot to the conductance between every two front nodes, and passes on the gates'
// conductances, the sensors' weights and the pore volume by the same rule. So those count as further slots, and one
// symmetric matrix holds the gradient of every pair. Its row for a node is final once that node's step is undone.
//
// A node is full when the gates' conductances to it, times their exposures, equal the volume passed on to it and its
// own; it is half full when half of its own is missing. Those two equations give the gradients of the times.
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/scratch.h"
#include "base/threads.h"
#include "sim/fill_history.h"

enum { FROM_START = -1, NEVER = INT32_MAX };  // in place of a step

// Lists of numbers, one list for each step.
typedef struct {
  int64_t *first, *next;  // from 1; 0 ends a list
} Lists;

#define EACH_ITEM(item, lists, step) \
  for (int64_t item = (lists)->first[step] - 1; item >= 0; item = (lists)->next[item] - 1)

typedef struct {
  const FillHistory *history;
  const Link *links;
  const FillGradients *gradients;
  const FrontKernels *kernels;
  ReverseFront front;
  int64_t gates, sensors, volume_slot;  // the slots of the gates come first, then the sensors', then the volume's
  int32_t *step_of, *first_needed;      // by node; it has a slot in the steps from first_needed to step_of
  int32_t *slot_of, *node_in;           // slot_of[-1] stands for the fill's vacant slots, whose values are zero
  int32_t *fill_node_in;                // by the fill's own slots, at the step that is loaded next
  Lists links_at, halves_at;
  double *to_half_time, *jump, *later, *to_jump;
  Readings readings;
} Adjoint;

static bool lists_new(Lists *lists, int64_t steps, int64_t items) {
  *lists = (Lists){scratch_zeros(steps + 1, sizeof(int64_t)), scratch_alloc(items, sizeof(int64_t))};
  return lists->first && lists->next;
}

static void lists_add(Lists *lists, int64_t step, int64_t item) {
  lists->next[item] = lists->first[step];
  lists->first[step] = item + 1;
}

static double *row_of(const Adjoint *adjoint, double *matrix, int64_t row) {
  return matrix + row * adjoint->front.stride;
}

// Lists each link at the step of its earlier end. Those from a gate go into the list after the last step.
static void sort_by_step(Adjoint *adjoint, int64_t link_count) {
  const FillHistory *history = adjoint->history;
  int32_t *step_of = adjoint->step_of;
  for (int32_t node = 0; node < history->node_count; node++) {
    step_of[node] = history->gate[node] >= 0 ? FROM_START : NEVER;
    adjoint->first_needed[node] = NEVER;
    const Crossing *half = &history->crossings[node * CROSSING_KINDS + HALF_FULL];
    if (half->flow > 0) lists_add(&adjoint->halves_at, half->steps, node);
  }
  for (int32_t step = 0; step < history->step_count; step++)
    step_of[history->steps[step].node] = adjoint->first_needed[history->steps[step].node] = step;
  for (int64_t link = 0; link < link_count; link++) {
    int32_t a = adjoint->links[link].a, b = adjoint->links[link].b;
    int32_t later = step_of[a] < step_of[b] ? b : a, step = step_of[a + b - later];
    if (step_of[a] == step_of[b]) continue;
    lists_add(&adjoint->links_at, step == FROM_START ? history->step_count : step, link);
    if (step < adjoint->first_needed[later]) adjoint->first_needed[later] = step;
  }
}

// The most slots in use at once, or -1 without memory.
static int64_t count_slots(const Adjoint *adjoint) {
  int64_t steps = adjoint->history->step_count, *change = scratch_zeros(steps + 2, sizeof(int64_t)), most = 0;
  if (!change) return -1;
  for (int64_t node = 0; node < adjoint->history->node_count; node++) {
    if (adjoint->first_needed[node] == NEVER) continue;
    change[max_i64(adjoint->first_needed[node], 0)]++;
    change[min_i64(adjoint->step_of[node], steps) + 1]--;
  }
  for (int64_t step = 0, count = 0; step <= steps; step++) most = max_i64(most, count += change[step]);
  return adjoint->volume_slot + 1 + most + REVERSE_PANEL;
}

// Takes the lowest vacant slot from `slot` on, so that the slots in use shrink with the front.
static int64_t give_slot(Adjoint *adjoint, int32_t node, int64_t slot) {
  while (adjoint->node_in[slot] >= 0) slot++;
  adjoint->node_in[slot] = node;
  adjoint->slot_of[node] = (int32_t)slot;
  adjoint->front.used = max_i64(adjoint->front.used, slot + 1);
  return slot;
}

static void release_slots(Adjoint *adjoint, int64_t undone_from) {
  ReverseFront *front = &adjoint->front;
  int64_t last = adjoint->volume_slot;
  for (int64_t slot = last + 1; slot < front->used; slot++) {
    int32_t node = adjoint->node_in[slot];
    if (node < 0) continue;
    if (adjoint->first_needed[node] < undone_from) {
      last = slot;
      continue;
    }
    adjoint->gradients->volume[node] += row_of(adjoint, front->pairs, adjoint->volume_slot)[slot];
    adjoint->node_in[slot] = -1;
  }
  front->used = last + 1;
}

// Adds to the gradient of one pair, and to its products with the `waiting` steps of the panel.
static void add_to_pair(Adjoint *adjoint, int64_t a, int64_t b, double amount, int64_t waiting) {
  ReverseFront *front = &adjoint->front;
  row_of(adjoint, front->pairs, a)[b] += amount;
  row_of(adjoint, front->pairs, b)[a] += amount;
  for (int64_t row = 0; row < waiting; row++) {
    row_of(adjoint, front->products, row)[a] += amount * row_of(adjoint, front->shares, row)[b];
    row_of(adjoint, front->products, row)[b] += amount * row_of(adjoint, front->shares, row)[a];
  }
}

static void reverse_crossing(Adjoint *adjoint, int64_t node, int kind, double to_time, int64_t waiting) {
  int64_t number = node * CROSSING_KINDS + kind, slot = adjoint->slot_of[node];
  double flow = adjoint->history->crossings[number].flow;
  if (to_time == 0 || !(flow > 0)) return;
  const double *exposure = adjoint->history->exposures + number * adjoint->gates;
  for (int64_t gate = 0; gate < adjoint->gates; gate++)
    add_to_pair(adjoint, slot, gate, -to_time / flow * exposure[gate], waiting);
  add_to_pair(adjoint, slot, adjoint->volume_slot, to_time / flow, waiting);
  if (kind == HALF_FULL) adjoint->gradients->volume[node] -= to_time / flow / 2;
}

static void reverse_halves(Adjoint *adjoint, int64_t step, int64_t waiting) {
  EACH_ITEM(node, &adjoint->halves_at, step)
  reverse_crossing(adjoint, node, HALF_FULL, adjoint->to_half_time[node], waiting);
}

// A step's column over its pivot, by the slots of the reverse pass. Steps are loaded from the last to the first.
static void load_shares(const Adjoint *adjoint, const Step *step, double *shares) {
  const double *column = adjoint->history->columns + step->offset, *own = column + step->slots;
  const Change *changes = (const Change *)(own + adjoint->volume_slot);
  int32_t *nodes = adjoint->fill_node_in;
  const double *exposure = adjoint->history->exposures + ((int64_t)step->node * CROSSING_KINDS + FULL) * adjoint->gates;
  double inverse = 1 / step->pivot, volume = 0;
  for (int64_t i = 0; i < step->slots; i++) shares[adjoint->slot_of[nodes[i]]] = column[i] * inverse;
  for (int64_t i = 0; i < adjoint->volume_slot; i++) shares[i] = own[i] * inverse;
  for (int64_t gate = 0; gate < adjoint->gates; gate++) volume += shares[gate] * exposure[gate];
  shares[adjoint->volume_slot] = volume;
  for (int64_t i = 0; i < step->changes; i++) nodes[changes[i].slot] = changes[i].earlier_node;
}

// The step's jump in the sensors' gains is what it adds to the pairs of a sensor and a gate.
static Ramp reverse_jump(Adjoint *adjoint, const Step *step, const double *shares, double *products) {
  int64_t gates = adjoint->gates;
  for (int64_t s = 0; s < adjoint->sensors; s++)
    for (int64_t gate = 0; gate < gates; gate++)
      adjoint->jump[s * gates + gate] = shares[gates + s] * shares[gate] * step->pivot;
  Ramp to_ramp = readings_reverse(&adjoint->readings, step->ramp, adjoint->jump, adjoint->gradients->sensor_pressure,
                                  adjoint->later, adjoint->to_jump);
  for (int64_t s = 0; s < adjoint->sensors; s++) {
    for (int64_t gate = 0; gate < gates; gate++) {
      products[gates + s] += adjoint->to_jump[s * gates + gate] * shares[gate];
      products[gate] += adjoint->to_jump[s * gates + gate] * shares[gates + s];
    }
  }
  return to_ramp;
}

static void reverse_step(Adjoint *adjoint, int64_t first, int64_t row) {
  ReverseFront *front = &adjoint->front;
  const Step *panel = adjoint->history->steps + first, *step = panel + row;
  int64_t slot = adjoint->slot_of[step->node];
  double *shares = row_of(adjoint, front->shares, row), *products = row_of(adjoint, front->products, row);
  Ramp to_ramp = adjoint->sensors > 0 ? reverse_jump(adjoint, step, shares, products) : (Ramp){0};

  // The pivot is the sum of the conductances to the other nodes and to the gates.
  double to_pivot = -adjoint->kernels->reverse_dot(front, shares, products) / 2;
  for (int64_t other = 0; other < front->used; other++)
    products[other] += other < adjoint->gates || other > adjoint->volume_slot ? to_pivot : 0;
  for (int64_t earlier = 0; earlier <= row; earlier++) products[adjoint->slot_of[panel[earlier].node]] = 0;
  adjoint->kernels->reverse_insert(front, row, slot);

  EACH_ITEM(link, &adjoint->links_at, first + row) {
    int32_t other = adjoint->links[link].a + adjoint->links[link].b - step->node;
    adjoint->gradients->conductance[link] = products[adjoint->slot_of[other]];
  }
  double to_full_time = adjoint->gradients->full_time[step->node] + to_ramp.time + to_ramp.reach;
  reverse_crossing(adjoint, step->node, FULL, to_full_time, row);
  adjoint->to_half_time[step->node] -= to_ramp.reach;
  reverse_halves(adjoint, first + row, row);
}

// The panel's own nodes have no rows in `pairs` yet, so their shares stay out of the product.
static void reverse_panel(Adjoint *adjoint, int64_t first, int64_t count) {
  ReverseFront *front = &adjoint->front;
  const Step *panel = adjoint->history->steps + first;
  double within[REVERSE_PANEL][REVERSE_PANEL];
  for (int64_t row = 0, slot = adjoint->volume_slot + 1; row < count; row++)
    slot = give_slot(adjoint, panel[row].node, slot);
  memset(front->shares, 0, (size_t)(REVERSE_PANEL * front->stride) * sizeof(double));
  for (int64_t row = count - 1; row >= 0; row--) {
    double *shares = row_of(adjoint, front->shares, row);
    load_shares(adjoint, panel + row, shares);
    for (int64_t later = row + 1; later < count; later++) {
      within[row][later] = shares[adjoint->slot_of[panel[later].node]];
      shares[adjoint->slot_of[panel[later].node]] = 0;
    }
  }
  adjoint->kernels->reverse_multiply(front);
  for (int64_t row = 0; row < count; row++)
    for (int64_t later = row + 1; later < count; later++)
      row_of(adjoint, front->shares, row)[adjoint->slot_of[panel[later].node]] = within[row][later];
  for (int64_t row = count - 1; row >= 0; row--) reverse_step(adjoint, first, row);
  release_slots(adjoint, first);
}

static bool reverse_all(Adjoint *adjoint) {
  const FillHistory *history = adjoint->history;
  int64_t slot = adjoint->volume_slot + 1;
  for (int32_t node = 0; node < history->node_count; node++)  // the front at which the flow stopped
    if (adjoint->step_of[node] == NEVER && adjoint->first_needed[node] != NEVER) slot = give_slot(adjoint, node, slot);
  reverse_halves(adjoint, history->step_count, 0);
  for (int64_t end = history->step_count; end > 0; end -= REVERSE_PANEL) {
    if (!keep_going()) return false;
    reverse_panel(adjoint, max_i64(end - REVERSE_PANEL, 0), min_i64(end, REVERSE_PANEL));
  }
  EACH_ITEM(link, &adjoint->links_at, history->step_count) {
    int32_t a = adjoint->links[link].a, b = adjoint->links[link].b, inner = history->gate[a] < 0 ? a : b;
    adjoint->gradients->conductance[link] =
        row_of(adjoint, adjoint->front.pairs, history->gate[a + b - inner])[adjoint->slot_of[inner]];
  }
  release_slots(adjoint, FROM_START);
  return true;
}

bool fill_adjoint(const FillHistory *history, const Link *links, int64_t link_count, const FillGradients *gradients) {
  int64_t nodes = history->node_count, gates = history->readings.gate_count, sensors = history->readings.sensor_count;
  int32_t *by_node = scratch_alloc(4 * nodes + 1, sizeof(int32_t));
  double *numbers = scratch_zeros(nodes + 3 * gates * sensors, sizeof(double));
  Adjoint adjoint = {history,
                     links,
                     gradients,
                     SIMD_PICK(front_kernels_f64),
                     .gates = gates,
                     .sensors = sensors,
                     .volume_slot = gates + sensors,
                     .readings = history->readings};
  if (!by_node || !numbers || !lists_new(&adjoint.links_at, history->step_count, link_count) ||
      !lists_new(&adjoint.halves_at, history->step_count, nodes))
    return false;
  adjoint.step_of = by_node;
  adjoint.first_needed = by_node + nodes;
  adjoint.slot_of = by_node + 2 * nodes + 1;
  adjoint.fill_node_in = memcpy(adjoint.slot_of + nodes, history->node_in, (size_t)nodes * sizeof(int32_t));
  adjoint.slot_of[-1] = (int32_t)adjoint.volume_slot;
  adjoint.to_half_time = memcpy(numbers, gradients->half_time, (size_t)nodes * sizeof(double));
  adjoint.jump = numbers + nodes;
  adjoint.later = adjoint.jump + gates * sensors;
  adjoint.to_jump = adjoint.later + gates * sensors;
  adjoint.readings.next = adjoint.readings.count;
  sort_by_step(&adjoint, link_count);

  int64_t slots = count_slots(&adjoint);
  if (slots < 0 || !reverse_front_new(&adjoint.front, slots)) return false;
  adjoint.front.used = adjoint.volume_slot + 1;
  adjoint.node_in = scratch_alloc(slots, sizeof(int32_t));
  if (!adjoint.node_in) return false;
  for (int64_t slot = 0; slot < slots; slot++) adjoint.node_in[slot] = -1;
  return reverse_all(&adjoint);
}
