#include <string.h>

#include "autodiff/backward.h"
#include "autodiff/ops.h"
#include "kernel/conv_pool.h"
#include "kernel/image.h"

enum {
  CONV,
  CONV_TRANSPOSE,
  CONV_WEIGHT_GRADIENT,
  ARRIVAL_CONV,
  ARRIVAL_WEIGHT,
  MAX_POOL,
  POOL_PICK,
  POOL_SPREAD,
  RESAMPLE
};

// Convolutions share their arguments. SIZE is that of the image or kernel which the inputs do not show.
enum { STRIDE, PADDING, DILATION, UPSAMPLE, SIZE, RECTIFY = SIZE };

static Window window_of(const int64_t *size, const Shape *stride, const Shape *padding, const Shape *dilation) {
  return (Window){{size[0], size[1]},
                  {stride->at[0], stride->at[1]},
                  {padding->at[0], padding->at[1]},
                  {dilation->at[0], dilation->at[1]}};
}

static bool describe_conv(Conv *conv, const Arg *arg, Shape in, Shape weight) {
  *conv = (Conv){{in, weight}, window_of(weight.at + 1, &arg[STRIDE].list, &arg[PADDING].list, &arg[DILATION].list)};
  conv->upsampled = arg[UPSAMPLE].integer;
  for (int axis = 1; conv->upsampled && axis < 3; axis++) in.at[axis] *= 2;
  if (!window_output(&conv->window, &in, &conv->shape[CONV_OUTPUT])) return false;
  conv->shape[CONV_OUTPUT].at[3] = weight.at[0];
  return true;
}

// `axis` is the weight's axis of input channels.
static bool check_weight(const Shape *images, const Shape *weight, int axis) {
  if (weight->rank != 4)
    return FAIL("expected a weight %s, got shape %s", axis ? "{out, height, width, in}" : "{in, height, width, out}",
                SHAPE_TEXT(*weight));
  return check_images(images) && (images->at[3] == weight->at[axis] ||
                                  FAIL("expected %lld input channel%s, got shape %s", (long long)weight->at[axis],
                                       weight->at[axis] == 1 ? "" : "s", SHAPE_TEXT(*images)));
}

static Tensor *conv_forward(Call *call) {
  Tensor *x = call->in[0], *weight = call->in[1], *bias = call->count > 2 ? call->in[2] : NULL;
  Conv conv;
  if (!check_weight(&x->shape, &weight->shape, 3) || !describe_conv(&conv, call->arg, x->shape, weight->shape))
    return NULL;
  if (bias && !shape_equal(&bias->shape, &SHAPE(weight->shape.at[0])))
    return FAIL_NULL("expected a bias of shape {%lld}, got %s", (long long)weight->shape.at[0],
                     SHAPE_TEXT(bias->shape));
  return call->op == CONV_POOL_OPS ? kernel_conv_pool(&conv, x, weight, bias, call->arg[RECTIFY].integer, &call->extra)
                                   : kernel_conv(&conv, CONV_OUTPUT, (Tensor *[]){x, weight, NULL}, bias);
}

static Tensor *conv_transpose_forward(Call *call) {
  Tensor *y = call->in[0], *weight = call->in[1];
  const Arg *arg = call->arg;
  if (!check_weight(&y->shape, &weight->shape, 0)) return NULL;
  if (arg[UPSAMPLE].integer && !arg[SIZE].list.rank) return FAIL_NULL("only conv2d can upsample");
  Shape shape = shape_with(y->shape, 3, weight->shape.at[3]);
  for (int axis = 0; axis < 2; axis++)
    shape.at[axis + 1] = arg[SIZE].list.rank ? arg[SIZE].list.at[axis]
                                             : (y->shape.at[axis + 1] - 1) * arg[STRIDE].list.at[axis] -
                                                   2 * arg[PADDING].list.at[axis] +
                                                   (weight->shape.at[axis + 1] - 1) * arg[DILATION].list.at[axis] + 1;
  Conv conv;
  if (!describe_conv(&conv, arg, shape, weight->shape)) return NULL;
  if (!shape_equal(&conv.shape[CONV_OUTPUT], &y->shape))
    return FAIL_NULL("images of shape %s cannot give shape %s", SHAPE_TEXT(y->shape), SHAPE_TEXT(shape));
  return kernel_conv(&conv, CONV_INPUT, (Tensor *[]){NULL, weight, y}, NULL);
}

static Tensor *conv_weight_forward(Call *call) {
  Tensor *x = call->in[0], *y = call->in[1];
  const int64_t *size = call->arg[SIZE].list.at;
  Conv conv;
  if (!describe_conv(&conv, call->arg, x->shape, SHAPE(y->shape.at[3], size[0], size[1], x->shape.at[3]))) return NULL;
  return kernel_conv(&conv, CONV_WEIGHT, (Tensor *[]){x, NULL, y}, NULL);
}

// The three passes are the partial derivatives of one trilinear form, so each one's gradients are the other two.
static Tensor *conv_gradient(Backward *b, int input) {
  static const struct {
    int op;
    ConvArray in[2];
  } PASSES[] = {[CONV_INPUT] = {CONV_TRANSPOSE, {CONV_OUTPUT, CONV_WEIGHT}},
                [CONV_WEIGHT] = {CONV_WEIGHT_GRADIENT, {CONV_INPUT, CONV_OUTPUT}},
                [CONV_OUTPUT] = {CONV, {CONV_INPUT, CONV_WEIGHT}}};
  if (input == 2) return b->grad;
  const ConvArray *own = PASSES[b->op->variant].in, *needed = PASSES[own[input]].in;
  Tensor *arrays[CONV_ARRAYS] = {0};
  arrays[b->op->variant] = b->grad;
  arrays[own[1 - input]] = b->in[1 - input];
  Arg size = {.list = SHAPE(b->shape[input].at[1], b->shape[input].at[2])};
  return APPLY(&IMAGE_OPS[PASSES[own[input]].op], INPUTS(arrays[needed[0]], arrays[needed[1]]),
               .arg = {b->arg[STRIDE], b->arg[PADDING], b->arg[DILATION], b->arg[UPSAMPLE], size});
}

static Tensor *arrival_forward(Call *call) {
  Tensor *first_frame = call->in[0], *operand = call->in[1];
  Shape frames = first_frame->shape, weight = call->op->variant == CONV_OUTPUT ? operand->shape : call->arg[SIZE].list;
  if (call->arg[UPSAMPLE].integer) return FAIL_NULL("only conv2d can upsample");
  if (frames.rank != 3) return FAIL_NULL("expected first frames {n, height, width}, got shape %s", SHAPE_TEXT(frames));
  frames.at[frames.rank++] = weight.at[3];
  Conv conv;
  if (!check_weight(&frames, &weight, 3) || !describe_conv(&conv, call->arg, frames, weight)) return NULL;
  return kernel_arrival_conv(&conv, call->op->variant, first_frame, operand);
}

static Tensor *arrival_gradient(Backward *b, int input) {
  return APPLY(&IMAGE_OPS[b->op->variant == CONV_OUTPUT ? ARRIVAL_WEIGHT : ARRIVAL_CONV], INPUTS(b->in[0], b->grad),
               .arg = {b->arg[STRIDE], b->arg[PADDING], b->arg[DILATION], b->arg[UPSAMPLE], {.list = b->shape[input]}});
}

// The arguments are the size, the stride and the padding.
static Window pool_window(const Arg *arg) {
  return window_of(arg[0].list.at, arg[1].list.rank ? &arg[1].list : &arg[0].list, &arg[2].list, &SHAPE(1, 1));
}

static Tensor *max_pool_forward(Call *call) {
  Window window = pool_window(call->arg);
  return kernel_max_pool(call->in[0], call->in[call->count - 1], &window, call->op->variant);
}

static Tensor *max_pool_gradient(Backward *b, int input) {
  (void)input;
  return op_apply_like(&IMAGE_OPS[b->op->variant ? POOL_PICK : POOL_SPREAD], b, tensor_alias(b->in[0]), b->grad);
}

// For gradients of gradients, the three steps are taken apart, and differentiated on the tape.
static Tensor *recorded_conv_pool_gradient(const Backward *b, int input) {
  Tensor *in[] = {b->in[0], b->in[1], b->count > 2 ? b->in[2] : NULL};
  in[input] = op_reshape(in[input], b->shape[input]);
  Tensor *full = APPLY(&IMAGE_OPS[CONV], .count = b->count, .in = in,
                       .arg = {b->arg[STRIDE], b->arg[PADDING], b->arg[DILATION], b->arg[UPSAMPLE]});
  Tensor *pooled =
      APPLY(&IMAGE_OPS[MAX_POOL], INPUTS(full), .arg = {{.list = SHAPE(2, 2)}, {.list = {0}}, {.list = SHAPE(0, 0)}});
  return pass_recorded(b->arg[RECTIFY].integer ? op_unary(UNARY_relu, pooled) : pooled, b->grad, in[input]);
}

static Tensor *conv_pool_gradient(Backward *b, int input) {
  if (tape_is_recording()) return recorded_conv_pool_gradient(b, input);
  Conv conv;
  // Inputs are asked for in order, so the images come first if at all.
  if (!b->shared[1] &&
      !(describe_conv(&conv, b->arg, b->shape[0], b->shape[1]) &&
        kernel_conv_pool_gradients(&conv, b->in[0], b->in[1], b->extra, b->grad, input == 0, b->shared)))
    return NULL;
  return b->shared[input];
}

// All resampling is described by the pooling arguments, then these.
enum { FILTER = 3, SIZES, ADJOINT };

static Tensor *resample_forward(Call *call) {
  const Arg *arg = call->arg;
  const int64_t *sizes = arg[SIZES].list.at;
  Resampling resampling = {(Filter)arg[FILTER].integer, {sizes[0], sizes[1]}, {sizes[2], sizes[3]}, pool_window(arg)};
  return kernel_resample(call->in[0], &resampling, arg[ADJOINT].integer);
}

static Tensor *resample_gradient(Backward *b, int input) {
  (void)input;
  Call call = {.op = &IMAGE_OPS[RESAMPLE], INPUTS(b->grad)};
  memcpy(call.arg, b->arg, sizeof call.arg);
  call.arg[ADJOINT].integer = !call.arg[ADJOINT].integer;
  return op_apply(&call);
}

static Tensor *resample_to(Call *call, Filter filter, const int64_t *size) {
  const int64_t *in = call->in[0]->shape.at;
  call->arg[FILTER].integer = filter;
  call->arg[SIZES].list = SHAPE(in[1], in[2], size[0], size[1]);
  return resample_forward(call);
}

static Tensor *avg_pool_forward(Call *call) {
  Window window = pool_window(call->arg);
  Shape out;
  return window_output(&window, &call->in[0]->shape, &out) ? resample_to(call, RESAMPLE_AVERAGE, out.at + 1) : NULL;
}

static Tensor *resize_forward(Call *call) {
  return check_images(&call->in[0]->shape) ? resample_to(call, (Filter)call->arg[1].integer, call->arg[0].list.at)
                                           : NULL;
}

#define CONV_OPTIONS "{ stride:pair=1 padding:pair=0 dilation:pair=1 upsample:flag?"
#define POOL_SIGNATURE "images:tensor size:pair { stride:pair? padding:pair=0"
const Op IMAGE_OPS[] = {
    [CONV] = {"conv2d", "images:tensor weight:tensor " CONV_OPTIONS " bias:tensor?", conv_forward, conv_gradient,
              KEEP_FACTORS, CONV_OUTPUT},
    [CONV_TRANSPOSE] = {"conv_transpose2d", "images:tensor weight:tensor " CONV_OPTIONS " size:pair?",
                        conv_transpose_forward, conv_gradient, KEEP_FACTORS, CONV_INPUT},
    [CONV_WEIGHT_GRADIENT] = {"the gradient of conv2d", NULL, conv_weight_forward, conv_gradient, KEEP_FACTORS,
                              CONV_WEIGHT},
    [ARRIVAL_CONV] = {"arrival_conv2d", "first_frame:constant weight:tensor " CONV_OPTIONS, arrival_forward,
                      arrival_gradient, KEEP_FIRST, CONV_OUTPUT},
    [ARRIVAL_WEIGHT] = {"the gradient of arrival_conv2d", NULL, arrival_forward, arrival_gradient, KEEP_FIRST,
                        CONV_WEIGHT},
    [MAX_POOL] = {"max_pool2d", POOL_SIGNATURE, max_pool_forward, max_pool_gradient, KEEP_FIRST, false},
    [POOL_PICK] = {"the gradient of max_pool2d", NULL, max_pool_forward, max_pool_gradient, KEEP_FIRST, false},
    [POOL_SPREAD] = {"the gradient of max_pool2d", NULL, max_pool_forward, max_pool_gradient, KEEP_FIRST, true},
    [RESAMPLE] = {"the gradient of resampling", NULL, resample_forward, resample_gradient, 0, 0},
    {"avg_pool2d", POOL_SIGNATURE, avg_pool_forward, resample_gradient, 0, 0},
    {"resize", "images:tensor size:pair { mode:nearest|bilinear=bilinear", resize_forward, resample_gradient, 0, 0},
    {0},
};

const Op CONV_POOL_OPS[] = {
    {"conv_pool", "images:tensor weight:tensor " CONV_OPTIONS " rectify:flag? bias:tensor?", conv_forward,
     conv_pool_gradient, KEEP_INPUTS, 0},
    {0},
};

Tensor *op_conv(Tensor *images, Tensor *weight, Tensor *bias, const Window *window) {
  return APPLY(&IMAGE_OPS[CONV], INPUTS(images, weight, bias),
               .arg = {[STRIDE] = {.list = SHAPE(window->stride[0], window->stride[1])},
                       [PADDING] = {.list = SHAPE(window->padding[0], window->padding[1])},
                       [DILATION] = {.list = SHAPE(window->dilation[0], window->dilation[1])}});
}
