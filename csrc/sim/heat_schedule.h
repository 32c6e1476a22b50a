// The explicit steps in the plane. They follow from the problem alone, so the adjoint can list them again.
#pragma once

#include "sim/heat.h"

typedef struct {
  const Stage *stage;
  double time, length;               // from the start of the stage. The length is 0 for outputs at that start
  double trend;                      // turns the change in lateral inflow since the last span into its expected rate
  int64_t first_output, end_output;  // those due at its end
} Span;

typedef bool (*SpanVisit)(void *context, const Span *span);

// Refuses a problem that needs too many spans.
bool check_heat_work(const HeatProblem *problem);
// Visits the spans in order, until a visit fails.
bool each_span(const HeatProblem *problem, SpanVisit visit, void *context);
