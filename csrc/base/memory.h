// Pooled, 64-byte aligned memory. Freed blocks are reused, because fresh pages cost a fault each.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  size_t live, peak, cached, limit;
} MemoryUse;

// Fails with STATUS_NO_MEMORY, also where the system would grant the block and kill the process on first use.
void *memory_alloc(size_t bytes);
void memory_free(void *block);

size_t memory_live(void);
MemoryUse memory_use(void);
// Returns the limit that held before.
size_t memory_set_limit(size_t bytes);

// For tests: makes allocation `number` from now fail, and all after it if that `lasts`; zero makes none fail. Returns
// how many the previous plan refused.
int64_t memory_plan_failure(int64_t number, bool lasts);
