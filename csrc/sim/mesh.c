#include "sim/mesh.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/scratch.h"
#include "sim/fill_history.h"

enum { MOST_FLIP_ROUNDS = 64 };
static const double SQUARE_ON = 0.9999;  // the cosine beyond which a direction has no usable projection

typedef struct {
  double x, y, z;
} Vec;

static Vec minus(Vec a, Vec b) { return (Vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static Vec mix(double s, Vec a, double t, Vec b) {
  return (Vec){s * a.x + t * b.x, s * a.y + t * b.y, s * a.z + t * b.z};
}
static double dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vec cross(Vec a, Vec b) { return (Vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
static double length(Vec a) { return sqrt(dot(a, a)); }
static Vec unit(Vec a) { return mix(1 / length(a), a, 0, a); }
static Vec vec_of(const double *xyz) { return (Vec){xyz[0], xyz[1], xyz[2]}; }

typedef struct {
  int32_t node[3];
  const double *properties;
  Vec major, minor;  // the directions of K1 and K2
} Triangle;

// Side i lies opposite corner i.
typedef struct {
  Vec side[3], normal;  // the normal is as long as twice the area
  double area, longest;
} Outline;

static Outline outline_of(const Mesh *mesh, const int32_t *node) {
  Outline outline = {0};
  for (int i = 0; i < 3; i++) {
    outline.side[i] = minus(vec_of(mesh->points[node[(i + 2) % 3]]), vec_of(mesh->points[node[(i + 1) % 3]]));
    outline.longest = fmax(outline.longest, length(outline.side[i]));
  }
  outline.normal = cross(outline.side[0], outline.side[1]);
  outline.area = length(outline.normal) / 2;
  return outline;
}

static bool has_area(const Outline *outline) { return outline->area > 1e-12 * outline->longest * outline->longest; }

// The two sides that meet at a corner, along the directions of K1 and K2.
typedef struct {
  double a1, a2, b1, b2;
} Legs;

static Legs legs_at(const Triangle *triangle, const Outline *outline, int corner) {
  Vec a = outline->side[(corner + 1) % 3], b = outline->side[(corner + 2) % 3];
  return (Legs){dot(a, triangle->major), dot(a, triangle->minor), dot(b, triangle->major), dot(b, triangle->minor)};
}

// The triangle's share of the conductance along the side opposite `corner`. It is negative where that corner is
// obtuse, as the flow measures angles.
static double side_conductance(const Triangle *triangle, const Outline *outline, int corner) {
  const double *p = triangle->properties;
  Legs legs = legs_at(triangle, outline, corner);
  double a1 = legs.a1, a2 = legs.a2, b1 = legs.b1, b2 = legs.b2, product = p[K2] * a1 * b1 + p[K1] * a2 * b2;
  bool is_right_angle =
      product * product < 1e-22 * (p[K2] * a1 * a1 + p[K1] * a2 * a2) * (p[K2] * b1 * b1 + p[K1] * b2 * b2);
  return is_right_angle ? 0 : -p[THICKNESS] * product / (4 * outline->area);
}

static void side_slopes(const Triangle *triangle, const Outline *outline, int corner, double *slopes) {
  const double *p = triangle->properties;
  Legs legs = legs_at(triangle, outline, corner);
  double scale = -p[THICKNESS] / (4 * outline->area);
  // Rounding must not make a side look as if it could conduct, as that would widen the adjoint's front.
  bool is_shut = fabs(legs.a1 * legs.b1) + fabs(legs.a2 * legs.b2) < 1e-11 * outline->area &&
                 side_conductance(triangle, outline, corner) == 0;
  slopes[K1] = is_shut ? 0 : scale * legs.a2 * legs.b2;
  slopes[K2] = is_shut ? 0 : scale * legs.a1 * legs.b1;
  slopes[ANGLE] = scale * (p[K2] - p[K1]) * (legs.a1 * legs.b2 + legs.a2 * legs.b1) * M_PI / 180;
}

static Triangle *read_triangles(const Mesh *mesh) {
  Triangle *triangles = scratch_alloc(mesh->triangle_count, sizeof *triangles);
  bool flat = true;
  for (int64_t node = 1; node < mesh->node_count; node++) flat &= mesh->points[node][2] == mesh->points[0][2];
  for (int64_t t = 0; triangles && t < mesh->triangle_count; t++) {
    Triangle *triangle = &triangles[t];
    for (int i = 0; i < 3; i++) {
      int64_t node = mesh->corners[t][i];
      if (node < 1 || node > mesh->node_count)
        return FAIL_NULL("triangle %lld names node %lld, but the mesh has %lld nodes", (long long)t + 1,
                         (long long)node, (long long)mesh->node_count);
      triangle->node[i] = (int32_t)node - 1;
    }
    Outline outline = outline_of(mesh, triangle->node);
    Vec place = vec_of(mesh->points[triangle->node[0]]), axis = vec_of(&mesh->properties[t][DIRECTION]);
    if (!has_area(&outline))
      return FAIL_NULL("triangle %lld (nodes %d, %d and %d) has no area; it is at (%g, %g, %g) m", (long long)t + 1,
                       triangle->node[0] + 1, triangle->node[1] + 1, triangle->node[2] + 1, place.x, place.y, place.z);
    // In a flat mesh, angles turn from x to y however a triangle is wound.
    Vec normal = flat ? (Vec){0, 0, 1} : unit(outline.normal);
    bool is_isotropic = mesh->properties[t][K1] == mesh->properties[t][K2];
    if (length(axis) == 0 || (is_isotropic && !(fabs(dot(unit(axis), normal)) < SQUARE_ON)))
      axis = fabs(normal.x) < SQUARE_ON ? (Vec){1, 0, 0} : (Vec){0, 1, 0};
    if (!(fabs(dot(unit(axis), normal)) < SQUARE_ON))
      return FAIL_NULL(
          "the fibre direction is perpendicular to triangle %lld at (%g, %g, %g) m; give it a zone with "
          "another direction",
          (long long)t + 1, place.x, place.y, place.z);
    Vec along = unit(mix(1, axis, -dot(axis, normal), normal)), across = cross(normal, along);
    double angle = mesh->properties[t][ANGLE] * M_PI / 180;
    triangle->properties = mesh->properties[t];
    triangle->major = mix(cos(angle), along, sin(angle), across);
    triangle->minor = mix(-sin(angle), along, cos(angle), across);
  }
  return triangles;
}

static bool same_fabric(const Triangle *a, const Triangle *b) {
  for (int i = 0; i < PROPERTY_COUNT; i++)
    if (a->properties[i] != b->properties[i]) return false;
  return fabs(dot(a->major, b->major)) > 1 - 1e-12 && fabs(dot(a->minor, b->minor)) > 1 - 1e-12;
}

// Swaps the side that two triangles share for the other diagonal, if its conductance is negative.
static bool flip_side(const Mesh *mesh, const int32_t *gate, Triangle *a, int a_corner, Triangle *b, int b_corner) {
  int32_t tip = a->node[a_corner], left = a->node[(a_corner + 1) % 3], right = a->node[(a_corner + 2) % 3];
  if (!same_fabric(a, b) || (gate[left] >= 0 && gate[right] >= 0)) return false;
  Outline old_a = outline_of(mesh, a->node), old_b = outline_of(mesh, b->node);
  double from_a = side_conductance(a, &old_a, a_corner), from_b = side_conductance(b, &old_b, b_corner);
  if (from_a + from_b >= -1e-6 * fabs(from_a)) return false;
  int32_t first[3] = {tip, left, b->node[b_corner]}, second[3] = {tip, b->node[b_corner], right};
  Outline new_a = outline_of(mesh, first), new_b = outline_of(mesh, second);
  if (!has_area(&new_a) || !has_area(&new_b) || dot(new_a.normal, old_a.normal) < 0 ||
      dot(new_b.normal, old_a.normal) < 0)
    return false;
  memcpy(a->node, first, sizeof first);
  memcpy(b->node, second, sizeof second);
  return true;
}

// A side is numbered 3 * triangle + opposite corner.
static int32_t end_of(const Triangle *triangles, int64_t side, bool higher) {
  int32_t a = triangles[side / 3].node[(side + 1) % 3], b = triangles[side / 3].node[(side + 2) % 3];
  return (a > b) == higher ? a : b;
}

// Flips sides that exactly two triangles share, each triangle at most once. Returns how many, or -1.
static int64_t flip_round(const Mesh *mesh, const int32_t *gate, Triangle *triangles) {
  int64_t side_count = 3 * mesh->triangle_count, flips = 0;
  int64_t *latest = scratch_zeros(mesh->node_count, sizeof(int64_t)),
          *earlier = scratch_alloc(side_count, sizeof(int64_t));
  bool *flipped = scratch_zeros(mesh->triangle_count, sizeof(bool));
  if (!latest || !earlier || !flipped) return -1;
  // Lists of the sides at each lower node, numbered from 1. Ends are noted now, since flips renumber them.
  int32_t *far_end = scratch_alloc(side_count, sizeof(int32_t));
  for (int64_t side = 0; far_end && side < side_count; side++) {
    earlier[side] = latest[end_of(triangles, side, false)];
    latest[end_of(triangles, side, false)] = side + 1;
    far_end[side] = end_of(triangles, side, true);
  }
  for (int64_t side = 0; far_end && side < side_count; side++) {
    if (flipped[side / 3]) continue;
    int64_t twin = side, sharing = 0;
    for (int64_t other = latest[end_of(triangles, side, false)] - 1; other >= 0; other = earlier[other] - 1) {
      if (other == side || far_end[other] != far_end[side]) continue;
      twin = other;
      sharing++;
    }
    if (sharing != 1 || twin < side || flipped[twin / 3]) continue;
    if (!flip_side(mesh, gate, &triangles[side / 3], (int)(side % 3), &triangles[twin / 3], (int)(twin % 3))) continue;
    flipped[side / 3] = flipped[twin / 3] = true;
    flips++;
  }
  return far_end ? flips : -1;
}

// A negative conductance draws resin back out of the front. Flipping to the Delaunay mesh of the flow's own metric
// removes them inside each fabric, and makes the result independent of how cells were split.
static bool flip_sides(const Mesh *mesh, const int32_t *gate, Triangle *triangles) {
  int64_t flips = 1;
  for (int round = 0; round < MOST_FLIP_ROUNDS && flips > 0; round++) {
    size_t mark = scratch_mark();
    flips = keep_going() ? flip_round(mesh, gate, triangles) : -1;
    scratch_release(mark);
  }
  return flips >= 0;
}

// The part of the triangle nearest to `corner` (Meyer's mixed area). On a grid it gives every node one cell, whichever
// way the cells are split.
static double corner_area(const Outline *outline, int corner) {
  double cosines[3], area = 0;
  for (int i = 0; i < 3; i++) cosines[i] = -dot(outline->side[(i + 1) % 3], outline->side[(i + 2) % 3]);
  for (int i = 0; i < 3; i++) {
    if (cosines[i] < 0) return outline->area / (i == corner ? 2 : 4);
    if (i != corner) area += dot(outline->side[i], outline->side[i]) * cosines[i] / (16 * outline->area);
  }
  return area;
}

// The square of the distance to the box around a triangle, which is quick to find.
static double box_gap(const Mesh *mesh, const Triangle *triangle, Vec place) {
  double square = 0, at[3] = {place.x, place.y, place.z};
  for (int axis = 0; axis < 3; axis++) {
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < 3; i++) {
      double offset = mesh->points[triangle->node[i]][axis] - at[axis];
      low = offset < low ? offset : low;
      high = offset > high ? offset : high;
    }
    square += low > 0 ? low * low : high < 0 ? high * high : 0;
  }
  return square;
}

static bool place_sensor(const Mesh *mesh, const Triangle *triangles, Vec place, Sensor *sensor, int number) {
  double nearest = INFINITY, reach = 0;
  for (const Triangle *triangle = triangles; triangle < triangles + mesh->triangle_count && nearest > 1e-12 * reach;
       triangle++) {
    if (box_gap(mesh, triangle, place) >= nearest * nearest) continue;
    Outline outline = outline_of(mesh, triangle->node);
    Sensor here;
    double total = 0;
    for (int i = 0; i < 3; i++) {
      Vec from_side = minus(place, vec_of(mesh->points[triangle->node[(i + 1) % 3]]));
      here.node[i] = triangle->node[i];
      total += here.weight[i] = fmax(0, dot(cross(outline.side[i], from_side), outline.normal));
    }
    Vec miss = place;
    for (int i = 0; i < 3; i++) {
      here.weight[i] /= total;
      miss = mix(1, miss, -here.weight[i], vec_of(mesh->points[here.node[i]]));
    }
    if (!(length(miss) < nearest)) continue;
    nearest = length(miss);
    reach = outline.longest / 4;
    *sensor = here;
  }
  return nearest <= reach ||
         FAIL("sensor %d at (%g, %g, %g) is %.3g m off the mesh", number, place.x, place.y, place.z, nearest);
}

static int32_t root_of(int32_t *parent, int32_t node) {
  while (parent[node] != node) node = parent[node] = parent[parent[node]];
  return node;
}

// Joins the corners of each triangle, and the gates' nodes to one more node. Nodes in no triangle do not count.
static bool check_reach(const Mesh *mesh, const Triangle *triangles, const int32_t *gate) {
  int32_t source = (int32_t)mesh->node_count, *parent = scratch_alloc(source + 1, sizeof *parent), example = 0;
  if (!parent) return false;
  for (int32_t node = 0; node <= source; node++) parent[node] = node < source && gate[node] >= 0 ? source : node;
  for (const Triangle *triangle = triangles; triangle < triangles + mesh->triangle_count; triangle++) {
    int32_t root = root_of(parent, triangle->node[0]);
    for (int i = 1; i < 3; i++) parent[root_of(parent, triangle->node[i])] = root;
  }
  int64_t unreached = 0;
  for (int32_t node = source - 1; node >= 0; node--) {
    if (mesh->area[node] == 0 && gate[node] >= 0)
      return FAIL("node %d of inlet %d is in no triangle", node + 1, gate[node] + 1);
    if (mesh->area[node] == 0 || root_of(parent, node) == root_of(parent, source)) continue;
    unreached++;
    example = node;
  }
  const double *place = mesh->points[example];
  return unreached == 0 ||
         FAIL(
             "%lld nodes, such as node %d, are not connected to any inlet; that one is at (%g, %g, %g) m. Parts of a "
             "mesh that touch must share their nodes",
             (long long)unreached, example + 1, place[0], place[1], place[2]);
}

static Slopes slopes_of(const Triangle *triangle, const Outline *outline) {
  const double *p = triangle->properties;
  Slopes slopes = {.k1 = p[K1], .k2 = p[K2], .porosity = p[POROSITY], .thickness = p[THICKNESS]};
  for (int i = 0; i < 3; i++) {
    slopes.node[i] = triangle->node[i];
    slopes.area[i] = corner_area(outline, i);
    side_slopes(triangle, outline, i, slopes.conductance[i]);
  }
  return slopes;
}

bool mesh_network(const Mesh *mesh, Network *network, const double (*places)[3], Sensor *sensors, int sensor_count) {
  Triangle *triangles = read_triangles(mesh);
  if (!triangles || !flip_sides(mesh, network->gate, triangles)) return false;
  network->links = scratch_alloc(3 * mesh->triangle_count, sizeof(Link));
  network->volume = scratch_zeros(mesh->node_count, sizeof(double));
  if (!network->links || !network->volume) return false;
  for (const Triangle *triangle = triangles; triangle < triangles + mesh->triangle_count; triangle++) {
    Outline outline = outline_of(mesh, triangle->node);
    const int32_t *node = triangle->node;
    if (mesh->slopes) mesh->slopes[triangle - triangles] = slopes_of(triangle, &outline);
    for (int i = 0; i < 3; i++) {
      network->links[network->link_count++] =
          (Link){node[(i + 1) % 3], node[(i + 2) % 3], side_conductance(triangle, &outline, i)};
      double area = corner_area(&outline, i);
      mesh->area[node[i]] += area;
      network->volume[node[i]] += area * triangle->properties[THICKNESS] * triangle->properties[POROSITY];
    }
  }
  for (int s = 0; s < sensor_count; s++)
    if (!keep_going() || !place_sensor(mesh, triangles, vec_of(places[s]), &sensors[s], s + 1)) return false;
  return check_reach(mesh, triangles, network->gate);
}

static bool can_conduct(const double *slopes, bool with_angle) {
  return slopes[K1] != 0 || slopes[K2] != 0 || (with_angle && slopes[ANGLE] != 0);
}

bool mesh_adjoint(const FillHistory *history, const double *to_full_time, const double *to_half_time,
                  const double *to_sensor_pressure, bool with_angle, double (*to_properties)[PROPERTY_COUNT]) {
  const Slopes *first = history->slopes, *end = first + history->triangle_count;
  Link *links = scratch_alloc(3 * history->triangle_count, sizeof(Link));
  FillGradients gradients = {to_full_time, to_half_time, to_sensor_pressure,
                             scratch_zeros(3 * history->triangle_count, sizeof(double)),
                             scratch_zeros(history->node_count, sizeof(double))};
  if (!links || !gradients.conductance || !gradients.volume) return false;
  int64_t count = 0;
  for (const Slopes *slopes = first; slopes < end; slopes++)
    for (int i = 0; i < 3; i++)
      if (can_conduct(slopes->conductance[i], with_angle))
        links[count++] = (Link){slopes->node[(i + 1) % 3], slopes->node[(i + 2) % 3]};
  if (!fill_adjoint(history, links, count, &gradients)) return false;

  const double *to_link = gradients.conductance;
  for (const Slopes *slopes = first; slopes < end; slopes++) {
    double *to = to_properties[slopes - first], to_pores = 0;
    for (int i = 0; i < 3; i++) {
      double to_side = can_conduct(slopes->conductance[i], with_angle) ? *to_link++ : 0;
      for (int p = K1; p <= (with_angle ? ANGLE : K2); p++) to[p] += to_side * slopes->conductance[i][p];
      to_pores += gradients.volume[slopes->node[i]] * slopes->area[i];
    }
    to[POROSITY] = to_pores * slopes->thickness;
    to[THICKNESS] = to_pores * slopes->porosity + (to[K1] * slopes->k1 + to[K2] * slopes->k2) / slopes->thickness;
  }
  return true;
}
