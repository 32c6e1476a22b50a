// The time loop. It steps explicitly in the plane, and can leave each span's first state on a tape for the adjoint.
#include "sim/heat.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "sim/heat_sweep.h"

typedef struct {
  Sweep sweep;
  HeatResult *result;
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

static void start_rows(const void *context, int64_t begin, int64_t end) {
  const Sweep *sweep = context;
  const HeatProblem *problem = sweep->problem;
  for (int64_t row = begin; row < end; row++) {
    for (int64_t node = 0; node < problem->nodes; node++) {
      double *line = line_of(sweep, sweep->now, row, node);
      const Field *start = start_of(sweep, node);
      for (int64_t x = 0; x < problem->columns; x++)
        line[x] = value_at(start, row * problem->columns + x) + problem->profile[node];
      for (int64_t x = problem->columns; x < sweep->pitch; x++) line[x] = line[x - 1];
    }
    size_t bytes = (size_t)(problem->nodes * sweep->pitch) * sizeof(double);
    memset(line_of(sweep, sweep->inflow, row, 0), 0, bytes);
    for (int64_t i = 0; i < problem->nodes * WIDEST_VECTOR; i++) {
      sweep->tallies[row].lowest[i] = INFINITY;
      sweep->tallies[row].highest[i] = -INFINITY;
    }
  }
}

static bool start_sweep(Sweep *sweep, const HeatProblem *problem, double *tape) {
  *sweep = sweep_of(problem);
  int64_t frame = frame_size(sweep), tally = problem->nodes * WIDEST_VECTOR;
  sweep->capacity = pieces_of(problem, problem->capacity, problem->nodes);
  sweep->lateral = pieces_of(problem, problem->lateral, problem->nodes);
  sweep->conductance = pieces_of(problem, problem->conductance, problem->elements);
  sweep->now = open_frame(sweep, tape ? tape : scratch_alloc(frame, sizeof(double)));
  sweep->next = open_frame(sweep, tape ? tape + frame : scratch_alloc(frame, sizeof(double)));
  sweep->inflow = scratch_alloc(state_size(sweep), sizeof(double));
  sweep->step_sizes = scratch_zeros(problem->rows * sweep->pitch, sizeof(double));
  sweep->tallies = scratch_alloc(problem->rows, sizeof(RowTally));
  double *extremes = scratch_alloc(2 * problem->rows * tally, sizeof(double));
  if (!(sweep->capacity && sweep->lateral && sweep->conductance && sweep->now && sweep->next && sweep->inflow &&
        sweep->step_sizes && sweep->tallies && extremes))
    return false;
  for (int64_t row = 0; row < problem->rows; row++, extremes += 2 * tally)
    sweep->tallies[row] = (RowTally){.lowest = extremes, .highest = extremes + tally};
  parallel_for(problem->rows, problem->nodes * sweep->pitch, start_rows, sweep);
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
  const Span *span = &sweep->span;
  int64_t begin = job * sweep->rows_per_job, end = min_i64(begin + sweep->rows_per_job, sweep->problem->rows);
  if (span->length > 0 && !SIMD_PICK(heat_kernels_f64)->advance_rows(sweep, begin, end)) return false;
  for (int64_t output = span->first_output; output < span->end_output; output++)
    for (int64_t row = begin; row < end; row++)
      record_row(run, span->length > 0 ? sweep->next : sweep->now, output, row);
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

static bool run_span(void *context, const Span *span) {
  Run *run = context;
  Sweep *sweep = &run->sweep;
  sweep->span = *span;
  if (run->result->tape && span->length > 0) {
    sweep->next = open_frame(sweep, sweep->now - WIDEST_VECTOR + frame_size(sweep));
    memcpy(sweep->now + step_sizes_offset(sweep), sweep->step_sizes,
           (size_t)(sweep->problem->rows * sweep->pitch) * sizeof(double));
  }
  if (!parallel_jobs(ceil_div(sweep->problem->rows, sweep->rows_per_job), run_job, run)) return false;
  if (span->length > 0) {
    double *advanced = sweep->next;
    sweep->next = sweep->now;
    sweep->now = advanced;
  }
  for (int64_t output = span->first_output; output < span->end_output; output++) record_totals(run, output);
  return true;
}

bool heat_simulate(const HeatProblem *problem, HeatResult *result) {
  Run run = {.result = result};
  if (!check_heat_work(problem) || !start_sweep(&run.sweep, problem, result->tape) ||
      !each_span(problem, run_span, &run))
    return false;
  record_extremes(&run.sweep, result->extremes);
  for (int64_t row = 0; row < problem->rows; row++)
    result->steps += cell_share(row, problem->rows) * run.sweep.tallies[row].steps;
  return true;
}
