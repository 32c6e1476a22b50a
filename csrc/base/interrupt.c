#include "base/interrupt.h"

#include <stdatomic.h>

#include "base/error.h"

static atomic_bool stop_requested;

void interrupt_set(bool requested) { atomic_store_explicit(&stop_requested, requested, memory_order_relaxed); }

bool interrupt_requested(void) { return atomic_load_explicit(&stop_requested, memory_order_relaxed); }

bool keep_going(void) { return !interrupt_requested() || FAIL("interrupted"); }
