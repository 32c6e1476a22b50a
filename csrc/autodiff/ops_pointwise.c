#include "autodiff/ops.h"
#include "kernel/copy.h"

static Tensor *unary_forward(Call *call) {
  return kernel_unary((Derivative){call->op->variant, call->arg[0].number, 0}, call->in[0], NULL);
}

static Tensor *unary_gradient(Backward *b, int input) {
  return op_derivative((Derivative){b->op->variant, b->arg[0].number, 1}, b->in[input], b->grad);
}

#define UNARY_OP(name, argument, ...) \
  {#name, "x:tensor " argument, unary_forward, unary_gradient, KEEP_FIRST, UNARY_##name},
const Op UNARY_OPS[] = {UNARY_FUNCTIONS(UNARY_OP){0}};

Tensor *op_unary(Unary function, Tensor *x) { return APPLY(&UNARY_OPS[function], INPUTS(x)); }

static Derivative derivative_of(const Arg *arg, int higher) {
  return (Derivative){(Unary)arg[0].integer, arg[1].number, (int)arg[2].integer + higher};
}

static Tensor *derivative_forward(Call *call) {
  return kernel_unary(derivative_of(call->arg, 0), call->in[0], call->in[1]);
}

static Tensor *derivative_gradient(Backward *b, int input) {
  return op_derivative(derivative_of(b->arg, input == 0), b->in[0], input == 0 ? op_mul(b->grad, b->in[1]) : b->grad);
}

const Op DERIVATIVE_OPS[] = {
    {"derivative", "x:tensor factor:tensor function:activation argument:number order:integer", derivative_forward,
     derivative_gradient, KEEP_INPUTS, 0},
    {0},
};

Tensor *op_derivative(Derivative derivative, Tensor *x, Tensor *factor) {
  return APPLY(
      DERIVATIVE_OPS, INPUTS(x, factor),
      .arg = {{.integer = derivative.function}, {.number = derivative.argument}, {.integer = derivative.order}});
}

static bool is_number(const Tensor *tensor) { return tensor->weak && tensor->shape.rank == 0; }

static Tensor *binary_forward(Call *call) {
  Tensor *x = call->in[0], *y = call->in[1];
  if (call->op->variant == BINARY_pow && is_number(y) && tensor_first(y) == 2 && dtype_is_real(x->dtype))
    return kernel_binary(BINARY_mul, x, x);
  return kernel_binary(call->op->variant, x, y);
}

static Tensor *add_gradient(Backward *b, int input) {
  return input == 1 && b->op->variant == BINARY_sub ? op_neg(b->grad) : b->grad;
}

static Tensor *mul_gradient(Backward *b, int input) { return op_mul(b->grad, b->in[1 - input]); }

static Tensor *div_gradient(Backward *b, int input) {
  Tensor *scaled = op_div(b->grad, b->in[1]);
  return input == 0 ? scaled : op_neg(op_mul(scaled, op_div(b->in[0], b->in[1])));
}

// Ties share the gradient.
static Tensor *extreme_gradient(Backward *b, int input) {
  Tensor *own = b->in[input], *other = b->in[1 - input];
  Tensor *wins = op_binary(b->op->variant == BINARY_maximum ? BINARY_gt : BINARY_lt, own, other);
  Tensor *share = op_where(op_binary(BINARY_eq, own, other), tensor_number(0.5), tensor_number(0));
  return op_where(wins, b->grad, op_mul(b->grad, share));
}

// The substitutions avoid 0 * infinity at x = 0, where both limits are 0.
static Tensor *pow_gradient(Backward *b, int input) {
  Tensor *x = b->in[0], *y = b->in[1], *zero = tensor_number(0), *one = tensor_number(1);
  if (input == 0 && is_number(y)) {
    double power = tensor_first(y);
    Tensor *lowered = power == 2 ? x : op_binary(BINARY_pow, x, tensor_number(power == 0 ? 0 : power - 1));
    return op_mul(op_mul(b->grad, y), lowered);
  }
  x = op_cast(x, b->grad->dtype);
  Tensor *at_zero = op_binary(BINARY_eq, x, zero);
  if (input == 1)
    return op_mul(b->grad, op_mul(op_binary(BINARY_pow, x, y), op_unary(UNARY_log, op_where(at_zero, one, x))));
  Tensor *base = op_where(op_binary(BINARY_both, at_zero, op_binary(BINARY_eq, y, zero)), one, x);
  return op_mul(op_mul(b->grad, y), op_binary(BINARY_pow, base, op_sub(y, one)));
}

static Tensor *atan2_gradient(Backward *b, int input) {
  Tensor *y = op_cast(b->in[0], b->grad->dtype), *x = op_cast(b->in[1], b->grad->dtype);
  return op_div(op_mul(b->grad, input == 0 ? x : op_neg(y)), op_add(op_mul(x, x), op_mul(y, y)));
}

#define BINARY_OP(name, gradient, keeps) \
  [BINARY_##name] = {#name, "x:tensor y:tensor", binary_forward, gradient, keeps, BINARY_##name}
#define COMPARISON_OP(name, value) BINARY_OP(name, NULL, 0),
const Op BINARY_OPS[] = {
    BINARY_OP(add, add_gradient, 0),
    BINARY_OP(sub, add_gradient, 0),
    BINARY_OP(mul, mul_gradient, KEEP_FACTORS),
    BINARY_OP(maximum, extreme_gradient, KEEP_INPUTS),
    BINARY_OP(minimum, extreme_gradient, KEEP_INPUTS),
    BINARY_OP(div, div_gradient, KEEP_FACTORS | KEEP_SECOND),
    BINARY_OP(pow, pow_gradient, KEEP_INPUTS),
    BINARY_OP(atan2, atan2_gradient, KEEP_INPUTS),
    COMPARISONS(COMPARISON_OP){0},
};

Tensor *op_binary(Binary function, Tensor *x, Tensor *y) { return APPLY(&BINARY_OPS[function], INPUTS(x, y)); }

static Tensor *where_forward(Call *call) { return kernel_where(call->in[0], call->in[1], call->in[2]); }

static Tensor *where_gradient(Backward *b, int input) {
  Tensor *zero = tensor_number(0);
  return op_where(b->in[0], input == 1 ? b->grad : zero, input == 2 ? b->grad : zero);
}

static Tensor *cast_forward(Call *call) {
  Tensor *x = call->in[0];
  return x->dtype == call->arg[0].integer ? x : kernel_clone(x, (DType)call->arg[0].integer);
}

static Tensor *clone_forward(Call *call) { return kernel_clone(call->in[0], tensor_common_type(call->in, 1)); }
static Tensor *detach_forward(Call *call) { return call->in[0]; }

static Tensor *same_gradient(Backward *b, int input) {
  (void)input;
  return b->grad;
}

enum { WHERE, CAST };
const Op POINTWISE_OPS[] = {
    [WHERE] = {"where", "condition:mask x:tensor y:tensor", where_forward, where_gradient, KEEP_FIRST, 0},
    [CAST] = {"to", "x:tensor dtype:dtype", cast_forward, same_gradient, 0, 0},
    {"clone", "x:tensor", clone_forward, same_gradient, 0, 0},
    {"detach", "x:tensor", detach_forward, NULL, 0, 0},
    {0},
};

Tensor *op_where(Tensor *condition, Tensor *x, Tensor *y) {
  return APPLY(&POINTWISE_OPS[WHERE], INPUTS(condition, x, y));
}

Tensor *op_cast(Tensor *x, DType dtype) {
  return !x || x->dtype == dtype ? x : APPLY(&POINTWISE_OPS[CAST], INPUTS(x), .arg = {{.integer = dtype}});
}
