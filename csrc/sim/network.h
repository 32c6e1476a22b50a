// Control volumes, and the links through which resin flows between them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int32_t a, b;
  double conductance;  // m³: the flow is conductance * pressure difference / viscosity
} Link;

typedef struct {
  int64_t node_count, link_count;
  Link *links;     // a pair of nodes may appear more than once
  double *volume;  // of each node's pores
  int32_t *gate;   // the gate that each node belongs to, or -1
  bool *vent;      // by node; NULL if air escapes everywhere
} Network;

typedef struct {
  int32_t node;
  double conductance;
} Neighbour;

// The links by node, each pair once.
typedef struct {
  int64_t *first;
  Neighbour *neighbours;
} Graph;

bool network_graph(const Network *network, Graph *graph);

static inline bool is_linked(const Graph *graph, int64_t node) { return graph->first[node + 1] > graph->first[node]; }

#define EACH_NEIGHBOUR(next, graph, node)                                  \
  for (const Neighbour *next = (graph)->neighbours + (graph)->first[node]; \
       next < (graph)->neighbours + (graph)->first[(node) + 1]; next++)
