#include "sim/front.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/scratch.h"
#include "base/threads.h"

Front front_new(int64_t own_vectors, int32_t *slot_of) {
  return (Front){.first_panel = FIRST_OWN + own_vectors, .depth = SHALLOW_PANEL, .slot_of = slot_of};
}

void front_free(Front *front) { memory_free(front->matrix); }

static int64_t rows_in_use(const Front *front) { return front->first_panel + front->depth; }

static bool grow(Front *front) {
  Front old = *front;
  int64_t capacity = ceil_div(old.capacity + old.capacity / 2 + 64, SLOT_GROUP) * SLOT_GROUP;
  int64_t stride = capacity + 8;  // keeps a column from landing in a few cache sets
  size_t bytes = (size_t)((capacity + old.first_panel + DEEP_PANEL + 1) * stride) * sizeof(double);
  double *block = memory_alloc(bytes);
  if (!block) return false;
  memset(block, 0, bytes);
  front->capacity = capacity;
  front->stride = stride;
  front->matrix = block;
  front->vectors = block + capacity * stride;
  front->node = (int32_t *)front_vector(front, old.first_panel + DEEP_PANEL);
  front->vacant = front->node + capacity;
  for (int64_t slot = old.used; slot < capacity; slot++) front_vector(front, ROOM)[slot] = INFINITY;
  if (old.matrix) {  // it was full, so no slot is vacant
    size_t row_bytes = (size_t)old.used * sizeof(double);
    for (int64_t row = 0; row < old.used; row++) memcpy(block + row * stride, old.matrix + row * old.stride, row_bytes);
    for (int64_t row = 0; row < rows_in_use(&old); row++)
      memcpy(front_vector(front, row), front_vector(&old, row), row_bytes);
    memcpy(front->node, old.node, (size_t)old.used * sizeof(int32_t));
  }
  front_free(&old);
  return true;
}

int64_t front_enter(Front *front, int32_t node) {
  if (front->vacant_count == 0 && front->used == front->capacity && !grow(front)) return -1;
  int64_t slot = front->vacant_count > 0 ? front->vacant[--front->vacant_count] : front->used++;
  front->node[slot] = node;
  front->slot_of[node] = (int32_t)slot;
  return slot;
}

// Moves the stored conductances of `slot` into COLUMN, and leaves zeros for the slot's next node.
static void take_stored(Front *front, int64_t slot) {
  double *column = front_vector(front, COLUMN), *row = front->matrix + slot * front->stride;
  memcpy(column, row, (size_t)slot * sizeof(double));
  memset(row, 0, (size_t)slot * sizeof(double));
  double *below = row + slot;
  for (int64_t other = slot + 1; other < front->used; other++) {
    below += front->stride;
    column[other] = *below;
    *below = 0;
  }
  column[slot] = 0;
}

void front_take_column(Front *front, int64_t slot) {
  take_stored(front, slot);
  SIMD_PICK(front_kernels_f64)->add_pending(front, slot);
  front_vector(front, COLUMN)[slot] = 0;
}

static void vacate(Front *front, int64_t slot) {
  for (int64_t row = 0; row < rows_in_use(front); row++) front_vector(front, row)[slot] = row == ROOM ? INFINITY : 0;
  front->node[slot] = -1;
}

// Fills the vacant slots with the last nodes, so that the cost follows the front's length when it shrinks.
static void compact(Front *front) {
  while (front->vacant_count > 0) {
    while (front->used > 0 && front->node[front->used - 1] < 0) front->used--;
    int64_t slot = front->vacant[--front->vacant_count], last = front->used - 1;
    if (slot > last) continue;
    take_stored(front, last);
    const double *column = front_vector(front, COLUMN);
    for (int64_t other = 0; other < last; other++)
      front->matrix[max_i64(slot, other) * front->stride + min_i64(slot, other)] = column[other];
    for (int64_t row = 0; row < rows_in_use(front); row++)
      front_vector(front, row)[slot] = front_vector(front, row)[last];
    front->node[slot] = front->node[last];
    front->slot_of[front->node[slot]] = (int32_t)slot;
    vacate(front, last);
    front->used--;
  }
}

void front_remove(Front *front, int64_t slot) {
  vacate(front, slot);
  front->vacant[front->vacant_count++] = (int32_t)slot;
}

void front_eliminate(Front *front, int64_t slot, double pivot) {
  const FrontKernels *kernels = SIMD_PICK(front_kernels_f64);
  double *panel_row = front_vector(front, front->first_panel + front->pending++);
  kernels->add_scaled(front, panel_row, 0, 1 / sqrt(pivot), front_vector(front, COLUMN));
  front_remove(front, slot);
  if (front->pending < front->depth) return;
  kernels->apply_panel(front);
  front->pending = 0;
  int64_t depth = front->used < DEEP_FROM_SLOTS ? SHALLOW_PANEL : DEEP_PANEL;
  if (front->vacant_count <= SHALLOW_PANEL && depth == front->depth) return;
  compact(front);
  front->depth = depth;
  memset(front_vector(front, front->first_panel), 0, (size_t)(depth * front->stride) * sizeof(double));
}

bool reverse_front_new(ReverseFront *front, int64_t slots) {
  int64_t stride = ceil_div(slots, SLOT_GROUP) * SLOT_GROUP + 8, panel = REVERSE_PANEL * stride;
  double *block = scratch_zeros(slots * stride + 2 * panel, sizeof(double));
  if (block) *front = (ReverseFront){0, stride, block + 2 * panel, block, block + panel};
  return block;
}
