#include "nn/dense_chain.h"

#include "autodiff/backward.h"
#include "autodiff/ops.h"
#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/reduce.h"

// The inputs are the jet, its second-order weights, and then each layer's weight and bias.
enum { X, WEIGHTS, FIRST_LAYER };
enum { FIRSTS, ACTIVATION, ACTIVATION_ARGUMENT, ENDS_ACTIVATED };
enum { TILE_ROWS = 120, POINT_STEP = 24 };

static bool check_chain(Tensor *const *in, int count, int64_t firsts) {
  if (count < FIRST_LAYER + 2 || count % 2 != 0 || count > FIRST_LAYER + 2 * MOST_LAYERS)
    return FAIL("expected a jet, its weights, and from 1 to %d layers", MOST_LAYERS);
  const Shape *jet = &in[X]->shape;
  if (jet->rank != 3 || jet->at[0] > MOST_CHANNELS || firsts < 0 || firsts >= jet->at[0] ||
      (firsts == 0 && jet->at[0] > 1) ||
      !shape_equal(&in[WEIGHTS]->shape, &SHAPE(jet->at[1], jet->at[0] - 1 - firsts, firsts)))
    return FAIL("shapes %s and %s do not make a jet", SHAPE_TEXT(*jet), SHAPE_TEXT(in[WEIGHTS]->shape));
  if (in[WEIGHTS]->origin) return FAIL("there is no gradient with respect to a jet's weights");
  for (int64_t i = FIRST_LAYER, inputs = jet->at[2]; i < count; i += 2) {
    const Shape *weight = &in[i]->shape, *bias = &in[i + 1]->shape;
    if (weight->rank != 2 || weight->at[0] != inputs || shape_count(weight) == 0 ||
        !(shape_equal(bias, &SHAPE(weight->at[1])) ||
          (i == FIRST_LAYER && shape_equal(bias, &SHAPE(jet->at[1], weight->at[1])))))
      return FAIL("a weight %s and a bias %s do not suit %lld inputs", SHAPE_TEXT(*weight), SHAPE_TEXT(*bias),
                  (long long)inputs);
    inputs = weight->at[1];
  }
  return true;
}

static void *data_of(Tensor *tensor) { return tensor ? tensor->data : NULL; }

static void *padded_matrix(const Tensor *matrix, DType dtype) {
  Tensor *padded = matrix ? tensor_zeros(dtype, SHAPE(matrix->shape.at[0], grouped(matrix->shape.at[1]))) : NULL;
  return padded && kernel_copy(view_span(padded, (Span){1, 0, matrix->shape.at[1], 1}), matrix) ? padded->data : NULL;
}

static bool plan_chain(Chain *chain, Tensor *const *in, int count, const Arg *arg, DType dtype, bool backward) {
  const int64_t *jet = in[X]->shape.at;
  *chain = (Chain){.points = jet[1],
                   .channels = jet[0],
                   .firsts = arg[FIRSTS].integer,
                   .tile = ceil_div(TILE_ROWS / jet[0], POINT_STEP) * POINT_STEP,
                   .widest = grouped(jet[2]),
                   .layer_count = (count - FIRST_LAYER) / 2,
                   .activation = {(Unary)arg[ACTIVATION].integer, arg[ACTIVATION_ARGUMENT].number, 0},
                   .ends_activated = arg[ENDS_ACTIVATED].integer,
                   .x = data_of(kernel_dense(in[X], dtype)),
                   .weights = data_of(kernel_dense(in[WEIGHTS], dtype)),
                   .map = KERNELS(map_kernels, dtype),
                   .product = KERNELS(product_kernels, dtype)};
  // Few points are shared evenly, so that no thread waits for another's second tile.
  int64_t share = ceil_div(ceil_div(chain->points, 4), POINT_STEP / 3) * (POINT_STEP / 3);
  chain->tile = min_i64(chain->tile, max_i64(share, POINT_STEP));
  for (int i = 0; i < chain->layer_count; i++) {
    Tensor *weight = in[FIRST_LAYER + 2 * i], *bias = in[FIRST_LAYER + 2 * i + 1];
    int64_t inputs = weight->shape.at[0], outputs = weight->shape.at[1], width = grouped(outputs);
    chain->layers[i] = (ChainLayer){inputs,
                                    outputs,
                                    width,
                                    padded_matrix(backward ? view_permute(weight, &SHAPE(1, 0)) : weight, dtype),
                                    data_of(kernel_dense(bias, dtype)),
                                    bias->shape.rank == 2 ? outputs : 0,
                                    chain->saved_size,
                                    chain->gradients_size};
    if (!chain->layers[i].weight || !chain->layers[i].bias) return false;
    chain->saved_size += chain->channels * chain->tile * width;
    chain->gradients_size += (inputs + 1) * width;
    chain->widest = max_i64(chain->widest, width);
  }
  chain->work = scratch_alloc(threads_count() * chain_work_size(chain), dtype_size(dtype));
  return chain->x && chain->weights && chain->work;
}

static void run_tiles(const Chain *chain, RangeTask task) {
  parallel_for(ceil_div(chain->points, chain->tile), 2 * chain->saved_size, task, chain);
}

static Tensor *chain_forward(Call *call) {
  Chain chain;
  DType dtype = tensor_real_type(call->in, call->count);
  if (!check_chain(call->in, call->count, call->arg[FIRSTS].integer) ||
      !plan_chain(&chain, call->in, call->count, call->arg, dtype, false))
    return NULL;
  for (int i = 0; i < call->count; i++) chain.saves |= call->in[i]->origin && tape_is_recording();
  Tensor *y = tensor_new(dtype, SHAPE(chain.channels, chain.points, chain.layers[chain.layer_count - 1].outputs));
  call->extra =
      tensor_new(dtype, SHAPE(chain.saves ? ceil_div(chain.points, chain.tile) : threads_count(), chain.saved_size));
  if (!y || !call->extra) return NULL;
  chain.y = y->data;
  chain.saved = call->extra->data;
  run_tiles(&chain, KERNELS(chain_kernels, dtype)->forward);
  return y;
}

// Leaves the layers' gradients in shared[0], the jet's in shared[1], and that of a bias by point in shared[2].
static bool fused_gradients(Backward *b, Chain *chain) {
  DType dtype = b->extra->dtype;
  Tensor *by_thread = kernel_zeros(dtype, SHAPE(threads_count(), chain->gradients_size));
  bool for_jet = b->in[X]->origin, for_bias = chain->layers[0].bias_stride;
  if (for_jet) b->shared[1] = tensor_new(dtype, b->shape[X]);
  if (for_bias) b->shared[2] = tensor_new(dtype, b->shape[FIRST_LAYER + 1]);
  chain->y = data_of(kernel_dense(b->grad, dtype));
  if (!by_thread || !chain->y || (for_jet && !b->shared[1]) || (for_bias && !b->shared[2])) return false;
  chain->saves = true;
  chain->saved = b->extra->data;
  chain->gradients = by_thread->data;
  chain->x_gradient = data_of(b->shared[1]);
  chain->bias_gradient = data_of(b->shared[2]);
  run_tiles(chain, KERNELS(chain_kernels, dtype)->backward);
  b->shared[0] = kernel_reshape(kernel_reduce(REDUCE_SUM, by_thread, 1), SHAPE(chain->gradients_size));
  return b->shared[0] != NULL;
}

// For gradients of gradients, the chain is rebuilt from plain operations, and those are differentiated on the tape.
static Tensor *recorded_gradient(const Backward *b, int input) {
  if (b->shape[X].at[0] > 1) return FAIL_NULL("there are no gradients of gradients through a jet");
  Tensor *own = op_reshape(b->in[input], b->shape[input]), *h = input == X ? own : b->in[X];
  for (int i = FIRST_LAYER; i < b->count; i += 2) {
    h = op_add(op_matmul(h, input == i ? own : b->in[i]), input == i + 1 ? own : b->in[i + 1]);
    if (i + 2 < b->count || b->arg[ENDS_ACTIVATED].integer)
      h = APPLY(&UNARY_OPS[b->arg[ACTIVATION].integer], INPUTS(h), .arg = {b->arg[ACTIVATION_ARGUMENT]});
  }
  return pass_recorded(h, b->grad, own);
}

static Tensor *chain_gradient(Backward *b, int input) {
  if (tape_is_recording()) return recorded_gradient(b, input);
  Chain chain;
  if (!b->shared[0] &&
      !(plan_chain(&chain, b->in, b->count, b->arg, b->extra->dtype, true) && fused_gradients(b, &chain)))
    return NULL;
  if (input == X) return b->shared[1] ? b->shared[1] : FAIL_NULL("the input was frozen before the backward pass");
  if (input == FIRST_LAYER + 1 && b->shared[2]) return b->shared[2];
  int64_t start = 0, weight = input - input % 2, inputs = b->shape[weight].at[0], outputs = b->shape[weight].at[1];
  for (int i = FIRST_LAYER; i < weight; i += 2) start += (b->shape[i].at[0] + 1) * grouped(b->shape[i].at[1]);
  Tensor *both = kernel_reshape(view_span(b->shared[0], (Span){0, start, (inputs + 1) * grouped(outputs), 1}),
                                SHAPE(inputs + 1, grouped(outputs)));
  Span rows = input == weight ? (Span){0, 0, inputs, 1} : (Span){0, inputs, 1, 1};
  return kernel_reshape(view_span(view_span(both, rows), (Span){1, 0, outputs, 1}), b->shape[input]);
}

const Op CHAIN_OPS[] = {
    {"dense_chain", "tensors:tensors firsts:integer activation:activation argument:number ends_activated:flag",
     chain_forward, chain_gradient, KEEP_INPUTS, 0},
    {0},
};
