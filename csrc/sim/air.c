#include "sim/air.h"

#include "base/scratch.h"

// A breadth-first search, whose queue ends up as the list of the nodes that it reached.
typedef struct {
  int32_t *nodes;
  int64_t done, count, number;
} Search;

bool air_new(Air *air, const Network *network, const Graph *graph, CutOff cut_off, void *context) {
  int64_t count = network->node_count;
  int32_t *lists = scratch_alloc(4 * count + 2, sizeof(int32_t));
  int64_t *visit = scratch_zeros(count, sizeof(int64_t));
  if (!lists || !visit) return false;
  *air =
      (Air){network, graph, cut_off, context, lists, lists + 3 * count, 0, {lists + count, lists + 2 * count}, visit};
  for (int64_t node = 0; node < count; node++) air->region[node] = is_linked(graph, node);
  return true;
}

static Search start_search(Air *air, int queue, int32_t node) {
  air->queue[queue][0] = node;
  air->visit[node] = ++air->search;
  return (Search){air->queue[queue], 0, 1, air->search};
}

// Visits one more node's neighbours. Returns whether one of them belongs to the search numbered `rival`.
static bool step(Air *air, Search *search, int64_t rival) {
  int32_t node = search->nodes[search->done++];
  EACH_NEIGHBOUR (next, air->graph, node) {
    if (air->region[next->node] == 0 || air->visit[next->node] == search->number) continue;
    if (air->visit[next->node] == rival) return true;
    air->visit[next->node] = search->number;
    search->nodes[search->count++] = next->node;
  }
  return false;
}

// Makes a region of a finished search. Returns its number of vents, or -1 on failure.
static int32_t settle(Air *air, const Search *search) {
  int32_t vents = 0;
  for (int64_t i = 0; i < search->count; i++) vents += air->network->vent[search->nodes[i]];
  int32_t region = vents > 0 ? ++air->region_count : 0;
  air->vents[region] = vents;
  for (int64_t i = 0; i < search->count; i++) air->region[search->nodes[i]] = region;
  return vents > 0 || air->cut_off(air->context, search->nodes, search->count) ? vents : -1;
}

static bool settle_around(Air *air, int32_t node) {
  Search search = start_search(air, 0, node);
  while (search.done < search.count) step(air, &search, -1);
  return settle(air, &search) >= 0;
}

bool air_survey(Air *air) {
  int64_t before = air->search;
  air->region_count = 0;
  for (int32_t node = 0; node < air->network->node_count; node++)
    if (air->region[node] != 0 && air->visit[node] <= before && !settle_around(air, node)) return false;
  return true;
}

// Searches from both nodes in turn until they meet, or until one side has run out, which is then a region of its own.
static bool divide(Air *air, int32_t a, int32_t b) {
  int32_t region = air->region[a];
  Search sides[] = {start_search(air, 0, a), start_search(air, 1, b)};
  int side = 0;
  for (; sides[side].done < sides[side].count; side = !side)
    if (step(air, &sides[side], sides[!side].number)) return true;
  int32_t vents = settle(air, &sides[side]);
  air->vents[region] -= vents;
  return vents >= 0;
}

bool air_fill(Air *air, int32_t node) {
  int32_t region = air->region[node], anchor = -1;
  if (region == 0) return true;
  air_remove(air, node);
  air->vents[region] -= air->network->vent[node];
  EACH_NEIGHBOUR (next, air->graph, node) {
    if (air->region[next->node] != region) continue;
    if (anchor >= 0 && !divide(air, anchor, next->node)) return false;
    if (air->region[next->node] == region) anchor = next->node;
  }
  return anchor < 0 || air->vents[region] > 0 || settle_around(air, anchor);
}
