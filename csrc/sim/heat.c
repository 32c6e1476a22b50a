// The time loop. It steps explicitly in the plane, and ends a step at every output time and wherever a boundary value
// has changed enough, so that the columns' error control cannot step over an event.
#include "sim/heat.h"

#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/threads.h"
#include "sim/heat_sweep.h"

// Spans, times the lateral rate. They are short after a change at a face, which may make a new sharp edge.
static const double STABLE_SPAN = 1.1, FIRST_SPAN = 0.2, SPAN_GROWTH = 0.6;
// Extrapolating a share s of the trend is stable up to 2 / (1 + s). What is left out errs less than the grid does.
static const double TREND_LIMIT = 1.7;
// The share of its range that a function of time may travel in one span.
static const double CHANGE_PER_SPAN = 0.2;
static const double MOST_SPANS = 1e7, MOST_NODE_SPANS = 1e11;
enum { VALUES_PER_JOB = 8192 };

typedef struct {
  Sweep sweep;
  HeatResult *result;
  int64_t rows_per_job;
  int64_t first_output, end_output;  // those due at the end of this span
} Run;

static const Piece *pieces_of(const HeatProblem *problem, const double *values, int64_t rows) {
  int64_t count = problem->knot_count;
  Piece *pieces = scratch_alloc(rows * count, sizeof *pieces);
  for (int64_t row = 0; pieces && row < rows; row++) {
    double integral = 0;
    for (int64_t knot = 0, i = row * count; knot < count; knot++, i++) {
      pieces[i] = (Piece){integral, values[i], 0};
      if (knot + 1 == count) break;
      double width = problem->knots[knot + 1] - problem->knots[knot];
      pieces[i].slope = (values[i + 1] - values[i]) / width;
      integral += width * (values[i] + values[i + 1]) / 2;
    }
  }
  return pieces;
}

static double *line_of(const Sweep *sweep, double *state, int64_t row, int64_t node) {
  return state + (row * sweep->problem->nodes + node) * sweep->pitch;
}

static void start_rows(const void *context, int64_t begin, int64_t end) {
  const Sweep *sweep = context;
  const HeatProblem *problem = sweep->problem;
  for (int64_t row = begin; row < end; row++) {
    const double *image = problem->image + row * problem->columns;
    for (int64_t node = 0; node < problem->nodes; node++) {
      double *line = line_of(sweep, sweep->now, row, node);
      int side = node < sweep->sheet_face[BOTTOM] ? BOTTOM : node > sweep->sheet_face[TOP] ? TOP : SIDES;
      for (int64_t x = 0; x < problem->columns; x++)
        line[x] = side == SIDES ? image[x] + problem->profile[node] : problem->moulds[side].temperature;
      for (int64_t x = problem->columns; x < sweep->pitch; x++) line[x] = line[x - 1];
    }
    size_t bytes = (size_t)(problem->nodes * sweep->pitch) * sizeof(double);
    memset(line_of(sweep, sweep->next, row, 0), 0, bytes);
    memset(line_of(sweep, sweep->inflow, row, 0), 0, bytes);
    for (int64_t i = 0; i < problem->nodes * WIDEST_VECTOR; i++) {
      sweep->tallies[row].lowest[i] = INFINITY;
      sweep->tallies[row].highest[i] = -INFINITY;
    }
  }
}

static double *guarded_state(int64_t count) {
  double *block = scratch_alloc(count + 2 * (int64_t)WIDEST_VECTOR, sizeof(double));
  if (!block) return NULL;
  block[WIDEST_VECTOR - 1] = block[WIDEST_VECTOR + count] = 0;
  return block + WIDEST_VECTOR;
}

static bool start_sweep(Sweep *sweep, const HeatProblem *problem) {
  int64_t pitch = ceil_div(problem->columns, WIDEST_VECTOR) * WIDEST_VECTOR;
  int64_t count = problem->rows * problem->nodes * pitch, tally = problem->nodes * WIDEST_VECTOR;
  int64_t below = problem->moulds[BOTTOM].elements, above = problem->moulds[TOP].elements;
  *sweep = (Sweep){
      problem,
      pieces_of(problem, problem->capacity, problem->nodes),
      pieces_of(problem, problem->lateral, problem->nodes),
      pieces_of(problem, problem->conductance, problem->elements),
      pitch,
      {below * ELEMENT_ORDER + (below > 0), problem->nodes - 1 - above * ELEMENT_ORDER - (above > 0)},
      .now = guarded_state(count),
      .next = guarded_state(count),
      .inflow = scratch_alloc(count, sizeof(double)),
      .step_sizes = scratch_alloc(problem->rows * pitch, sizeof(double)),
      .tallies = scratch_alloc(problem->rows, sizeof(RowTally)),
  };
  double *extremes = scratch_alloc(2 * problem->rows * tally, sizeof(double));
  if (!(sweep->capacity && sweep->lateral && sweep->conductance && sweep->now && sweep->next && sweep->inflow &&
        sweep->step_sizes && sweep->tallies && extremes))
    return false;
  for (int64_t row = 0; row < problem->rows; row++, extremes += 2 * tally)
    sweep->tallies[row] = (RowTally){.lowest = extremes, .highest = extremes + tally};
  parallel_for(problem->rows, problem->nodes * pitch, start_rows, sweep);
  return true;
}

static void record_row(const Run *run, double *state, int64_t output, int64_t row) {
  const HeatProblem *problem = run->sweep.problem;
  const Tensor *out = run->result->temperature;
  int64_t pitch = run->sweep.pitch, columns = problem->columns;
  for (int64_t height = 0; height < problem->height_count; height++) {
    const double *line = line_of(&run->sweep, state, row, problem->height_nodes[height]);
    double weights[ELEMENT_NODES];
    memcpy(weights, problem->height_weights + height * ELEMENT_NODES, sizeof weights);
    void *to = tensor_at(out, ((output * problem->height_count + height) * problem->rows + row) * columns);
    for (int64_t x = 0; x < columns; x++) {
      double value = 0;
      for (int i = 0; i < ELEMENT_NODES; i++) value += weights[i] * line[i * pitch + x];
      if (out->dtype == F32)
        ((float *)to)[x] = (float)value;
      else
        ((double *)to)[x] = value;
    }
  }
}

static bool run_job(const void *context, int64_t job) {
  const Run *run = context;
  const Sweep *sweep = &run->sweep;
  int64_t begin = job * run->rows_per_job, end = min_i64(begin + run->rows_per_job, sweep->problem->rows);
  if (sweep->span > 0 && !SIMD_PICK(heat_kernels_f64)->advance_rows(sweep, begin, end)) return false;
  for (int64_t output = run->first_output; output < run->end_output; output++)
    for (int64_t row = begin; row < end; row++)
      record_row(run, sweep->span > 0 ? sweep->next : sweep->now, output, row);
  return true;
}

// Sums run in the order of the rows, whichever threads advanced them.
static void record_totals(const Run *run, int64_t output) {
  const Sweep *sweep = &run->sweep;
  const HeatProblem *problem = sweep->problem;
  for (int64_t i = 0; i < problem->tap_count; i++) {
    const int64_t *tap = problem->taps + 3 * i;
    run->result->taps[output * problem->tap_count + i] = line_of(sweep, sweep->now, tap[0], tap[1])[tap[2]];
  }
  for (int side = 0; side < SIDES; side++) {
    double heat = 0;
    for (int64_t row = 0; row < problem->rows; row++)
      heat += cell_share(row, problem->rows) * sweep->tallies[row].heat[side];
    run->result->heat[output * SIDES + side] = heat;
  }
}

static void record_extremes(const Sweep *sweep, double *extremes) {
  for (int64_t node = 0; node < sweep->problem->nodes; node++) {
    double lowest = INFINITY, highest = -INFINITY;
    for (int64_t row = 0; row < sweep->problem->rows; row++) {
      for (int64_t i = node * WIDEST_VECTOR; i < (node + 1) * WIDEST_VECTOR; i++) {
        if (sweep->tallies[row].lowest[i] < lowest) lowest = sweep->tallies[row].lowest[i];
        if (sweep->tallies[row].highest[i] > highest) highest = sweep->tallies[row].highest[i];
      }
    }
    extremes[2 * node] = lowest;
    extremes[2 * node + 1] = highest;
  }
}

typedef struct {
  const Factor *factor;
  double allowed_change;
} Watch;

static Watch watch(const Factor *factor) {
  double lowest = INFINITY, highest = -INFINITY;
  for (int64_t i = 0; i < factor->count; i++) {
    lowest = fmin(lowest, factor->value[i]);
    highest = fmax(highest, factor->value[i]);
  }
  return (Watch){factor, CHANGE_PER_SPAN * (highest - lowest)};
}

// The last point up to which the factor changes little, and at least the next one; `end` if that comes first.
static double calm_until(const Watch *watched, double time, double end) {
  const Factor *factor = watched->factor;
  double change = 0;
  for (int64_t i = point_before(factor->at, factor->count, time); i + 1 < factor->count && factor->at[i] < end; i++) {
    change += fabs(factor->value[i + 1] - factor->value[i]);
    if (change > watched->allowed_change) return fmin(end, factor->at[factor->at[i] > time ? i : i + 1]);
  }
  return end;
}

// A jump at `from` counts, as the span before did not see it.
static bool has_moved(const Watch *watched, double from, double to) {
  double before = factor_at(watched->factor, nextafter(from, -INFINITY));
  return watched->factor->count > 0 && fabs(factor_at(watched->factor, to) - before) > watched->allowed_change / 2;
}

// Where to end the span from `time`, so that even spans reach `target`. Spans grow from the time `disturbed`.
static double stable_until(const Stage *stage, double time, double disturbed, double target) {
  if (stage->lateral_rate == 0) return target;
  double longest =
      fmin(STABLE_SPAN / stage->lateral_rate, FIRST_SPAN / stage->lateral_rate + SPAN_GROWTH * (time - disturbed));
  double spans = ceil((target - time) / longest);
  return spans > 1 ? time + (target - time) / spans : target;
}

static bool run_stage(Run *run, const Stage *stage, double *previous_span) {
  Sweep *sweep = &run->sweep;
  enum { WATCHES = SIDES * PARTS * FIELDS };
  Watch watches[WATCHES];
  for (int i = 0; i < WATCHES; i++)
    watches[i] = watch(&stage->faces[i % SIDES].parts[i / SIDES % PARTS].fields[i / SIDES / PARTS].by_time);
  sweep->stage = stage;
  sweep->time = 0;
  double disturbed = 0;
  for (int64_t done = 0; sweep->time < stage->duration || done < stage->time_count;) {
    double target = done < stage->time_count ? stage->times[done] : stage->duration;
    double end = stable_until(stage, sweep->time, disturbed, target);
    for (int i = 0; i < WATCHES; i++) end = calm_until(&watches[i], sweep->time, end);
    for (int i = 0; i < WATCHES; i++)
      if (has_moved(&watches[i], sweep->time, end)) disturbed = sweep->time;
    run->first_output = run->end_output;
    for (; done < stage->time_count && stage->times[done] <= end; done++) run->end_output++;
    sweep->span = end - sweep->time;
    // A much shorter span says little about the trend over this one.
    double share = fmin(1, TREND_LIMIT / (stage->lateral_rate * sweep->span) - 1);
    sweep->trend = *previous_span > 0 ? share / fmax(*previous_span, sweep->span / 3) : 0;
    if (!parallel_jobs(ceil_div(sweep->problem->rows, run->rows_per_job), run_job, run)) return false;
    if (sweep->span > 0) {
      double *advanced = sweep->next;
      sweep->next = sweep->now;
      sweep->now = advanced;
      *previous_span = sweep->span;
    }
    sweep->time = end;
    for (int64_t output = run->first_output; output < run->end_output; output++) record_totals(run, output);
  }
  return true;
}

static bool check_work(const HeatProblem *problem) {
  double spans = 0, nodes = (double)problem->rows * (double)problem->columns * (double)problem->nodes;
  for (int64_t i = 0; i < problem->stage_count; i++)
    spans += problem->stages[i].duration * problem->stages[i].lateral_rate / STABLE_SPAN;
  return (spans <= MOST_SPANS && spans * nodes <= MOST_NODE_SPANS) ||
         FAIL(
             "conduction in the plane needs %.3g steps on %.3g nodes, and the limits are %g steps and %g for their "
             "product; use fewer nodes in the plane or a shorter time",
             spans, nodes, MOST_SPANS, MOST_NODE_SPANS);
}

bool heat_simulate(const HeatProblem *problem, HeatResult *result) {
  Run run = {.result = result};
  if (!check_work(problem) || !start_sweep(&run.sweep, problem)) return false;
  run.rows_per_job = ceil_div(VALUES_PER_JOB, problem->nodes * run.sweep.pitch);
  double previous_span = 0;
  for (int64_t i = 0; i < problem->stage_count; i++) {
    if (run_stage(&run, &problem->stages[i], &previous_span)) continue;
    if (!keep_going()) return false;
    Error cause = *last_error();
    set_error(cause.status, "stage %lld: %.900s", (long long)i + 1, cause.message);
    return false;
  }
  record_extremes(&run.sweep, result->extremes);
  for (int64_t row = 0; row < problem->rows; row++)
    result->steps += cell_share(row, problem->rows) * run.sweep.tallies[row].steps;
  return true;
}
