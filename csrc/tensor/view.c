#include "tensor/view.h"

Tensor *view_span(const Tensor *tensor, Span span) {
  if (!tensor) return NULL;
  int64_t size = tensor->shape.at[span.axis];
  double last = (double)span.start + (double)(span.length - 1) * (double)span.step;
  if (span.length < 0) return FAIL_NULL("length cannot be negative, got %lld", (long long)span.length);
  if (span.step == 0) return FAIL_NULL("step cannot be 0");
  if (span.length > 0 && (span.start < 0 || span.start >= size || last < 0 || last >= (double)size))
    return FAIL_NULL("positions %lld to %.0f are outside axis %d of shape %s", (long long)span.start + 1, last + 1,
                     span.axis + 1, SHAPE_TEXT(tensor->shape));
  Tensor *view = tensor_alias(tensor);
  if (!view) return NULL;
  view->shape.at[span.axis] = span.length;
  if (tensor_count(view) > 0) view->data = tensor_at(tensor, span.start * tensor->stride[span.axis]);
  if (span.length > 1) view->stride[span.axis] *= span.step;
  return view;
}

Tensor *view_permute(const Tensor *tensor, const Shape *order) {
  Tensor *view = tensor_alias(tensor);
  if (!view) return NULL;
  unsigned seen = 0;
  for (int axis = 0; axis < order->rank; axis++) {
    int64_t from = order->at[axis];
    if (from < 0 || from >= tensor->shape.rank) break;
    seen |= 1u << from;
    view->shape.at[axis] = tensor->shape.at[from];
    view->stride[axis] = tensor->stride[from];
  }
  if (order->rank != tensor->shape.rank || seen != (1u << order->rank) - 1)
    return FAIL_NULL("the order must name each axis of shape %s once", SHAPE_TEXT(tensor->shape));
  return view;
}

Tensor *view_expand(const Tensor *tensor, const Shape *shape) {
  Tensor *view = tensor && shape_check(shape) ? tensor_alias(tensor) : NULL;
  if (!view) return NULL;
  int added = shape->rank - tensor->shape.rank;
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < shape->rank; axis++) {
    int64_t size = axis < added ? 1 : tensor->shape.at[axis - added];
    fits = size == 1 || size == shape->at[axis];
    view->stride[axis] = size == 1 ? 0 : tensor->stride[axis - added];
  }
  if (!fits) return FAIL_NULL("shape %s does not broadcast to %s", SHAPE_TEXT(tensor->shape), SHAPE_TEXT(*shape));
  view->shape = *shape;
  return view;
}

bool view_strides_for(const Tensor *tensor, const Shape *shape, int64_t *stride) {
  // From the last axis on: `run` values lie `step` apart, and each new axis takes its share of that run.
  int from = tensor->shape.rank - 1;
  int64_t run = 1, step = 1;
  bool empty = shape_count(shape) == 0;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    int64_t size = empty ? 1 : shape->at[axis];
    for (; run % size != 0; from--) {
      if (tensor->shape.at[from] == 1) continue;
      if (run == 1) step = tensor->stride[from];
      if (tensor->stride[from] != step * run) return false;
      run *= tensor->shape.at[from];
    }
    stride[axis] = step;
    step *= size;
    run /= size;
  }
  return true;
}
