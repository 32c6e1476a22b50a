#include "tensor/shape.h"

#include <stdio.h>

#include "base/error.h"

static const double MOST_VALUES = 0x1p46;

ShapeText shape_text(const Shape *shape) {
  ShapeText result = {"{"};
  size_t used = 1;
  for (int axis = 0; axis < shape->rank; axis++)
    used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%lld", axis ? ", " : "",
                             (long long)shape->at[axis]);
  result.text[used] = '}';
  return result;
}

bool shape_check(const Shape *shape) {
  double values = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->at[axis] < 0) return FAIL("sizes cannot be negative, got shape %s", SHAPE_TEXT(*shape));
    if (shape->at[axis] > 0) values *= (double)shape->at[axis];
  }
  return values <= MOST_VALUES || FAIL("shape %s is too large for any memory", SHAPE_TEXT(*shape));
}

bool shape_equal(const Shape *a, const Shape *b) {
  if (a->rank != b->rank) return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->at[axis] != b->at[axis]) return false;
  return true;
}

bool shape_broadcast(Shape *shape, const Shape *other) {
  Shape both = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
  for (int back = 1; back <= both.rank; back++) {
    int64_t a = back <= shape->rank ? shape->at[shape->rank - back] : 1;
    int64_t b = back <= other->rank ? other->at[other->rank - back] : 1;
    if (a != b && a != 1 && b != 1)
      return FAIL("shapes %s and %s do not broadcast", SHAPE_TEXT(*shape), SHAPE_TEXT(*other));
    both.at[both.rank - back] = a == 1 ? b : a;
  }
  *shape = both;
  return shape_check(shape);
}

int64_t shape_product(const Shape *shape, int begin, int end) {
  int64_t product = 1;
  for (int axis = begin; axis < end; axis++) product *= shape->at[axis];
  return product;
}

Shape shape_without(const Shape *shape, unsigned axes) {
  Shape rest = {0};
  for (int axis = 0; axis < shape->rank; axis++)
    if (!(axes >> axis & 1)) rest.at[rest.rank++] = shape->at[axis];
  return rest;
}

AxisSplit shape_split(const Shape *shape, int axis) {
  return (AxisSplit){shape_product(shape, 0, axis), shape->at[axis], shape_product(shape, axis + 1, shape->rank)};
}
