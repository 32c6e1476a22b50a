#include "autodiff/ops.h"
#include "kernel/linear.h"

enum { MATMUL, SOLVE };

Tensor *op_matmul(Tensor *a, Tensor *b) { return APPLY(&LINEAR_OPS[MATMUL], INPUTS(a, b)); }
static Tensor *solve(Tensor *a, Tensor *b) { return APPLY(&LINEAR_OPS[SOLVE], INPUTS(a, b)); }

static Tensor *as_rows(Tensor *x) {
  int last = x->shape.rank - 1;
  return op_reshape(x, SHAPE(shape_product(&x->shape, 0, last), x->shape.at[last]));
}

static Tensor *matmul_forward(Call *call) {
  return kernel_matmul(call->in[0], call->in[1], call->count > 2 ? call->in[2] : NULL);
}

static Tensor *matmul_gradient(Backward *b, int input) {
  if (input == 0) return op_matmul(b->grad, op_transpose(b->in[1]));
  if (input == 2) return b->grad;
  // A matrix that a whole batch shares gets one product, which also does the sum over the batch.
  bool shared = b->shape[1].rank == 2 && b->shape[0].rank > 2;
  return op_matmul(op_transpose(shared ? as_rows(b->in[0]) : b->in[0]), shared ? as_rows(b->grad) : b->grad);
}

static Tensor *solve_forward(Call *call) { return kernel_solve(call->in[0], call->in[1]); }

static Tensor *solve_gradient(Backward *b, int input) {
  Tensor *a = b->in[0], *x = b->out;
  bool square = a->shape.at[a->shape.rank - 1] == a->shape.at[a->shape.rank - 2];
  Tensor *weights = square ? NULL : solve(op_matmul(op_transpose(a), a), b->grad);
  Tensor *of_sides = square ? solve(op_transpose(a), b->grad) : op_matmul(a, weights);
  if (input == 1) return of_sides;
  Tensor *of_matrix = op_neg(op_matmul(of_sides, op_transpose(x)));
  return square ? of_matrix : op_add(of_matrix, op_matmul(op_sub(b->in[1], op_matmul(a, x)), op_transpose(weights)));
}

const Op LINEAR_OPS[] = {
    [MATMUL] = {"matmul", "a:tensor b:tensor bias:tensor?", matmul_forward, matmul_gradient, KEEP_FACTORS, 0},
    [SOLVE] = {"solve", "a:tensor b:tensor", solve_forward, solve_gradient, KEEP_INPUTS | KEEP_OUTPUT, 0},
    {0},
};
