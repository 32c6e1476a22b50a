#include "nn/batch_norm.h"

#include <math.h>
#include <string.h>

#include "autodiff/ops.h"
#include "autodiff/tape.h"
#include "base/ranks.h"
#include "base/threads.h"
#include "kernel/copy.h"

enum { X, SCALE, SHIFT, RUNNING_MEAN, RUNNING_VARIANCE, INPUT_COUNT };
enum { TRAINING, MOMENTUM, EPSILON, ACTIVATION, ACTIVATION_ARGUMENT };
enum { TILE_VALUES = 256, TILES_PER_CHUNK = 128 };

typedef struct {
  NormJob job;
  const NormKernels *kernels;
  DType dtype;
  int64_t channels, pixels, chunks;  // `pixels` comes to count those of all ranks
  const double *scale, *shift;
} Norm;

static double *doubles_of(Tensor *tensor) {
  tensor = kernel_dense(tensor, F64);
  return tensor ? tensor->data : NULL;
}

static bool begin_norm(Norm *norm, Tensor *const *in, const Arg *arg) {
  DType dtype = tensor_real_type(in, 3);
  Tensor *x = kernel_dense(in[X], dtype);
  int64_t channels = tensor_count(in[SCALE]), count = tensor_count(in[X]);
  int64_t group = channels % 16 == 0 ? channels : channels < 32 ? 16 * channels : channels;
  int64_t width = group * ceil_div(TILE_VALUES, group), chunk = width * TILES_PER_CHUNK;
  *norm = (Norm){{.count = count,
                  .width = width,
                  .chunk = chunk,
                  .x = x ? x->data : NULL,
                  .activation = {(Unary)arg[ACTIVATION].integer, arg[ACTIVATION_ARGUMENT].number, 0},
                  .map = KERNELS(map_kernels, dtype)},
                 KERNELS(norm_kernels, dtype),
                 dtype,
                 channels,
                 count / channels,
                 ceil_div(count, chunk),
                 doubles_of(in[SCALE]),
                 doubles_of(in[SHIFT])};
  return x && norm->scale && norm->shift;
}

static const void *repeated(const Norm *norm, const double *per_channel) {
  char *tile = scratch_alloc(norm->job.width, dtype_size(norm->dtype));
  for (int64_t at = 0; tile && at < norm->job.width; at += norm->channels)
    dtype_convert(norm->dtype, tile + (size_t)at * dtype_size(norm->dtype), F64, per_channel, norm->channels);
  return tile;
}

static void run_stage(const Norm *norm, NormStage stage) {
  parallel_for(norm->chunks, norm->job.chunk, stage, &norm->job);
}

// Runs a stage that sums, and gives its totals as {2, channels}.
static Tensor *run_summing_stage(Norm *norm, NormStage stage) {
  Tensor *totals = tensor_zeros(F64, SHAPE(2, norm->channels));
  const double *sums = norm->job.sums = scratch_zeros(2 * norm->chunks * norm->job.width, sizeof(double));
  if (!totals || !sums) return NULL;
  run_stage(norm, stage);
  for (int64_t row = 0; row < 2 * norm->chunks; row++) {
    double *total = tensor_at(totals, row % 2 * norm->channels);
    for (int64_t at = 0; at < norm->job.width; at += norm->channels, sums += norm->channels)
      for (int64_t c = 0; c < norm->channels; c++) total[c] += sums[c];
  }
  return totals;
}

// A copy of `sums` {2, channels} that covers the whole batch, of which other ranks may hold parts.
static double *over_whole_batch(Norm *norm, const double *sums) {
  int64_t count = 2 * norm->channels;
  double *whole = scratch_alloc(count + 1, sizeof(double));
  if (!whole) return NULL;
  memcpy(whole, sums, (size_t)count * sizeof(double));
  whole[count] = (double)norm->pixels;
  if (ranks_share_batch() && !ranks_sum(whole, count + 1, true)) return NULL;
  norm->pixels = (int64_t)whole[count];
  return whole;
}

// The mean and the variance, as {2, channels}. Sums are taken about the first pixel, so a large mean costs no digits.
static Tensor *batch_moments(Norm *norm) {
  double *first = scratch_alloc(norm->channels + 1, sizeof(double));
  if (!first) return NULL;
  dtype_convert(F64, first, norm->dtype, norm->job.x, norm->channels);
  if (ranks_share_batch()) {  // all must sum about the same point: the mean of their first pixels
    first[norm->channels] = 1;
    if (!ranks_sum(first, norm->channels + 1, true)) return NULL;
    for (int64_t c = 0; c < norm->channels; c++) first[c] = (float)(first[c] / first[norm->channels]);
  }
  norm->job.mean = repeated(norm, first);
  Tensor *moments = norm->job.mean ? run_summing_stage(norm, norm->kernels->moments) : NULL;
  const double *sums = moments ? over_whole_batch(norm, moments->data) : NULL;
  if (!sums) return NULL;
  for (int64_t c = 0; c < norm->channels; c++) {
    double *mean = tensor_at(moments, c), *variance = mean + norm->channels, offset = sums[c] / (double)norm->pixels;
    *mean = first[c] + offset;
    *variance = fabs(sums[norm->channels + c] / (double)norm->pixels - offset * offset);
  }
  return moments;
}

static Tensor *running_moments(Tensor *const *in) {
  Tensor *moments = tensor_new(F64, SHAPE(2, tensor_count(in[SCALE])));
  for (int row = 0; row < 2; row++)
    if (!kernel_copy(view_span(moments, (Span){0, row, 1, 1}), in[RUNNING_MEAN + row])) return NULL;
  return moments;
}

// Fills in the coefficients of z and a fresh output, which it returns.
static Tensor *prepare_output(Norm *norm, const double *moments, double epsilon, Shape shape) {
  double *gain = scratch_alloc(norm->channels, sizeof(double));
  Tensor *out = tensor_new(norm->dtype, shape);
  if (!gain || !out) return NULL;
  for (int64_t c = 0; c < norm->channels; c++) gain[c] = norm->scale[c] / sqrt(moments[norm->channels + c] + epsilon);
  norm->job.mean = repeated(norm, moments);
  norm->job.gain = repeated(norm, gain);
  norm->job.shift = repeated(norm, norm->shift);
  norm->job.out = out->data;
  return norm->job.mean && norm->job.gain && norm->job.shift ? out : NULL;
}

static bool update_running(const Norm *norm, Tensor *const *in, const double *batch, double momentum) {
  for (int64_t i = 0; i < 2 * norm->channels; i++)
    if (!isfinite(batch[i])) return true;  // one bad batch would spoil the model for good
  Tensor *updated = running_moments(in);
  if (!updated) return false;
  double *running = updated->data, unbiased = (double)norm->pixels / (double)(norm->pixels - 1);
  for (int64_t i = 0; i < 2 * norm->channels; i++)
    running[i] += momentum * (batch[i] * (i < norm->channels ? 1 : unbiased) - running[i]);
  forbid_retry();
  for (int row = 0; row < 2; row++) {
    Tensor *values = tensor_over(running + row * norm->channels, F64, SHAPE(norm->channels));
    if (!tape_begin_write(in[RUNNING_MEAN + row], NULL) || !kernel_copy(in[RUNNING_MEAN + row], values)) return false;
  }
  return true;
}

static bool check_arguments(const Call *call) {
  const Shape *shape = &call->in[X]->shape, *channels = &call->in[SCALE]->shape;
  for (int i = SCALE; i < INPUT_COUNT; i++)
    if (channels->rank != 1 || channels->at[0] == 0 || !shape_equal(&call->in[i]->shape, channels))
      return FAIL("scale, shift, mean and variance must each hold one value per channel");
  if (shape->rank < 2 || shape->at[shape->rank - 1] != channels->at[0])
    return FAIL("expected %lld channels on the last axis, got shape %s", (long long)channels->at[0],
                SHAPE_TEXT(*shape));
  if (!(call->arg[EPSILON].number > 0)) return FAIL("epsilon must be positive, got %g", call->arg[EPSILON].number);
  if (call->arg[TRAINING].integer && shape_count(shape) < (ranks_share_batch() ? 1 : 2) * channels->at[0])
    return FAIL("training needs at least 2 values per channel, got shape %s", SHAPE_TEXT(*shape));
  return true;
}

static Tensor *batch_norm_forward(Call *call) {
  Norm norm;
  if (!check_arguments(call) || !begin_norm(&norm, call->in, call->arg)) return NULL;
  bool training = call->arg[TRAINING].integer;
  Tensor *moments = call->extra = training ? batch_moments(&norm) : running_moments(call->in);
  Tensor *out = moments ? prepare_output(&norm, moments->data, call->arg[EPSILON].number, call->in[X]->shape) : NULL;
  if (!out) return NULL;
  run_stage(&norm, norm.kernels->normalise);
  return !training || update_running(&norm, call->in, moments->data, call->arg[MOMENTUM].number) ? out : NULL;
}

// Leaves the gradient of x in shared[0], and those of the shift and the scale in the rows of shared[1].
static bool fused_gradients(Backward *b) {
  Norm norm;
  const double *moments = b->extra->data, epsilon = b->arg[EPSILON].number;
  if (!begin_norm(&norm, b->in, b->arg)) return false;
  Tensor *grad = kernel_dense(b->grad, norm.dtype), *out = prepare_output(&norm, moments, epsilon, b->shape[X]);
  double *slope = scratch_alloc(2 * norm.channels, sizeof(double));
  if (!grad || !out || !slope) return false;
  norm.job.grad = grad->data;
  Tensor *totals = run_summing_stage(&norm, norm.kernels->gradient_sums);
  if (!totals) return false;
  const double *whole = b->arg[TRAINING].integer ? over_whole_batch(&norm, totals->data) : totals->data;
  if (!whole) return false;

  double *of_scale = tensor_at(totals, norm.channels), *offset = slope + norm.channels;
  for (int64_t c = 0; c < norm.channels; c++) {
    double precision = 1 / sqrt(moments[norm.channels + c] + epsilon);
    double through_moments = b->arg[TRAINING].integer ? -norm.scale[c] * precision / (double)norm.pixels : 0;
    slope[c] = through_moments * (whole[norm.channels + c] * precision) * precision;
    offset[c] = through_moments * whole[c];
    of_scale[c] *= precision;
  }
  norm.job.slope = repeated(&norm, slope);
  norm.job.offset = repeated(&norm, offset);
  if (!norm.job.slope || !norm.job.offset) return false;
  run_stage(&norm, norm.kernels->input_gradient);
  b->shared[0] = out;
  b->shared[1] = totals;
  return true;
}

static Tensor *channel_mean(Tensor *x) {
  if (!x) return NULL;
  int last = x->shape.rank - 1;
  return op_div(op_sum(x, (1u << last) - 1), tensor_number((double)shape_product(&x->shape, 0, last)));
}

// The same gradients from plain operations, which the tape can differentiate again.
static Tensor *recorded_gradient(const Backward *b, int input) {
  bool training = b->arg[TRAINING].integer;
  if (training && ranks_share_batch()) return FAIL_NULL("batch statistics over several ranks have no higher gradients");
  Tensor *x = op_cast(b->in[X], b->grad->dtype), *moments = op_cast(b->extra, b->grad->dtype);
  Tensor *centred = op_sub(x, training ? channel_mean(x) : op_select(moments, 0, 0));
  Tensor *variance = training ? channel_mean(op_mul(centred, centred)) : op_select(moments, 0, 1);
  Tensor *deviation = op_unary(UNARY_sqrt, op_add(variance, tensor_number(b->arg[EPSILON].number)));
  Tensor *normal = op_div(centred, deviation);
  Tensor *dz = op_derivative((Derivative){(Unary)b->arg[ACTIVATION].integer, b->arg[ACTIVATION_ARGUMENT].number, 1},
                             op_add(op_mul(normal, b->in[SCALE]), b->in[SHIFT]), b->grad);
  if (input != X) return input == SHIFT ? dz : op_mul(dz, normal);
  if (training) dz = op_sub(op_sub(dz, channel_mean(dz)), op_mul(normal, channel_mean(op_mul(dz, normal))));
  return op_mul(dz, op_div(b->in[SCALE], deviation));
}

static Tensor *batch_norm_gradient(Backward *b, int input) {
  if (tape_is_recording()) return recorded_gradient(b, input);
  if (!b->shared[0] && !fused_gradients(b)) return NULL;
  return input == X ? b->shared[0] : op_select(b->shared[1], 0, input == SCALE);
}

const Op NORM_OPS[] = {
    {"batch_norm",
     "x:tensor scale:tensor shift:tensor mean:constant variance:constant { training:flag? momentum:number=0.1 "
     "epsilon:number=1e-5 activation:activation=identity slope:number=0.01",
     batch_norm_forward, batch_norm_gradient, KEEP_FIRST | KEEP_SECOND | KEEP_THIRD, 0},
    {0},
};
