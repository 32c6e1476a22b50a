// One thread count for our loops, oneDNN and OpenBLAS.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_THREADS = 256 };

// Call it once all libraries are loaded.
void threads_start(void);
int threads_count(void);
bool threads_set(int64_t count);
// The caller's number within a parallel loop, below threads_count().
int thread_number(void);

typedef void (*RangeTask)(const void *context, int64_t begin, int64_t end);

// Splits [0, count) over the threads if that pays. `cost` is the rough number of values that one item touches.
void parallel_for(int64_t count, int64_t cost, RangeTask task, const void *context);

// Hands out uneven jobs one at a time, each with its own scratch scope. Reports the failure with the lowest number.
bool parallel_jobs(int64_t count, bool (*job)(const void *context, int64_t number), const void *context);

static inline int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
