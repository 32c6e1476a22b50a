#include "metrics/maps.h"

#include <math.h>

#include "kernel/copy.h"
#include "kernel/index.h"
#include "metrics/regions.h"
#include "tensor/view.h"

typedef struct {
  Tensor *predicted, *label;
  int64_t runs, pixels, channels;
  const double *windows;  // {channels, 2}: the values that count as the base fabric
} Maps;

// One channel of one run.
typedef struct {
  const double *predicted, *label;
  int64_t count;
  double low, high;
} Plane;

static bool read_maps(Maps *maps, Tensor *predicted, Tensor *label, Tensor *windows) {
  const Shape *shape = &label->shape;
  if (!shape_equal(&predicted->shape, shape))
    return FAIL("the prediction has shape %s, but the label has %s", SHAPE_TEXT(predicted->shape), SHAPE_TEXT(*shape));
  if (shape->rank < 3 || shape_count(shape) == 0)
    return FAIL("expected maps {runs, height, width, channels}, got shape %s", SHAPE_TEXT(*shape));
  *maps = (Maps){predicted, label, shape->at[0], shape_product(shape, 1, shape->rank - 1), shape->at[shape->rank - 1],
                 NULL};
  if (!windows) return true;
  if (!shape_equal(&windows->shape, &SHAPE(maps->channels, 2)))
    return FAIL("expected a window {low, high} for each of %lld channels, got shape %s", (long long)maps->channels,
                SHAPE_TEXT(windows->shape));
  // Rounded as the labels were, so that a label on the edge of its window is inside it.
  windows = kernel_dense(kernel_dense(windows, tensor_real_type(&label, 1)), F64);
  if (!windows) return false;
  maps->windows = windows->data;
  for (int64_t c = 0; c < maps->channels; c++)
    if (!(maps->windows[2 * c] <= maps->windows[2 * c + 1]))
      return FAIL("window %lld is not {low, high}", (long long)c + 1);
  return true;
}

static const double *plane_values(const Tensor *maps, int64_t run, int64_t channel) {
  Tensor *plane = view_span(view_span(maps, (Span){0, run, 1, 1}), (Span){maps->shape.rank - 1, channel, 1, 1});
  plane = kernel_dense(plane, F64);
  return plane ? plane->data : NULL;
}

typedef bool (*PlaneScore)(const Plane *plane, const Arg *arg, double *out);

// Gives {runs, channels}, or {runs, channels, width} for a score of several values.
static Tensor *score_planes(Call *call, Tensor *predicted, Tensor *label, Tensor *windows, PlaneScore score,
                            int width) {
  Maps maps;
  if (!read_maps(&maps, predicted, label, windows)) return NULL;
  Tensor *out = tensor_new(F64, width == 1 ? SHAPE(maps.runs, maps.channels) : SHAPE(maps.runs, maps.channels, width));
  for (int64_t i = 0; out && i < maps.runs * maps.channels; i++) {
    size_t mark = scratch_mark();
    int64_t run = i / maps.channels, c = i % maps.channels;
    Plane plane = {plane_values(predicted, run, c), plane_values(label, run, c), maps.pixels,
                   windows ? maps.windows[2 * c] : 0, windows ? maps.windows[2 * c + 1] : 0};
    if (!plane.predicted || !plane.label) return NULL;
    for (int64_t pixel = 0; pixel < plane.count; pixel++)
      if (!isfinite(plane.label[pixel]))
        return FAIL_NULL("the label of run %lld holds %g", (long long)run + 1, plane.label[pixel]);
    if (!score(&plane, call->arg, tensor_at(out, i * width))) return NULL;
    scratch_release(mark);
  }
  return out;
}

static bool accuracy_of(const Plane *plane, const Arg *arg, double *out) {
  if (!(arg[0].number >= 0)) return FAIL("tolerance cannot be negative, got %g", arg[0].number);
  int64_t close = 0;
  for (int64_t i = 0; i < plane->count; i++) close += fabs(plane->predicted[i] - plane->label[i]) <= arg[0].number;
  *out = (double)close / (double)plane->count;
  return true;
}

static bool is_patch(const Plane *plane, double value) { return (value < plane->low) | (value > plane->high); }

// A prediction of NaN is wrong wherever it stands. Without a patch in either map, the result is NaN.
static bool iou_of(const Plane *plane, const Arg *arg, double *out) {
  (void)arg;
  int64_t both = 0, either = 0;
  for (int64_t i = 0; i < plane->count; i++) {
    bool predicted = is_patch(plane, plane->predicted[i]), labelled = is_patch(plane, plane->label[i]);
    both += predicted & labelled;
    either += predicted | labelled | (isnan(plane->predicted[i]) != 0);
  }
  *out = (double)both / (double)either;
  return true;
}

// The median of |predicted / label - 1| over the label's patches; NaN without one.
static bool patch_error_of(const Plane *plane, const Arg *arg, double *out) {
  (void)arg;
  Tensor *errors = tensor_new(F64, SHAPE(plane->count));
  if (!errors) return false;
  double *error = errors->data;
  int64_t count = 0;
  for (int64_t i = 0; i < plane->count; i++)
    if (is_patch(plane, plane->label[i]))
      error[count++] = isnan(plane->predicted[i]) ? INFINITY : fabs(plane->predicted[i] / plane->label[i] - 1);
  Tensor *order = kernel_argsort(view_span(errors, (Span){0, 0, count, 1}), 0);
  if (!order) return false;
  const int64_t *position = order->data;
  *out = count == 0 ? NAN : (error[position[(count - 1) / 2] - 1] + error[position[count / 2] - 1]) / 2;
  return true;
}

// The fullest bin of the label's histogram over [0, 1], with the neighbours that hold at least a tenth as much.
static bool base_window_of(const Plane *plane, const Arg *arg, double *out) {
  int64_t bins = arg[0].integer, fullest = 0;
  if (bins < 1 || bins > 1000000) return FAIL("bins must be from 1 to 1000000, got %lld", (long long)bins);
  int64_t *counts = scratch_zeros(bins, sizeof *counts);
  if (!counts) return false;
  for (int64_t i = 0; i < plane->count; i++)
    if (plane->label[i] >= 0 && plane->label[i] <= 1)
      counts[(int64_t)fmin(plane->label[i] * (double)bins, (double)bins - 1)]++;
  int64_t inside = 0;
  for (int64_t bin = 0; bin < bins; bin++) {
    inside += counts[bin];
    if (counts[bin] > counts[fullest]) fullest = bin;
  }
  if (2 * inside < plane->count) return FAIL("most labels lie outside 0 to 1; scale them first");
  int64_t low = fullest, high = fullest + 1;
  while (low > 0 && 10 * counts[low - 1] >= counts[fullest]) low--;
  while (high < bins && 10 * counts[high] >= counts[fullest]) high++;
  out[0] = (double)low / (double)bins;
  out[1] = (double)high / (double)bins;
  return true;
}

static Tensor *accuracy_forward(Call *call) {
  return score_planes(call, call->in[0], call->in[1], NULL, accuracy_of, 1);
}

static Tensor *windowed_forward(Call *call) {
  return score_planes(call, call->in[0], call->in[1], call->in[2], call->op->variant ? patch_error_of : iou_of, 1);
}

static Tensor *base_windows_forward(Call *call) {
  return score_planes(call, call->in[0], call->in[0], NULL, base_window_of, 2);
}

#define WINDOWED "predicted:tensor label:tensor windows:tensor"
const Op METRIC_OPS[] = {
    {"accuracy", "predicted:tensor label:tensor tolerance:number", accuracy_forward, NULL, 0, 0},
    {"iou", WINDOWED, windowed_forward, NULL, 0, false},
    {"patch_error", WINDOWED, windowed_forward, NULL, 0, true},
    {"base_windows", "label:tensor bins:integer", base_windows_forward, NULL, 0, 0},
    {"regions", "mask:tensor", regions_forward, NULL, 0, 0},
    {0},
};
