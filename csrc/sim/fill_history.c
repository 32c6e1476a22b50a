#include "sim/fill_history.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/threads.h"

static void *place(void *block, int64_t *used, int64_t count, size_t item_bytes) {
  void *start = block ? (double *)block + *used : NULL;
  *used += ceil_div(count * (int64_t)item_bytes, sizeof(double));
  return start;
}

// Points the arrays into `block`, if there is one. Returns the number of doubles before the columns.
static int64_t lay_out(FillHistory *history, void *block) {
  int64_t used = 0, nodes = history->node_count, gates = history->readings.gate_count;
  place(block, &used, 1, sizeof *history);
  history->readings.times = place(block, &used, history->readings.count, sizeof(double));
  history->readings.drive = place(block, &used, history->readings.count * gates, sizeof(double));
  history->gate = place(block, &used, nodes, sizeof(int32_t));
  history->node_in = place(block, &used, nodes, sizeof(int32_t));
  history->slopes = place(block, &used, history->triangle_count, sizeof(Slopes));
  history->steps = place(block, &used, nodes, sizeof(Step));
  history->crossings = place(block, &used, nodes * CROSSING_KINDS, sizeof(Crossing));
  history->exposures = place(block, &used, nodes * CROSSING_KINDS * gates, sizeof(double));
  history->columns = place(block, &used, 0, sizeof(double));
  return used;
}

static FillHistory *allocate(FillHistory header, int64_t capacity) {
  FillHistory *history = memory_alloc((size_t)(lay_out(&header, NULL) + capacity) * sizeof(double));
  if (!history) return NULL;
  *history = header;
  history->capacity = capacity;
  lay_out(history, history);
  return history;
}

FillHistory *history_new(const FillProblem *problem, int64_t triangle_count) {
  int64_t nodes = problem->network.node_count;
  Readings readings = {problem->time_count, 0, problem->gate_count, problem->sensor_count};
  // Enough for a square plate that fills from its middle.
  int64_t typical_column = (int64_t)(3 * sqrt((double)nodes)) + problem->gate_count + problem->sensor_count;
  FillHistory *history = allocate((FillHistory){nodes, triangle_count, .readings = readings}, nodes * typical_column);
  if (!history) return NULL;
  if (readings.count > 0)
    memcpy((double *)history->readings.times, problem->times, (size_t)readings.count * sizeof(double));
  readings_set_drives(&history->readings, problem);
  memcpy(history->gate, problem->network.gate, (size_t)nodes * sizeof(int32_t));
  memset(history->node_in, -1, (size_t)nodes * sizeof(int32_t));
  memset(history->crossings, 0, (size_t)nodes * CROSSING_KINDS * sizeof(Crossing));
  return history;
}

static bool make_room(FillHistory **history, int64_t needed) {
  FillHistory *old = *history;
  if (old->used + needed <= old->capacity) return true;
  FillHistory *larger = allocate(*old, old->capacity + old->capacity / 2 + needed);
  if (!larger) return false;
  memcpy(larger + 1, old + 1, (size_t)((char *)(old->columns + old->used) - (char *)(old + 1)));
  memory_free(old);
  *history = larger;
  return true;
}

bool history_add_step(FillHistory **history, const Front *front, int64_t slot, double pivot) {
  int32_t slots = (int32_t)front->used, count = 0;
  int64_t own = front->first_panel - FIRST_OWN;
  if (!make_room(history, 2 * (int64_t)slots + own)) return false;
  FillHistory *self = *history;
  double *column = memcpy(self->columns + self->used, front_vector(front, COLUMN), (size_t)slots * sizeof(double));
  for (int64_t row = 0; row < own; row++) column[slots + row] = front_vector(front, FIRST_OWN + row)[slot];
  Change *changes = (Change *)(column + slots + own);
  for (int32_t i = 0; i < slots; i++) {
    if (self->node_in[i] == front->node[i]) continue;
    changes[count++] = (Change){i, self->node_in[i]};
    self->node_in[i] = front->node[i];
  }
  self->steps[self->step_count++] = (Step){front->node[slot], slots, count, self->used, pivot};
  self->used += slots + own + count;
  return true;
}

double *history_add_crossing(FillHistory *history, int32_t node, int kind, double flow) {
  int64_t number = (int64_t)node * CROSSING_KINDS + kind;
  history->crossings[number] = (Crossing){history->step_count, flow};
  return history->exposures + number * history->readings.gate_count;
}
