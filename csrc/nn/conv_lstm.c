#include "nn/conv_lstm.h"

#include "autodiff/backward.h"
#include "autodiff/ops.h"
#include "base/interrupt.h"
#include "base/threads.h"
#include "kernel/copy.h"
#include "kernel/reduce.h"
#include "kernel/small_product.h"
#include "kernel/winograd.h"

enum { FRAMES, WEIGHT, BIAS, INPUT_COUNT };
enum { DILATION };
enum { TILE_VALUES = 512 };

typedef struct {
  LstmJob job;
  const LstmKernels *kernels;
  DType dtype;
  Conv conv;
  Tensor *weight, *joined;
  int64_t tiles;
} Lstm;

static bool check_arguments(Tensor *const *in) {
  const Shape *frames = &in[FRAMES]->shape, *weight = &in[WEIGHT]->shape;
  if (frames->rank != 5 || frames->at[1] == 0)
    return FAIL("expected frames {n, steps, height, width, channels} with at least one step, got shape %s",
                SHAPE_TEXT(*frames));
  if (weight->rank != 4 || weight->at[0] == 0 || weight->at[0] % GATE_COUNT || weight->at[1] % 2 == 0 ||
      weight->at[2] % 2 == 0)
    return FAIL("expected a weight {4 x outputs, odd height, odd width, inputs + outputs}, got shape %s",
                SHAPE_TEXT(*weight));
  int64_t inputs = weight->at[3] - weight->at[0] / GATE_COUNT;
  if (frames->at[4] != inputs)
    return FAIL("expected %lld input channel%s, got shape %s", (long long)inputs, inputs == 1 ? "" : "s",
                SHAPE_TEXT(*frames));
  return shape_equal(&in[BIAS]->shape, &SHAPE(weight->at[0])) ||
         FAIL("expected a bias of shape {%lld}, got %s", (long long)weight->at[0], SHAPE_TEXT(in[BIAS]->shape));
}

static Window window_of(const Shape *weight, const Arg *arg) {
  const int64_t *size = weight->at + 1, *gap = arg[DILATION].list.at;
  return (Window){{size[0], size[1]}, {1, 1}, {size[0] / 2 * gap[0], size[1] / 2 * gap[1]}, {gap[0], gap[1]}};
}

static Conv with_inputs(Conv conv, int64_t channels) {
  conv.shape[CONV_INPUT].at[3] = conv.shape[CONV_WEIGHT].at[3] = channels;
  return conv;
}

static Tensor *channels_of(const Tensor *tensor, int64_t first, int64_t count) {
  return tensor ? view_span(tensor, (Span){tensor->shape.rank - 1, first, count, 1}) : NULL;
}

static bool begin_lstm(Lstm *lstm, Tensor *const *in, const Arg *arg) {
  DType dtype = tensor_real_type(in, INPUT_COUNT);
  const int64_t *size = in[FRAMES]->shape.at, channels = in[WEIGHT]->shape.at[3], width = channels - size[4];
  Conv conv = {{SHAPE(size[0], size[2], size[3], channels), in[WEIGHT]->shape}, window_of(&in[WEIGHT]->shape, arg)};
  if (!window_output(&conv.window, &conv.shape[CONV_INPUT], &conv.shape[CONV_OUTPUT])) return false;
  conv.shape[CONV_OUTPUT].at[3] = GATE_COUNT * width;
  // Channels of zeros cost less than Winograd's method saves.
  Conv padded = with_inputs(conv, grouped(channels));
  if (dtype == F32 && winograd_suits(&padded)) conv = padded;

  Tensor *frames = kernel_dense(in[FRAMES], dtype), *weight = tensor_zeros(dtype, conv.shape[CONV_WEIGHT]);
  Tensor *joined = kernel_zeros(dtype, conv.shape[CONV_INPUT]);
  int64_t tile_pixels = ceil_div(TILE_VALUES, width), tiles_per_image = ceil_div(size[2] * size[3], tile_pixels);
  void *work = scratch_alloc(threads_count() * tile_pixels * width * GATE_COUNT, dtype_size(dtype));
  if (!frames || !joined || !work || !kernel_copy(channels_of(weight, 0, channels), in[WEIGHT])) return false;
  LstmJob job = {size[1],
                 size[2] * size[3],
                 size[4],
                 width,
                 joined->shape.at[3],
                 tile_pixels,
                 tiles_per_image,
                 .frames = frames->data,
                 .joined = joined->data,
                 .work = work,
                 .map = KERNELS(map_kernels, dtype)};
  *lstm = (Lstm){job, KERNELS(lstm_kernels, dtype), dtype, conv, weight, joined, size[0] * tiles_per_image};
  return true;
}

static void run_tiles(const Lstm *lstm, RangeTask task) {
  parallel_for(lstm->tiles, (int64_t)GATE_COUNT * TILE_VALUES, task, &lstm->job);
}

// `saved` has a row for each step, or two rows that take turns.
static void go_to_step(Lstm *lstm, int64_t step, const Tensor *saved) {
  int64_t rows = saved->shape.at[0];
  lstm->job.step = step;
  lstm->job.saved = tensor_at(saved, step % rows * saved->stride[0]);
  lstm->job.saved_before = step > 0 ? tensor_at(saved, (step - 1) % rows * saved->stride[0]) : NULL;
  run_tiles(lstm, lstm->kernels->join);
}

static Tensor *lstm_forward(Call *call) {
  Lstm lstm;
  if (!check_arguments(call->in) || !begin_lstm(&lstm, call->in, call->arg)) return NULL;
  bool saves = tape_is_recording() && (call->in[FRAMES]->origin || call->in[WEIGHT]->origin || call->in[BIAS]->origin);
  const Shape *frames = &call->in[FRAMES]->shape;
  Tensor *hidden = tensor_new(lstm.dtype, shape_with(*frames, 4, lstm.job.width));
  call->extra = tensor_new(
      lstm.dtype, SHAPE(saves ? lstm.job.steps : 2, frames->at[0], lstm.job.pixels, SAVED_COUNT, lstm.job.width));
  if (!hidden || !call->extra) return NULL;
  lstm.job.hidden = hidden->data;
  for (int64_t step = 0; step < lstm.job.steps && lstm.tiles > 0; step++) {
    size_t mark = scratch_mark();
    go_to_step(&lstm, step, call->extra);
    Tensor *gates = kernel_conv(&lstm.conv, CONV_OUTPUT, (Tensor *[]){lstm.joined, lstm.weight, NULL}, call->in[BIAS]);
    if (!gates || !keep_going()) return NULL;
    lstm.job.gates = gates->data;
    run_tiles(&lstm, lstm.kernels->advance);
    scratch_release(mark);
  }
  return hidden;
}

// Leaves each input's gradient in its place in `shared`; that of the frames only if asked.
static bool fused_gradients(Backward *b, bool for_frames) {
  Lstm lstm;
  if (!begin_lstm(&lstm, b->in, b->arg)) return false;
  LstmJob *job = &lstm.job;
  DType dtype = lstm.dtype;
  int64_t skipped = for_frames ? 0 : job->inputs;
  Conv back = for_frames ? lstm.conv : with_inputs(lstm.conv, job->width);
  job->carried_width = back.shape[CONV_INPUT].at[3];

  Tensor *back_weight = kernel_dense(channels_of(lstm.weight, skipped, job->carried_width), dtype);
  Tensor *grad = kernel_dense(b->grad, dtype), *gates = tensor_new(dtype, lstm.conv.shape[CONV_OUTPUT]);
  Tensor *of_cell = kernel_zeros(dtype, shape_with(lstm.conv.shape[CONV_OUTPUT], 3, job->width));
  Tensor *of_weight = tensor_zeros(dtype, lstm.conv.shape[CONV_WEIGHT]);
  Tensor *of_bias = tensor_zeros(dtype, SHAPE(lstm.tiles, GATE_COUNT * job->width));
  Tensor *of_frames = tensor_new(dtype, for_frames ? b->shape[FRAMES] : SHAPE(0));
  if (!back_weight || !grad || !gates || !of_cell || !of_weight || !of_bias || !of_frames) return false;
  job->hidden = b->out->data;
  job->hidden_gradient = grad->data;
  job->gates = gates->data;
  job->cell_gradient = of_cell->data;
  job->bias_gradient = of_bias->data;

  size_t mark = scratch_mark();
  for (int64_t step = job->steps - 1; step >= 0 && lstm.tiles > 0; step--) {
    go_to_step(&lstm, step, b->extra);
    run_tiles(&lstm, lstm.kernels->retreat);
    scratch_release(mark);  // only now, since `carried` lies in the later step's scratch
    Tensor *part = kernel_conv(&lstm.conv, CONV_WEIGHT, (Tensor *[]){lstm.joined, NULL, gates}, NULL);
    Tensor *of_joined = kernel_conv(&back, CONV_INPUT, (Tensor *[]){NULL, back_weight, gates}, NULL);
    if (!part || !of_joined || !keep_going()) return false;
    kernel_accumulate(of_weight, part);
    job->carried = tensor_at(of_joined, job->inputs - skipped);
    if (for_frames && !kernel_copy(op_select(of_frames, 1, step), channels_of(of_joined, 0, job->inputs))) return false;
  }
  b->shared[FRAMES] = for_frames ? of_frames : NULL;
  b->shared[BIAS] = kernel_reshape(kernel_reduce(REDUCE_SUM, of_bias, 1), b->shape[BIAS]);
  b->shared[WEIGHT] = channels_of(of_weight, 0, b->shape[WEIGHT].at[3]);
  return b->shared[BIAS] && b->shared[WEIGHT];
}

static Tensor *activated(Tensor *gates, int gate, int64_t width) {
  return op_unary(gate == GATE_CANDIDATE ? UNARY_tanh : UNARY_sigmoid,
                  op_span(gates, (Span){3, gate * width, width, 1}));
}

// For gradients of gradients, the sequence is rebuilt from plain operations, and those are differentiated on the tape.
static Tensor *recorded_gradient(const Backward *b, int input) {
  Tensor *in[] = {b->in[FRAMES], b->in[WEIGHT], b->in[BIAS]};
  in[input] = op_reshape(in[input], b->shape[input]);
  Window window = window_of(&b->shape[WEIGHT], b->arg);
  int64_t width = b->out->shape.at[4];
  Tensor *hidden = tensor_zeros(b->out->dtype, shape_without(&b->out->shape, 1u << 1)), *cell = hidden;
  Tensor *total = tensor_number(0);
  for (int64_t step = 0; step < b->shape[FRAMES].at[1]; step++) {
    Tensor *joined = op_concat((Tensor *[]){op_select(in[FRAMES], 1, step), hidden}, 2, 3);
    Tensor *gates = op_conv(joined, in[WEIGHT], in[BIAS], &window);
    cell = op_add(op_mul(activated(gates, GATE_FORGET, width), cell),
                  op_mul(activated(gates, GATE_ENTER, width), activated(gates, GATE_CANDIDATE, width)));
    hidden = op_mul(activated(gates, GATE_LEAVE, width), op_unary(UNARY_tanh, cell));
    total = op_add(total, op_mul(hidden, op_select(b->grad, 1, step)));
  }
  return pass_recorded(total, tensor_number(1), in[input]);
}

static Tensor *lstm_gradient(Backward *b, int input) {
  if (tape_is_recording()) return recorded_gradient(b, input);
  // Inputs are asked for in order, so the frames come first if at all.
  return b->shared[WEIGHT] || fused_gradients(b, input == FRAMES) ? b->shared[input] : NULL;
}

const Op LSTM_OPS[] = {
    {"conv_lstm", "frames:tensor weight:tensor bias:tensor { dilation:pair=1", lstm_forward, lstm_gradient,
     KEEP_INPUTS | KEEP_OUTPUT, 0},
    {0},
};
