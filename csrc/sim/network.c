#include "sim/network.h"

#include <math.h>

#include "base/error.h"
#include "base/scratch.h"

// Merges repeated links, and drops those that cancel, since each would widen the front for nothing.
static void merge_neighbours(Graph *graph, int64_t node_count, int64_t *place) {
  int64_t kept = 0, begin = 0;
  for (int64_t node = 0; node < node_count; node++) {
    int64_t first = kept, end = graph->first[node + 1];
    for (int64_t i = begin; i < end; i++) {
      Neighbour next = graph->neighbours[i];
      if (place[next.node] == 0) {
        graph->neighbours[kept] = next;
        place[next.node] = ++kept;
      } else {
        graph->neighbours[place[next.node] - 1].conductance += next.conductance;
      }
    }
    int64_t merged = kept;
    kept = first;
    for (int64_t i = first; i < merged; i++) {
      place[graph->neighbours[i].node] = 0;
      if (graph->neighbours[i].conductance != 0) graph->neighbours[kept++] = graph->neighbours[i];
    }
    graph->first[node + 1] = kept;
    begin = end;
  }
}

bool network_graph(const Network *network, Graph *graph) {
  int64_t *first = graph->first = scratch_zeros(network->node_count + 2, sizeof(int64_t));
  int64_t *place = scratch_zeros(network->node_count, sizeof(int64_t));
  graph->neighbours = scratch_alloc(2 * network->link_count, sizeof(Neighbour));
  if (!first || !place || !graph->neighbours) return false;
  for (const Link *link = network->links; link < network->links + network->link_count; link++) {
    if (!isfinite(link->conductance)) return FAIL("a permeability is too large or is not a number");
    first[link->a + 2]++;
    first[link->b + 2]++;
  }
  for (int64_t node = 2; node < network->node_count + 2; node++) first[node] += first[node - 1];
  for (const Link *link = network->links; link < network->links + network->link_count; link++) {
    graph->neighbours[first[link->a + 1]++] = (Neighbour){link->b, link->conductance};
    graph->neighbours[first[link->b + 1]++] = (Neighbour){link->a, link->conductance};
  }
  merge_neighbours(graph, network->node_count, place);
  return true;
}
