// The time loop, backwards over the tape that heat_simulate left.
#include <string.h>

#include "sim/heat_sweep.h"

typedef struct {
  Span *spans;  // NULL to count them only
  int64_t count, frames;
} SpanList;

static bool list_span(void *context, const Span *span) {
  SpanList *list = context;
  if (list->spans) list->spans[list->count] = *span;
  list->count++;
  list->frames += span->length > 0;
  return true;
}

static bool has_adjoint(const HeatProblem *problem) {
  bool constant = problem->knot_count == 1;
  for (const Stage *stage = problem->stages; stage < problem->stages + problem->stage_count; stage++)
    for (int i = 0; i < SIDES * PARTS; i++)
      constant &= stage->faces[i / PARTS].parts[i % PARTS].film_by_temperature.count == 0;
  return constant || FAIL("there is no gradient where properties or h depend on temperature, as with latent heat");
}

int64_t heat_tape_size(const HeatProblem *problem) {
  SpanList list = {0};
  Sweep sweep = sweep_of(problem);
  if (!has_adjoint(problem) || !check_heat_work(problem) || !each_span(problem, list_span, &list)) return -1;
  if (list.frames > 0 && (double)(list.frames + 1) * (double)frame_size(&sweep) < 1e18)
    return (list.frames + 1) * frame_size(&sweep);
  set_error(STATUS_INVALID, "a gradient cannot keep %lld steps", (long long)list.frames);
  return -1;
}

typedef struct {
  Reversal reversal;
  const HeatGradient *gradient;
  bool stepping;  // otherwise a job only takes in the gradients of the span's outputs
} Run;

// The share of the plane that a node's body fills in one cell.
static double area_of(const Sweep *sweep, int64_t row, int64_t node, int64_t x) {
  const HeatProblem *problem = sweep->problem;
  const Mould *mould = mould_of(sweep, node);
  return cell_share(row, problem->rows) * cell_share(x, problem->columns) *
         (mould ? value_at(&mould->coverage, row * problem->columns + x) : 1);
}

// The transpose of record_row. `seeds` has room for one row.
static void seed_row(const Run *run, int64_t output, int64_t row, double *seeds) {
  const Sweep *sweep = &run->reversal.sweep;
  const HeatProblem *problem = sweep->problem;
  const Tensor *given = run->gradient->temperature;
  int64_t columns = problem->columns;
  double per_area = 1 / (cell_share(row, problem->rows) * (columns > 1 ? 2 : 1) * cell_share(0, columns));
  for (int64_t height = 0; height < problem->height_count; height++) {
    const void *from = tensor_at(given, ((output * problem->height_count + height) * problem->rows + row) * columns);
    for (int64_t x = 0; x < columns; x++)
      seeds[x] = per_area * (given->dtype == F32 ? ((const float *)from)[x] : ((const double *)from)[x]);
    for (int end = 0; columns > 1 && end < 2; end++) seeds[end * (columns - 1)] *= 2;  // half cells
    for (int i = 0; i < ELEMENT_NODES; i++) {
      double weight = problem->height_weights[height * ELEMENT_NODES + i];
      double *line = line_of(sweep, run->reversal.adjoint, row, problem->height_nodes[height] + i);
      if (weight != 0)
        for (int64_t x = 0; x < columns; x++) line[x] += weight * seeds[x];
    }
  }
}

static void seed_taps(const Run *run, int64_t output) {
  const Sweep *sweep = &run->reversal.sweep;
  for (int64_t i = 0; i < sweep->problem->tap_count; i++) {
    const int64_t *tap = sweep->problem->taps + 3 * i;
    double area = area_of(sweep, tap[0], tap[1], tap[2]);
    if (area > 0)
      line_of(sweep, run->reversal.adjoint, tap[0], tap[1])[tap[2]] +=
          run->gradient->taps[output * sweep->problem->tap_count + i] / area;
  }
}

static bool reverse_job(const void *context, int64_t job) {
  const Run *run = context;
  const Sweep *sweep = &run->reversal.sweep;
  int64_t begin = job * sweep->rows_per_job, end = min_i64(begin + sweep->rows_per_job, sweep->problem->rows);
  double *seeds = scratch_alloc(sweep->problem->columns, sizeof *seeds);
  if (!seeds) return false;
  for (int64_t output = sweep->span.first_output; run->gradient->temperature && output < sweep->span.end_output;
       output++)
    for (int64_t row = begin; row < end; row++) seed_row(run, output, row, seeds);
  return !run->stepping || SIMD_PICK(heat_kernels_f64)->reverse_rows(&run->reversal, begin, end);
}

// `frame` holds the state at the start of the span.
static bool reverse_span(Run *run, const Span *span, int64_t frame, bool stepping) {
  Reversal *reversal = &run->reversal;
  Sweep *sweep = &reversal->sweep;
  run->stepping = stepping;
  sweep->span = *span;
  sweep->now = (double *)run->gradient->tape + frame * frame_size(sweep) + WIDEST_VECTOR;
  reversal->earlier = frame > 0 ? sweep->now - frame_size(sweep) : sweep->now;
  if (stepping)
    memcpy(sweep->step_sizes, sweep->now + step_sizes_offset(sweep),
           (size_t)(sweep->problem->rows * sweep->pitch) * sizeof(double));
  for (int64_t output = span->first_output; run->gradient->taps && output < span->end_output; output++)
    seed_taps(run, output);
  if (!parallel_jobs(ceil_div(sweep->problem->rows, sweep->rows_per_job), reverse_job, run)) return false;
  if (stepping) {
    double *written = reversal->inflow;
    reversal->inflow = reversal->later_inflow;
    reversal->later_inflow = written;
  }
  return true;
}

// The transpose of start_rows.
static void finish_rows(const void *context, int64_t begin, int64_t end) {
  const Reversal *reversal = context;
  const Sweep *sweep = &reversal->sweep;
  for (int64_t row = begin; row < end; row++) {
    for (int64_t node = 0; node < sweep->problem->nodes; node++) {
      double *gradient = start_of(sweep, node)->gradient, *line = line_of(sweep, reversal->adjoint, row, node);
      for (int64_t x = 0; gradient && x < sweep->problem->columns; x++)
        gradient[row * sweep->problem->columns + x] += area_of(sweep, row, node, x) * line[x];
    }
  }
}

static double *zero_state(const Sweep *sweep) {
  return open_frame(sweep, scratch_zeros(frame_size(sweep), sizeof(double)));
}

bool heat_reverse(const HeatProblem *problem, const HeatGradient *gradient) {
  SpanList list = {0};
  if (!each_span(problem, list_span, &list)) return false;
  list = (SpanList){.spans = scratch_alloc(list.count, sizeof(Span))};
  if (!list.spans || !each_span(problem, list_span, &list)) return false;

  Sweep sweep = sweep_of(problem);
  int64_t properties = gradient->properties ? property_count(problem) : 0;
  sweep.step_sizes = scratch_alloc(problem->rows * sweep.pitch, sizeof(double));
  double *row_sums = scratch_zeros(problem->rows * properties, sizeof(double));
  Run run = {{sweep, NULL, zero_state(&sweep), zero_state(&sweep), zero_state(&sweep), zero_state(&sweep),
              properties > 0 ? row_sums : NULL},
             gradient};
  Reversal *reversal = &run.reversal;
  if (!(sweep.step_sizes && row_sums && reversal->adjoint && reversal->inflow && reversal->later_inflow &&
        reversal->trend))
    return false;

  for (int64_t i = list.count - 1, frame = list.frames; i >= 0; i--) {
    bool stepping = list.spans[i].length > 0;
    frame -= stepping;
    if (!reverse_span(&run, &list.spans[i], frame, stepping)) return false;
  }
  // A span of no length hands the first span's inflow on to the start.
  if (!reverse_span(&run, &(Span){.stage = problem->stages}, 0, true)) return false;
  parallel_for(problem->rows, problem->nodes * sweep.pitch, finish_rows, reversal);
  // In the order of the rows, whichever threads took them.
  for (int64_t i = 0; i < problem->rows * properties; i++) gradient->properties[i % properties] += row_sums[i];
  return true;
}
