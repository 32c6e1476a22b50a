// A span ends at every output time and wherever a boundary value has changed enough, so that the columns' error control
// cannot step over an event.
#include "sim/heat_schedule.h"

#include <math.h>

#include "base/interrupt.h"
#include "sim/heat_sweep.h"

// Spans, times the lateral rate. They are short after a change at a face, which may make a new sharp edge.
static const double STABLE_SPAN = 1.1, FIRST_SPAN = 0.2, SPAN_GROWTH = 0.6;
// Extrapolating a share s of the trend is stable up to 2 / (1 + s). What is left out errs less than the grid does.
static const double TREND_LIMIT = 1.7;
// The share of its range that a function of time may travel in one span.
static const double CHANGE_PER_SPAN = 0.2;
static const double MOST_SPANS = 1e7, MOST_NODE_SPANS = 1e11;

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

static bool cross_stage(Span *span, double *previous_length, SpanVisit visit, void *context) {
  const Stage *stage = span->stage;
  enum { WATCHES = SIDES * PARTS * FIELDS };
  Watch watches[WATCHES];
  for (int i = 0; i < WATCHES; i++)
    watches[i] = watch(&stage->faces[i % SIDES].parts[i / SIDES % PARTS].fields[i / SIDES / PARTS].by_time);
  span->time = 0;
  double disturbed = 0;
  for (int64_t done = 0; span->time < stage->duration || done < stage->time_count;) {
    double target = done < stage->time_count ? stage->times[done] : stage->duration;
    double end = stable_until(stage, span->time, disturbed, target);
    for (int i = 0; i < WATCHES; i++) end = calm_until(&watches[i], span->time, end);
    for (int i = 0; i < WATCHES; i++)
      if (has_moved(&watches[i], span->time, end)) disturbed = span->time;
    span->first_output = span->end_output;
    for (; done < stage->time_count && stage->times[done] <= end; done++) span->end_output++;
    span->length = end - span->time;
    // A much shorter span says little about the trend over this one.
    double share = fmin(1, TREND_LIMIT / (stage->lateral_rate * span->length) - 1);
    span->trend = *previous_length > 0 ? share / fmax(*previous_length, span->length / 3) : 0;
    if (!keep_going() || !visit(context, span)) return false;
    if (span->length > 0) *previous_length = span->length;
    span->time = end;
  }
  return true;
}

bool check_heat_work(const HeatProblem *problem) {
  double spans = 0, nodes = (double)problem->rows * (double)problem->columns * (double)problem->nodes;
  for (int64_t i = 0; i < problem->stage_count; i++)
    spans += problem->stages[i].duration * problem->stages[i].lateral_rate / STABLE_SPAN;
  return (spans <= MOST_SPANS && spans * nodes <= MOST_NODE_SPANS) ||
         FAIL(
             "conduction in the plane needs %.3g steps on %.3g nodes, and the limits are %g steps and %g for their "
             "product; use fewer nodes in the plane or a shorter time",
             spans, nodes, MOST_SPANS, MOST_NODE_SPANS);
}

bool each_span(const HeatProblem *problem, SpanVisit visit, void *context) {
  Span span = {0};
  double previous_length = 0;
  for (int64_t i = 0; i < problem->stage_count; i++) {
    span.stage = &problem->stages[i];
    if (cross_stage(&span, &previous_length, visit, context)) continue;
    if (!keep_going()) return false;
    Error cause = *last_error();
    set_error(cause.status, "stage %lld: %.900s", (long long)i + 1, cause.message);
    return false;
  }
  return true;
}
