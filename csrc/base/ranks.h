// The processes that train one model together. The optional MPI module supplies the link between them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RANK_LINK_TYPE "weft.rank_link"

typedef struct {
  // Replaces the values with their sums over all ranks. False if another rank is at a different point of the program.
  bool (*sum)(void *values, int64_t count, bool doubles);
} RankLink;

void ranks_connect(RankLink link);
bool ranks_sum(void *values, int64_t count, bool doubles);

// Whether each rank now holds only a part of the batch, so that batch statistics must cover all of them.
bool ranks_share_batch(void);
void ranks_set_share_batch(bool shared);
