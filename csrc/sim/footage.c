#include "sim/footage.h"

#include <math.h>

#include "base/interrupt.h"
#include "base/scratch.h"
#include "base/threads.h"

enum { MOST_SAMPLES = 8, COLOURS = 3 };

typedef struct {
  double x, y;
} Point;

static Point project(const Rectification *job, double u, double v) {
  const double *h = job->perspective.homography, *k = job->perspective.distortion;
  double middle_x = (double)job->size.columns / 2, middle_y = (double)job->size.rows / 2;
  double scale = 1 / (h[6] * u + h[7] * v + h[8]);
  double x = (h[0] * u + h[1] * v + h[2]) * scale - middle_x, y = (h[3] * u + h[4] * v + h[5]) * scale - middle_y;
  double square = (x * x + y * y) / (middle_x * middle_x + middle_y * middle_y);
  double stretch = 1 + square * (k[0] + square * k[1]);
  return (Point){middle_x + x * stretch, middle_y + y * stretch};
}

// A place between pixel centres. NaN becomes 0.
static double within(double place, int64_t size) {
  return place > (double)size - 0.5 ? (double)size - 1 : place > 0.5 ? place - 0.5 : 0;
}

static void add_sample(const Rectification *job, Point point, double *sums) {
  double x = within(point.x, job->size.columns), y = within(point.y, job->size.rows);
  int64_t left = (int64_t)x, top = (int64_t)y;
  double across = x - (double)left, down = y - (double)top;
  for (int corner = 0; corner < 4; corner++) {
    int64_t column = min_i64(left + corner % 2, job->size.columns - 1),
            row = min_i64(top + corner / 2, job->size.rows - 1);
    double weight = (corner % 2 ? across : 1 - across) * (corner / 2 ? down : 1 - down);
    for (int colour = 0; colour < COLOURS; colour++) {
      int64_t at = (row * job->size.columns + column) * job->channels + (job->channels < COLOURS ? 0 : colour);
      sums[colour] +=
          weight * (job->is_deep ? ((const uint16_t *)job->picture)[at] : ((const uint8_t *)job->picture)[at]);
    }
  }
}

// Enough samples along a cell's side to use every pixel under it; each sample spans two.
static int samples_towards(const Rectification *job, double u, double v) {
  Point from = project(job, 0.5, 0.5), to = project(job, 0.5 + u, 0.5 + v);
  return (int)fmin(fmax(ceil(hypot(to.x - from.x, to.y - from.y) / 2), 1), MOST_SAMPLES);
}

static void rectify_rows(const void *context, int64_t begin, int64_t end) {
  const Rectification *job = context;
  double width = 1 / (double)job->grid.columns, height = 1 / (double)job->grid.rows;
  int across = samples_towards(job, width, 0), down = samples_towards(job, 0, height);
  double scale = 1.0 / across / down / (job->is_deep ? UINT16_MAX : UINT8_MAX);
  for (int64_t row = begin; row < end; row++)
    for (int64_t column = 0; column < job->grid.columns; column++) {
      double sums[COLOURS] = {0};
      for (int i = 0; i < down; i++)
        for (int j = 0; j < across; j++)
          add_sample(
              job,
              project(job, ((double)column + (j + 0.5) / across) * width, ((double)row + (i + 0.5) / down) * height),
              sums);
      for (int colour = 0; colour < COLOURS; colour++)
        job->out[(row * job->grid.columns + column) * COLOURS + colour] = (float)(sums[colour] * scale);
    }
}

void footage_rectify(const Rectification *job) {
  parallel_for(job->grid.rows, 100 * job->grid.columns, rectify_rows, job);
}

bool footage_bridge(const float *values, Extent grid, float *out) {
  static const int STEPS[][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, 1}, {-1, -1}, {1, -1}, {-1, 1}};
  for (int64_t pixel = 0; pixel < grid.rows * grid.columns; pixel++) {
    if (pixel % grid.columns == 0 && !keep_going()) return false;
    out[pixel] = values[pixel];
    if (!isnan(values[pixel])) continue;
    double sum = 0, wet = 0, dry = 0;
    // Each pair of opposite directions is a linear interpolation, which counts less the wider its gap is.
    for (int pair = 0; pair < 8; pair += 2) {
      double found[2] = {NAN, NAN}, distance[2] = {0};
      for (int side = 0; side < 2; side++) {
        const int *step = STEPS[pair + side];
        int64_t x = pixel % grid.columns + step[0], y = pixel / grid.columns + step[1];
        for (; isnan(found[side]) && x >= 0 && x < grid.columns && y >= 0 && y < grid.rows;
             x += step[0], y += step[1]) {
          found[side] = values[y * grid.columns + x];
          distance[side] += pair < 4 ? 1 : M_SQRT2;
        }
      }
      bool is_one_sided = isnan(found[0]) || isnan(found[1]);
      for (int side = 0; side < 2; side++) {
        double gap = is_one_sided ? 8 * distance[side] : distance[0] + distance[1];
        double weight = (1 - distance[side] / gap) / (gap * gap * gap * gap);
        if (isinf(found[side])) dry += weight;
        if (!isfinite(found[side])) continue;
        wet += weight;
        sum += weight * found[side];
      }
    }
    out[pixel] = dry > wet ? INFINITY : (float)(sum / wet);
  }
  return true;
}

typedef struct {
  Point from, to;
} Segment;

// A front by marching squares. The segments of the cells below row r start at `row_start[r]`.
typedef struct {
  Segment *segments;
  int64_t *row_start;
} Front;

typedef struct {
  const Wetting *wetting;
  const float *guess;  // the clock of every pixel from an earlier pass, which carries fronts through hidden areas
} Tracing;

// The share of the way from pixel a to pixel b at which the frame's front lies, or NaN.
static double crossing(const Tracing *tracing, int64_t frame, int64_t a, int64_t b) {
  const Wetting *wetting = tracing->wetting;
  if (wetting->first[a] == 0 || wetting->first[b] == 0) {
    double level = wetting->clock[frame];
    if (!tracing->guess || (tracing->guess[a] <= level) == (tracing->guess[b] <= level)) return NAN;
    double share = (level - tracing->guess[a]) / (tracing->guess[b] - tracing->guess[a]);
    return isinf(tracing->guess[a]) || isinf(tracing->guess[b]) ? 0.5 : share;
  }
  bool is_wet = wetting->first[a] <= frame + 1;
  if (is_wet == (wetting->first[b] <= frame + 1)) return NAN;
  const float *wetness = wetting->wetness + frame * wetting->grid.rows * wetting->grid.columns;
  double behind = fmax(wetness[is_wet ? a : b] - 0.5, 1e-3), ahead = fmax(0.5 - wetness[is_wet ? b : a], 1e-3);
  return (is_wet ? behind : ahead) / (behind + ahead);
}

static void trace_front(const Tracing *tracing, int64_t frame, const Front *front) {
  static const int CORNERS[][2] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 0}};
  Extent grid = tracing->wetting->grid;
  int64_t count = 0;
  for (int64_t row = 0; row < grid.rows; row++) {
    front->row_start[row] = count;
    for (int64_t column = 0; row + 1 < grid.rows && column + 1 < grid.columns; column++) {
      Point points[4];
      int found = 0;
      for (int side = 0; side < 4; side++) {
        const int *a = CORNERS[side], *b = CORNERS[side + 1];
        double share = crossing(tracing, frame, (row + a[1]) * grid.columns + column + a[0],
                                (row + b[1]) * grid.columns + column + b[0]);
        if (isnan(share)) continue;
        points[found++] =
            (Point){(double)(column + a[0]) + share * (b[0] - a[0]), (double)(row + a[1]) + share * (b[1] - a[1])};
      }
      for (int i = 0; i < found; i += 2)
        front->segments[count++] = (Segment){points[i], points[i + 1 < found ? i + 1 : i]};
    }
  }
}

static double squared_distance(Segment segment, Point point) {
  double x = segment.to.x - segment.from.x, y = segment.to.y - segment.from.y;
  double off_x = point.x - segment.from.x, off_y = point.y - segment.from.y;
  double along = (off_x * x + off_y * y) / (x * x + y * y + 1e-12);
  along = along < 0 ? 0 : along > 1 ? 1 : along;
  return (off_x - along * x) * (off_x - along * x) + (off_y - along * y) * (off_y - along * y);
}

// Infinite if there is no front.
static double distance_to(const Front *front, Extent grid, int64_t column, int64_t row) {
  double least = INFINITY;
  for (int64_t reach = 0; reach < grid.rows && (double)(reach * reach) < least; reach++)
    for (int side = 0; side < 2; side++) {
      int64_t cells = side ? row + reach : row - 1 - reach;
      if (cells < 0 || cells + 1 >= grid.rows) continue;
      for (int64_t i = front->row_start[cells]; i < front->row_start[cells + 1]; i++) {
        double square = squared_distance(front->segments[i], (Point){(double)column, (double)row});
        least = square < least ? square : least;
      }
    }
  return sqrt(least);
}

// How far through the interval before `frame` the front passes a pixel. `fronts` are the last three, by frame modulo 3.
static double share_of_interval(const Wetting *wetting, const Front *fronts, int64_t frame, int64_t pixel) {
  Extent grid = wetting->grid;
  int64_t column = pixel % grid.columns, row = pixel / grid.columns;
  double behind = distance_to(&fronts[(frame - 1) % 3], grid, column, row);
  double ahead = distance_to(&fronts[frame % 3], grid, column, row), share = behind / (behind + ahead);
  int64_t to_edge = min_i64(min_i64(column, grid.columns - 1 - column), min_i64(row, grid.rows - 1 - row));
  if (frame >= 2 && (double)to_edge < ahead) {  // the next front may have left the plate, so keep the last speed
    const double *clock = wetting->clock + frame;
    double advance = (distance_to(&fronts[(frame - 2) % 3], grid, column, row) - behind) * (clock[0] - clock[-1]) /
                     (clock[-1] - clock[-2]);
    if (advance > 0) share = fmax(share, fmin(behind / advance, 1));
  }
  return share > 0 ? share : 0.5;  // without a front on one side, nothing is known
}

static bool interpolate(const Tracing *tracing, const Front *fronts, float *out) {
  const Wetting *wetting = tracing->wetting;
  int64_t pixels = wetting->grid.rows * wetting->grid.columns;
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    out[pixel] = wetting->first[pixel] == 0 ? NAN : wetting->first[pixel] == 1 ? (float)wetting->clock[0] : INFINITY;
  for (int64_t frame = 0; frame < wetting->frames; frame++) {
    trace_front(tracing, frame, &fronts[frame % 3]);
    for (int64_t pixel = 0; frame > 0 && pixel < pixels; pixel++) {
      if (wetting->first[pixel] != frame + 1) continue;
      if (!keep_going()) return false;
      const double *clock = wetting->clock + frame;
      out[pixel] = (float)(clock[-1] + (clock[0] - clock[-1]) * share_of_interval(wetting, fronts, frame, pixel));
    }
  }
  return true;
}

bool footage_arrival(const Wetting *wetting, float *out) {
  int64_t pixels = wetting->grid.rows * wetting->grid.columns;
  Front fronts[3];
  for (int i = 0; i < 3; i++) {
    fronts[i] = (Front){scratch_alloc(2 * pixels, sizeof(Segment)), scratch_alloc(wetting->grid.rows, sizeof(int64_t))};
    if (!fronts[i].segments || !fronts[i].row_start) return false;
  }
  float *guess = scratch_alloc(pixels, sizeof(float));
  return guess && interpolate(&(Tracing){wetting, NULL}, fronts, out) && footage_bridge(out, wetting->grid, guess) &&
         interpolate(&(Tracing){wetting, guess}, fronts, out);
}
