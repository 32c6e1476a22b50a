// Pooled, 64-byte aligned memory. Freed blocks are reused, because fresh pages cost a fault each.
#pragma once

#include <stddef.h>

typedef struct {
  size_t live, peak, cached, limit;
} MemoryUse;

// Fails with STATUS_NO_MEMORY, also where the system would grant the block and kill the process on first use.
void *memory_alloc(size_t bytes);
void memory_free(void *block);

size_t memory_live(void);
MemoryUse memory_use(void);
