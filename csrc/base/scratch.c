#include "base/scratch.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

typedef struct {
  void *object;
  void (*release)(void *);
} Deferred;

static _Thread_local struct {
  Deferred *items;
  size_t count, capacity;
} stack;

size_t scratch_mark(void) { return stack.count; }

void scratch_release(size_t mark) {
  while (stack.count > mark) {
    Deferred top = stack.items[--stack.count];
    top.release(top.object);
  }
}

void *scratch_defer(void *object, void (*release)(void *)) {
  if (!object) return NULL;
  if (stack.count == stack.capacity) {
    size_t capacity = 2 * stack.capacity + 64;
    Deferred *items = realloc(stack.items, capacity * sizeof *items);
    if (!items) {
      release(object);
      set_error(STATUS_NO_MEMORY, "out of memory");
      return NULL;
    }
    stack.items = items;
    stack.capacity = capacity;
  }
  stack.items[stack.count++] = (Deferred){object, release};
  return object;
}

void *scratch_alloc(int64_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes)) bytes = SIZE_MAX;
  return scratch_defer(memory_alloc(bytes), memory_free);
}

void *scratch_zeros(int64_t count, size_t item_bytes) {
  void *block = scratch_alloc(count, item_bytes);
  return block ? memset(block, 0, (size_t)count * item_bytes) : NULL;
}
