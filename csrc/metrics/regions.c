#include "metrics/regions.h"

#include "kernel/copy.h"

enum { UNVISITED = -1 };

// `pending` has room for every pixel, and none enters it twice.
static void spread(int64_t *region, const Shape *shape, int64_t start, int64_t *pending) {
  int64_t rows = shape->at[0], columns = shape->at[1], count = 0;
  pending[count++] = start;
  while (count > 0) {
    int64_t pixel = pending[--count], row = pixel / columns, column = pixel % columns;
    int64_t neighbours[] = {column > 0 ? pixel - 1 : pixel, column < columns - 1 ? pixel + 1 : pixel,
                            row > 0 ? pixel - columns : pixel, row < rows - 1 ? pixel + columns : pixel};
    for (int side = 0; side < 4; side++) {
      if (region[neighbours[side]] != UNVISITED) continue;
      region[neighbours[side]] = region[start];
      pending[count++] = neighbours[side];
    }
  }
}

Tensor *regions_forward(Call *call) {
  const Shape *shape = &call->in[0]->shape;
  if (shape->rank != 2) return FAIL_NULL("expected a mask {rows, columns}, got shape %s", SHAPE_TEXT(*shape));
  int64_t pixels = shape_count(shape), found = 0;
  Tensor *out = kernel_clone(kernel_dense(call->in[0], BOOL), I64);
  int64_t *pending = scratch_alloc(pixels, sizeof *pending);
  if (!out || !pending) return NULL;
  int64_t *region = out->data;
  for (int64_t pixel = 0; pixel < pixels; pixel++) region[pixel] = region[pixel] ? UNVISITED : 0;
  for (int64_t pixel = 0; pixel < pixels; pixel++) {
    if (region[pixel] != UNVISITED) continue;
    region[pixel] = ++found;
    spread(region, shape, pixel, pending);
  }
  return out;
}
