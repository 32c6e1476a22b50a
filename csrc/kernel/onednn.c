#include "kernel/onednn.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"

static bool check(dnnl_status_t status) {
  if (status == dnnl_success) return true;
  set_error(status == dnnl_out_of_memory ? STATUS_NO_MEMORY : STATUS_INVALID, "oneDNN: %s", dnnl_status2str(status));
  return false;
}

bool onednn_product(const Product *p) {
  return check(dnnl_sgemm(p->a.transposed ? 'T' : 'N', p->b.transposed ? 'T' : 'N', p->rows, p->columns, p->depth, 1,
                          p->a.data, p->a.stride, p->b.data, p->b.stride, p->keep, p->out.data, p->out.stride));
}

static _Thread_local dnnl_engine_t engine;
static _Thread_local dnnl_stream_t stream;

typedef const struct Layout *Layout;  // either version's memory descriptor

// A convolution in the terms of oneDNN's constructors.
typedef struct {
  Layout x, w, y, bias;
  dnnl_dims_t strides, gaps, before, after;
} Geometry;

#if DNNL_VERSION_MAJOR >= 3
static void release_layout(void *layout) { dnnl_memory_desc_destroy(layout); }

static Layout new_layout(int rank, const dnnl_dims_t sizes, dnnl_format_tag_t order) {
  dnnl_memory_desc_t layout = NULL;
  if (!check(dnnl_memory_desc_create_with_tag(&layout, rank, sizes, dnnl_f32, order))) return NULL;
  return scratch_defer(layout, release_layout);
}

static dnnl_status_t describe(dnnl_primitive_desc_t *out, ConvArray wanted, const Geometry *g,
                              dnnl_primitive_desc_t forward, dnnl_primitive_attr_t attributes) {
  const void *x = g->x, *w = g->w, *y = g->y, *bias = g->bias;
  if (wanted == CONV_OUTPUT)
    return dnnl_convolution_forward_primitive_desc_create(out, engine, dnnl_forward_training, dnnl_convolution_direct,
                                                          x, w, bias, y, g->strides, g->gaps, g->before, g->after,
                                                          attributes);
  if (wanted == CONV_INPUT)
    return dnnl_convolution_backward_data_primitive_desc_create(
        out, engine, dnnl_convolution_direct, x, w, y, g->strides, g->gaps, g->before, g->after, forward, attributes);
  return dnnl_convolution_backward_weights_primitive_desc_create(out, engine, dnnl_convolution_direct, x, w, NULL, y,
                                                                 g->strides, g->gaps, g->before, g->after, forward,
                                                                 attributes);
}
#else
static Layout new_layout(int rank, const dnnl_dims_t sizes, dnnl_format_tag_t order) {
  void *layout = scratch_alloc(1, sizeof(dnnl_memory_desc_t));
  return layout && check(dnnl_memory_desc_init_by_tag(layout, rank, sizes, dnnl_f32, order)) ? layout : NULL;
}

static dnnl_status_t describe(dnnl_primitive_desc_t *out, ConvArray wanted, const Geometry *g,
                              dnnl_primitive_desc_t forward, dnnl_primitive_attr_t attributes) {
  const void *x = g->x, *w = g->w, *y = g->y, *bias = g->bias;
  dnnl_convolution_desc_t conv;
  dnnl_status_t status;
  if (wanted == CONV_OUTPUT)
    status = dnnl_dilated_convolution_forward_desc_init(&conv, dnnl_forward_training, dnnl_convolution_direct, x, w,
                                                        bias, y, g->strides, g->gaps, g->before, g->after);
  else if (wanted == CONV_INPUT)
    status = dnnl_dilated_convolution_backward_data_desc_init(&conv, dnnl_convolution_direct, x, w, y, g->strides,
                                                              g->gaps, g->before, g->after);
  else
    status = dnnl_dilated_convolution_backward_weights_desc_init(&conv, dnnl_convolution_direct, x, w, NULL, y,
                                                                 g->strides, g->gaps, g->before, g->after);
  return status == dnnl_success ? dnnl_primitive_desc_create(out, &conv, attributes, engine, forward) : status;
}
#endif

// PACKED holds the weights in the order that the primitive prefers.
enum { BIAS = CONV_ARRAYS, PACKED, WORKSPACE, MEMORY_COUNT, PLAN_COUNT = 256 };

typedef struct {
  int64_t in[4], channels_out, wanted, has_bias, threads;
  Window window;
} PlanKey;

typedef struct {
  PlanKey key;
  uint64_t last_use;
  dnnl_primitive_t convolve, reorder;
  dnnl_memory_t memory[MEMORY_COUNT];
  size_t packed_bytes, workspace_bytes;
} Plan;

static void clear_plan(Plan *plan) {
  dnnl_primitive_destroy(plan->convolve);
  dnnl_primitive_destroy(plan->reorder);
  for (int i = 0; i < MEMORY_COUNT; i++) dnnl_memory_destroy(plan->memory[i]);
  *plan = (Plan){0};
}

static void release_description(void *description) { dnnl_primitive_desc_destroy(description); }
static void release_attributes(void *attributes) { dnnl_primitive_attr_destroy(attributes); }

// oneDNN lists sizes as {n, channels, height, width} whatever the order in memory.
static Layout channels_last(const Shape *shape, dnnl_format_tag_t order) {
  return new_layout(4, (dnnl_dims_t){shape->at[0], shape->at[3], shape->at[1], shape->at[2]}, order);
}

static dnnl_primitive_desc_t describe_pass(ConvArray wanted, const Geometry *geometry) {
  dnnl_primitive_desc_t forward = wanted == CONV_OUTPUT ? NULL : describe_pass(CONV_OUTPUT, geometry), pass = NULL;
  dnnl_primitive_attr_t attributes = NULL;
  bool done = (forward || wanted == CONV_OUTPUT) && check(dnnl_primitive_attr_create(&attributes)) &&
              scratch_defer(attributes, release_attributes) &&
              check(dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user)) &&
              check(describe(&pass, wanted, geometry, forward, attributes));
  return done ? scratch_defer(pass, release_description) : NULL;
}

static bool build_plan(Plan *plan, const Conv *conv, ConvArray wanted, bool has_bias) {
  Geometry geometry = {.x = channels_last(&conv->shape[CONV_INPUT], dnnl_nhwc),
                       .w = channels_last(&conv->shape[CONV_WEIGHT], dnnl_format_tag_any),
                       .y = channels_last(&conv->shape[CONV_OUTPUT], dnnl_nhwc)};
  Layout weight = channels_last(&conv->shape[CONV_WEIGHT], dnnl_ohwi);
  Layout bias = new_layout(1, (dnnl_dims_t){conv->shape[CONV_OUTPUT].at[3]}, dnnl_a);
  if (!geometry.x || !geometry.w || !geometry.y || !weight || !bias) return false;
  if (has_bias) geometry.bias = bias;
  for (int axis = 0; axis < 2; axis++) {
    geometry.strides[axis] = conv->window.stride[axis];
    geometry.gaps[axis] = conv->window.dilation[axis] - 1;
    geometry.before[axis] = geometry.after[axis] = conv->window.padding[axis];
  }
  dnnl_primitive_desc_t pass = describe_pass(wanted, &geometry), reorder = NULL;
  if (!pass) return false;

  bool unpacks = wanted == CONV_WEIGHT;
  const void *layouts[MEMORY_COUNT] = {
      geometry.x,
      weight,
      geometry.y,
      bias,
      dnnl_primitive_desc_query_md(pass, unpacks ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0),
      dnnl_primitive_desc_query_md(pass, dnnl_query_scratchpad_md, 0)};
  plan->packed_bytes = dnnl_memory_desc_get_size(layouts[PACKED]);
  plan->workspace_bytes = dnnl_memory_desc_get_size(layouts[WORKSPACE]);
  for (int i = 0; i < MEMORY_COUNT; i++)
    if (!check(dnnl_memory_create(&plan->memory[i], layouts[i], engine, DNNL_MEMORY_NONE))) return false;
  return check(dnnl_reorder_primitive_desc_create(&reorder, layouts[unpacks ? PACKED : CONV_WEIGHT], engine,
                                                  layouts[unpacks ? CONV_WEIGHT : PACKED], engine, NULL)) &&
         scratch_defer(reorder, release_description) && check(dnnl_primitive_create(&plan->reorder, reorder)) &&
         check(dnnl_primitive_create(&plan->convolve, pass));
}

// Building a plan compiles code, so the most recently used ones are kept.
static const Plan *find_plan(const Conv *conv, ConvArray wanted, bool has_bias) {
  static _Thread_local Plan *plans;
  static _Thread_local uint64_t clock;
  if (!engine && !check(dnnl_engine_create(&engine, dnnl_cpu, 0))) return NULL;
  if (!stream && !check(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags))) return NULL;
  if (!plans) plans = calloc(PLAN_COUNT, sizeof *plans);
  if (!plans) return FAIL_NULL("out of memory");

  const int64_t *in = conv->shape[CONV_INPUT].at;
  PlanKey key = {
      {in[0], in[1], in[2], in[3]}, conv->shape[CONV_OUTPUT].at[3], wanted, has_bias, threads_count(), conv->window};
  Plan *plan = plans;
  bool found = false;
  for (int i = 0; i < PLAN_COUNT && !found; i++) {
    found = memcmp(&plans[i].key, &key, sizeof key) == 0;
    if (found || plans[i].last_use < plan->last_use) plan = &plans[i];
  }
  if (!found) {
    clear_plan(plan);
    if (!build_plan(plan, conv, wanted, has_bias)) return NULL;
    plan->key = key;
  }
  plan->last_use = ++clock;
  return plan;
}

static bool reorder_weights(const Plan *plan, int from, int to) {
  dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, plan->memory[from]}, {DNNL_ARG_TO, plan->memory[to]}};
  return check(dnnl_primitive_execute(plan->reorder, stream, 2, arguments));
}

bool onednn_conv(const Conv *conv, ConvArray wanted, void *const data[CONV_ARRAYS], void *bias) {
  const Plan *plan = find_plan(conv, wanted, bias != NULL);
  if (!plan) return false;
  void *buffers[MEMORY_COUNT] = {
      data[0], data[1], data[2], bias, scratch_alloc(1, plan->packed_bytes), scratch_alloc(1, plan->workspace_bytes)};
  if (!buffers[PACKED] || !buffers[WORKSPACE]) return false;
  for (int i = 0; i < MEMORY_COUNT; i++)
    if (buffers[i] && !check(dnnl_memory_set_data_handle(plan->memory[i], buffers[i]))) return false;

  dnnl_exec_arg_t arguments[] = {
      {wanted == CONV_INPUT ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, plan->memory[CONV_INPUT]},
      {wanted == CONV_WEIGHT ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, plan->memory[PACKED]},
      {wanted == CONV_OUTPUT ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, plan->memory[CONV_OUTPUT]},
      {DNNL_ARG_SCRATCHPAD, plan->memory[WORKSPACE]},
      {DNNL_ARG_BIAS, plan->memory[BIAS]}};
  return (wanted == CONV_WEIGHT || reorder_weights(plan, CONV_WEIGHT, PACKED)) &&
         check(dnnl_primitive_execute(plan->convolve, stream, bias ? 5 : 4, arguments)) &&
         (wanted != CONV_WEIGHT || reorder_weights(plan, PACKED, CONV_WEIGHT)) && check(dnnl_stream_wait(stream));
}
