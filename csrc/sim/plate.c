#include "sim/plate.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/scratch.h"

// Channels narrower than a pixel are resolved on this many samples a side.
enum { SAMPLES = 8, HALF = SAMPLES / 2, EXTRA_NODES = 2 };
static const double SMALLEST_DRAWN = 2.5;

// The first of `count` samples whose centre is at or past `position`, which counts samples from the middle.
static int64_t sample_from(double position, int64_t count) {
  return (int64_t)fmin(fmax(ceil(position + (double)count / 2 - 0.5), 0), (double)count);
}

void plate_paint(const Plate *plate, const Region *regions, int count, int samples, uint8_t *out) {
  int64_t rows = plate->rows * samples, columns = plate->columns * samples;
  double step = plate->pixel / samples;
  memset(out, 0, (size_t)(rows * columns));
  for (int number = 1; number < count; number++) {
    const Region *region = &regions[number];
    if (region->shape == NO_SHAPE) continue;
    int64_t end_row = sample_from((region->y + region->height / 2) / step, rows);
    for (int64_t row = sample_from((region->y - region->height / 2) / step, rows); row < end_row; row++) {
      double offset = 2 * (((double)row + 0.5 - (double)rows / 2) * step - region->y) / region->height;
      double reach = region->width / 2 * (region->shape == ELLIPSE ? sqrt(fmax(1 - offset * offset, 0)) : 1);
      int64_t first = sample_from((region->x - reach) / step, columns),
              end = sample_from((region->x + reach) / step, columns);
      if (end > first) memset(out + row * columns + first, number, (size_t)(end - first));
    }
  }
}

typedef struct {
  const Plate *plate;
  const Region *regions;
  const float *scatter;
  const uint8_t *samples;
  Network network;
} Builder;

// A pixel-sized square of samples.
typedef struct {
  const uint8_t *corner;
  int64_t stride;
  bool uniform;
} Box;

static Box box_at(const Builder *builder, int64_t row, int64_t column, int down, int across) {
  int64_t stride = builder->plate->columns * SAMPLES;
  Box box = {builder->samples + (row * SAMPLES + down) * stride + column * SAMPLES + across, stride, true};
  uint8_t same[SAMPLES];
  memset(same, *box.corner, SAMPLES);
  for (int i = 0; i < SAMPLES; i++) box.uniform &= memcmp(box.corner + i * stride, same, SAMPLES) == 0;
  return box;
}

// Samples are in series along the flow, and in parallel across it.
static double box_permeability(const Builder *builder, Box box, bool along_x) {
  int64_t along = along_x ? 1 : box.stride, across = along_x ? box.stride : 1, count = box.uniform ? 1 : SAMPLES;
  double sum = 0;
  for (int64_t line = 0; line < count; line++) {
    double resistance = 0;
    for (int64_t i = 0; i < count; i++) {
      const Region *region = &builder->regions[box.corner[line * across + i * along]];
      resistance += 1 / (along_x ? region->kxx : region->kyy);
    }
    sum += 1 / resistance;
  }
  return sum;
}

// Where fabrics meet, the weakest cross term keeps the links beside it from turning negative.
static double box_cross_term(const Builder *builder, Box box) {
  double weakest = builder->regions[*box.corner].kxy;
  for (int64_t i = 0; !box.uniform && i < (int64_t)SAMPLES * SAMPLES; i++) {
    double kxy = builder->regions[box.corner[i / SAMPLES * box.stride + i % SAMPLES]].kxy;
    if (fabs(kxy) < fabs(weakest)) weakest = kxy;
  }
  return weakest;
}

static void add_link(Builder *builder, int64_t a, int64_t b, double permeability) {
  double factor = builder->scatter ? sqrt((double)builder->scatter[a] * builder->scatter[b]) : 1;
  builder->network.links[builder->network.link_count++] = (Link){(int32_t)a, (int32_t)b, factor * permeability};
}

static void add_pixel(Builder *builder, int64_t row, int64_t column) {
  const Plate *plate = builder->plate;
  int64_t node = row * plate->columns + column, below = node + plate->columns;
  bool has_right = column + 1 < plate->columns, has_below = row + 1 < plate->rows;
  Box own = box_at(builder, row, column, 0, 0);
  int64_t count = own.uniform ? 1 : SAMPLES * SAMPLES;
  double porosity = 0;
  for (int64_t i = 0; i < count; i++)
    porosity += builder->regions[own.corner[i / SAMPLES * own.stride + i % SAMPLES]].porosity;
  builder->network.volume[node] = porosity / (double)count * plate->pixel * plate->pixel;

  if (has_right)
    add_link(builder, node, node + 1, box_permeability(builder, box_at(builder, row, column, 0, HALF), true));
  if (has_below)
    add_link(builder, node, below, box_permeability(builder, box_at(builder, row, column, HALF, 0), false));
  double kxy = has_right && has_below ? box_cross_term(builder, box_at(builder, row, column, HALF, HALF)) : 0;
  if (kxy == 0) return;
  // The cell is split along the diagonal that the fabric leans towards, as two linear triangles.
  add_link(builder, kxy > 0 ? node : node + 1, kxy > 0 ? below + 1 : below, fabs(kxy));
  const int64_t ring[] = {node, node + 1, below + 1, below, node};
  for (int i = 0; i < 4; i++) add_link(builder, ring[i], ring[i + 1], -fabs(kxy) / 2);
}

// A pixel's centre, in pixels from the inlet's.
static void from_inlet(const Plate *plate, int64_t node, double *x, double *y) {
  int64_t row = node / plate->columns, column = node % plate->columns;
  *x = (double)column + 0.5 - (double)plate->columns / 2 - plate->inlet_x / plate->pixel;
  *y = (double)row + 0.5 - (double)plate->rows / 2 - plate->inlet_y / plate->pixel;
}

static double share_outside(double x, double y, double radius) {
  int outside = 0;
  for (int down = 0; down < SAMPLES; down++)
    for (int across = 0; across < SAMPLES; across++)
      outside += hypot(x + (across + 0.5) / SAMPLES - 0.5, y + (down + 0.5) / SAMPLES - 0.5) > radius;
  return (double)outside / (SAMPLES * SAMPLES);
}

// In pixels. A smaller inlet is drawn at this size, and the ring between the two is taken as exact radial flow.
static double drawn_radius(const Plate *plate) { return fmax(plate->inlet_radius / plate->pixel, SMALLEST_DRAWN); }

static double mean_permeability(const Region *region) {
  return sqrt(region->kxx * region->kyy - region->kxy * region->kxy);
}

// The exposure that fills the ring out to a pixel, or all of it for pixels beyond.
static double ring_exposure(const Plate *plate, const Region *base, int64_t node) {
  double x, y, inner = plate->inlet_radius;
  from_inlet(plate, node, &x, &y);
  double outer = fmax(plate->pixel * fmin(sqrt(x * x + y * y), drawn_radius(plate)), inner);
  return base->porosity * (outer * outer * (2 * log(outer / inner) - 1) + inner * inner) /
         (4 * mean_permeability(base));
}

// Shortens each link out of the inlet to the part outside the true circle, which removes the staircase.
static void connect_circle(Builder *builder) {
  const Plate *plate = builder->plate;
  Network *network = &builder->network;
  double true_radius = plate->inlet_radius / plate->pixel, radius = drawn_radius(plate), x, y;
  for (int64_t node = 0; node < plate->rows * plate->columns; node++) {
    from_inlet(plate, node, &x, &y);
    if (x * x + y * y <= radius * radius) network->gate[node] = 0;
    if (x * x + y * y < (radius + 1) * (radius + 1)) network->volume[node] *= share_outside(x, y, radius);
  }
  for (Link *link = network->links; link < network->links + network->link_count; link++) {
    if (network->gate[link->a] == network->gate[link->b]) continue;
    double dx, dy;
    from_inlet(plate, network->gate[link->a] < 0 ? link->a : link->b, &x, &y);
    from_inlet(plate, network->gate[link->a] < 0 ? link->b : link->a, &dx, &dy);
    dx -= x;
    dy -= y;
    double square = dx * dx + dy * dy, towards = -(x * dx + y * dy);
    double outside = (towards - sqrt(fmax(towards * towards - square * (x * x + y * y - radius * radius), 0))) / square;
    link->conductance /= fmax(outside, 0.01);
  }
  if (radius == true_radius) return;
  // The drawn circle becomes one node without volume, which the gate feeds through the ring's resistance.
  int32_t circle = (int32_t)network->node_count++, gate = (int32_t)network->node_count++;
  network->gate[circle] = -1;
  network->gate[gate] = 0;
  for (Link *link = network->links; link < network->links + network->link_count; link++)
    if (network->gate[link->a] != network->gate[link->b]) *(network->gate[link->a] < 0 ? &link->b : &link->a) = circle;
  network->links[network->link_count++] =
      (Link){gate, circle, 2 * M_PI * mean_permeability(builder->regions) / log(radius / true_radius)};
}

// The gate is one more node, half a pixel from the pixels along the edge.
static void connect_edge(Builder *builder) {
  const Plate *plate = builder->plate;
  Network *network = &builder->network;
  bool along_x = plate->inlet == LEFT_EDGE || plate->inlet == RIGHT_EDGE;
  int32_t gate = (int32_t)network->node_count++;
  network->gate[gate] = 0;
  for (int64_t i = 0; i < (along_x ? plate->rows : plate->columns); i++) {
    int64_t row = along_x ? i : plate->inlet == TOP_EDGE ? 0 : plate->rows - 1;
    int64_t column = !along_x                    ? i
                     : plate->inlet == LEFT_EDGE ? 0
                                                 : plate->columns - 1,
            node = row * plate->columns + column;
    add_link(builder, node, node, 2 * box_permeability(builder, box_at(builder, row, column, 0, 0), along_x));
    network->links[network->link_count - 1].b = gate;
  }
}

bool plate_fill(const Plate *plate, const Region *regions, int count, const float *scatter, float *exposure) {
  int64_t pixels = plate->rows * plate->columns;
  bool tilted = false;
  for (int i = 0; i < count; i++) tilted |= regions[i].kxy != 0;
  uint8_t *samples = scratch_alloc(pixels, (size_t)SAMPLES * SAMPLES);
  Builder builder = {
      plate,
      regions,
      scatter,
      samples,
      {pixels, 0, scratch_alloc((tilted ? 8 : 3) * pixels, sizeof(Link)),
       scratch_zeros(pixels + EXTRA_NODES, sizeof(double)), scratch_alloc(pixels + EXTRA_NODES, sizeof(int32_t))}};
  double *times = scratch_alloc(2 * (pixels + EXTRA_NODES), sizeof(double));
  if (!samples || !builder.network.links || !builder.network.volume || !builder.network.gate || !times) return false;

  plate_paint(plate, regions, count, SAMPLES, samples);
  for (int64_t node = 0; node < pixels; node++) {
    builder.network.gate[node] = -1;
    add_pixel(&builder, node / plate->columns, node % plate->columns);
  }
  (plate->inlet == CIRCULAR_INLET ? connect_circle : connect_edge)(&builder);

  const double zero = 0, one = 1;
  Curve unit = {1, &zero, &one};
  FillProblem problem = {
      builder.network,       .viscosity = unit, .stop_share = plate->stop_share,
      .stop_time = INFINITY, .gate_count = 1,   .gates = &(Gate){unit, .switch_count = 1, .switches = &zero}};
  FillResult result = {.full_time = times, .half_time = times + pixels + EXTRA_NODES, .peak_pressure = &(double){0}};
  if (!fill_network(&problem, &result)) return false;
  bool has_ring = plate->inlet == CIRCULAR_INLET && plate->inlet_radius < SMALLEST_DRAWN * plate->pixel;
  for (int64_t node = 0; node < pixels; node++)
    exposure[node] = (float)(result.half_time[node] + (has_ring ? ring_exposure(plate, regions, node) : 0));
  return true;
}
