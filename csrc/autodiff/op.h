// An operation is one declaration: its name, its arguments, how to compute it and its gradient rule. The binding
// reads the declaration, and the tape records the call.
#pragma once

#include "tensor/tensor.h"

enum { MAX_ARGS = 6 };

typedef union {
  double number;
  int64_t integer;
  Shape list;
} Arg;

typedef struct Op Op;

// Tensor arguments go to `in` and all others to `arg`, each in the order of the signature.
typedef struct {
  const Op *op;
  int count;
  Tensor *const *in;
  Arg arg[MAX_ARGS];
  Tensor *extra;  // something that `forward` leaves for the gradient rule
} Call;

// What a gradient rule sees. `in` and `out` are there only if the operation keeps them.
typedef struct {
  const Op *op;
  int count;
  Tensor *grad, *out, *extra, **in;
  const Shape *shape;  // of each input
  const Arg *arg;
  Tensor *shared[3];  // work that one input's rule leaves for the next
} Backward;

enum {
  KEEP_FIRST = 1,
  KEEP_SECOND = 2,
  KEEP_THIRD = 4,
  KEEP_INPUTS = 8,
  KEEP_OUTPUT = 16,
  KEEP_FACTORS = 32,  // each of the first two inputs, if the other needs a gradient
};

struct Op {
  const char *name;
  // `name:kind` for each argument, with `=default`, or `?` if it may be left out. Those after `{` are named options.
  // The kinds are listed in lua/operations.c. NULL for an operation that only gradient rules use.
  const char *signature;
  Tensor *(*forward)(Call *call);
  // Written with operations, so that it can be differentiated in turn. The tape sums the result down to the input's
  // shape and converts its type. NULL if the result has no gradient, like a mask or a position.
  Tensor *(*gradient)(Backward *b, int input);
  unsigned keeps;
  int variant;  // tells apart operations that share their functions
};

// Computes the call, and records it if an input needs a gradient.
Tensor *op_apply(Call *call);

#define INPUTS(...) \
  .count = sizeof((Tensor *[]){__VA_ARGS__}) / sizeof(Tensor *), .in = (Tensor *[]) { __VA_ARGS__ }
#define APPLY(operation, ...) op_apply(&(Call){.op = (operation), __VA_ARGS__})

// Applies `op` to two inputs, with the other arguments of the call that is being differentiated.
Tensor *op_apply_like(const Op *op, const Backward *b, Tensor *first, Tensor *second);
