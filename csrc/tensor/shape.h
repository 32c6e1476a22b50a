#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_RANK = 8 };

// Also serves as any short list of integers.
typedef struct {
  int rank;
  int64_t at[MAX_RANK];
} Shape;

#define SHAPE(...) ((Shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define SCALAR_SHAPE ((Shape){0})

typedef struct {
  char text[MAX_RANK * 22 + 4];
} ShapeText;

// As users write it: {2, 3}. Valid until the end of the full expression.
#define SHAPE_TEXT(shape) (shape_text(&(shape)).text)
ShapeText shape_text(const Shape *shape);

// Refuses negative sizes, and shapes so large that index arithmetic could overflow.
bool shape_check(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);
// Grows `shape` to the shape that it and `other` broadcast to.
bool shape_broadcast(Shape *shape, const Shape *other);

// The product of the sizes of axes [begin, end).
int64_t shape_product(const Shape *shape, int begin, int end);
static inline int64_t shape_count(const Shape *shape) { return shape_product(shape, 0, shape->rank); }

static inline Shape shape_with(Shape shape, int axis, int64_t size) {
  shape.at[axis] = size;
  return shape;
}
// Drops the axes whose bits are set.
Shape shape_without(const Shape *shape, unsigned axes);

// A dense array seen as {outer, length, inner} around one axis.
typedef struct {
  int64_t outer, length, inner;
} AxisSplit;
AxisSplit shape_split(const Shape *shape, int axis);
