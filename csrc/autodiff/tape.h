// The graph of recorded operations.
#pragma once

#include "autodiff/op.h"

typedef struct Node Node;

typedef struct {
  Tensor *tensor;
  uint64_t version;  // of its storage when it was kept
} Kept;

typedef struct {
  Node *node;  // NULL if the input needs no gradient
  DType dtype;
  Kept kept;
} Edge;

struct Node {
  Origin origin;
  const Op *op;  // NULL for a leaf
  Tensor *grad;  // of a leaf
  uint64_t sequence;
  uint64_t version;  // of the result's storage when it was computed
  bool is_view, shows_leaf, released;
  Node *next_to_free;
  uint64_t visit;  // with `place`, lets a backward pass find the node in its plan
  int64_t place;
  Kept out;
  Tensor *extra;
  Arg arg[MAX_ARGS];
  int count;
  Shape *shapes;
  Edge edges[];
};

static inline Node *node_of(const Tensor *tensor) { return (Node *)tensor->origin; }
// Lets go of the node's inputs and of all that it kept.
void node_release_inputs(Node *node);

bool tape_is_recording(void);
// Returns the previous setting.
bool tape_set_recording(bool recording);
// Ties a fresh `result` to the call, if an input needs a gradient.
Tensor *tape_record(const Call *call, Tensor *result);
// Fails if the tensor no longer holds the values that its node computed.
bool tape_check_unchanged(const Tensor *tensor);

bool tape_require_grad(Tensor *tensor, bool required);
// `grad` may be NULL.
bool tape_set_grad(Tensor *leaf, Tensor *grad);

// Checks that `target` may be changed in place, and counts the change. `source` may be NULL.
bool tape_begin_write(Tensor *target, const Tensor *source);
