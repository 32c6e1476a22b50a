// The connected regions of nodes that still hold air, and which of them have lost their last vent.
#pragma once

#include "sim/network.h"

// Called once for each region that is cut off from every vent. The region is not followed any further.
typedef bool (*CutOff)(void *context, const int32_t *nodes, int64_t count);

typedef struct {
  const Network *network;
  const Graph *graph;
  CutOff cut_off;
  void *context;
  int32_t *region;  // by node; 0 for one that is full or cut off
  int32_t *vents;   // by region
  int32_t region_count;
  int32_t *queue[2];
  int64_t *visit, search;  // a node's `visit` is the number of the last search that reached it
} Air;

bool air_new(Air *air, const Network *network, const Graph *graph, CutOff cut_off, void *context);
// Takes a node out without looking at what that divides. air_survey must follow.
static inline void air_remove(Air *air, int32_t node) { air->region[node] = 0; }
// Finds all regions afresh.
bool air_survey(Air *air);
// Takes out a node that has filled. The cost is that of the smaller parts into which it divides its region.
bool air_fill(Air *air, int32_t node);
