// Conduction through the thickness, and the linear system of an implicit step. Part of heat_kernels.simd.c.
#pragma once

#include "sim/heat_column.h"

// The column's matrix is a chain of dense blocks that overlap by one node. A block lists its inner nodes first and its
// lower and upper ends last, so that only one operation per block waits for the block before.

INLINE int node_of(int place, int order) { return place == order ? order : (place + 1) % order; }

// Leaves L below the diagonal, reciprocal pivots on it, and U over them above it. Returns the upper end's pivot.
INLINE Vector eliminate(Block to, Block block, int order, Vector lower_pivot) {
#pragma GCC unroll 4
  for (int k = 0; k < order; k++) {
    Vector reciprocal = 1 / (k == order - 1 ? block[k][k] + lower_pivot : block[k][k]);
    to[k][k] = reciprocal;
#pragma GCC unroll 4
    for (int j = k + 1; j <= order; j++) {
      to[j][k] = block[j][k] * reciprocal;
      to[k][j] = block[k][j] * reciprocal;
#pragma GCC unroll 4
      for (int i = k + 1; i <= order; i++) block[i][j] -= block[i][k] * (block[k][j] * reciprocal);
    }
  }
  return block[order][order];
}

INLINE void factorise(Column *column, const Vector *diagonal, bool varying) {
  const double *stiffness = column->problem->stiffness;
  Vector pivot = diagonal[0];
  for (int64_t b = 0; b < column->link_count; b++) {
    Link link = column->links[b];
    Block block;
    if (link.element < 0) {
      bool below = link.node < column->sweep->sheet_face[BOTTOM];
      const Exchange *exchange = &column->exchange[below ? BOTTOM : TOP];
      Vector mould = exchange->contact, sheet = mould * exchange->coverage;
      block[0][0] = below ? mould : sheet;
      block[0][1] = -block[0][0];
      block[1][0] = below ? -sheet : -mould;
      block[1][1] = diagonal[link.node + 1] - block[1][0];
      pivot = eliminate(column->blocks[b], block, 1, pivot);
      continue;
    }
#pragma GCC unroll 5
    for (int j = 0; j < ELEMENT_NODES; j++) {
      int64_t own = node_of(j, ELEMENT_ORDER), node = link.node + own;
      Vector conductance = splat(column->problem->conductance[link.element]);
      if (varying)
        integral_at(column, column->sweep->conductance, link.element, node, column->state[node], &conductance);
#pragma GCC unroll 5
      for (int i = 0; i < ELEMENT_NODES; i++)
        block[i][j] = stiffness[own * ELEMENT_NODES + node_of(i, ELEMENT_ORDER)] * conductance;
      if (own > 0) block[j][j] += diagonal[node];
    }
    pivot = eliminate(column->blocks[b], block, ELEMENT_ORDER, pivot);
  }
  column->blocks[column->link_count][0][0] = 1 / pivot;
}

// Takes the value at the block's lower end, and returns the one at its upper end.
INLINE Vector substitute_up(Block block, Vector *values, int order, Vector lower) {
  Vector v[ELEMENT_NODES];
#pragma GCC unroll 5
  for (int i = 0; i <= order; i++) {
    v[i] = i == order - 1 ? splat(0) : values[node_of(i, order)];
#pragma GCC unroll 4
    for (int k = 0; k < i; k++) v[i] -= block[i][k] * v[k];
    if (i == order - 1) v[i] += lower;
    if (i < order) values[node_of(i, order)] = v[i] * block[i][i];
  }
  return v[order];
}

// The other way.
INLINE Vector substitute_down(Block block, Vector *values, int order, Vector upper) {
  Vector v[ELEMENT_NODES];
  v[order] = upper;
#pragma GCC unroll 4
  for (int k = order - 1; k >= 0; k--) {
    v[k] = values[node_of(k, order)];
#pragma GCC unroll 4
    for (int i = order; i > k; i--) v[k] -= block[k][i] * v[i];
    values[node_of(k, order)] = v[k];
  }
  return v[order - 1];
}

INLINE void solve(const Column *column, Vector *values) {
  const Link *links = column->links;
  Block *blocks = column->blocks;
  Vector end = values[0];
  for (int64_t b = 0; b < column->link_count; b++)
    end = links[b].element < 0 ? substitute_up(blocks[b], values + links[b].node, 1, end)
                               : substitute_up(blocks[b], values + links[b].node, ELEMENT_ORDER, end);
  values[column->nodes - 1] = end *= blocks[column->link_count][0][0];
  for (int64_t b = column->link_count - 1; b >= 0; b--)
    end = links[b].element < 0 ? substitute_down(blocks[b], values + links[b].node, 1, end)
                               : substitute_down(blocks[b], values + links[b].node, ELEMENT_ORDER, end);
}

// Heat flows down the integral of conductivity over temperature (Kirchhoff's transform).
INLINE void add_conduction(Column *column, const Vector *state, Vector *inflow, bool varying) {
  const double *stiffness = column->problem->stiffness;
  for (int64_t b = 0; b < column->link_count; b++) {
    Link link = column->links[b];
    if (link.element < 0) continue;
    Vector potential[ELEMENT_NODES];
#pragma GCC unroll 5
    for (int j = 0; j < ELEMENT_NODES; j++)
      potential[j] = varying ? integral_at(column, column->sweep->conductance, link.element, link.node + j,
                                           state[link.node + j], NULL)
                             : column->problem->conductance[link.element] * state[link.node + j];
#pragma GCC unroll 5
    for (int i = 0; i < ELEMENT_NODES; i++) {
      Vector sum = inflow[link.node + i];
      // Differences, so that an even temperature is exactly at rest.
#pragma GCC unroll 4
      for (int j = 1; j < ELEMENT_NODES; j++) sum -= stiffness[i * ELEMENT_NODES + j] * (potential[j] - potential[0]);
      inflow[link.node + i] = sum;
    }
  }
}
