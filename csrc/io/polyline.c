#include "io/polyline.h"

#include <string.h>

#include "base/interrupt.h"
#include "kernel/copy.h"

void polyline_thin(Polyline *line, double scale) {
  double(*at)[2] = line->at;
  int64_t kept = 0;
  for (int64_t first = 0, last = 0; first < line->count; first = ++last) {
    int64_t lowest = first, highest = first;
    double column = floor(at[first][0] * scale);
    for (int64_t i = first + 1; point_is_finite(at[first]) && i < line->count; i++) {
      if (!point_is_finite(at[i])) continue;  // a gap within a column is too narrow to see
      if (floor(at[i][0] * scale) != column) break;
      lowest = at[i][1] < at[lowest][1] ? i : lowest;
      highest = at[i][1] > at[highest][1] ? i : highest;
      last = i;
    }
    int64_t order[4] = {first, lowest < highest ? lowest : highest, lowest < highest ? highest : lowest, last};
    for (int k = 0; k < 4; k++)
      if (k == 0 || order[k] != order[k - 1]) memmove(at[kept++], at[order[k]], sizeof *at);
  }
  line->count = kept;
}

bool segment_clip(double segment[2][2], const double *low, const double *high) {
  if (!point_is_finite(segment[0]) || !point_is_finite(segment[1])) return false;
  for (int axis = 0; axis < 2; axis++)
    for (int end = 0; end < 2; end++) {
      double *moved = segment[end], *other = segment[1 - end];
      if (moved[axis] >= low[axis] && moved[axis] <= high[axis]) continue;
      double edge = moved[axis] < low[axis] ? low[axis] : high[axis];
      double share = (edge - other[axis]) / (moved[axis] - other[axis]);
      if (!(share >= 0 && (moved[axis] < edge ? other[axis] >= edge : other[axis] <= edge))) return false;
      moved[1 - axis] = other[1 - axis] + share * (moved[1 - axis] - other[1 - axis]);
      moved[axis] = edge;
    }
  return point_is_finite(segment[0]) && point_is_finite(segment[1]);
}

// Marching squares. Edge 2k joins node k to the node on its right, and edge 2k + 1 to the one below.
typedef struct {
  const double *values;
  int64_t rows, columns;
  double level;
  int64_t *next;  // the edge that a line reaches from each edge, plus 1; 0 where there is none
  bool *entered;
} Grid;

// Going clockwise round a cell, a line runs from an edge where the values rise through the level to one where they
// fall. The neighbour goes round a shared edge the other way, so the pieces join head to tail.
static int link_cell(const Grid *grid, int64_t node) {
  int64_t below = node + grid->columns, edges[4] = {2 * node, 2 * node + 3, 2 * below, 2 * node + 1};
  double corners[4] = {grid->values[node], grid->values[node + 1], grid->values[below + 1], grid->values[below]};
  double middle = corners[0] / 4 + corners[1] / 4 + corners[2] / 4 + corners[3] / 4;
  int links = 0, turn = middle >= grid->level ? 3 : 1;  // in a saddle, the middle joins the corners that are like it
  for (int from = 0; from < 4 && isfinite(middle); from++) {
    if (corners[from] >= grid->level || corners[(from + 1) % 4] < grid->level) continue;
    int to = (from + turn) % 4;
    while (corners[to] < grid->level || corners[(to + 1) % 4] >= grid->level) to = (to + turn) % 4;
    grid->next[edges[from]] = edges[to] + 1;
    grid->entered[edges[to]] = true;
    links++;
  }
  return links;
}

static void follow(const Grid *grid, int64_t edge, Polyline *line) {
  while (edge >= 0) {
    int64_t node = edge / 2, down = edge % 2, row = node / grid->columns, next = grid->next[edge] - 1;
    double here = grid->values[node], there = grid->values[node + (down ? grid->columns : 1)];
    double *point = line->at[line->count++];
    point[0] = (double)(node % grid->columns);
    point[1] = (double)row;
    point[down] += (grid->level - here) / (there - here);
    grid->next[edge] = 0;
    edge = next;
  }
  memcpy(line->at[line->count++], (double[]){NAN, NAN}, sizeof *line->at);
}

Tensor *polyline_contour(Tensor *values, double level) {
  values = kernel_dense(values, F64);
  if (!values) return NULL;
  if (values->shape.rank != 2) return FAIL_NULL("expected {rows, columns}, got shape %s", SHAPE_TEXT(values->shape));
  if (!isfinite(level)) return FAIL_NULL("a contour's level must be finite");
  int64_t edges = 2 * tensor_count(values), links = 0;
  Grid grid = {values->data, values->shape.at[0], values->shape.at[1], level};
  grid.next = scratch_zeros(edges + 1, sizeof *grid.next);
  grid.entered = scratch_zeros(edges + 1, sizeof *grid.entered);
  if (!grid.next || !grid.entered) return NULL;
  for (int64_t row = 0; row + 1 < grid.rows && edges > 0; row++) {
    if (!keep_going()) return NULL;
    for (int64_t column = 0; column + 1 < grid.columns; column++)
      links += link_cell(&grid, row * grid.columns + column);
  }
  Polyline line = {scratch_alloc(3 * links + 1, sizeof *line.at), 0};
  if (!line.at) return NULL;
  for (int closed = 0; closed < 2; closed++)  // open lines first, so that each is followed from its start
    for (int64_t edge = 0; edge < edges; edge++)
      if (grid.next[edge] && (closed || !grid.entered[edge])) follow(&grid, edge, &line);
  Tensor *points = tensor_new(F64, SHAPE(line.count, 2));
  if (points && line.count > 0) memcpy(points->data, line.at, (size_t)line.count * sizeof *line.at);
  return points;
}
