#include "autodiff/ops.h"
#include "kernel/copy.h"

// One size may be -1, for whatever is left.
static Tensor *reshape_forward(Call *call) {
  Shape shape = call->arg[0].list;
  for (int axis = 0; axis < shape.rank; axis++) {
    if (shape.at[axis] != -1) continue;
    Shape others = shape_with(shape, axis, 1);
    if (!shape_check(&others)) return NULL;
    int64_t known = shape_count(&others), count = tensor_count(call->in[0]);
    if (known == 0 || count % known != 0)
      return FAIL_NULL("shape %s does not fit shape %s", SHAPE_TEXT(call->in[0]->shape), SHAPE_TEXT(shape));
    shape.at[axis] = count / known;
  }
  return kernel_reshape(call->in[0], shape);
}

static Tensor *reshape_gradient(Backward *b, int input) { return op_reshape(b->grad, b->shape[input]); }

static Tensor *expand_forward(Call *call) { return view_expand(call->in[0], &call->arg[0].list); }
static Tensor *expand_gradient(Backward *b, int input) { return op_sum_to(b->grad, b->shape[input]); }

static Tensor *permute_forward(Call *call) { return view_permute(call->in[0], &call->arg[0].list); }

static Tensor *permute_gradient(Backward *b, int input) {
  Shape inverse = {.rank = b->shape[input].rank};
  for (int axis = 0; axis < inverse.rank; axis++) inverse.at[b->arg[0].list.at[axis]] = axis;
  return APPLY(b->op, INPUTS(b->grad), .arg = {{.list = inverse}});
}

// The arguments are the axis, the first position from 1, the length and the step.
static Span span_of(const Arg *arg) {
  return (Span){(int)arg[0].integer, arg[1].integer - 1, arg[2].integer, arg[3].integer};
}

static Tensor *narrow_forward(Call *call) { return view_span(call->in[0], span_of(call->arg)); }

// The adjoint of narrow: zeros, with the input at the span.
static Tensor *embed_forward(Call *call) {
  Tensor *x = call->in[0];
  Tensor *out = kernel_zeros(x->dtype, shape_with(x->shape, (int)call->arg[0].integer, call->arg[4].integer));
  return kernel_copy(view_span(out, span_of(call->arg)), x) ? out : NULL;
}

static Tensor *embed_gradient(Backward *b, int input) {
  (void)input;
  return op_span(b->grad, span_of(b->arg));
}

static Tensor *narrow_gradient(Backward *b, int input) {
  static const Op embed = {"the gradient of narrow", NULL, embed_forward, embed_gradient, 0, 0};
  const Arg *arg = b->arg;
  return APPLY(&embed, INPUTS(b->grad),
               .arg = {arg[0], arg[1], arg[2], arg[3], {.integer = b->shape[input].at[arg[0].integer]}});
}

static Tensor *concat_forward(Call *call) {
  int axis = (int)call->arg[0].integer;
  Shape shape = shape_with(call->in[0]->shape, axis, 0), rest = shape;
  for (int i = 0; i < call->count; i++) {
    Shape other = shape_with(call->in[i]->shape, axis, 0);
    if (!shape_equal(&rest, &other))
      return FAIL_NULL("tensor %d has shape %s, which does not join shape %s along axis %d", i + 1,
                       SHAPE_TEXT(call->in[i]->shape), SHAPE_TEXT(call->in[0]->shape), axis + 1);
    shape.at[axis] += call->in[i]->shape.at[axis];
    if (!shape_check(&shape)) return NULL;
  }
  Tensor *out = tensor_new(tensor_common_type(call->in, call->count), shape);
  Span span = {.axis = axis, .step = 1};
  for (int i = 0; i < call->count; i++, span.start += span.length) {
    span.length = call->in[i]->shape.at[axis];
    if (!kernel_copy(view_span(out, span), call->in[i])) return NULL;
  }
  return out;
}

static Tensor *concat_gradient(Backward *b, int input) {
  int axis = (int)b->arg[0].integer;
  Span span = {axis, 0, b->shape[input].at[axis], 1};
  for (int i = 0; i < input; i++) span.start += b->shape[i].at[axis];
  return op_span(b->grad, span);
}

enum { RESHAPE, EXPAND, PERMUTE, NARROW, CONCAT };
const Op SHAPE_OPS[] = {
    [RESHAPE] = {"reshape", "x:tensor shape:shape", reshape_forward, reshape_gradient, 0, 0},
    [EXPAND] = {"expand", "x:tensor shape:shape", expand_forward, expand_gradient, 0, 0},
    [PERMUTE] = {"permute", "x:tensor order:order", permute_forward, permute_gradient, 0, 0},
    [NARROW] = {"narrow", "x:tensor axis:axis first:integer length:integer step:integer=1", narrow_forward,
                narrow_gradient, 0, 0},
    [CONCAT] = {"concat", "tensors:tensors axis:axis=1", concat_forward, concat_gradient, 0, 0},
    {0},
};

Tensor *op_reshape(Tensor *x, Shape shape) { return APPLY(&SHAPE_OPS[RESHAPE], INPUTS(x), .arg = {{.list = shape}}); }
Tensor *op_expand(Tensor *x, Shape shape) { return APPLY(&SHAPE_OPS[EXPAND], INPUTS(x), .arg = {{.list = shape}}); }

Tensor *op_span(Tensor *x, Span span) {
  return APPLY(
      &SHAPE_OPS[NARROW], INPUTS(x),
      .arg = {{.integer = span.axis}, {.integer = span.start + 1}, {.integer = span.length}, {.integer = span.step}});
}

Tensor *op_flip(Tensor *x, int axis) {
  return x ? op_span(x, (Span){axis, x->shape.at[axis] - 1, x->shape.at[axis], -1}) : NULL;
}

Tensor *op_transpose(Tensor *x) {
  if (!x) return NULL;
  Shape order = {.rank = x->shape.rank};
  for (int axis = 0; axis < order.rank; axis++)
    order.at[axis] = axis < order.rank - 2 ? axis : 2 * order.rank - 3 - axis;
  return APPLY(&SHAPE_OPS[PERMUTE], INPUTS(x), .arg = {{.list = order}});
}

Tensor *op_select(Tensor *x, int axis, int64_t position) {
  return x ? op_reshape(op_span(x, (Span){axis, position, 1, 1}), shape_without(&x->shape, 1u << axis)) : NULL;
}

Tensor *op_concat(Tensor *const *tensors, int count, int axis) {
  return APPLY(&SHAPE_OPS[CONCAT], .count = count, .in = tensors, .arg = {{.integer = axis}});
}
