// A per-thread stack of things to release. Whoever takes a mark releases to it, so the code in between can return
// at any failure without cleaning up.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

size_t scratch_mark(void);
void scratch_release(size_t mark);

// Returns `object`. If it is NULL or cannot be noted, returns NULL and leaves nothing to release.
void *scratch_defer(void *object, void (*release)(void *));

void *scratch_alloc(int64_t count, size_t item_bytes);
void *scratch_zeros(int64_t count, size_t item_bytes);
