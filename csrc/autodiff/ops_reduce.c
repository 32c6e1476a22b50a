#include "autodiff/ops.h"
#include "kernel/copy.h"
#include "kernel/reduce.h"

static unsigned axes_of(const Arg *arg) { return (unsigned)arg[0].integer; }

static Tensor *drop_axes(Tensor *reduced, unsigned axes, bool keep) {
  return !reduced || keep ? reduced : kernel_reshape(reduced, shape_without(&reduced->shape, axes));
}

static Tensor *restore_axes(const Backward *b, Tensor *reduced) {
  Shape shape = b->shape[0];
  for (int axis = 0; axis < shape.rank; axis++)
    if (axes_of(b->arg) >> axis & 1) shape.at[axis] = 1;
  return op_reshape(reduced, shape);
}

static Tensor *reduced_count(const Shape *shape, unsigned axes) {
  Shape reduced = shape_without(shape, ~axes);
  return tensor_number((double)shape_count(&reduced));
}

static Tensor *reduce_forward(Call *call) {
  unsigned axes = axes_of(call->arg);
  return drop_axes(kernel_reduce(call->op->variant, call->in[0], axes), axes, call->arg[1].integer);
}

static Tensor *sum_gradient(Backward *b, int input) { return op_expand(restore_axes(b, b->grad), b->shape[input]); }

static Tensor *mean_forward(Call *call) {
  return kernel_binary(BINARY_div, reduce_forward(call), reduced_count(&call->in[0]->shape, axes_of(call->arg)));
}

static Tensor *mean_gradient(Backward *b, int input) {
  Tensor *share = op_div(b->grad, reduced_count(&b->shape[input], axes_of(b->arg)));
  return op_expand(restore_axes(b, share), b->shape[input]);
}

// Ties share the gradient.
static Tensor *extreme_gradient(Backward *b, int input) {
  Tensor *wins = op_binary(BINARY_eq, b->in[input], restore_axes(b, b->out));
  return op_where(wins, op_div(restore_axes(b, b->grad), op_sum(wins, axes_of(b->arg))), tensor_number(0));
}

static Tensor *arg_extreme_forward(Call *call) {
  int axis = (int)call->arg[0].integer;
  return drop_axes(kernel_arg_extreme(call->op->variant, call->in[0], axis), 1u << axis, call->arg[1].integer);
}

static Tensor *cumsum_forward(Call *call) { return kernel_cumsum(call->in[0], (int)call->arg[0].integer); }

static Tensor *cumsum_gradient(Backward *b, int input) {
  (void)input;
  int axis = (int)b->arg[0].integer;
  return op_flip(APPLY(b->op, INPUTS(op_flip(b->grad, axis)), .arg = {b->arg[0]}), axis);
}

#define OVER_AXES "x:tensor axes:axes? { keep:flag?"
#define ALONG_AXIS "x:tensor axis:axis=-1"
enum { SUM };
const Op REDUCE_OPS[] = {
    [SUM] = {"sum", OVER_AXES, reduce_forward, sum_gradient, 0, REDUCE_SUM},
    {"mean", OVER_AXES, mean_forward, mean_gradient, 0, REDUCE_SUM},
    {"max", OVER_AXES, reduce_forward, extreme_gradient, KEEP_FIRST | KEEP_OUTPUT, REDUCE_MAX},
    {"min", OVER_AXES, reduce_forward, extreme_gradient, KEEP_FIRST | KEEP_OUTPUT, REDUCE_MIN},
    {"argmax", ALONG_AXIS " { keep:flag?", arg_extreme_forward, NULL, 0, REDUCE_MAX},
    {"argmin", ALONG_AXIS " { keep:flag?", arg_extreme_forward, NULL, 0, REDUCE_MIN},
    {"cumsum", ALONG_AXIS, cumsum_forward, cumsum_gradient, 0, 0},
    {0},
};

Tensor *op_sum(Tensor *x, unsigned axes) {
  return APPLY(&REDUCE_OPS[SUM], INPUTS(x), .arg = {{.integer = axes}, {.integer = true}});
}

Tensor *op_sum_to(Tensor *x, Shape shape) {
  if (!x || shape_equal(&x->shape, &shape)) return x;
  int added = x->shape.rank - shape.rank;
  unsigned axes = 0;
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (axis < added || shape.at[axis - added] == 1) axes |= 1u << axis;
  return op_reshape(op_sum(x, axes), shape);
}
