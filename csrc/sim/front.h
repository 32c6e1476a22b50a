// The conductances between front nodes that eliminating the full nodes has left: the Schur complement, without the
// network's own links. Eliminations wait in a panel and are applied together, as one symmetric product.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/simd.h"

// A deep panel passes over the matrix less often, which pays a little once that has outgrown the cache; 64 is no
// better.
enum { SHALLOW_PANEL = 16, DEEP_PANEL = 32, DEEP_FROM_SLOTS = 512, SLOT_GROUP = 32 };

// Rows of `Front.vectors`; the caller's own rows follow, and then the panel. A vacant slot is zero in all of them but
// ROOM.
enum { ROOM, HALF_ROOM, HALF_TIME, COLUMN, FLOW, FLOW_SLOPE, RATE, CROSSED, FIRST_OWN };

typedef struct {
  int64_t used;  // slots, the vacant ones among them included
  int64_t capacity, stride, vacant_count;
  int64_t first_panel, depth, pending;  // the panel's first row, its rows, and those in use
  double *matrix;                       // lower triangle
  double *vectors;                      // {first_panel + DEEP_PANEL, stride}
  int32_t *node, *vacant;
  int32_t *slot_of;  // by node
} Front;

static inline double *front_vector(const Front *front, int64_t row) { return front->vectors + row * front->stride; }

// `slot_of` has room for every node.
Front front_new(int64_t own_vectors, int32_t *slot_of);
void front_free(Front *front);
// Returns the slot, or -1 without memory. It moves the vectors.
int64_t front_enter(Front *front, int32_t node);
// Writes the conductances from `slot` to every other slot into COLUMN.
void front_take_column(Front *front, int64_t slot);
// Frees `slot`, whose column has been taken.
void front_remove(Front *front, int64_t slot);
// Eliminates `slot`, whose full column is in COLUMN. Other nodes may move to other slots.
void front_eliminate(Front *front, int64_t slot, double pivot);

enum { REVERSE_PANEL = 16 };

// The adjoint's counterpart (sim/fill_adjoint.c), which undoes a panel of eliminations at a time.
typedef struct {
  int64_t used, stride;
  double *pairs;     // symmetric: the gradient of the conductance between two slots
  double *shares;    // {REVERSE_PANEL, stride}: each elimination's column over its pivot
  double *products;  // the shares times the pairs
} ReverseFront;

// In scratch memory.
bool reverse_front_new(ReverseFront *front, int64_t slots);

// Loops over the slots. Each may run on to the next multiple of SLOT_GROUP.
typedef struct {
  void (*apply_panel)(Front *front);
  void (*add_pending)(Front *front, int64_t slot);
  double (*sum)(const Front *front, const double *values);
  void (*add_scaled)(const Front *front, double *to, double keep, double factor, const double *values);
  // The slot that fills first under FLOW, which changes by FLOW_SLOPE if `ramped`. RATE gets 1 / time until full.
  int64_t (*first_to_fill)(Front *front, bool ramped);
  // CROSSED gets 1 for the slots that become half full, and 0 for the others.
  void (*advance)(Front *front, double time, double duration, bool ramped);
  void (*reverse_multiply)(ReverseFront *front);
  double (*reverse_dot)(const ReverseFront *front, const double *a, const double *b);
  // Makes the products' `row` the pairs of `slot`, and brings the rows before it up to date.
  void (*reverse_insert)(ReverseFront *front, int64_t row, int64_t slot);
} FrontKernels;
SIMD_DECLARE(FrontKernels, front_kernels_f64);
