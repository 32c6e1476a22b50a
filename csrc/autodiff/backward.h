// Reverse-mode differentiation. A pass stops at an operation that the caller defines, and resumes with its gradients,
// so the core never calls out.
#pragma once

#include "autodiff/tape.h"

typedef struct Pass Pass;

typedef struct {
  Tensor *root;
  Tensor *seed;            // the gradient of `root`; NULL for 1, which needs a single value
  Tensor *const *targets;  // NULL to add to the `grad` of every leaf
  int target_count;
  bool keep;    // leave the graph for another pass
  bool record;  // record the pass itself, for gradients of gradients
} PassRequest;

typedef enum { PASS_FAILED, PASS_WAITING, PASS_DONE } PassState;

Pass *pass_begin(const PassRequest *request);
void pass_free(Pass *pass);

// A pass that ran out of memory can be run again. When it waits, `waiting` describes the external operation.
PassState pass_run(Pass *pass, Backward *waiting);
// Answers a waiting pass with one gradient for each input; NULL stands for zero.
bool pass_supply(Pass *pass, Tensor *const *gradients, int count);
// The gradient of one of the request's targets, once the pass is done.
Tensor *pass_result(Pass *pass, int target);

// A whole recorded pass to one target. A fused operation gets gradients of gradients this way, from its plain form.
Tensor *pass_recorded(Tensor *root, Tensor *seed, Tensor *target);

// Records `result` as the outcome of an operation that the caller defines. `ticket` comes back as `Backward.extra`.
Tensor *record_external(Tensor *result, Tensor *const *inputs, int count, Tensor *ticket);
