#include "autodiff/ops.h"
#include "kernel/index.h"

enum { TAKE, SCATTER_ADD };

static Tensor *take_forward(Call *call) { return kernel_take(call->in[0], (int)call->arg[0].integer, call->in[1]); }

static Tensor *take_gradient(Backward *b, int input) {
  return APPLY(&INDEX_OPS[SCATTER_ADD], INPUTS(b->grad, b->in[1]),
               .arg = {b->arg[0], {.integer = b->shape[input].at[b->arg[0].integer]}});
}

static Tensor *scatter_add_forward(Call *call) {
  return kernel_scatter_add(call->in[0], (int)call->arg[0].integer, call->in[1], call->arg[1].integer);
}

static Tensor *scatter_add_gradient(Backward *b, int input) {
  (void)input;
  return op_apply_like(&INDEX_OPS[TAKE], b, b->grad, b->in[1]);
}

static Tensor *nonzero_forward(Call *call) { return kernel_nonzero(call->in[0]); }
static Tensor *argsort_forward(Call *call) { return kernel_argsort(call->in[0], (int)call->arg[0].integer); }
static Tensor *bucket_forward(Call *call) { return kernel_bucket(call->in[0], call->in[1]); }

const Op INDEX_OPS[] = {
    [TAKE] = {"take", "x:tensor axis:axis positions:constant", take_forward, take_gradient, KEEP_SECOND, 0},
    [SCATTER_ADD] = {"scatter_add", "x:tensor axis:axis positions:constant size:integer", scatter_add_forward,
                     scatter_add_gradient, KEEP_SECOND, 0},
    {"nonzero", "x:tensor", nonzero_forward, NULL, 0, 0},
    {"argsort", "x:tensor axis:axis=-1", argsort_forward, NULL, 0, 0},
    {"bucket", "x:tensor edges:tensor", bucket_forward, NULL, 0, 0},
    {0},
};
