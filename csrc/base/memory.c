#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/memory_limit.h"

enum { ALIGNMENT = 64, CLASS_COUNT = 96, UNPOOLED = -1 };
static const size_t MEBIBYTE = (size_t)1 << 20;

#ifdef __SANITIZE_ADDRESS__
static const size_t LARGEST_POOLED = 0;  // reuse would hide a use after free
#else
static const size_t LARGEST_POOLED = (size_t)256 << 20;
#endif

// Stands ALIGNMENT bytes before each block.
typedef struct Header {
  struct Header *next;
  size_t bytes;
  int size_class;
} Header;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Header *unused[CLASS_COUNT];
static atomic_size_t live;
static size_t peak, cached, limit;
static struct {
  int64_t left, refused;  // `left` counts down to the first failure; zero when none is planned
  bool lasts;
} failure;

__attribute__((constructor)) static void find_limit(void) { limit = memory_find_limit(""); }

size_t memory_set_limit(size_t bytes) {
  pthread_mutex_lock(&lock);
  size_t before = limit;
  limit = bytes;
  pthread_mutex_unlock(&lock);
  return before;
}

int64_t memory_plan_failure(int64_t number, bool lasts) {
  pthread_mutex_lock(&lock);
  int64_t refused = failure.refused;
  failure.left = number;
  failure.refused = 0;
  failure.lasts = lasts;
  pthread_mutex_unlock(&lock);
  return refused;
}

static bool is_refused(size_t bytes) {
  if (failure.left > 0 && --failure.left == 0) {
    failure.left = failure.lasts;
    failure.refused++;
    return true;
  }
  return bytes > limit || live > limit - bytes;
}

// Four classes to each power of two, so rounding adds at most a quarter.
static int round_to_class(size_t *bytes) {
  size_t last = *bytes > 0 ? *bytes - 1 : 0;
  int shift = last < 256 ? 6 : 61 - __builtin_clzll(last);
  size_t steps = last >> shift;
  *bytes = (steps + 1) << shift;
  return 4 * (shift - 6) + (int)steps;
}

static void shrink_cache(size_t target) {
  for (int size_class = CLASS_COUNT - 1; size_class >= 0; size_class--) {
    while (unused[size_class] && cached > target) {
      Header *header = unused[size_class];
      unused[size_class] = header->next;
      cached -= header->bytes;
      free(header);
    }
  }
}

static Header *fresh_block(size_t bytes) {
  // The cache may not push the process far past its peak of live memory.
  size_t needed = live + bytes, ceiling = (peak > needed ? peak : needed) / 2 * 3 + 64 * MEBIBYTE;
  if (ceiling > limit) ceiling = limit;
  if (needed + cached > ceiling) shrink_cache(ceiling - needed);

  void *block = NULL;
  size_t alignment = bytes >= 4 * MEBIBYTE ? 2 * MEBIBYTE : ALIGNMENT;
  if (posix_memalign(&block, alignment, bytes + ALIGNMENT) != 0) {
    shrink_cache(0);
    if (posix_memalign(&block, alignment, bytes + ALIGNMENT) != 0) return NULL;
  }
#ifdef MADV_HUGEPAGE
  if (alignment > ALIGNMENT) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

void *memory_alloc(size_t bytes) {
  int size_class = bytes < LARGEST_POOLED ? round_to_class(&bytes) : UNPOOLED;
  pthread_mutex_lock(&lock);
  Header *header = size_class == UNPOOLED ? NULL : unused[size_class];
  if (is_refused(bytes)) {
    header = NULL;
  } else if (header) {
    unused[size_class] = header->next;
    cached -= bytes;
  } else {
    header = fresh_block(bytes);
  }
  if (header) {
    atomic_store_explicit(&live, live + bytes, memory_order_relaxed);
    if (live > peak) peak = live;
  }
  pthread_mutex_unlock(&lock);

  if (!header) {
    set_error(STATUS_NO_MEMORY, "out of memory: asked for %.4g GB, with %.3g GB in use and a limit of %.3g GB",
              1e-9 * (double)bytes, 1e-9 * (double)live, 1e-9 * (double)limit);
    return NULL;
  }
  *header = (Header){.bytes = bytes, .size_class = size_class};
  return (char *)header + ALIGNMENT;
}

void memory_free(void *block) {
  if (!block) return;
  Header *header = (Header *)((char *)block - ALIGNMENT);
  pthread_mutex_lock(&lock);
  atomic_store_explicit(&live, live - header->bytes, memory_order_relaxed);
  if (header->size_class == UNPOOLED || cached > limit / 8) {
    free(header);
  } else {
    header->next = unused[header->size_class];
    unused[header->size_class] = header;
    cached += header->bytes;
  }
  pthread_mutex_unlock(&lock);
}

size_t memory_live(void) { return live; }

MemoryUse memory_use(void) {
  pthread_mutex_lock(&lock);
  MemoryUse use = {.live = live, .peak = peak, .cached = cached, .limit = limit};
  pthread_mutex_unlock(&lock);
  return use;
}
