#include "base/ranks.h"

#include "base/error.h"

static _Thread_local RankLink connection;
static _Thread_local bool batch_is_shared;

void ranks_connect(RankLink link) { connection = link; }

bool ranks_sum(void *values, int64_t count, bool doubles) {
  return !connection.sum || connection.sum(values, count, doubles) ||
         FAIL("another rank has ended, or is at a different point of the program");
}

bool ranks_share_batch(void) { return batch_is_shared; }

void ranks_set_share_batch(bool shared) { batch_is_shared = shared && connection.sum; }
